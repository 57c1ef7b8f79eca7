"""Transactions on inspections. Nothing here deletes one, or changes one that is signed."""

from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from wingice.errors import NotFound
from wingice_gateway.ground.inspections import Inspection, Photo, SignOffRequest
from wingice_gateway.ground.tail_numbers import get_tail_key
from wingice_gateway.ground.treatment_store import select_treatments
from wingice_gateway.ground.treatments import Treatment
from wingice_gateway.ground.weather import SiteWeather
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.ground_tables import inspection_photos, inspections, treatments

_TREATMENT_RELEVANCE = timedelta(hours=24)


def _decode_inspection(inspection_id: int, document: str) -> Inspection:
    return Inspection.model_validate_json(document).model_copy(update={"id": inspection_id})


def _select_inspection(connection: sa.Connection, inspection_id: int) -> Inspection:
    document = connection.scalar(sa.select(inspections.c.document).where(inspections.c.id == inspection_id))
    if document is None:
        raise NotFound(f"There is no inspection with id={inspection_id}.")
    return _decode_inspection(inspection_id, document)


def _update_inspection(connection: sa.Connection, inspection: Inspection) -> None:
    connection.execute(
        inspections.update()
        .where(inspections.c.id == inspection.id)
        .values(document=inspection.model_dump_json())
    )


def _select_treatment(connection: sa.Connection, inspection: Inspection, now: datetime) -> Treatment | None:
    """Return the aircraft's newest treatment, or else its stand's open one if that names no aircraft."""
    candidates = select_treatments(
        connection, treatments.c.tail_key == get_tail_key(inspection.tail_number), limit=1
    )
    anonymous = select_treatments(
        connection, treatments.c.tail_key.is_(None), treatments.c.is_open == sa.true()
    )
    candidates += [treatment for treatment in anonymous if treatment.stand == inspection.stand]
    recent = [treatment for treatment in candidates if now - treatment.started_at < _TREATMENT_RELEVANCE]
    if not recent:
        return None
    treatment = max(recent, key=lambda treatment: treatment.id)
    if treatment.closed_at:  # its clock no longer follows the weather, so it cannot vouch for the fluid
        return treatment.model_copy(
            update={"state": "unavailable", "reason": f"{treatment.closed_by} closed the clock."}
        )
    return treatment.evaluate_clock(now)


def create_inspection(database: Database, inspection: Inspection) -> int:
    values = {"tail_key": get_tail_key(inspection.tail_number), "document": inspection.model_dump_json()}
    with database.writing() as connection:
        return int(
            connection.execute(inspections.insert().values(values).returning(inspections.c.id)).scalar_one()
        )


def get_inspection(database: Database, inspection_id: int, now: datetime) -> Inspection:
    with database.reading() as connection:
        inspection = _select_inspection(connection, inspection_id)
        if not inspection.sign_off:
            inspection.treatment = _select_treatment(connection, inspection, now)
    return inspection


def list_inspections(
    database: Database, tail_number: str | None, before: int | None, limit: int
) -> list[Inspection]:
    """Return inspections whose tail number starts with `tail_number`, newest first."""
    query = inspections.select().where(inspections.c.id < (before or 2**62))
    if tail_number:
        query = query.where(inspections.c.tail_key.startswith(get_tail_key(tail_number)))
    with database.reading() as connection:
        rows = connection.execute(query.order_by(inspections.c.id.desc()).limit(limit))
        return [_decode_inspection(row.id, row.document) for row in rows]


def add_photo(database: Database, inspection_id: int, photo: Photo, original: bytes, preview: bytes) -> None:
    with database.writing() as connection:
        inspection = _select_inspection(connection, inspection_id)
        if inspection.add_photo(photo):
            _update_inspection(connection, inspection)
            values = {
                "inspection_id": inspection_id,
                "number": photo.number,
                "original": original,
                "preview": preview,
            }
            connection.execute(inspection_photos.insert().values(values))


def get_photo(
    database: Database, inspection_id: int, number: int, column: Literal["preview", "original"]
) -> bytes:
    query = sa.select(inspection_photos.c[column]).where(
        inspection_photos.c.inspection_id == inspection_id, inspection_photos.c.number == number
    )
    with database.reading() as connection:
        if (content := connection.scalar(query)) is None:
            raise NotFound(f"Inspection {inspection_id} has no photograph {number}.")
    return bytes(content)


def sign_inspection(
    database: Database,
    inspection_id: int,
    request: SignOffRequest,
    key_name: str | None,
    weather: SiteWeather | None,
    now: datetime,
) -> Inspection:
    with database.writing() as connection:
        inspection = _select_inspection(connection, inspection_id)
        inspection.weather, inspection.treatment = weather, _select_treatment(connection, inspection, now)
        inspection.sign(request, key_name, now)
        _update_inspection(connection, inspection)
    return inspection
