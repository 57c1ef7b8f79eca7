"""Alerts as messages to chat and phone services, through Apprise."""

import asyncio
import contextlib
import hashlib
import logging
from concurrent.futures import ThreadPoolExecutor

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory

from wingice.camera.config import NotificationEntry, expand_variables
from wingice.errors import NotFound, SetupError
from wingice_gateway.monitoring.dispatcher import SEND_TIMEOUT_S, SendFailure
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Event
from wingice_gateway.storage.events import get_evidence
from wingice_gateway.storage.outbox import NOTIFICATION_PREFIX, Delivery, Target

_THREAD_COUNT = 4
_ATTEMPTS_BEFORE_TEXT_ONLY = 2  # a service may refuse every attachment, as ntfy does by default
_TITLES = {
    "ice_detected": ("Ice detected", NotifyType.FAILURE),
    "holdover_expired": ("Holdover time expired", NotifyType.FAILURE),
    "cannot_assess": ("Cannot assess", NotifyType.WARNING),
    "no_ice_seen": ("No ice seen", NotifyType.INFO),
}


class NotificationSender:
    def __init__(self, entry: NotificationEntry, dashboard_url: str | None, database: Database) -> None:
        logging.getLogger("apprise").disabled = True  # its messages can quote a URL's token
        self._url, self._has_picture = expand_variables(entry.url), entry.picture
        self._dashboard_url, self._database = dashboard_url, database
        self.label = self._url.partition("://")[0]
        if len(self._create_client()) != 1:
            raise SetupError("A notification's url must be one Apprise URL, such as ntfys://HOST/TOPIC.")
        digest = hashlib.sha256(self._url.encode()).hexdigest()[:16]
        self.target = Target(NOTIFICATION_PREFIX + digest, entry.cameras, entry.kinds)
        self._pool = ThreadPoolExecutor(_THREAD_COUNT, "notification")

    async def send_alert(self, delivery: Delivery) -> SendFailure | None:
        event, jpeg = delivery.event, None
        if self._has_picture and event.has_frame:
            with contextlib.suppress(NotFound):
                jpeg = await self._database.run(get_evidence, event.id, "preview")
        is_sent = await asyncio.wrap_future(self._pool.submit(self._notify, event, jpeg))
        if not is_sent and jpeg and delivery.attempt_count >= _ATTEMPTS_BEFORE_TEXT_ONLY:
            is_sent = await asyncio.wrap_future(self._pool.submit(self._notify, event, None))
        return None if is_sent else SendFailure("the service refused the message or was unreachable")

    async def aclose(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _create_client(self) -> Apprise:
        """One for each message, since Apprise's services are not thread-safe."""
        client = Apprise(
            asset=AppriseAsset(app_id="wingice", app_desc="wingice", image_url_mask="", image_url_logo="")
        )
        client.add([self._url])
        return client

    def _notify(self, event: Event, jpeg: bytes | None) -> bool:
        client = self._create_client()
        title, notify_type = _TITLES[str(event.alert_kind)]
        attachment = None
        if jpeg and client[0].attachment_support:
            attachment = AttachMemory(jpeg, name=f"event-{event.id}.jpg", mimetype="image/jpeg")
        return bool(
            client.notify(
                title=f"{'Simulated: ' * event.simulated}{title}: {event.camera}",
                body=format_message(event, self._dashboard_url),
                notify_type=notify_type,
                body_format=NotifyFormat.TEXT,
                attach=attachment,
                timeout=SEND_TIMEOUT_S - 1,
            )
        )


def format_message(event: Event, dashboard_url: str | None) -> str:
    """Some services drop the title and a retry may be late, so the text has the camera and the time."""
    title = _TITLES[str(event.alert_kind)][0]
    lines = [f"{event.camera}: {title.lower()} at {event.at:%Y-%m-%d %H:%M:%S} UTC."]
    if reading := event.reading:
        if reading.coverage:
            lines.append(f"Ice covers {reading.coverage:.1%} of the visible wing.")
        if reading.reasons:
            lines.append(f"Cause: {', '.join(reading.reasons).replace('_', ' ')}.")
        if reading.severity and reading.get_ranks()[1]:
            lines.append(f"The conditions predict {reading.severity.level} ice.")
        if reading.verdict == "no_ice_seen":
            lines.append("This does not clear the aircraft.")
    if event.note:
        lines.append(event.note)
    if dashboard_url:
        lines.append(f"{dashboard_url.rstrip('/')}/#/record?event={event.id}")
    return "\n".join(lines)
