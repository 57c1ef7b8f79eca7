"""Transactions on treatments. Writers are serialized, so each clock alerts once across replicas."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from wingice.errors import NotFound
from wingice.holdover.tables import HoldoverTables
from wingice_gateway.ground import weather
from wingice_gateway.ground.tail_numbers import get_tail_key
from wingice_gateway.ground.treatments import Treatment
from wingice_gateway.ground.weather import SiteReport
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Entry
from wingice_gateway.storage.ground_tables import treatments

type EventWriter = Callable[[sa.Connection, Entry], object]


def select_treatments(
    connection: sa.Connection, *filters: sa.ColumnElement[bool], limit: int | None = None
) -> list[Treatment]:
    """Return matching treatments, newest first."""
    query = treatments.select().where(*filters).order_by(treatments.c.id.desc()).limit(limit)
    return [
        Treatment.model_validate_json(row.document).model_copy(update={"id": row.id})
        for row in connection.execute(query)
    ]


def _select_open(connection: sa.Connection) -> list[Treatment]:
    return select_treatments(connection, treatments.c.is_open == sa.true())


def _update_treatment(connection: sa.Connection, treatment: Treatment) -> None:
    values = {"is_open": treatment.closed_at is None, "document": treatment.model_dump_json()}
    connection.execute(treatments.update().where(treatments.c.id == treatment.id).values(values))


def _apply_site_weather(
    connection: sa.Connection, treatment: Treatment, tables: HoldoverTables, now: datetime
) -> None:
    for report in weather.select_reports_since(connection, treatment.site, treatment.started_at):
        treatment.apply_report(report, tables, now)


def load_live_state(database: Database) -> tuple[dict[str, SiteReport], list[Treatment]]:
    """Return each site's newest report, and the open treatments."""
    with database.reading() as connection:
        return weather.select_newest_reports(connection), _select_open(connection)


def list_treatments(
    database: Database, tail_number: str | None, is_open: bool, before: int | None, limit: int
) -> list[Treatment]:
    filters = [treatments.c.tail_key == get_tail_key(tail_number)] if tail_number else []
    if is_open:
        filters.append(treatments.c.is_open == sa.true())
    with database.reading() as connection:
        return select_treatments(connection, *filters, treatments.c.id < (before or 2**62), limit=limit)


def store_reports(
    database: Database, reports: Sequence[SiteReport], tables: HoldoverTables, now: datetime
) -> None:
    """Store `reports`, and shorten their sites' clocks in the same transaction."""
    sites = {report.site for report in reports}
    with database.writing() as connection:
        weather.insert_reports(connection, reports)
        for treatment in _select_open(connection):
            if treatment.site in sites and not treatment.alerted_at:
                _apply_site_weather(connection, treatment, tables, now)
                _update_treatment(connection, treatment)


def start_treatment(
    database: Database, treatment: Treatment, tables: HoldoverTables, insert_event: EventWriter
) -> Treatment:
    """Store `treatment`, and close the one that it replaces on its stand."""
    now = treatment.entered_at
    with database.writing() as connection:
        for previous in _select_open(connection):
            if previous.stand == treatment.stand:
                previous.closed_at, previous.closed_by = now, treatment.by
                _update_treatment(connection, previous)
        treatment.reason = (
            f"Site {treatment.site} has no current weather report. The clock starts with the next one."
        )
        _apply_site_weather(connection, treatment, tables, now)
        statement = treatments.insert().values(
            tail_key=get_tail_key(treatment.tail_number) if treatment.tail_number else None,
            is_open=True,
            document=treatment.model_dump_json(),
        )
        treatment.id = connection.execute(statement.returning(treatments.c.id)).scalar_one()
        entry = Entry(
            kind="treatment",
            camera=treatment.stand,
            at=now,
            note=treatment.describe(),
            by=treatment.by,
            key=treatment.key_name,
        )
        insert_event(connection, entry)
    return treatment


def close_treatment(
    database: Database, treatment_id: int, by: str, now: datetime, insert_event: EventWriter
) -> Treatment:
    """Closing it again changes nothing."""
    with database.writing() as connection:
        if not (found := select_treatments(connection, treatments.c.id == treatment_id)):
            raise NotFound(f"There is no treatment with id={treatment_id}.")
        (treatment,) = found
        if treatment.closed_at is None:
            treatment.closed_at, treatment.closed_by = now, by
            _update_treatment(connection, treatment)
            note = f"{treatment.describe()} Its clock is closed."
            insert_event(
                connection, Entry(kind="treatment", camera=treatment.stand, at=now, note=note, by=by)
            )
    return treatment


def raise_alerts(
    database: Database, treatment_ids: Collection[int], now: datetime, insert_event: EventWriter
) -> None:
    """Record the alert of each of these clocks that is still open and has none."""
    with database.writing() as connection:
        for treatment in _select_open(connection):
            if treatment.id in treatment_ids and not treatment.alerted_at:
                treatment.alerted_at = now
                _update_treatment(connection, treatment)
                note = f"{treatment.describe()} {treatment.reason or 'Its holdover time has ended.'}"
                insert_event(
                    connection, Entry(kind="holdover_expired", camera=treatment.stand, at=now, note=note)
                )
