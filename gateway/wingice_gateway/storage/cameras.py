"""A camera's row in the record: its state, its operator's settings and its shared preview."""

import time
import uuid
from collections.abc import Callable, Collection
from typing import NamedTuple

import sqlalchemy as sa

from wingice.domain.validation import quote_value
from wingice.errors import NotFound
from wingice_gateway.cameras.machine import remove_camera
from wingice_gateway.cameras.settings import OperatorSettings
from wingice_gateway.cameras.state import CameraState
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Entry
from wingice_gateway.storage.events import insert_entry
from wingice_gateway.storage.tables import cameras, pictures

_WATCH_S = 20
_UPDATE_CAMERA = sa.update(cameras).where(cameras.c.name == sa.bindparam("camera_name"))


class CameraRow(NamedTuple):
    name: str
    version: str
    settings: OperatorSettings
    state: CameraState


def read_cameras(connection: sa.Connection, names: Collection[str]) -> dict[str, CameraRow]:
    rows = connection.execute(sa.select(cameras).where(cameras.c.name.in_(names))) if names else ()
    return {
        row.name: CameraRow(
            row.name,
            row.version,
            OperatorSettings.model_validate_json(row.settings),
            CameraState.model_validate_json(row.state),
        )
        for row in rows
    }


def write_camera(connection: sa.Connection, name: str, **columns: OperatorSettings | CameraState) -> str:
    """Return the row's new version."""
    version = uuid.uuid4().hex
    values = {"version": version} | {
        key: it.model_dump_json(exclude_none=True) for key, it in columns.items()
    }
    if not connection.execute(_UPDATE_CAMERA, {"camera_name": name, **values}).rowcount:
        connection.execute(
            sa.insert(cameras), {"name": name, "watched_until_s": 0, "settings": "{}"} | values
        )
    return version


def update_settings(
    database: Database,
    name: str,
    state: CameraState,
    update: Callable[[OperatorSettings], tuple[OperatorSettings, Entry | None]],
) -> OperatorSettings:
    """Apply `update` inside the transaction, so that concurrent changes do not overwrite each other.

    `state` is stored only if the camera has no row yet.
    """
    with database.writing() as connection:
        row = read_cameras(connection, [name]).get(name)
        settings, entry = update(row.settings if row else OperatorSettings())
        if entry:
            write_camera(connection, name, settings=settings, state=row.state if row else state)
            insert_entry(connection, entry)
    return settings


def mark_removed(database: Database, name: str, key: str, now_s: float) -> None:
    """Take the camera off the board. Its settings, clock and open episode apply again if it returns."""
    with database.writing() as connection:
        _, _, settings, state = _get_camera(connection, name)
        kept = {
            "region": settings.region,
            "conditions": settings.conditions,
            "exposure clock": settings.clock_started_s,
            "open icing episode": state.episode,
        }
        kept_text = ", ".join(label for label, value in kept.items() if value)
        note = f"Kept in case it returns: {kept_text}." if kept_text else None
        write_camera(connection, name, state=remove_camera(state, now_s))
        connection.execute(sa.delete(pictures).where(pictures.c.camera == name))
        entry = Entry(kind="removed", camera=name, key=key, note=note, simulated=state.stated.simulated)
        insert_entry(connection, entry)


def get_preview(database: Database, name: str) -> bytes | None:
    """Return the preview of a camera that sends to another gateway, and ask that gateway to keep it fresh."""
    now_s, is_own = time.time(), cameras.c.name == name
    with database.reading() as connection:
        jpeg: bytes | None = connection.scalar(sa.select(pictures.c.jpeg).where(pictures.c.camera == name))
        watched_until_s = connection.scalar(sa.select(cameras.c.watched_until_s).where(is_own)) or 0
    if not _WATCH_S / 2 < watched_until_s - now_s <= _WATCH_S:
        with database.writing() as connection:
            connection.execute(sa.update(cameras).where(is_own), {"watched_until_s": now_s + _WATCH_S})
    return jpeg


def _get_camera(connection: sa.Connection, name: str) -> CameraRow:
    if row := read_cameras(connection, [name]).get(name):
        return row
    raise NotFound(f"There is no camera named {quote_value(name)}.")
