"""A camera's verdicts and coverage over a time range, for its chart and its report."""

from datetime import datetime
from itertools import pairwise
from typing import get_args

import sqlalchemy as sa
from pydantic import BaseModel, Field

from wingice.domain.assessment import Verdict
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import to_datetime
from wingice_gateway.storage.events import EventFilter, parse_event
from wingice_gateway.storage.tables import events, samples

SAMPLE_INTERVAL_S = 5.0
_MAX_STEP_COUNT = 360
_VERDICT_KINDS = ("change", "ice_resumed", "removed")


class CoverageStep(BaseModel):
    at: datetime
    coverage: float | None = Field(description="The highest in the step; null if it had no good frame.")


class VerdictPeriod(BaseModel):
    verdict: Verdict
    since: datetime
    until: datetime


class Onset(BaseModel):
    at: datetime
    event_id: int


class Peak(BaseModel):
    coverage: float
    at: datetime
    event_id: int | None = Field(description="Null if that frame is not an event's.")


class CoverageHistory(BaseModel):
    step_s: float
    steps: list[CoverageStep] = Field(description="A step without a frame is left out.")
    periods: list[VerdictPeriod] = Field(description="The steady verdict. Gaps: not on the board.")
    onsets: list[Onset] = Field(description="The ice alerts.")
    peak: Peak | None


class InitialVerdict(BaseModel):
    verdict: Verdict
    since: datetime


class Report(BaseModel):
    peak: Peak | None
    seconds: dict[Verdict, float] = Field(description="The time in each verdict.")
    counts: dict[Verdict, int] = Field(description="Periods that overlap the range; for ice, episodes.")
    open_alert_count: int = Field(description="Unacknowledged alerts from before the end of the range.")
    verdict_at_start: InitialVerdict | None


def read_coverage(database: Database, name: str, since_s: float, until_s: float) -> CoverageHistory:
    step_s = -(-max(until_s - since_s, 1) // (_MAX_STEP_COUNT * SAMPLE_INTERVAL_S)) * SAMPLE_INTERVAL_S
    with database.reading() as connection:
        position = samples.c.at_s / step_s
        # SQLite may lack floor, but its cast truncates. PostgreSQL's cast rounds.
        is_sqlite = connection.dialect.name == "sqlite"
        step_index = sa.cast(position, sa.Integer) if is_sqlite else sa.func.floor(position)
        query = sa.select(step_index.label("step"), sa.func.max(samples.c.coverage))
        query = query.where(*_filter_samples(name, since_s, until_s)).group_by("step").order_by("step")
        steps = [CoverageStep(at=to_datetime(i * step_s), coverage=it) for i, it in connection.execute(query)]
        changes = _read_changes(connection, name, since_s, until_s)
        peak = _find_peak(connection, name, since_s, until_s)
    onsets = [
        Onset(at=to_datetime(change.at_s), event_id=change.id)
        for change in changes
        if (change.kind, change.verdict) == ("change", "ice_detected") and change.at_s >= since_s
    ]
    periods = _build_periods(changes, since_s, until_s)
    return CoverageHistory(step_s=step_s, steps=steps, periods=periods, onsets=onsets, peak=peak)


def build_report(database: Database, name: str, since_s: float, until_s: float) -> Report:
    with database.reading() as connection:
        changes = _read_changes(connection, name, since_s, until_s)
        peak = _find_peak(connection, name, since_s, until_s)
        is_open = (*EventFilter(name, None, until_s).build_clauses(), events.c.open == sa.true())
        open_alert_count = connection.execute(sa.select(sa.func.count()).where(*is_open)).scalar_one()
    seconds: dict[Verdict, float] = dict.fromkeys(get_args(Verdict), 0.0)
    counts: dict[Verdict, int] = dict.fromkeys(get_args(Verdict), 0)
    for period in _build_periods(changes, since_s, until_s):
        seconds[period.verdict] += (period.until - period.since).total_seconds()
        counts[period.verdict] += 1
    ice_kinds = [change.kind for change in changes if change.verdict == "ice_detected"]
    counts["ice_detected"] = len(ice_kinds[:1]) + ice_kinds[1:].count("change")
    initial = None
    if changes and changes[0].verdict and changes[0].at_s <= since_s:
        initial = InitialVerdict(verdict=changes[0].verdict, since=to_datetime(changes[0].at_s))
    return Report(
        peak=peak, seconds=seconds, counts=counts, open_alert_count=open_alert_count, verdict_at_start=initial
    )


type _Change = sa.Row[int, float, str, Verdict | None]


def _read_changes(connection: sa.Connection, name: str, since_s: float, until_s: float) -> list[_Change]:
    """Return the last change of verdict up to `since_s`, and those in the range. A removal has no verdict."""
    query = sa.select(events.c.id, events.c.at_s, events.c.kind, events.c.verdict)
    query = query.where(events.c.camera == name, events.c.kind.in_(_VERDICT_KINDS))
    before = query.where(events.c.at_s <= since_s).order_by(events.c.at_s.desc(), events.c.id.desc()).limit(1)
    within = query.where(events.c.at_s > since_s, events.c.at_s < until_s).order_by(
        events.c.at_s, events.c.id
    )
    return [*connection.execute(before), *connection.execute(within)]


def _build_periods(changes: list[_Change], since_s: float, until_s: float) -> list[VerdictPeriod]:
    bounds = [*(to_datetime(max(change.at_s, since_s)) for change in changes), to_datetime(until_s)]
    periods: list[VerdictPeriod] = []
    for change, (since, until) in zip(changes, pairwise(bounds), strict=True):
        if periods and (periods[-1].verdict, periods[-1].until) == (change.verdict, since):
            periods[-1].until = until
        elif change.verdict and since < until:
            periods.append(VerdictPeriod(verdict=change.verdict, since=since, until=until))
    return periods


def _filter_samples(name: str, since_s: float, until_s: float) -> list[sa.ColumnElement[bool]]:
    return [samples.c.camera == name, samples.c.at_s >= since_s, samples.c.at_s < until_s]


def _find_peak(connection: sa.Connection, name: str, since_s: float, until_s: float) -> Peak | None:
    """Return the earliest frame with the highest coverage. An event wins a tie, because it has the image."""
    has_ice = (
        events.c.verdict == "ice_detected",
        events.c.kind.in_(("change", "worsened", "unconfirmed_ice")),
    )
    query = sa.select(events).where(*EventFilter(name, since_s, until_s).build_clauses(), *has_ice)
    peaks = [
        Peak(coverage=event.reading.coverage, at=event.at, event_id=event.id)
        for event in map(parse_event, connection.execute(query.order_by(events.c.at_s)))
        if event.reading and event.reading.coverage
    ]
    query = sa.select(samples).where(*_filter_samples(name, since_s, until_s), samples.c.coverage > 0)
    if sample := connection.execute(
        query.order_by(samples.c.coverage.desc(), samples.c.at_s).limit(1)
    ).first():
        peaks.append(Peak(coverage=sample.coverage, at=to_datetime(sample.at_s), event_id=None))
    return max(peaks, key=lambda peak: peak.coverage, default=None)
