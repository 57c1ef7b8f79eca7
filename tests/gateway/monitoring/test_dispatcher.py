"""Webhooks and chat messages, sent to receivers on loopback."""

import base64
import hmac
import json
import threading
from email.header import decode_header, make_header
from urllib.parse import parse_qs, urlsplit

import pytest
from apprise.plugins.slack import NotifySlack
from standardwebhooks import Webhook

from tests.gateway.monitoring.harness import SECRET, run_receiver
from wingice.errors import SetupError
from wingice_gateway.storage.entries import Entry
from wingice_gateway.storage.events import get_evidence

pytestmark = pytest.mark.anyio


@pytest.fixture
def receiver():
    with run_receiver() as running:
        yield running


def configure_webhooks(*urls, secret=SECRET):
    return {"webhooks": [{"url": url, "secret": secret} for url in urls]}


async def wait_for_failure(gateway, count=1):
    await gateway.wait_until(lambda: gateway.subsystem.get_status().failing_webhooks == count)


@pytest.mark.parametrize(
    "secret", [SECRET, "0123456789abcdef0123", "whsec_" + base64.b64encode(bytes(range(24))).decode()]
)
async def test_webhook_signature_passes_the_standard_library(create_gateway, receiver, secret):
    async with create_gateway(**configure_webhooks(receiver.url, secret=secret)).run() as gateway:
        await gateway.send_frames("I")
        ((_, headers, body),) = await gateway.wait_until(lambda: receiver.accepted)
    assert Webhook(secret).verify(body, headers)["type"] == "camera.ice_detected"
    if not secret.startswith("whsec_"):  # the documented formula, with the secret's own bytes
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = base64.b64encode(hmac.digest(secret.encode(), signed, "sha256")).decode()
        assert f"v1,{expected}" in headers["webhook-signature"].split()


@pytest.mark.parametrize(
    ("file_fields", "message"),
    [
        (configure_webhooks("ftp://127.0.0.1/hunter2"), "must start with http"),
        (configure_webhooks("http://127.0.0.1", secret="hunter2"), "at least 16 characters"),
        (configure_webhooks("http://127.0.0.1", secret="whsec_hunter2 is not in base64!"), "in base64"),
        (configure_webhooks("http://127.0.0.1/hunter2", "http://127.0.0.1/hunter2"), "same url"),
        ({"notifications": [{"url": "nosuchservice://hunter2"}]}, "Apprise URL"),
    ],
)
async def test_invalid_target_is_rejected_without_its_secret(create_gateway, file_fields, message, caplog):
    with pytest.raises(SetupError, match=message) as error:
        create_gateway(**file_fields)
    assert "hunter2" not in str(error.value) + caplog.text


async def test_ice_overtakes_queued_and_stalled_lesser_alerts(create_gateway, receiver):
    is_released = threading.Event()

    def respond(request):
        if b"camera.cannot_assess" in request.body:
            is_released.wait(30)
        return 204, {}, b""

    receiver.respond = respond
    async with create_gateway(**configure_webhooks(receiver.url)).run() as gateway:
        for name in "abc":
            await gateway.send_frames("D", name)
        await gateway.send_frames("I")
        assert [it["camera"] for it in await gateway.wait_until(receiver.list_alerts)] == ["stand"]
        is_released.set()
        await gateway.wait_until(lambda: len(receiver.accepted) == 4)
    assert [alert["camera"] for alert in receiver.list_alerts()] == ["stand", *"abc"]


async def test_retry_after_pauses_the_whole_target(create_gateway, receiver):
    receiver.set_status(429, {"retry-after": "20"})
    async with create_gateway(
        cameras=[{"name": n, "rate": 0.01} for n in "ab"], **configure_webhooks(receiver.url)
    ).run() as gateway:
        await gateway.send_frames("I", "a")
        await wait_for_failure(gateway)
        request_times_s = []
        receiver.respond = lambda request: request_times_s.append(gateway.time.elapsed_s) or (204, {}, b"")
        await gateway.send_frames("I", "b")
        await gateway.wait_until(lambda: len(receiver.accepted) == 2, simulated_step_s=1)
    assert min(request_times_s) >= 20


async def test_gone_webhook_is_disabled_and_its_replacement_gets_what_was_owed(create_gateway, receiver):
    with run_receiver() as unchanged:
        receiver.set_status(410)
        async with create_gateway(
            **configure_webhooks(f"{receiver.url}/old", unchanged.url)
        ).run() as gateway:
            await gateway.send_frames("I", "a")
            await gateway.wait_until(lambda: gateway.subsystem.get_status().disabled_webhooks)
            await gateway.send_frames("I", "b")
            await gateway.wait_until(lambda: len(unchanged.accepted) == 2)
        assert len(receiver.refused) == 1
        async with create_gateway(**configure_webhooks(unchanged.url)).run() as gateway:
            await gateway.wait_until(lambda: gateway.subsystem.get_status().orphaned_deliveries == 2)
        receiver.set_status(204)
        async with create_gateway(
            **configure_webhooks(f"{receiver.url}/new", unchanged.url)
        ).run() as gateway:
            await gateway.wait_until(lambda: len(receiver.accepted) == 2)
    assert {request.path for request in receiver.accepted} == {"/new"} and len(unchanged.accepted) == 2


async def test_holdover_event_is_an_open_alert_and_a_webhook(create_gateway, receiver):
    async with create_gateway(**configure_webhooks(receiver.url)).run() as gateway:
        with gateway.database.writing() as connection:
            for kind in ("treatment", "holdover_expired"):
                gateway.subsystem.insert_event(connection, Entry(kind=kind, camera="stand", note="Type IV"))
        (request,) = await gateway.wait_until(lambda: receiver.accepted)
        (alert,) = await gateway.wait_until(lambda: gateway.recorder.alerts.open)
    assert (json.loads(request.body)["type"], alert.note) == ("camera.holdover_expired", "Type IV")


async def test_service_that_refuses_attachments_gets_the_text(create_gateway, receiver):
    receiver.respond = lambda request: (400 if "filename=" in request.path else 200, {}, b"{}")
    notifications = [
        {"url": f"ntfy://{urlsplit(receiver.url).netloc}/ice?mode=private", "kinds": ["ice_detected"]}
    ]
    async with create_gateway(notifications=notifications).run() as gateway:
        await gateway.send_frames("I")
        (request,) = await gateway.wait_until(lambda: receiver.accepted, simulated_step_s=0.5)
    assert json.loads(request.body)["title"] == "Ice detected: stand"


async def test_ice_alert_reaches_slack_and_ntfy_once_after_a_restart(create_gateway, monkeypatch):
    camera, cameras = (
        "<!channel> stand",
        [{"name": "<!channel> stand", "rate": 0.002}, {"name": "other", "rate": 0.002}],
    )
    with run_receiver() as slack, run_receiver() as ntfy:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"{slack.url}/services")
        urls = ["slack://T000/B000/token", f"ntfy://{urlsplit(ntfy.url).netloc}/ice?mode=private"]
        file_fields = {
            "cameras": cameras,
            "notifications": [{"url": url, "cameras": [camera], "kinds": ["ice_detected"]} for url in urls],
            "dashboard_url": "https://board.example/",
        }
        for mock in (slack, ntfy):
            mock.set_status(503)
        async with create_gateway(**file_fields).run() as gateway:
            await gateway.send_frames("I", "other")
            await gateway.send_frames("DI", camera)
            await wait_for_failure(gateway, 2)
            event = gateway.list_events("change", camera)[-1]
            preview = get_evidence(gateway.database, event.id, "preview")
        slack.respond = lambda request: (200, {}, b"ok")
        ntfy.respond = lambda request: (200, {"content-type": "application/json"}, b'{"id": "a"}')
        for _ in range(2):
            gateway.time.elapsed_s += 60
            async with create_gateway(**file_fields).run() as gateway:
                await gateway.wait_until(lambda: slack.accepted and ntfy.accepted)
                await wait_for_failure(gateway, 0)

    link = f"https://board.example/#/record?event={event.id}"
    ((path, headers, body),) = slack.accepted  # an incoming webhook
    (message,) = json.loads(body)["attachments"]
    assert path == "/services/T000/B000/token" and headers["content-type"].startswith("application/json")
    assert message["title"] == "Ice detected: &lt;!channel&gt; stand" and b"<!channel>" not in body
    assert "20.0%" in message["text"] and link in message["text"]
    ((path, headers, body),) = ntfy.accepted  # a file as the body, with the text in headers
    query = parse_qs(urlsplit(path).query)
    assert (urlsplit(path).path, body, query["filename"]) == ("/ice", preview, [f"event-{event.id}.jpg"])
    title, text = (str(make_header(decode_header(headers[name]))) for name in ("x-title", "x-message"))
    assert title == f"Ice detected: {camera}" and link in text
