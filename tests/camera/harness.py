"""An HTTP camera on loopback, and a `wingice camera` process."""

import http.server
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import yaml

MOTION_JPEG_HEADERS = {"content-type": "multipart/x-mixed-replace; boundary=frame"}


@contextmanager
def run_http_camera(respond, ssl_context=None, host="127.0.0.1"):
    """Yield host:port. `respond(request)` returns the status, headers, and a body or its chunks."""

    class Handler(http.server.BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self):
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                for chunk in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(chunk)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{host}:{server.server_port}"
        finally:
            server.shutdown()


def encode_part(jpeg):
    return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)


@contextmanager
def run_sender(directory, cameras, grpc_address):
    """Run `wingice camera` on directory/cameras.yaml, logging to directory/sender.log."""
    (config_path := directory / "cameras.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    command = [sys.executable, "-m", "wingice", "camera", config_path, "--server", grpc_address]
    with (directory / "sender.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()


def wait_until(get_value, timeout_s=30):
    """Return the first truthy result of `get_value()`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := get_value()):
        assert time.monotonic() < deadline_s, f"The condition was not met within {timeout_s} s."
        time.sleep(0.1)
    return value


class BoardClient:
    def __init__(self, server):
        self._http = httpx.Client(base_url=server.rest, timeout=30)

    def get_cameras(self):
        return {camera["name"]: camera for camera in self._http.get("/v1/cameras").raise_for_status().json()}

    def wait_for_verdict(self, name, verdict, reason=None):
        def get_match():
            camera = self.get_cameras().get(name)
            return camera and camera["verdict"] == verdict and reason in {None, *camera["reasons"]} and camera

        return wait_until(get_match)

    def get_changes(self, name):
        """Return the camera's change events, oldest first."""
        return self._http.get("/v1/events", params={"camera": name, "kind": "change"}).json()[::-1]

    def get_verdict_history(self, name):
        return [event["reading"]["verdict"] for event in self.get_changes(name)]
