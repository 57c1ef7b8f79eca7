"""Keeps this gateway's cameras and the database in step.

A frame changes memory at once. A few times a second, a sync writes the changes and reads those of other
gateways, so a database that is slow or down delays no assessment.
"""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from wingice.errors import Unavailable
from wingice_gateway.cameras.machine import advance_time
from wingice_gateway.cameras.reading import Reading
from wingice_gateway.cameras.replication import merge_states
from wingice_gateway.cameras.state import CameraState, Transition
from wingice_gateway.monitoring.backlog import Backlog
from wingice_gateway.monitoring.camera import Camera
from wingice_gateway.monitoring.clock import MonotonicClock
from wingice_gateway.storage.cameras import CameraRow
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Alerts, PendingEvent, Sample
from wingice_gateway.storage.frame import Frame
from wingice_gateway.storage.history import SAMPLE_INTERVAL_S
from wingice_gateway.storage.outbox import Target
from wingice_gateway.storage.spool import Checkpoint, Spool
from wingice_gateway.storage.sync import CameraUpdate, SyncRequest, SyncResult, synchronise

_IDLE_INTERVAL_S, _MIN_INTERVAL_S, _RETRY_INTERVAL_S = 0.25, 0.03, 0.5  # between syncs
_SYNC_TIMEOUT_S = 1.0  # nothing waits for a sync that takes longer
_CATCH_UP_S = 2.0  # after an outage, for other gateways to report their frames
_UNWATCHED_PREVIEW_INTERVAL_S = 60
_MAX_PREVIEWS_PER_SYNC = 16  # each takes milliseconds, and an ice alert may be waiting for the next sync
_MAX_PENDING_SAMPLES = 720

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, database: Database, targets: Sequence[Target] = ()) -> None:
        self.database, self.targets = database, targets
        spool = Spool(database.digest)
        checkpoint = spool.load_checkpoint()
        self.clock = MonotonicClock(checkpoint.clock_offset_s)
        self.backlog = Backlog(spool)
        self.cameras: dict[str, Camera] = {}
        self.alerts = Alerts()
        self.alert_listeners: list[asyncio.Event] = []  # each is set when the record has a new event
        self.is_record_read = False
        self._watched_names: set[str] = set()  # cameras whose preview another gateway is showing
        self._wake, self._next_sync_done = asyncio.Event(), asyncio.Event()
        self._sync_started_s: float | None = None
        self._failed_s: float | None = None
        self._is_failing = False
        spooled = ((event.camera, event.transition.state) for event in self.backlog.events)
        for name, state in (*checkpoint.states.items(), *spooled):
            camera = self.cameras.setdefault(name, Camera(name, state))
            self._adopt_state(camera, merge_states(state, camera.state))

    @property
    def is_working(self) -> bool:
        started_s = self._sync_started_s
        return not self._is_failing and (started_s is None or time.monotonic() - started_s < _SYNC_TIMEOUT_S)

    def add_frame(
        self, camera: Camera, reading: Reading, transitions: Sequence[Transition], frame: Frame
    ) -> None:
        sample = Sample(camera.state.seen_s - self.clock.get_offset_s(), reading.coverage)
        last = camera.samples[-1] if camera.samples else None
        if last is None or last.at_s // SAMPLE_INTERVAL_S != sample.at_s // SAMPLE_INTERVAL_S:
            camera.samples = [*camera.samples[-_MAX_PENDING_SAMPLES:], sample]
        elif sample.coverage is not None and (last.coverage is None or sample.coverage > last.coverage):
            camera.samples[-1] = sample
        self._add_transitions(camera, transitions, frame)

    def expire_signals(self, cameras: Iterable[Camera]) -> None:
        """Without the database, another gateway's camera may look silent although it is sending."""
        is_informed = self._failed_s is None or time.monotonic() - self._failed_s > _CATCH_UP_S
        now_s = self.clock.get_time_s()
        for camera in cameras:
            state, transitions = advance_time(camera.state, now_s)
            if state is not camera.state and (camera.frame or (is_informed and self.is_record_read)):
                camera.state = state
                self._add_transitions(camera, transitions, None)

    async def wait_for_sync(self) -> None:
        """Wait for a complete sync that starts after now, unless the database is down or slow."""
        if self.is_working:
            self._wake.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._next_sync_done.wait(), _SYNC_TIMEOUT_S)

    async def persist_events(self, camera_names: Collection[str]) -> None:
        """Return once these cameras' events are in the database or the spool, or the failure is reported."""
        if uids := self.backlog.list_volatile_uids(camera_names):
            await self.wait_for_sync()
            if uids & self.backlog.list_volatile_uids(camera_names):
                await self.backlog.save_events()

    async def run(self) -> None:
        while True:
            try:
                await self.sync_once()
            except Exception:
                self._is_failing = True
                log.exception("a sync with the record failed")
            await asyncio.sleep(_RETRY_INTERVAL_S if self._is_failing else _MIN_INTERVAL_S)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_INTERVAL_S):
                    await self._wake.wait()

    async def sync_once(self) -> None:
        self._wake.clear()
        done, self._next_sync_done = self._next_sync_done, asyncio.Event()
        self._sync_started_s = started_s = time.monotonic()
        request = self._build_request()
        work = self.database.run_in_background(synchronise, request)
        try:
            while not (await asyncio.wait([work], timeout=_SYNC_TIMEOUT_S))[0]:
                self._failed_s = time.monotonic()
                await self._save_locally()
            result = work.result()
        except Exception as error:
            if not self._is_failing:
                unexpected = None if isinstance(error, Unavailable) else error
                log.error("events are waiting: %s", error, exc_info=unexpected)
            self._is_failing, self._failed_s = True, started_s
            for update in request.updates:
                self.cameras[update.row.name].is_dirty = True
        else:
            if self._is_failing:
                log.info("the record is available again")
            self._is_failing = False
            self._apply_result(request, result)
            await self.backlog.remove_events([event for it in request.updates for event in it.events])
        self._sync_started_s = None
        await self._save_locally(with_events=self._is_failing)
        done.set()

    async def _save_locally(self, with_events: bool = True) -> None:
        self.expire_signals(self.cameras.values())
        if with_events:
            await self.backlog.save_events()
        states = {name: camera.state for name, camera in self.cameras.items() if camera.state.episode}
        await self.backlog.save_checkpoint(
            Checkpoint(clock_offset_s=self.clock.get_offset_s(), states=states)
        )

    def _add_transitions(
        self, camera: Camera, transitions: Sequence[Transition], frame: Frame | None
    ) -> None:
        camera.is_dirty = True
        for transition in transitions:
            # A flickering view would otherwise store a frame every few seconds for the whole episode.
            has_frame = not (
                transition.state.is_silent or transition.repeated or transition.kind == "ice_resumed"
            )
            at = self.clock.to_datetime(transition.at_s)
            self.backlog.add_event(PendingEvent(camera.name, transition, at, frame if has_frame else None))
            self._wake.set()

    def _build_request(self) -> SyncRequest:
        """The first sync only reads, which works even while another process holds the write lock."""
        return SyncRequest(
            self._collect_updates() if self.is_record_read else [],
            {name: camera.version for name, camera in self.cameras.items()},
            self.alerts,
            self.targets,
            self.backlog.lost_count if self.is_record_read else 0,
            self.clock.get_offset_s(),
        )

    def _collect_updates(self) -> list[CameraUpdate]:
        """Return the changed cameras, those with an ice alert first. The rest wait if there are too many."""
        events: defaultdict[str, list[PendingEvent]] = defaultdict(list)
        for event in self.backlog.events:
            events[event.camera].append(event)
        urgent_names = {event.camera for event in self.backlog.events if event.transition.opens_episode}
        cameras = [camera for camera in self.cameras.values() if camera.is_dirty or camera.name in events]
        updates, preview_count = [], 0
        for camera in sorted(cameras, key=lambda it: (it.name not in urgent_names, it.name not in events)):
            state, camera_events = camera.state, events.get(camera.name, [])
            has_room = preview_count < _MAX_PREVIEWS_PER_SYNC
            if not has_room and any(event.frame for event in camera_events):
                self._wake.set()
                continue
            frame = (
                camera.frame if has_room and self._should_share_preview(camera, bool(camera_events)) else None
            )
            preview_count += bool(frame or any(event.frame for event in camera_events))
            finished_samples = camera.samples[:] if state.is_silent else camera.samples[:-1]
            row = CameraRow(camera.name, camera.version, camera.settings, state)
            updates.append(CameraUpdate(row, camera_events, finished_samples, frame))
            camera.is_dirty = False
        return updates

    def _should_share_preview(self, camera: Camera, has_events: bool) -> bool:
        state, shared_s = camera.state, camera.shared_frame_s
        is_old = state.seen_s - (shared_s or 0) > _UNWATCHED_PREVIEW_INTERVAL_S
        is_needed = has_events or is_old or state.is_silent or camera.name in self._watched_names
        return state.arrived_s != shared_s and is_needed

    def _apply_result(self, request: SyncRequest, result: SyncResult) -> None:
        for update in request.updates:
            camera = self.cameras[update.row.name]
            camera.samples = [sample for sample in camera.samples if sample not in update.samples]
            if update.frame:
                camera.shared_frame_s = update.row.state.arrived_s
        self.backlog.lost_count -= request.lost_event_count
        sent = {update.row.name: update.row.state for update in request.updates}
        for row in result.rows:
            camera = self.cameras.setdefault(row.name, Camera(row.name, row.state, is_dirty=False))
            camera.settings = row.settings
            self.clock.advance_to(row.settings.clock_started_s or 0)
            if row.state is sent.get(row.name):
                camera.version = row.version
            elif camera.is_dirty:  # the version stays, so that the next write reconciles the pending events
                self._adopt_state(camera, merge_states(camera.state, row.state))
            else:
                camera.version = row.version
                self._adopt_state(camera, row.state)
        for name in result.missing_names:
            self.cameras[name].version, self.cameras[name].is_dirty = "", True
        if result.alerts is not self.alerts:
            for listener in self.alert_listeners:
                listener.set()
        if not self.is_record_read:
            self.is_record_read = True
            self._wake.set()
        self.alerts, self._watched_names = result.alerts, result.watched_names

    def _adopt_state(self, camera: Camera, state: CameraState) -> None:
        self.clock.advance_to(state.seen_s)
        if state.arrived_s != camera.state.arrived_s:
            camera.frame = None
            camera.is_dirty |= bool(camera.samples)
        camera.state = state
