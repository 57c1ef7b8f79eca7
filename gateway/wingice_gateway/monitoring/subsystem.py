"""The board, the recorder and the alert dispatchers, with the tasks that run them."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Gauge
from pydantic import BaseModel, Field

from wingice.camera.config import CameraFile
from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput, SetupError, Unavailable
from wingice.pipeline.core import Pipeline
from wingice_gateway.monitoring.board import Board
from wingice_gateway.monitoring.camera import CameraView
from wingice_gateway.monitoring.controls import CameraChange, apply_change, resolve_change
from wingice_gateway.monitoring.dispatcher import AlertDispatcher, AlertSender
from wingice_gateway.monitoring.recorder import Recorder
from wingice_gateway.storage import cameras, outbox
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Entry
from wingice_gateway.storage.retention import prune_periodically

_OPEN_TIMEOUT_S = 1.5  # start-up waits this long for the database, to reject one that it cannot use
_ORPHAN_INTERVAL_S, _ORPHAN_IDLE_S = 60, 120

log = logging.getLogger(__name__)


class RecordStatus(BaseModel):
    working: bool
    waiting_events: int = Field(description="Held by this gateway until the database is available.")
    unsaved_events: int = Field(description="Waiting events that are only in memory: the disk fails too.")
    failing_webhooks: int = Field(description="Deliveries that have been tried and not yet accepted.")
    disabled_webhooks: int = Field(description="Webhooks that answered 410 Gone.")
    orphaned_deliveries: int = Field(description="Owed to a target that was removed and not replaced.")
    retain_days: float | None = Field(description="Null if everything is kept.")


class CameraSubsystem:
    def __init__(
        self, pipeline: Pipeline, database: Database, camera_file: CameraFile, retain_days: float | None
    ) -> None:
        self.database, self._pipeline, self._retain_days = database, pipeline, retain_days
        senders = [*_create_senders(camera_file, database)]
        self._targets = [sender.target for sender in senders]
        if len({target.id for target in self._targets}) < len(senders):
            raise SetupError("Two webhooks or notifications have the same url. Combine their entries.")
        self.recorder = Recorder(database, self._targets)
        self.board = Board(pipeline, self.recorder, camera_file.cameras)
        self._dispatchers = [AlertDispatcher(sender, database, self.recorder.clock) for sender in senders]
        self.recorder.alert_listeners += [dispatcher.wake for dispatcher in self._dispatchers]
        self._orphan_count = 0
        self._tasks: list[asyncio.Task[None]] = []

    def get_status(self) -> RecordStatus:
        return RecordStatus(
            working=self.recorder.is_working,
            waiting_events=len(self.recorder.backlog.events),
            unsaved_events=len(self.recorder.backlog.get_unsaved_events()),
            failing_webhooks=sum(dispatcher.failing_count for dispatcher in self._dispatchers),
            disabled_webhooks=sum(dispatcher.is_disabled for dispatcher in self._dispatchers),
            orphaned_deliveries=self._orphan_count,
            retain_days=self._retain_days,
        )

    def register_metrics(self, registry: CollectorRegistry) -> None:
        def add_gauge(name: str, field: str, description: str | None) -> None:
            gauge = Gauge(f"wingice_{name}", description or "", registry=registry)
            gauge.set_function(lambda: getattr(self.get_status(), field))

        add_gauge("record_up", "working", "1 while the record can be written.")
        for name, field in RecordStatus.model_fields.items():
            if field.annotation is int:
                add_gauge(name, name, field.description)
        open_alerts = Gauge("wingice_open_alerts", "Alerts that nobody has acknowledged.", registry=registry)
        open_alerts.set_function(lambda: self.recorder.alerts.open_count)

    def insert_event(self, connection: sa.Connection, entry: Entry) -> int:
        """Insert an event, with its deliveries if it is an alert, in the caller's transaction."""
        return outbox.insert_event(connection, entry, self._targets)

    async def change_camera(self, name: str, change: CameraChange, key: str) -> CameraView:
        camera = await self.board.find_camera(name)
        change = await resolve_change(self._pipeline, self.board, camera, change)
        now_s = self.recorder.clock.get_time_s()
        camera.settings = await self.database.run(
            cameras.update_settings,
            name,
            camera.state,
            lambda settings: apply_change(self.board, camera, settings, change, key, now_s),
        )
        await self.recorder.wait_for_sync()
        return (await self.board.build_views([camera]))[0]

    async def remove_camera(self, name: str, key: str) -> None:
        if (await self.board.find_camera(name)).listed:
            raise InvalidInput(
                f"{quote_value(name)} is in the gateway's cameras file. Remove it there first."
            )
        await self.database.run(cameras.mark_removed, name, key, self.recorder.clock.get_time_s())
        await self.recorder.wait_for_sync()

    async def start(self) -> None:
        with contextlib.suppress(Unavailable, TimeoutError):  # the recorder reports it, and keeps trying
            await asyncio.wait_for(self.database.run_in_background(Database.open), _OPEN_TIMEOUT_S)
        jobs = [self.recorder.run(), self._reassign_orphans(), *(each.run() for each in self._dispatchers)]
        if self._retain_days:
            jobs.append(prune_periodically(self.database, self._retain_days))
        self._tasks = [asyncio.create_task(job) for job in jobs]
        await self.recorder.wait_for_sync()

    async def aclose(self) -> None:
        """Raise Unavailable, after logging them in full, if events could be stored nowhere."""
        await self.recorder.wait_for_sync()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(dispatcher.aclose() for dispatcher in self._dispatchers))
        backlog = self.recorder.backlog
        await backlog.save_events()
        self.database.close()
        for event in backlog.events:  # the log outlives a container's disk
            fields = {"event": event.to_entry().model_dump(mode="json", exclude_none=True)}
            log.error("an event is not in the record yet", extra={"fields": fields})
        if lost_count := len(backlog.get_unsaved_events()) + backlog.lost_count:
            raise Unavailable(f"{lost_count} events are lost: neither the record nor the disk took them.")

    async def _reassign_orphans(self) -> None:
        """After the first pass, only those that a gateway with an older file has queued and left."""
        idle_since_s = None
        while True:
            try:
                self._orphan_count = await self.database.run(
                    outbox.reassign_orphans, self._targets, idle_since_s
                )
            except Unavailable:
                await asyncio.sleep(1)
                continue
            for dispatcher in self._dispatchers:
                dispatcher.wake.set()
            await asyncio.sleep(_ORPHAN_INTERVAL_S)
            idle_since_s = self.recorder.clock.get_time_s() - _ORPHAN_IDLE_S


def _create_senders(camera_file: CameraFile, database: Database) -> Iterator[AlertSender]:
    """The imports are slow, so only a gateway that has such targets pays for them."""
    if camera_file.webhooks:
        from wingice_gateway.monitoring.webhooks import WebhookSender

        yield from map(WebhookSender, camera_file.webhooks)
    if camera_file.notifications:
        from wingice_gateway.monitoring.notifications import NotificationSender

        for entry in camera_file.notifications:
            yield NotificationSender(entry, camera_file.dashboard_url, database)
