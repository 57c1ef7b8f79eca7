"""Sends one target's deliveries from the outbox, until each is accepted."""

import asyncio
import contextlib
import logging
import random
from typing import NamedTuple, Protocol

from wingice.errors import Unavailable
from wingice_gateway.monitoring.clock import MonotonicClock
from wingice_gateway.storage import outbox
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Event

SEND_TIMEOUT_S = 25  # Standard Webhooks recommends 15 to 30 s
# By urgency. Other alerts go one at a time, in order, and never occupy a slot that ice needs.
_CONCURRENCY = {True: 16, False: 1}
_POLL_INTERVAL_S = 1.0
_MAX_RETRY_DELAY_S = 60
_SHUTDOWN_TIMEOUT_S = 3

log = logging.getLogger(__name__)


class SendFailure(NamedTuple):
    cause: str  # never the URL, which may contain a token
    pause_s: float = 0  # for which the target must receive nothing
    is_permanent: bool = False


class AlertSender(Protocol):
    target: outbox.Target
    label: str  # for the log

    async def send_alert(self, delivery: outbox.Delivery) -> SendFailure | None: ...

    async def aclose(self) -> None: ...


class AlertDispatcher:
    def __init__(self, sender: AlertSender, database: Database, clock: MonotonicClock) -> None:
        self._sender, self._database, self._clock = sender, database, clock
        self.wake = asyncio.Event()
        self.failing_count = 0
        self.is_disabled = False  # until the gateway restarts; its deliveries stay in the outbox
        self._paused_until_s = self._renewed_s = 0.0
        self._sending: dict[int, tuple[Event, asyncio.Task[None]]] = {}
        # Results wait here while the database is down, so that this gateway repeats no delivery.
        self._delivered: set[int] = set()
        self._failed: dict[int, float] = {}

    async def run(self) -> None:
        while True:
            self.wake.clear()
            try:
                await self._update_outbox()
            except Unavailable:
                pass  # the recorder reports it
            except Exception:
                log.exception("alerts to %s are delayed", self._sender.label)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_INTERVAL_S):
                    await self.wake.wait()

    async def aclose(self) -> None:
        """Call after cancelling `run`. Stores the last results, so that a restart repeats no delivery."""
        self.is_disabled = True
        if tasks := [task for _, task in self._sending.values()]:
            await asyncio.wait(tasks, timeout=_SHUTDOWN_TIMEOUT_S)
        for event_id, (_, task) in self._sending.items():
            task.cancel()
            self._failed[event_id] = 0
        self._sending.clear()
        if self._delivered or self._failed:
            with contextlib.suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(self._update_outbox(), _SHUTDOWN_TIMEOUT_S)
        await self._sender.aclose()

    async def _update_outbox(self) -> None:
        now_s = self._clock.get_time_s()
        limits = {} if self.is_disabled or now_s < self._paused_until_s else {**_CONCURRENCY}
        for event, _ in self._sending.values() if limits else ():
            limits[event.is_urgent] -= 1
        should_renew = now_s - self._renewed_s > outbox.LEASE_S / 3
        leased = dict.fromkeys(self._sending if should_renew else (), now_s + outbox.LEASE_S)
        update = outbox.DeliveryUpdate({*self._delivered}, {**self._failed}, leased)
        deliveries, self.failing_count = await self._database.run_in_background(
            outbox.update_deliveries, self._sender.target, update, limits, now_s
        )
        self._delivered.difference_update(update.delivered)
        self._failed = {key: due_s for key, due_s in self._failed.items() if key not in update.failed}
        if should_renew:
            self._renewed_s = now_s
        for delivery in deliveries:
            event = delivery.event
            if event.id not in self._sending and event.id not in self._delivered:
                self._sending[event.id] = event, asyncio.create_task(self._send_delivery(delivery))

    async def _send_delivery(self, delivery: outbox.Delivery) -> None:
        event = delivery.event
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                failure = await self._sender.send_alert(delivery)
        except Exception as error:
            failure = SendFailure(type(error).__name__)  # its message might quote the URL
        if failure is None:
            self._delivered.add(event.id)
        else:
            now_s = self._clock.get_time_s()
            delay_s = min(2 ** min(delivery.attempt_count, 10), _MAX_RETRY_DELAY_S) * random.uniform(0.8, 1)
            self._failed[event.id] = now_s + max(delay_s, failure.pause_s)
            self._paused_until_s = max(self._paused_until_s, now_s + failure.pause_s)
            self.is_disabled |= failure.is_permanent
            message = (
                "a target is disabled until a restart" if failure.is_permanent else "an alert will be retried"
            )
            fields = {"host": self._sender.label, "event": event.id, "fault": failure.cause}
            log.warning(message, extra={"fields": fields})
        del self._sending[event.id]
        self.wake.set()
