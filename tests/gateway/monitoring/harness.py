"""A REST client and a webhook receiver for a real gateway."""

import http.server
import itertools
import json
import threading
import uuid
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import quote

import httpx
import sqlalchemy as sa
import yaml

SECRET = "a secret of ample length"


def create_database(postgres):
    """Return the URL of a new, empty database."""
    name = f"test_{uuid.uuid4().hex}"
    with sa.create_engine(
        postgres.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    ).connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{postgres.url.rpartition('/')[0]}/{name}"


class GatewayClient:
    _source_clock = itertools.count(1)

    def __init__(self, server, **options):
        self.http = httpx.Client(base_url=server.rest, timeout=30, **options)

    def get_json(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def post_frame(self, camera, image, **fields):
        data = {"camera": camera, "captured_at_s": next(self._source_clock)} | fields
        return self.http.post("/v1/ice/segment", files={"image": image}, data=data)

    def send_frames(self, camera, *images, **fields):
        """Return the last frame's assessment."""
        return [self.post_frame(camera, image, **fields).raise_for_status().json() for image in images][-1]

    def patch_camera(self, camera, **fields):
        return self.http.patch(f"/v1/cameras/{quote(camera, safe='')}", json=fields)

    def acknowledge_alerts(self, ids, by, **fields):
        return self.http.post("/v1/acknowledgements", json={"ids": ids, "by": by} | fields)

    def get_camera(self, name):
        return next((camera for camera in self.get_json("/v1/cameras") if camera["name"] == name), None)

    def list_events(self, camera, kind="change"):
        """Return the events oldest first."""
        return self.get_json("/v1/events", camera=camera, kind=kind)[::-1]


class ReceivedRequest(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


class Receiver:
    """Records requests. `respond(request)` returns the status, the headers and the body."""

    def __init__(self):
        self.url, self.accepted, self.refused = None, [], []
        self.set_status(204)

    def set_status(self, status, headers=None):
        self.respond = lambda request: (status, headers or {}, b"")

    def list_alerts(self, camera=None, verdict=None):
        events = [json.loads(request.body)["data"] for request in self.accepted]
        return [
            it
            for it in events
            if camera in {None, it["camera"]} and verdict in {None, it["reading"]["verdict"]}
        ]


@contextmanager
def run_receiver():
    receiver = Receiver()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            length = int(self.headers.get("content-length", 0))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = ReceivedRequest(self.path, headers, self.rfile.read(length))
            if len(request.body) < length:  # the sender was killed
                return
            status, headers, body = receiver.respond(request)
            (receiver.accepted if status < 300 else receiver.refused).append(request)
            with suppress(OSError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield receiver
        finally:
            server.shutdown()


@contextmanager
def run_webhook(directory, cameras=()):
    """Run a receiver, and write a directory/gateway.yaml that has it as its webhook."""
    with run_receiver() as receiver:
        webhooks = [{"url": f"{receiver.url}/hook?token=hunter2", "secret": SECRET}]
        (directory / "gateway.yaml").write_text(yaml.safe_dump({"cameras": [*cameras], "webhooks": webhooks}))
        yield receiver
