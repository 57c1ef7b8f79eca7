"""The record as CSV, a page of events at a time."""

import io
import json
from collections.abc import AsyncIterator
from datetime import datetime

from wingice.domain.severity import Severity
from wingice.spreadsheets import write_csv
from wingice_gateway.storage import events
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Event

_PAGE_SIZE = 500
_HEADER = (
    "id", "time_utc", "camera", "kind", "previous", "verdict", "reasons", "coverage", "extent", "confidence",
    "level", "max_thickness_mm", "max_thickness_low_mm", "max_thickness_high_mm", "disagreement",
    "conditions", "region", "model", "segmentation_hash", "severity_hash",
    "open", "acknowledged_by", "acknowledged_at_utc", "by", "key", "alert_id", "note", "simulated", "frame",
    "outcome",
)  # fmt: skip


async def stream_csv(database: Database, event_filter: events.EventFilter) -> AsyncIterator[bytes]:
    """The first page is read here, so that an unavailable record gives an error status, not an empty file."""
    first_page = await database.run(_encode_page, event_filter, None)

    async def iter_chunks() -> AsyncIterator[bytes]:
        yield ("\ufeff" + ",".join(_HEADER) + "\r\n").encode()  # the BOM tells Excel that this is UTF-8
        text, last_id = first_page
        while last_id:
            yield text
            text, last_id = await database.run(_encode_page, event_filter, last_id)

    return iter_chunks()


def _encode_page(
    database: Database, event_filter: events.EventFilter, after_id: int | None
) -> tuple[bytes, int | None]:
    page = events.list_events(database, event_filter, _PAGE_SIZE, after_id, oldest_first=True)
    text = io.StringIO(newline="")
    write_csv(text, ([_format_cell(row.get(name)) for name in _HEADER] for row in map(_flatten_event, page)))
    return text.getvalue().encode(), page[-1].id if page else None


def _flatten_event(event: Event) -> dict[str, object]:
    row = event.__dict__ | {
        "time_utc": event.at,
        "acknowledged_at_utc": event.acknowledged_at,
        "frame": f"/v1/events/{event.id}/frame" if event.has_frame else None,
    }
    if reading := event.reading:
        severity = reading.severity or Severity(level="unknown")
        low_mm, high_mm = severity.max_thickness_interval_mm or (None, None)
        row |= reading.__dict__ | {f"{part}_hash": value for part, value in reading.models.items()}
        row |= {
            "reasons": " ".join(reading.reasons),
            "level": severity.level,
            "max_thickness_mm": severity.max_thickness_mm,
            "max_thickness_low_mm": low_mm,
            "max_thickness_high_mm": high_mm,
        }
    return row


def _format_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return json.dumps(value) if isinstance(value, bool | dict | list) else value
