"""Real servers for tests, each in its own process on loopback."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families


@dataclass
class Server:
    rest: str  # http://127.0.0.1:port
    grpc: str  # grpc://127.0.0.1:port
    process: subprocess.Popen | None = None
    log: Path | None = None

    @property
    def grpc_target(self):
        return self.grpc.partition("://")[2]

    def read_metric(self, name, headers=None, **labels):
        """Return the sum of the samples that have this name and these label values."""
        families = text_string_to_metric_families(httpx.get(f"{self.rest}/metrics", headers=headers).text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def require_program(name):
    """Return a program's path. Without the program the test is skipped, except in CI, where it fails."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return None


def run_wingice(*arguments, **options):
    """Run the command line in a subprocess."""
    command = [sys.executable, "-m", "wingice", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


@contextmanager
def run_gateway(directory, *flags, command="serve", env=None, python=None):
    """Run `wingice serve` on free ports, unless `flags` name others. It stores its data in `directory`."""
    log = directory / f"gateway-{time.monotonic_ns()}.log"
    arguments = [
        python or sys.executable,
        "-m",
        "wingice",
        command,
        "--port=0",
        "--grpc-port=0",
        *map(str, flags),
    ]
    environment = os.environ | {"XDG_DATA_HOME": str(directory)} | (env or {})
    with log.open("w") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output, cwd=directory, env=environment)
    try:
        deadline = time.monotonic() + 180
        while not (match := re.search(r"listening on (\S+) .* and (\S+)\n", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Server(match[1], match[2], process, log)
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()
