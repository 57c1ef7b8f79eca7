"""A readiness endpoint outside TorchServe's job queue, so that overload does not mark a replica unready.

Each worker listens on the same port after its warm-up prediction. The kernel closes a worker's socket when it
exits, and TorchServe kills a worker that hangs, so the port responds exactly while some worker can predict.
"""

import os
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

ADDRESS_VARIABLE = "WINGICE_READINESS_ADDRESS"  # HOST:PORT, set by the launcher for the workers


class _ReadinessHandler(BaseHTTPRequestHandler):
    timeout = 5

    def do_GET(self) -> None:
        self.send_response_only(HTTPStatus.OK if self.path == "/readyz" else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Length", "0")
        self.end_headers()


def start_readiness_server() -> None:
    """Serve GET /readyz on a daemon thread, if the launcher configured an address."""
    host, _, port = os.environ.get(ADDRESS_VARIABLE, "").rpartition(":")
    if not port:
        return

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = allow_reuse_port = daemon_threads = True

    server = Server((host.strip("[]"), int(port)), _ReadinessHandler)
    threading.Thread(target=server.serve_forever, args=(60,), name="readiness", daemon=True).start()
