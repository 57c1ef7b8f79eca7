"""Deletion of old events and samples under `--retain-days`. Each deletion is itself recorded."""

import asyncio
import logging
import time

import sqlalchemy as sa

from wingice.errors import Unavailable
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Entry, to_datetime
from wingice_gateway.storage.events import insert_entry
from wingice_gateway.storage.tables import deliveries, events, evidence, samples

_BATCH_SIZE = 500  # in one transaction, since other writers wait for it
_INTERVAL_S = 6 * 3600
_BATCH_INTERVAL_S, _RETRY_DELAY_S = 0.5, 60

log = logging.getLogger(__name__)


def prune_batch(database: Database, days: float, now_s: float) -> bool:
    """Delete a batch that is older than `days`, and return whether there was any.

    Alerts that are unacknowledged or undelivered stay, as do `pruned` and `lost` events.
    """
    before_s = max(now_s - days * 86_400, 0)
    expired = sa.select(events.c.id, events.c.evidence_id).where(
        events.c.at_s < before_s,
        events.c.open == sa.false(),
        sa.func.coalesce(events.c.acknowledged_at_s, 0) < before_s,
        events.c.kind.not_in(("pruned", "lost")),
        events.c.id.not_in(sa.select(deliveries.c.event_id)),
    )
    with database.reading() as connection:
        oldest = sa.select(samples.c.camera, sa.func.min(samples.c.at_s)).group_by(samples.c.camera)
        expired_cameras = [(camera, at_s) for camera, at_s in connection.execute(oldest) if at_s < before_s]
    with database.writing() as connection:
        rows = connection.execute(expired.order_by(events.c.at_s).limit(_BATCH_SIZE)).all()
        connection.execute(sa.delete(events).where(events.c.id.in_([row.id for row in rows])))
        is_unreferenced = ~sa.exists().where(events.c.evidence_id == evidence.c.id)
        is_pruned = evidence.c.id.in_([row.evidence_id for row in rows if row.evidence_id])
        frame_count = connection.execute(sa.delete(evidence).where(is_pruned, is_unreferenced)).rowcount
        sample_count = 0
        for camera, oldest_s in expired_cameras:
            is_old = samples.c.at_s < min(before_s, oldest_s + 86_400)
            sample_count += connection.execute(
                sa.delete(samples).where(samples.c.camera == camera, is_old)
            ).rowcount
            if sample_count > 200 * _BATCH_SIZE:
                break
        if not rows and not sample_count:
            return False
        note = (
            f"Deleted {len(rows):,} events, {frame_count:,} frames and {sample_count:,} points of coverage from before "
            f"{to_datetime(before_s):%Y-%m-%d %H:%M} UTC, under a retention of {days:g} days."
        )
        insert_entry(connection, Entry(kind="pruned", note=note))
    log.info(note)
    return True


async def prune_periodically(database: Database, days: float) -> None:
    started_s = time.time()
    while True:
        try:
            has_more = await database.run(prune_batch, days, started_s)
        except Unavailable:
            await asyncio.sleep(_RETRY_DELAY_S)
            continue
        await asyncio.sleep(_BATCH_INTERVAL_S if has_more else _INTERVAL_S)
        if not has_more:
            started_s = time.time()
