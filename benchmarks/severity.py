"""python -m benchmarks.severity: the time of steady predictions in process, and of a whole flight on each interface."""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import print_table
from benchmarks.servers import start_gateway
from wingice import Client

_ROW_COUNT, _SINGLE_COUNT = 100_000, 300
_WING = {"chord_m": 1.2}
_RANGES = {
    "lwc_g_m3": (0.05, 1.5),
    "mvd_um": (10, 50),
    "airspeed_m_s": (30, 130),
    "static_temperature_c": (-30, 0),
    "pressure_altitude_ft": (0, 20_000),
    "aoa_deg": (0, 8),
}


def generate_rows(count: int, has_cloud: bool) -> list[dict[str, Any]]:
    """Every row differs from the one before, which is the slowest case."""
    low, high = np.array([*_RANGES.values()]).T
    values = np.random.default_rng(count).uniform(low, high, (count, len(_RANGES)))
    rows: list[dict[str, Any]] = [dict(zip(_RANGES, row, strict=True)) for row in values.round(2).tolist()]
    for row in rows if has_cloud else ():
        del row["lwc_g_m3"], row["mvd_um"]
        row["cloud"] = "stratiform"
    return rows


def measure_seconds(function: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    function()
    return time.perf_counter() - start_s


def measure_steady(has_cloud: bool) -> list[float]:
    """A new client has memoised no vertex, so the first pass over the single rows runs the boosters."""
    singles, batch = (
        [
            row | _WING | {"exposure_s": 60 + 7 * index % 2700}
            for index, row in enumerate(generate_rows(count, has_cloud))
        ]
        for count in (2 * _SINGLE_COUNT, _ROW_COUNT)
    )
    with Client() as client:
        client.severity(singles[-1])

        def measure_median_ms(rows: list[dict[str, Any]]) -> float:
            return 1e3 * statistics.median(measure_seconds(partial(client.severity, row)) for row in rows)

        first_ms = measure_median_ms(singles[:_SINGLE_COUNT])
        batch_s = measure_seconds(partial(client.severity_batch, batch))
        return [first_ms, measure_median_ms(singles[_SINGLE_COUNT:]), batch_s]


def measure_command_s(rows: list[dict[str, Any]]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "log.csv")
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        command = [sys.executable, "-m", "wingice", "flight", path, "--chord-m", "1.2", "--out", directory]
        return measure_seconds(
            partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)
        )


def main() -> None:
    kinds = {"LWC and MVD": False, "`cloud`": True}
    print_table(
        "Steady conditions, in process",
        ["Rows give", "First rows (ms)", "Later rows (ms)", f"{_ROW_COUNT:,} rows (s)"],
        ([name, *measure_steady(has_cloud)] for name, has_cloud in kinds.items()),
    )
    logs = [
        [row | {"time_s": index / 10} for index, row in enumerate(generate_rows(_ROW_COUNT, has_cloud))]
        for has_cloud in kinds.values()
    ]
    with ExitStack() as stack:
        addresses = {"Python": None, **start_gateway(stack, "serve", "--models", "fast").get_addresses()}
        table = [["Command line", *map(measure_command_s, logs)]]
        for name, address in addresses.items():
            client = stack.enter_context(Client(address))
            client.flight(logs[0][:2], _WING)
            table.append([name, *(measure_seconds(partial(client.flight, rows, _WING)) for rows in logs)])
    print_table(f"Seconds for a flight log of {_ROW_COUNT:,} rows", ["Interface", *kinds], table)


if __name__ == "__main__":
    main()
