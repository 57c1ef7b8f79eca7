"""The cluster deployment for tests: a gateway in front of real TorchServe, severity, Redis and PostgreSQL."""

import json
import shutil
import time
from contextlib import contextmanager

from tests.servers import require_program, run_gateway
from wingice_cli.stack.backends import run_backends


@contextmanager
def run_stack(directory, *gateway_flags, **settings):
    """Yield the gateway, with `.backends` and `.backends_log`. `settings` go to the services: batch_size=4."""
    require_program("java"), require_program("redis-server"), require_program("psql")
    environment = {
        f"WINGICE_{name.upper()}": str(value) for name, value in {"workers": 2, **settings}.items()
    }
    log = directory / "backends.log"
    with (
        log.open("a") as output,
        run_backends(directory / "postgres", environment, output) as backends,
        run_gateway(directory, *gateway_flags, env=backends.addresses) as gateway,
    ):
        gateway.backends, gateway.backends_log = backends, log
        yield gateway


def wait_until(condition, description="the condition"):
    """Poll for a true value, and return it. The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.05)
    return value


def copy_model(source, directory, **changes):
    """Copy a model directory and change its manifest, which changes its hash."""
    shutil.copytree(source, directory)
    manifest = json.loads((directory / "manifest.json").read_text())
    (directory / "manifest.json").write_text(json.dumps(manifest | changes))
    return directory
