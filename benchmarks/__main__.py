import argparse
import signal
from contextlib import ExitStack
from pathlib import Path

import cv2

from benchmarks import features, interfaces, latency, servers, throughput
from benchmarks.report import print_table
from wingice.runtime import get_cpu_limit

_SECTIONS = ("throughput", "peers", "latency", "clients", "features", "commands")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("--only", nargs="+", choices=_SECTIONS, default=_SECTIONS)
    parser.add_argument("--seconds", type=float, default=2.5, help="duration of one timed round")
    parser.add_argument("--embedded", action="store_true", help="omit the full stack")
    parser.add_argument(
        "--reference", type=Path, help="the Python of another wingice installation, to compare with"
    )
    args = parser.parse_args()
    cv2.setNumThreads(0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    print(f"{get_cpu_limit()} cores, shared by each server and its clients.")
    if set(args.only) != {"commands"}:
        with ExitStack() as stack:
            _run_server_sections(stack, args)
    if "commands" in args.only:
        interfaces.run_commands()


def _run_server_sections(stack: ExitStack, args: argparse.Namespace) -> None:
    gateways = {"embedded": servers.start_gateway(stack, "serve")}
    if not args.embedded:
        gateways["full stack"] = servers.start_gateway(stack, "stack")
    if "throughput" in args.only:
        throughput.compare_with_baseline(gateways, args.seconds, args.reference)
    if "peers" in args.only:
        throughput.compare_with_peers(gateways["embedded"], args.seconds)
    if "latency" in args.only:
        latency.run_benchmarks(gateways, args.seconds)
    rows = [[name, gateway.startup_s, gateway.get_peak_memory_mb()] for name, gateway in gateways.items()]
    print_table("Start-up, and memory after the 1080p load", ["Deployment", "Ready (s)", "Peak MB"], rows)
    if {"clients", "features"} & set(args.only):
        clients = interfaces.open_clients(stack, gateways)
        if "clients" in args.only:
            interfaces.run_clients(clients)
        if "features" in args.only:
            features.run_benchmarks(clients, gateways)


if __name__ == "__main__":
    main()
