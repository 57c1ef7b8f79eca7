"""Starts each benchmarked system on loopback, and stops it afterwards."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks import inputs
from benchmarks.http_load import Endpoint, iter_form_prefixes
from wingice.errors import SetupError
from wingice.runtime import get_cpu_limit
from wingice_cli.stack.process import ManagedProcess, find_free_ports

BIN_DIRECTORY = Path(sys.executable).parent
SEGMENT_PATH = "/v1/ice/segment"

_ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Gateway:
    port: int
    grpc_port: int
    process: ManagedProcess
    startup_s: float

    def make_endpoint(self, model: str, vary_conditions: bool = False) -> Endpoint:
        """With `vary_conditions`, each frame has new conditions, so that the severity model runs for each."""
        rows = inputs.generate_conditions(2_000 if vary_conditions else 1)
        return Endpoint(
            self.port, SEGMENT_PATH, iter_form_prefixes([{"model": model, **row} for row in rows])
        )

    def get_addresses(self) -> dict[str, str]:
        return {"REST": f"http://127.0.0.1:{self.port}", "gRPC": f"grpc://127.0.0.1:{self.grpc_port}"}

    def get_peak_memory_mb(self) -> float:
        """Return the sum over the process and its descendants."""
        root = psutil.Process(self.process.process.pid)
        reports = (
            Path(f"/proc/{process.pid}/status").read_text() for process in (root, *root.children(True))
        )
        return (
            sum(int(text.partition("VmHWM:")[2].split()[0]) for text in reports if "VmHWM" in text)
            * 1024
            / 1e6
        )


def start_process(
    stack: ExitStack,
    command: Sequence[object],
    is_ready: Callable[[], bool],
    directory: Path | None = None,
    **environment: str,
) -> ManagedProcess:
    """Run `command` in `directory` (default: a temporary one) until `stack` closes, and wait until it is ready."""
    directory = directory or _make_temporary_directory(stack)
    defaults = {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_ROOT), os.environ.get("PYTHONPATH")))),
        "PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        **dict.fromkeys(("XDG_DATA_HOME", "TMPDIR", "TEMP"), str(directory)),
    }
    log = stack.enter_context((directory / "log").open("w"))
    environment = os.environ | defaults | environment
    process = stack.enter_context(
        ManagedProcess(
            str(command[0]), command, is_ready, cwd=directory, env=environment, stdout=log, stderr=log
        )
    )
    try:
        process.wait_until_ready()
    except SetupError as error:
        raise SetupError(f"{error}\n{(directory / 'log').read_text()[-2000:]}") from None
    return process


def is_url_ready(url: str) -> bool:
    try:
        return httpx.get(
            url, trust_env=False, verify=False
        ).is_success  # plain HTTP: skip loading certificates
    except httpx.TransportError:
        return False


def start_gateway(stack: ExitStack, *arguments: object, python: Path | str = sys.executable) -> Gateway:
    """Start `wingice serve` or `wingice stack`. `python` may belong to another installation of wingice."""
    (port, grpc_port), started = find_free_ports(2), time.perf_counter()
    command = [python, "-m", "wingice", *arguments, "--port", port, "--grpc-port", grpc_port]
    process = start_process(stack, command, lambda: is_url_ready(f"http://127.0.0.1:{port}/readyz"))
    return Gateway(port, grpc_port, process, time.perf_counter() - started)


def start_litserve(stack: ExitStack, style: str) -> Endpoint:
    (port,) = find_free_ports(1)
    command = [sys.executable, "-m", "benchmarks.peers.on_litserve", port, style]
    return _start_peer(stack, Endpoint(port, "/predict", iter_form_prefixes([{}])), command)


def start_mosec(stack: ExitStack, style: str) -> Endpoint:
    (port,) = find_free_ports(1)
    options = ["--address", "127.0.0.1", "--port", port, "--log-level", "warning", "--timeout", 30_000]
    command = [sys.executable, "-m", "benchmarks.peers.on_mosec", *options]
    return _start_peer(stack, Endpoint(port, "/inference"), command, STYLE=style)


def start_stock_torchserve(
    stack: ExitStack, device: str = "cpu", worker_count: int | None = None
) -> Endpoint:
    """Serve the paper's network with default settings, no tokens, and one single-threaded worker per core."""
    directory, ports = _make_temporary_directory(stack), find_free_ports(5)
    handler = _ROOT / "benchmarks" / "peers" / "on_torchserve.py"
    archiver = [
        sys.executable,
        "-Wignore",
        "-m",
        "model_archiver.model_packaging",
        "--model-name=paper",
        "--version=1",
    ]
    archiver += [f"--handler={handler}", f"--export-path={directory}"]
    subprocess.run(archiver, check=True, env=os.environ | {"TMPDIR": str(directory)})
    addresses = zip(("inference", "management", "metrics"), ports, strict=False)
    settings = [
        *(f"{name}_address=http://127.0.0.1:{port}" for name, port in addresses),
        f"grpc_inference_port={ports[3]}",
        f"grpc_management_port={ports[4]}",
        f"default_workers_per_model={worker_count or get_cpu_limit()}",
        "disable_system_metrics=true",
    ]
    (directory / "config.properties").write_text("\n".join(settings))
    options = ["--start", "--foreground", "--ncs", "--disable-token-auth", "--ts-config=config.properties"]
    command = [sys.executable, "-m", "ts.model_server", *options, "--model-store=.", "--models=paper.mar"]
    return _start_peer(
        stack, Endpoint(ports[0], "/predictions/paper"), command, directory, PEER_DEVICE=device
    )


def _start_peer(
    stack: ExitStack,
    endpoint: Endpoint,
    command: Sequence[object],
    directory: Path | None = None,
    **environment: str,
) -> Endpoint:
    frame = next(inputs.iter_frames())
    start_process(
        stack, command, lambda: endpoint.is_responding(frame), directory, OMP_NUM_THREADS="1", **environment
    )
    return endpoint


def _make_temporary_directory(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
