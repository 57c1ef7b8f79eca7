"""Events that the database does not have yet: in memory, and on disk if the wait is long."""

import asyncio
import logging
from collections.abc import Collection

from wingice_gateway.storage.entries import PendingEvent
from wingice_gateway.storage.spool import Checkpoint, Spool

MAX_EVENT_COUNT, MAX_FRAME_BYTES = 10_000, 128 * 2**20

log = logging.getLogger(__name__)


class Backlog:
    def __init__(self, spool: Spool) -> None:
        self._spool, self._spool_lock = spool, asyncio.Lock()
        self.events = spool.load_events()  # oldest first
        self.lost_count = 0  # not yet reported in the record
        self._frame_bytes = sum(event.frame_bytes for event in self.events)
        self._has_disk_error = False
        self._checkpoint_key: object = None

    def get_unsaved_events(self) -> list[PendingEvent]:
        """Return the events that a failing disk has left only in memory."""
        return [it for it in self.events if self._has_disk_error and not self._spool.contains_event(it)]

    def list_volatile_uids(self, camera_names: Collection[str]) -> set[str]:
        """Return the uids of these cameras' events that are in neither the database nor the spool."""
        return {
            it.uid for it in self.events if it.camera in camera_names and not self._spool.contains_event(it)
        }

    def add_event(self, event: PendingEvent) -> None:
        """An ice alert is exempt from MAX_EVENT_COUNT: the time that closes an episode bounds their number."""
        if len(self.events) >= MAX_EVENT_COUNT and not event.transition.opens_episode:
            self.lost_count += 1
            log.error("an event of %s is lost: %d are waiting for the record", event.camera, len(self.events))
            return
        if self._frame_bytes + event.frame_bytes > MAX_FRAME_BYTES and event.frame:
            event.frame, event.note = (
                None,
                "Its frame was not kept: the record was unavailable and memory was full.",
            )
        self._frame_bytes += event.frame_bytes
        self.events.append(event)

    async def remove_events(self, stored: Collection[PendingEvent]) -> None:
        stored_uids = {event.uid for event in stored}
        self.events = [event for event in self.events if event.uid not in stored_uids]
        self._frame_bytes -= sum(event.frame_bytes for event in stored)
        async with self._spool_lock:
            if not self._spool.is_empty:
                await asyncio.to_thread(self._spool.delete_other_events, [*self.events])

    async def save_events(self) -> None:
        async with self._spool_lock:
            try:
                if self.events:
                    await asyncio.to_thread(self._spool.save_events, [*self.events])
                self._has_disk_error = False
            except OSError as error:
                if not self._has_disk_error:
                    log.error("events are only in memory, and are lost if this gateway stops: %s", error)
                self._has_disk_error = True

    async def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Write only if an episode or the clock offset has changed. Skipping the rest merely delays clearing."""
        episodes = {name: it.episode and it.episode.started_s for name, it in checkpoint.states.items()}
        key = checkpoint.clock_offset_s, episodes
        async with self._spool_lock:
            try:
                if key != self._checkpoint_key or not self._spool.has_checkpoint():
                    await asyncio.to_thread(self._spool.save_checkpoint, checkpoint)
                    self._checkpoint_key = key
                    if not self.events:
                        await asyncio.to_thread(self._spool.reserve_space)
            except OSError as error:
                log.debug("the checkpoint cannot be written: %s", error)
