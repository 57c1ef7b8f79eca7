"""Alerts posted to a URL, following the Standard Webhooks specification."""

import contextlib
import email.utils
import hashlib
import re
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx
import pydantic_core
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from wingice.camera.config import WebhookEntry, expand_variables
from wingice.errors import SetupError
from wingice_gateway.monitoring.dispatcher import SEND_TIMEOUT_S, SendFailure
from wingice_gateway.storage.outbox import Delivery, Target

_MIN_SECRET_LENGTH = 16
_WHSEC = re.compile("whsec_[A-Za-z0-9+/]{22,}=*")  # at least 16 bytes
_OVERLOAD_STATUSES = {HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT}
_OVERLOAD_PAUSE_S, _MAX_PAUSE_S = 2, 3600


class WebhookSender:
    def __init__(self, entry: WebhookEntry) -> None:
        self._url, self._signers = (
            expand_variables(entry.url),
            _create_signers(expand_variables(entry.secret)),
        )
        try:
            parts = urlsplit(self._url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in {"http", "https"} or not parts.hostname:
            raise SetupError("A webhook's url must start with http:// or https://, and name a host.")
        self.label = parts.hostname
        self.target = Target(hashlib.sha256(self._url.encode()).hexdigest()[:16])
        self._client = httpx.AsyncClient(timeout=SEND_TIMEOUT_S)

    async def send_alert(self, delivery: Delivery) -> SendFailure | None:
        event = delivery.event
        body = pydantic_core.to_json(
            {"type": f"camera.{event.alert_kind}", "timestamp": event.at, "data": event}
        )
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event.uid,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(event.uid, now, body) for signer in self._signers),
        }
        async with self._client.stream("POST", self._url, content=body, headers=headers) as response:
            status = response.status_code  # the response's body is never read
        if response.is_success:
            return None
        pause_s = _parse_retry_after_s(response.headers.get("retry-after", ""))
        pause_s = pause_s or (_OVERLOAD_PAUSE_S if status in _OVERLOAD_STATUSES else 0)
        return SendFailure(f"status {status}", pause_s, is_permanent=status == HTTPStatus.GONE)

    async def aclose(self) -> None:
        await self._client.aclose()


def _create_signers(secret: str) -> list[Webhook]:
    """The libraries decode any secret as base64, but a receiver may use a plain one's bytes. Sign for both."""
    if secret.startswith("whsec_"):
        if _WHSEC.fullmatch(secret):
            with contextlib.suppress(ValueError):
                return [Webhook(secret)]
        raise SetupError("After whsec_, a webhook's secret needs at least 16 bytes in base64.")
    if len(secret.encode()) < _MIN_SECRET_LENGTH:
        raise SetupError(f"A webhook's secret needs at least {_MIN_SECRET_LENGTH} characters.")
    signers = [Webhook(secret.encode())]
    with contextlib.suppress(ValueError, EmptyWebhookSecretError):
        signers.append(Webhook(secret))
    return signers


def _parse_retry_after_s(value: str) -> float:
    """Return 0 unless `value` is a number of seconds or an HTTP date."""
    try:
        if value.isdecimal():
            return min(int(value), _MAX_PAUSE_S)
        delay = email.utils.parsedate_to_datetime(value).replace(tzinfo=UTC) - datetime.now(UTC)
    except ValueError:
        return 0
    return min(max(delay.total_seconds(), 0), _MAX_PAUSE_S)
