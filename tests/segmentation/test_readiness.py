"""The workers' readiness endpoint, behind a real TorchServe."""

import os
import signal
import sys

import httpx
import psutil

from tests.cluster.harness import wait_until
from tests.servers import require_program
from wingice_cli.stack.process import ManagedProcess, find_free_ports


def test_readiness_follows_the_workers_and_not_the_job_queue(tmp_path):
    require_program("java")
    port, readiness_port = find_free_ports(2)

    def is_ready():
        try:
            return httpx.get(f"http://127.0.0.1:{readiness_port}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    command = [sys.executable, "-m", "wingice", "service", "segmentation", "--models=fast", "--workers=1"]
    command += [f"--port={port}", f"--readiness-port={readiness_port}"]
    with ManagedProcess(
        "TorchServe", command, is_ready, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as service:
        service.wait_until_ready()
        service.process.send_signal(signal.SIGSTOP)  # no queued job can now be dispatched
        try:
            assert is_ready()
            (worker,) = psutil.Process(service.process.pid).children()
            worker.kill()
            wait_until(lambda: not is_ready())
        finally:
            service.process.send_signal(signal.SIGCONT)
