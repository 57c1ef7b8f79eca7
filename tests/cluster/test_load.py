"""Locust's users against the real cluster, and streams behind a load balancer."""

import contextlib
import itertools
import re
import select
import socket
import socketserver
import subprocess
import sys
import threading

import httpx
import pytest

from tests.cluster.harness import wait_until
from tests.conftest import ROOT
from tests.servers import run_gateway


@pytest.fixture
def locust(scenes, tmp_path):
    (tmp_path / "scene.jpg").write_bytes(scenes[0])
    script = ["-m", "locust", "-f", "loadtests/locustfile.py", "--headless", "--only-summary"]
    return [sys.executable, *script, f"--frames={tmp_path}", "--model=fast", "--spawn-rate=10"]


def test_locust_passes_when_every_user_meets_its_objective(cluster, locust):
    arguments = [f"-H{cluster.rest}", f"--grpc-host={cluster.grpc}", "-u4", "-t3s", "--p99-ms=60000"]
    users = ["Rest", "GrpcStream", "Severity", "Cached"]
    process = subprocess.run([*locust, *arguments, *users], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    answered = set(re.findall(r"^(\w+ \w+): [1-9]\d* requests, 0 failed", process.stdout, re.MULTILINE))
    assert answered == {"REST fast", "gRPC fast", "REST severity", "REST cached"}


def test_locust_fails_on_errors_or_excess_latency(cluster, locust):
    arguments = [f"-H{cluster.rest}", "-u1", "-t1s", "--p99-ms=0.001", "--model=absent", "Rest"]
    process = subprocess.run([*locust, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 1
    assert "FAILED: p99 of absent" in process.stdout and "failures in absent" in process.stdout


class LoadBalancer(socketserver.ThreadingTCPServer):
    """Sends each new connection to the next replica, as a Kubernetes service does."""

    daemon_threads = True

    def finish_request(self, client, address):
        with (
            socket.create_connection(("127.0.0.1", next(self.replicas))) as replica,
            contextlib.suppress(OSError),
        ):
            while data := (source := select.select([client, replica], [], [])[0][0]).recv(2**16):
                (replica if source is client else client).sendall(data)


def get_streamed_frame_count(gateway):
    found = re.search(r'SegmentStream",status="200".*} (\d+)', httpx.get(f"{gateway.rest}/metrics").text)
    return int(found[1]) if found else 0


def test_long_streams_spread_to_a_new_replica_without_losing_a_frame(cluster, locust, tmp_path):
    def start_replica():
        return run_gateway(tmp_path, "--stream-age-s=1", env=cluster.backends.addresses)

    with start_replica() as old, start_replica() as new, LoadBalancer(("127.0.0.1", 0), None) as balancer:
        ports = [int(gateway.grpc.rpartition(":")[2]) for gateway in (old, new)]
        balancer.replicas = itertools.cycle(ports[:1])
        threading.Thread(target=balancer.serve_forever, daemon=True).start()
        arguments = [f"--grpc-host=grpc://127.0.0.1:{balancer.server_address[1]}", "-u2", "--p99-ms=60000"]
        with subprocess.Popen([*locust, *arguments, "GrpcStream"], cwd=ROOT) as cameras:
            try:
                wait_until(lambda: get_streamed_frame_count(old) >= 4, "frames at the old replica")
                assert get_streamed_frame_count(new) == 0
                balancer.replicas = itertools.cycle(ports)
                wait_until(lambda: get_streamed_frame_count(new) >= 4, "frames at the new replica")
            finally:
                cameras.terminate()
                balancer.shutdown()
    assert cameras.returncode == 0
