"""TorchServe on the device behind real gateways, under Locust, and the paper's network on stock TorchServe."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks import inputs, servers
from benchmarks.http_load import measure_rate
from benchmarks.report import print_table
from wingice.runtime import get_cpu_limit
from wingice_cli.stack.process import find_free_ports

_ROOT = Path(__file__).parents[2]
_CONNECTIONS_PER_GATEWAY = 24


def measure_deployment(
    device: str, gateway_count: int, rate_per_s: float, p99_ms: float, seconds: float
) -> bool:
    """Print closed-loop peaks, then return whether Locust's run at `rate_per_s` met `p99_ms` without a failure."""
    port, readiness_port, severity_port = find_free_ports(3)
    service = [sys.executable, "-m", "wingice", "service"]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        severity = pool.submit(
            servers.start_process,
            stack,
            [*service, "severity", f"--port={severity_port}"],
            lambda: servers.is_url_ready(f"http://127.0.0.1:{severity_port}/readyz"),
        )
        servers.start_process(
            stack,
            [
                *service,
                "segmentation",
                f"--device={device}",
                f"--port={port}",
                f"--readiness-port={readiness_port}",
            ],
            lambda: servers.is_url_ready(f"http://127.0.0.1:{readiness_port}/readyz"),
        )
        severity.result()
        flags = [
            f"--segmentation-url=http://127.0.0.1:{port}",
            f"--severity-url=http://127.0.0.1:{severity_port}",
        ]
        gateways = list(
            pool.map(lambda _: servers.start_gateway(stack, "serve", *flags), range(gateway_count))
        )

        frames = inputs.iter_frames(is_iced=None)  # rendering them outlasts an idle connection

        def measure_peak(count: int) -> float:
            endpoints = [gateway.make_endpoint("general") for gateway in gateways[:count]]
            workers = [endpoint.connect() for endpoint in endpoints for _ in range(_CONNECTIONS_PER_GATEWAY)]
            return measure_rate(workers, frames, seconds)

        measure_peak(gateway_count)  # warms up the JVM and every worker
        rows = [[count, measure_peak(count)] for count in sorted({1, gateway_count})]
        print_table("Peak rate of `general` through gateways and TorchServe", ["Gateways", "Frames/s"], rows)
        locust = [
            *(
                sys.executable,
                "-m",
                "locust",
                "-f",
                "loadtests/locustfile.py",
                "--headless",
                "--only-summary",
            ),
            *(f"--processes={gateway_count}", f"--users={gateway_count}", f"--spawn-rate={gateway_count}"),
            f"--host={','.join(gateway.get_addresses()['REST'] for gateway in gateways)}",
            *(
                f"--rate={rate_per_s / gateway_count}",
                f"--p99-ms={p99_ms}",
                f"--run-time={round(5 * seconds)}s",
            ),
            *(f"--master-bind-port={(master_port := find_free_ports(1)[0])}", f"--master-port={master_port}"),
            *("--master-bind-host=127.0.0.1", "--loglevel=WARNING", "--model=general", "Rest"),
        ]
        print(f"\n### Locust at {rate_per_s:g} frames per second\n", flush=True)
        return subprocess.run(locust, cwd=_ROOT).returncode == 0


def measure_baseline(device: str, worker_counts: list[int], seconds: float) -> None:
    frames, rows = inputs.iter_frames(is_iced=None), []
    for worker_count in worker_counts:
        with ExitStack() as stack:
            endpoint = servers.start_stock_torchserve(stack, device, worker_count)
            workers = [endpoint.connect() for _ in range(3 * min(worker_count, get_cpu_limit()))]
            rates = [measure_rate(workers, frames, seconds) for _ in range(3)]
        rows.append([worker_count, max(rates)])  # the first rounds may precede some workers' start
    print_table(f"The paper's network on stock TorchServe, on {device}", ["Workers", "Frames/s"], rows)
