"""Inserting, reading and acknowledging events."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import pydantic_core
import sqlalchemy as sa

from wingice.errors import NotFound
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Alerts, Entry, Event, EventKind, OpenAlert, Outcome, to_datetime
from wingice_gateway.storage.tables import events, evidence

type EvidencePart = Literal["frame", "mask", "preview"]

_MAX_LISTED_ALERTS = 100
_SELECT_NEWEST_ID = sa.select(sa.func.max(events.c.id))
_INSERT_EVENT = sa.insert(events).returning(events.c.id)
_IS_OPEN = events.c.open == sa.true()


class EventFilter(NamedTuple):
    camera: str | None = None
    since_s: float | None = None
    until_s: float | None = None
    kind: EventKind | None = None

    def build_clauses(self) -> list[sa.ColumnElement[bool]]:
        clauses = []
        if self.camera is not None:
            clauses.append(events.c.camera == self.camera)
        if self.kind is not None:
            clauses.append(events.c.kind == self.kind)
        if self.since_s is not None:
            clauses.append(events.c.at_s >= self.since_s)
        if self.until_s is not None:
            clauses.append(events.c.at_s < self.until_s)
        return clauses


def insert_entry(connection: sa.Connection, entry: Entry, evidence_id: int | None = None) -> int:
    """Return the event's id. `outbox.insert_event` also queues an alert's deliveries."""
    values = {
        "uid": entry.uid,
        "at_s": entry.at.timestamp(),
        "camera": entry.camera,
        "kind": entry.kind,
        "verdict": entry.reading.verdict if entry.reading else entry.alert_kind,
        "open": entry.needs_acknowledgement,
        "evidence_id": evidence_id,
        "alert_id": entry.alert_id,
        "entry": entry.model_dump_json(exclude_none=True),
    }
    return int(connection.execute(_INSERT_EVENT, values).scalar_one())


def parse_event(row: sa.Row[Any]) -> Event:
    fields = pydantic_core.from_json(row.entry)
    return Event(
        **{"outcome": row.outcome} | fields,
        id=row.id,
        has_frame=row.evidence_id is not None,
        open=row.open,
        acknowledged_by=row.acknowledged_by,
        acknowledged_at=to_datetime(row.acknowledged_at_s) if row.acknowledged_at_s else None,
    )


def read_open_alerts(connection: sa.Connection, known: Alerts) -> Alerts:
    """Return `known` itself unless the record has changed."""
    newest_id = connection.scalar(_SELECT_NEWEST_ID)
    if newest_id == known.newest_event_id:
        return known
    # In descending order, the verdict column is ice_detected, holdover_expired, cannot_assess.
    query = sa.select(events).where(_IS_OPEN).order_by(events.c.verdict.desc(), events.c.id.desc())
    listed = map(parse_event, connection.execute(query.limit(_MAX_LISTED_ALERTS)))
    return Alerts(
        newest_event_id=newest_id,
        open=[OpenAlert.model_validate(dict(event) | dict(event.reading or ())) for event in listed],
        open_count=connection.execute(sa.select(sa.func.count()).where(_IS_OPEN)).scalar_one(),
    )


def list_events(
    database: Database,
    event_filter: EventFilter,
    limit: int,
    after_id: int | None = None,
    oldest_first: bool = False,
) -> list[Event]:
    """Return a page of events in time order, continuing after the event `after_id`."""
    columns = (events.c.at_s, events.c.id)
    order = columns if oldest_first else [column.desc() for column in columns]
    query = sa.select(events).where(*event_filter.build_clauses()).order_by(*order).limit(limit)
    with database.reading() as connection:
        if after_id is not None:
            position, cursor = sa.tuple_(*columns), sa.tuple_(_get_row(connection, after_id).at_s, after_id)
            query = query.where(position > cursor if oldest_first else position < cursor)
        return [parse_event(row) for row in connection.execute(query)]


def list_camera_names(database: Database) -> list[str]:
    """Return every camera that has an event. Each step is one index seek, where DISTINCT would scan."""
    names = sa.select(sa.func.min(events.c.camera).label("name")).cte(recursive=True)
    next_name = sa.select(sa.func.min(events.c.camera)).where(events.c.camera > names.c.name)
    names = names.union_all(sa.select(next_name.scalar_subquery()).where(names.c.name.is_not(None)))
    with database.reading() as connection:
        return [name for name in connection.scalars(sa.select(names.c.name)) if name is not None]


def get_event(database: Database, event_id: int) -> Event:
    with database.reading() as connection:
        return parse_event(_get_row(connection, event_id))


def get_evidence(database: Database, event_id: int, part: EvidencePart) -> bytes:
    with database.reading() as connection:
        evidence_id = _get_row(connection, event_id).evidence_id
        content: bytes | None = connection.scalar(
            sa.select(evidence.c[part]).where(evidence.c.id == evidence_id)
        )
    if not content:
        raise NotFound(f"Event {event_id} has no {part}.")
    return content


def acknowledge_alerts(
    database: Database, ids: Collection[int], by: str, key: str, outcome: Outcome | None = None
) -> list[Event]:
    """Return the updated alerts. Each person's acknowledgement is an event; repeating one adds nothing."""
    with database.writing() as connection:
        for event_id in ids:
            row = _get_row(connection, event_id)
            alert = parse_event(row)
            if not alert.needs_acknowledgement:
                raise NotFound(f"Event {event_id} is not an alert that takes an acknowledgement.")
            alert_outcome = outcome if alert.alert_kind == "ice_detected" else None
            if alert_outcome in {None, alert.outcome} and _has_acknowledged(connection, alert, by):
                continue
            entry = Entry(
                kind="acknowledged",
                camera=alert.camera,
                reading=alert.reading,
                by=by,
                key=key,
                alert_id=event_id,
                outcome=alert_outcome,
                simulated=alert.simulated,
            )
            insert_entry(connection, entry, row.evidence_id)
            values: dict[str, object] = {"open": False, "outcome": alert_outcome or alert.outcome}
            if alert.open:
                values |= {"acknowledged_by": by, "acknowledged_at_s": entry.at.timestamp()}
            connection.execute(sa.update(events).where(events.c.id == event_id), values)
        return [parse_event(_get_row(connection, event_id)) for event_id in ids]


def _has_acknowledged(connection: sa.Connection, alert: Event, name: str) -> bool:
    rows = connection.execute(sa.select(events).where(events.c.alert_id == alert.id))
    return name in {alert.acknowledged_by, *(parse_event(row).by for row in rows)}


def _get_row(connection: sa.Connection, event_id: int) -> sa.Row[Any]:
    if row := connection.execute(sa.select(events).where(events.c.id == event_id)).first():
        return row
    raise NotFound(f"There is no event {event_id}.")
