"""Past a limit the server refuses the request, and keeps serving others."""

import queue
import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import grpc
import httpx
import numpy as np
import pytest

from tests import images
from tests.servers import run_gateway, run_wingice
from wingice.client import Client
from wingice.domain.limits import MAX_BATCH_ROWS, MAX_IMAGE_BYTES, MAX_MESSAGE_BYTES
from wingice.errors import Overloaded, WingiceError
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

REQUEST_HEAD = b"POST /v1/ice/segment HTTP/1.1\r\nHost: localhost\r\n"


def open_connection(server):
    return socket.create_connection(("127.0.0.1", httpx.URL(server.rest).port), timeout=30)


def test_body_is_refused_before_upload_when_declared_length_exceeds_limit(embedded):
    with open_connection(embedded) as client:
        client.sendall(REQUEST_HEAD + b"Content-Length: %d\r\n\r\n" % (MAX_MESSAGE_BYTES + 1))
        assert client.recv(100).startswith(b"HTTP/1.1 413")


def test_chunked_body_is_refused_at_the_limit(embedded):
    response = httpx.post(f"{embedded.rest}/v1/ice/severity", content=(b" " * 2**16 for _ in range(32)))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


def test_image_size_limit_is_equal_in_every_service(deployment, iced):
    at_limit = iced.ljust(MAX_IMAGE_BYTES, b"x")
    with Client(deployment.grpc) as client:
        assert client.segment(at_limit, model="fast").mask.width == 1280
    url = f"{deployment.rest}/v1/ice/segment"
    assert httpx.post(url, files={"image": at_limit}, timeout=60).status_code == 200
    assert "48 MiB" in httpx.post(url, files={"image": at_limit + b"x"}, timeout=60).json()["detail"]
    with (
        grpc.insecure_channel(deployment.grpc_target) as channel,
        pytest.raises(grpc.RpcError, match="48 MiB"),
    ):
        IceServiceStub(channel).Segment(pb.SegmentRequest(image=at_limit + b"x"))


def test_batch_is_refused_above_the_row_limit(embedded):
    response = httpx.post(f"{embedded.rest}/v1/ice/severity/batch", json=[{}] * (MAX_BATCH_ROWS + 1))
    assert response.status_code == 413
    assert "100,000" in response.json()["detail"]


def test_slow_clients_are_disconnected_while_others_are_served(embedded):
    silent, in_headers, in_body = slow = [open_connection(embedded) for _ in range(3)]
    in_headers.sendall(REQUEST_HEAD + b"X-Slow: ")
    in_body.sendall(REQUEST_HEAD + b"Content-Length: 100000\r\n\r\n")
    responses = {}
    for _ in range(120):
        assert httpx.get(f"{embedded.rest}/healthz").status_code == 200
        for client in select.select(slow, [], [], 0.25)[0]:
            slow.remove(client)
            try:
                responses[client] = client.recv(12)
            except ConnectionResetError:
                responses[client] = b""
            client.close()
        for client in set(slow) - {silent}:
            client.send(b"a")
        if not slow:
            break
    assert responses == {silent: b"", in_headers: b"", in_body: b"HTTP/1.1 408"}


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="peak memory is read from /proc")
def test_twenty_50_megapixel_uploads_at_once_stay_under_a_gigabyte(tmp_path, iced):
    large = cv2.resize(images.decode_rgb(iced), (8660, 5774))
    grain = np.random.default_rng(0).integers(0, 12, (5774, 8660, 1), np.uint8)
    jpeg = images.encode_image(np.minimum(large, 243) + grain, "JPEG", quality=92).ljust(30_000_000, b"x")
    png = images.encode_image(large // 16 * 16, compress_level=1)

    def upload_image(address, image):
        with Client(address) as client:
            try:
                return client.segment(image).mask.width
            except WingiceError as error:
                return type(error)

    with run_gateway(tmp_path) as server, ThreadPoolExecutor(20) as pool:
        for address in (server.rest, server.grpc):
            files = ((jpeg if n % 5 else png) + b"%d" % n + address.encode() for n in range(20))
            uploads = [pool.submit(upload_image, address, image) for image in files]
            assert upload_image(address, iced) == 1280
            assert {8660} <= {each.result() for each in uploads} <= {8660, Overloaded}
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) * 1024 < 1e9


def test_sigterm_ends_streams_and_completes_requests_in_progress(tmp_path, iced):
    frames = queue.Queue()
    frames.put(pb.SegmentRequest(image=iced))
    with (
        run_gateway(tmp_path, "--models=fast", "--drain-s=2") as server,
        grpc.insecure_channel(server.grpc_target) as channel,
    ):
        stream = IceServiceStub(channel).SegmentStream(iter(frames.get, None))
        assert next(stream).mask.width == 1280
        with open_connection(server) as slow_client:
            slow_client.sendall(
                b"POST /v1/ice/severity HTTP/1.1\r\nHost: localhost\r\nContent-Length: 15\r\n\r\n"
            )
            server.process.send_signal(signal.SIGTERM)
            with pytest.raises(grpc.RpcError, match="Open another"):
                next(stream)
            assert httpx.get(f"{server.rest}/readyz").status_code == 503
            time.sleep(2.5)  # until the port has closed
            slow_client.sendall(b'{"parked":true}')
            assert slow_client.recv(12) == b"HTTP/1.1 200"
        frames.put(None)
        assert server.process.wait(20) == 0


def test_serve_names_a_port_that_is_in_use(embedded, tmp_path):
    port = embedded.grpc_target.rpartition(":")[2]
    completed = run_wingice(
        "serve", "--port=0", f"--grpc-port={port}", "--models=fast", env={"XDG_DATA_HOME": str(tmp_path)}
    )
    assert completed.returncode == 2
    assert f"cannot listen on 127.0.0.1:{port}" in completed.stderr
