"""Each interface on small and large inputs, and the growth in time for ten times the work."""

import csv
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.http_load import measure_seconds
from benchmarks.report import print_table
from benchmarks.servers import BIN_DIRECTORY, Gateway
from wingice.client import Assessment, Client

_MODELS = ("fast", "general")
_REPEAT_COUNT = 8


def open_clients(stack: ExitStack, gateways: dict[str, Gateway]) -> dict[str, Client]:
    clients = {"Python": stack.enter_context(Client())}
    for deployment, gateway in gateways.items():
        for transport, address in gateway.get_addresses().items():
            clients[f"{transport}, {deployment}"] = stack.enter_context(Client(address))
    return clients


def run_clients(clients: dict[str, Client]) -> None:
    flight = inputs.generate_conditions(1)[0]

    def measure_image_ms(client: Client, model: str, size: str) -> float:
        frames = itertools.islice(inputs.iter_frames(size), _REPEAT_COUNT)
        return (
            statistics.median(
                measure_seconds(lambda f: client.segment(f, flight, model=model), f) for f in frames
            )
            * 1e3
        )

    def send_stream(client: Client, count: int) -> None:
        for outcome in client.segment_stream(
            itertools.islice(inputs.iter_frames(), count), flight, model="fast"
        ):
            if not isinstance(outcome, Assessment):
                raise outcome

    def send_streams(client: Client, count: int) -> None:
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(send_stream, [client] * count, [20] * count))

    def measure_batch(client: Client, count: int) -> float:
        return measure_seconds(client.severity_batch, inputs.generate_conditions(count))

    cases = list(itertools.product(_MODELS, inputs.SIZES))
    print_table(
        "Median milliseconds for one image with conditions",
        ["Interface", *(f"`{model}` {size}" for model, size in cases)],
        ([name, *(measure_image_ms(client, *case) for case in cases)] for name, client in clients.items()),
    )
    print_table(
        "Severity",
        ["Interface", "1 row (ms)", "10,000 rows (s)", "100,000 rows (s)", "Growth"],
        (
            [
                name,
                statistics.median(
                    measure_seconds(client.severity, row) for row in inputs.generate_conditions(200)
                )
                * 1e3,
                *_measure_growth(partial(measure_batch, client), 10_000),
            ]
            for name, client in clients.items()
        ),
    )
    print_table(
        "Streams of 1080p frames to `fast`, in seconds",
        ["Interface", "20 frames", "200 frames", "Growth", "1 stream", "10 streams", "Growth"],
        (
            [
                name,
                *_measure_growth(partial(measure_seconds, send_stream, client), 20),
                *_measure_growth(partial(measure_seconds, send_streams, client), 1),
            ]
            for name, client in clients.items()
        ),
    )


def _measure_growth(measure: Callable[[int], float], count: int) -> list[float]:
    """Return the median times for `count` and ten times `count`, from three alternating rounds, and their ratio."""
    rounds = [(measure(count), measure(10 * count)) for _ in range(3)]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    return [small, large, large / small]


def run_commands() -> None:
    """Time each command in a new process, with the encoder already on disk."""
    flags = [f"--{name}={value}" for name, value in inputs.generate_conditions(1)[0].items()]
    with tempfile.TemporaryDirectory() as temporary_directory:
        commands: dict[str, list[object]] = {"--help": ["--help"]}
        for size, count in (*((size, 1) for size in inputs.SIZES), ("1080p", 20), ("1080p", 200)):
            directory = Path(temporary_directory, f"{size}-{count}")
            directory.mkdir()
            for index, frame in zip(range(count), inputs.iter_frames(size), strict=False):
                (directory / f"{index}.jpg").write_bytes(frame)
            for model in _MODELS if count == 1 else ("fast",):
                commands[f"segment, {count} x {size}, {model}"] = [
                    "segment",
                    directory,
                    f"--model={model}",
                    *flags,
                ]
        out = Path(temporary_directory, "out")
        commands["segment, 20 x 1080p, fast, --out"] = [*commands["segment, 20 x 1080p, fast"], "--out", out]
        commands["severity, flags"] = ["severity", *flags]
        commands["severity, --plot"] = ["severity", *flags, "--plot", out / "growth.png"]
        for count in (10_000, 100_000):
            rows, sheet = inputs.generate_conditions(count), Path(temporary_directory, f"{count}.csv")
            with sheet.open("w", newline="") as file:
                csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
            commands[f"severity, {count:,} rows"] = ["severity", sheet]
        ten_thousand = commands["severity, 10,000 rows"]
        commands["severity, 10,000 rows, --json"] = [*ten_thousand, "--json"]
        commands["severity, 10,000 rows, to xlsx"] = [*ten_thousand, "--out", out / "results.xlsx"]
        commands["severity, 10,000 rows, from xlsx"] = ["severity", out / "results.xlsx"]
        results = (
            [name, *sorted(_measure_command(arguments) for _ in range(3))[1]]
            for name, arguments in commands.items()
        )
        print_table("The command line, from a cold start", ["wingice", "Seconds", "Peak MB"], results)


def _measure_command(arguments: list[object]) -> tuple[float, float]:
    """Seconds and peak megabytes. A child starts with its parent's peak, so a small process starts this one."""
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
    )
    command = [sys.executable, "-c", measure, BIN_DIRECTORY / "wingice", *arguments]
    seconds, megabytes = subprocess.check_output(list(map(str, command))).split()
    return float(seconds), float(megabytes)
