"""Starts the stack, runs Locust against it, and reports the memory and processor time of each service."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from loadtests import frames
from wingice_cli.stack.backends import WINGICE_COMMAND, is_listening, run_backends
from wingice_cli.stack.process import ManagedProcess, find_free_ports

# Locust's user and options, and the run's length in seconds. Surge ends by itself.
SCENARIOS = {
    "fast": ("Rest --model fast --rate 25", 300),
    "general": ("Rest --model general --rate 5", 300),
    "stream": ("GrpcStream --model fast --rate 25", 30),
    "severity": ("Severity --rate 200", 30),
    "cached": ("Cached --rate 100", 30),
    "surge-fast": ("Surge --model fast --rate 25", None),
    "surge-general": ("Surge --model general --rate 5", None),
}
MAX_MEMORY_GROWTH = 0.05  # from the second fifth of a run to the last
_MIN_MEMORY_RUN_S = 120


def measure_usage(service: ManagedProcess) -> tuple[float, float]:
    """Resident megabytes and processor seconds of a service and its children."""
    root, megabytes, seconds = psutil.Process(service.process.pid), 0.0, 0.0
    for process in (root, *root.children(recursive=True)):
        try:
            megabytes += process.memory_info().rss / 1e6
            seconds += sum(process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            continue
    return megabytes, seconds


def run_scenario(
    name: str, seconds: int | None, locust: list[str], processes: dict[str, ManagedProcess]
) -> bool:
    arguments, default_s = SCENARIOS[name]
    run_s = default_s and (seconds or default_s)
    print(f"\n== {name}", flush=True)
    samples = []
    with subprocess.Popen([*locust, *arguments.split(), f"--run-time={run_s or 600}s"]) as process:
        while process.poll() is None:
            samples.append({service: measure_usage(processes[service]) for service in processes})
            time.sleep(1)
    fifth = max(len(samples) // 5, 1)
    totals = [0.0, 0.0]
    for service in processes:
        early, late = (
            statistics.median(sample[service][0] for sample in interval)
            for interval in (samples[fifth : 2 * fifth] or samples, samples[-fifth:])
        )
        totals = [totals[0] + early, totals[1] + late]
        cpu_s = measure_usage(processes[service])[1] - samples[0][service][1]
        print(f"{service:13} {early:5.0f} to {late:5.0f} MB, {cpu_s:6.1f} s of CPU")
    growth = totals[1] / totals[0] - 1
    print(f"{'all':13} {totals[0]:5.0f} to {totals[1]:5.0f} MB ({growth:+.1%})")
    has_leak = (run_s or 0) >= _MIN_MEMORY_RUN_S and growth > MAX_MEMORY_GROWTH
    if has_leak:
        print(f"FAILED: memory grew by more than {MAX_MEMORY_GROWTH:.0%}")
    return process.returncode == 0 and not has_leak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--seconds", type=int, help="the length of each steady scenario")
    parser.add_argument("--frames", type=Path, help="a directory of JPEG files (default: generated ones)")
    args = parser.parse_args()
    if unknown := set(args.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario named {unknown.pop()}")
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory, Path("build/loadtest.log").open("w") as log:
        for index, scene in enumerate(frames.load_frames(args.frames)):
            Path(temporary_directory, f"{index}.jpg").write_bytes(scene)
        with run_backends(Path(temporary_directory, "postgres"), log=log) as backends:
            port, grpc_port = find_free_ports(2)
            serve = [*WINGICE_COMMAND, "serve", f"--port={port}", f"--grpc-port={grpc_port}"]
            environment = os.environ | backends.addresses
            with ManagedProcess(
                "The gateway", serve, lambda: is_listening(grpc_port), env=environment, stderr=log
            ) as gateway:
                gateway.wait_until_ready()
                locust = [
                    *(sys.executable, "-m", "locust", "-f", str(Path(__file__).with_name("locustfile.py"))),
                    *(
                        "--headless",
                        "--users=1",
                        "--only-summary",
                        "--loglevel=WARNING",
                        f"--frames={temporary_directory}",
                    ),
                    *(f"--host=http://127.0.0.1:{port}", f"--grpc-host=grpc://127.0.0.1:{grpc_port}"),
                ]
                processes = {"gateway": gateway, **backends.processes}
                results = [
                    run_scenario(name, args.seconds, locust, processes)
                    for name in args.scenarios or SCENARIOS
                ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
