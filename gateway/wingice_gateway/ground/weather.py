"""Each site's weather reports: parsing a feed, storage and age."""

import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, Field

from wingice.domain.metar import MAX_METAR_LENGTH, parse_report, split_reports
from wingice.domain.severity import Severity
from wingice.errors import InvalidInput, TooLarge
from wingice_gateway.storage.ground_tables import weather_reports

MAX_REPORT_AGE = timedelta(minutes=90)  # routine reports are hourly
_HISTORY_S = 2 * 86_400  # treatments and inspections keep their own copies


class SiteReport(BaseModel):
    site: str = Field(description="The station's ICAO code.")
    observed_at: datetime
    metar: str

    def is_stale_at(self, time: datetime) -> bool:
        return time - self.observed_at > MAX_REPORT_AGE


class SiteWeather(SiteReport):
    """A site's newest report."""

    is_stale: bool
    severity: Severity | None = Field(
        None, description="For one hour parked. Null if the model did not answer."
    )


def parse_feed(text: str, now: datetime, skip_invalid: bool = False) -> list[SiteReport]:
    """Return the reports of any stations, oldest first. Raises if there is no readable report."""
    if len(text) > MAX_METAR_LENGTH:
        raise TooLarge(f"The reports have {len(text):,} characters; the limit is {MAX_METAR_LENGTH:,}.")
    reports = []
    for report_text in split_reports(text):
        with contextlib.suppress(InvalidInput) if skip_invalid else contextlib.nullcontext():
            report = parse_report(report_text)
            observed_at = report.get_observation_time(now)
            reports.append(SiteReport(site=report.station, observed_at=observed_at, metar=report.text))
    if not reports:
        raise InvalidInput("The feed holds no readable report.")
    return sorted(reports, key=lambda report: report.observed_at)


def insert_reports(connection: sa.Connection, reports: Sequence[SiteReport]) -> None:
    """A report replaces one of the same site and time, since that is a correction."""
    for report in reports:
        observed_at_s = report.observed_at.timestamp()
        column = weather_reports.c.observed_at_s
        is_superseded = (column == observed_at_s) | (column < observed_at_s - _HISTORY_S)
        connection.execute(
            weather_reports.delete().where(weather_reports.c.site == report.site, is_superseded)
        )
        connection.execute(
            weather_reports.insert().values(site=report.site, observed_at_s=observed_at_s, metar=report.metar)
        )


def select_newest_reports(connection: sa.Connection) -> dict[str, SiteReport]:
    site, observed_at_s = weather_reports.c.site, weather_reports.c.observed_at_s
    newest = sa.select(site, sa.func.max(observed_at_s)).group_by(site)
    query = weather_reports.select().where(sa.tuple_(site, observed_at_s).in_(newest)).order_by(site)
    return {report.site: report for report in _select_reports(connection, query)}


def select_reports_since(connection: sa.Connection, site: str, start: datetime) -> list[SiteReport]:
    """Return the report in force at `start` unless it was stale then, and all later ones."""
    query = weather_reports.select().where(
        weather_reports.c.site == site,
        weather_reports.c.observed_at_s >= (start - MAX_REPORT_AGE).timestamp(),
    )
    reports = _select_reports(connection, query.order_by(weather_reports.c.observed_at_s))
    earlier_count = sum(report.observed_at <= start for report in reports)
    return reports[max(earlier_count - 1, 0) :]


def _select_reports(connection: sa.Connection, query: sa.Executable) -> list[SiteReport]:
    return [
        SiteReport(site=row.site, observed_at=datetime.fromtimestamp(row.observed_at_s, UTC), metar=row.metar)
        for row in connection.execute(query)
    ]
