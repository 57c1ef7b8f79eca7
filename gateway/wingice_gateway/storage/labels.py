"""The frames of ice alerts that a person has judged, as a ZIP of images and masks for `wingice train`."""

import asyncio
import io
import re
import zipfile
import zlib
from collections.abc import AsyncIterator

import cv2
import numpy as np
import sqlalchemy as sa

from wingice.domain.assessment import UNLABELLED
from wingice.errors import NotFound
from wingice.imaging.decode import SourceImage
from wingice.imaging.window import Window
from wingice_gateway.storage import tables
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Event
from wingice_gateway.storage.events import EventFilter, get_evidence, parse_event
from wingice_gateway.storage.frame import decode_mask

_CLASS_NAMES = "background\nice\n"


class _ChunkBuffer(io.RawIOBase):
    """An unseekable file, which makes `zipfile` write a stream."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(data))
        return len(data)

    def take_bytes(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


async def stream_labels(database: Database, event_filter: EventFilter) -> AsyncIterator[bytes]:
    """A confirmed frame has the model's mask and a false alarm a blank one. Outside the region is unlabelled."""
    alerts = await database.run(_list_judged_alerts, event_filter)
    if not alerts:
        raise NotFound("No ice alert in this selection has been acknowledged as confirmed or a false alarm.")

    async def iter_chunks() -> AsyncIterator[bytes]:
        buffer = _ChunkBuffer()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("masks/class_names.txt", _CLASS_NAMES)
            for alert in alerts:
                image = await database.run(get_evidence, alert.id, "frame")
                mask_png = await database.run(get_evidence, alert.id, "mask")
                stem = f"{_make_run_name(alert.camera or '')}_{alert.id:06}"
                archive.writestr(f"images/{stem}.{SourceImage(image).format.lower()}", image)
                archive.writestr(f"masks/{stem}.png", await asyncio.to_thread(_encode_label, alert, mask_png))
                yield buffer.take_bytes()
        yield buffer.take_bytes()

    return iter_chunks()


def _list_judged_alerts(database: Database, event_filter: EventFilter) -> list[Event]:
    events = tables.events
    is_judged = (
        events.c.open == sa.false(),
        events.c.verdict == "ice_detected",
        events.c.outcome.is_not(None),
    )
    query = sa.select(events).where(
        *event_filter.build_clauses(), *is_judged, events.c.evidence_id.is_not(None)
    )
    with database.reading() as connection:
        return [parse_event(row) for row in connection.execute(query.order_by(events.c.id))]


def _make_run_name(camera: str) -> str:
    """Training holds out whole runs, so each camera needs a distinct name that is safe in a path."""
    slug = re.sub(r"[^a-z0-9]+", "-", camera.lower()).strip("-")[:40]
    return f"{slug}-{zlib.crc32(camera.encode()):08x}-camera".lstrip("-")


def _encode_label(alert: Event, mask_png: bytes) -> bytes:
    label = ((decode_mask(mask_png) > 0) & (alert.outcome == "confirmed")).astype(np.uint8)
    if alert.reading and alert.reading.region:
        height, width = label.shape
        window = Window(width, height, 0, 0, width, height, alert.reading.region)
        label[~window.get_region_mask((width, height)) & (label == 0)] = UNLABELLED
    return cv2.imencode(".png", label)[1].tobytes()
