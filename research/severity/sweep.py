"""Parallel runs of the solver, cached in a file so that a sweep resumes and a rebuild needs none."""

import hashlib
import json
import multiprocessing
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from tqdm import tqdm

from wingice.domain.flight import MIN_CLOUD_TEMPERATURE_C, Cloud, Flight
from wingice.physics.airfoil import Array, Indices, Mask
from wingice.physics.envelopes import ENVELOPES
from wingice.physics.stagnation import HEATING_LIMIT, FlightColumns, StagnationPoint

SWEEP_FILE, SWEEP_CASE_COUNT = Path(__file__).with_name("sweep.jsonl"), 1600  # of the bundled model
_TIMES_S = np.array([15.0, 50, 150, 360, 800, 1700, 3600])
_MAX_RIME_NOSE_RADII = 30.0  # thicker ice lies beyond the lattice


class Case(NamedTuple):
    flight: Flight
    times_s: tuple[float, ...]

    def compute_key(self) -> str:
        """The values are rounded, because their last bits differ between processors."""
        values = " ".join(f"{value:.6g}" for value in (*self.flight[:8], *self.times_s))
        return hashlib.sha256(f"{values} {self.flight.airfoil}".encode()).hexdigest()[:12]


class SweepResults(NamedTuple):
    """A row per case and time."""

    flights: list[Flight]
    case: Indices
    targets: Array  # thickness, covered length and cross-section

    def select_rows(self, mask: Mask) -> Self:
        return type(self)(
            [self.flights[i] for i in np.flatnonzero(mask)], self.case[mask], self.targets[mask]
        )


class _SamplingRanges(NamedTuple):
    chord_m: tuple[float, float] = (0.1, 5)
    airspeed_m_s: tuple[float, float] = (10, 180)
    supercooling_k: tuple[float, float] = (1, 40)
    pressure_pa: tuple[float, float] = (45_000, 105_000)
    lwc_g_m3: tuple[float, float] = (0.04, 3)
    mvd_um: tuple[float, float] = (5, 300)
    cloud: Cloud | None = None


_AIRCRAFT = _SamplingRanges(chord_m=(0.5, 5), airspeed_m_s=(40, 180))
_TUNNEL = _SamplingRanges((0.25, 2.2), (45, 140), (2, 32), (90_000, 102_000), (0.3, 2), (12, 60))
_STRATA = (
    *[_SamplingRanges()] * 3,
    *[_TUNNEL] * 3,
    _TUNNEL._replace(supercooling_k=(2, 20), mvd_um=(40, 300)),
    _AIRCRAFT._replace(cloud="stratiform"),
    _AIRCRAFT._replace(cloud="cumuliform"),
    _SamplingRanges(
        (0.1, 0.6), (10, 45), (1, 25), (70_000, 105_000), (0.1, 3), (8, 50)
    ),  # UAVs and small tunnels
)


def sample_cases(count: int, seed: int) -> list[Case]:
    """A longer sweep begins with the cases of a shorter one."""
    return [_sample_case(_STRATA[i % len(_STRATA)], np.random.default_rng([seed, i])) for i in range(count)]


def _sample_case(ranges: _SamplingRanges, rng: np.random.Generator) -> Case:
    chord_m, speed, supercooling, pressure, lwc, mvd = np.exp(rng.uniform(*np.log(ranges[:6]).T)).tolist()
    if ranges.cloud:
        envelope, supercooling = (
            ENVELOPES[ranges.cloud],
            rng.uniform(0.5, -MIN_CLOUD_TEMPERATURE_C[ranges.cloud]),
        )
        mvd = rng.uniform(envelope.mvd_um[0], envelope.mvd_um[-1])
        max_lwc = np.interp(mvd, envelope.mvd_um, envelope.interpolate_lwc_g_m3(np.array(-supercooling)))
        lwc = float(max_lwc) * rng.uniform(0.4, 1.35)
    camber = rng.choice(["00", "00", "00", "14", "24", "44", "230"])
    airfoil = f"NACA {camber}{rng.integers(6, 22):02d}"
    flight = Flight(
        lwc, mvd, 3600.0, speed, -supercooling, chord_m, pressure, rng.triangular(-4, 3, 10), airfoil
    )
    columns = FlightColumns.from_flights([flight])
    stagnation = StagnationPoint(columns)
    if stagnation.heating[0] >= HEATING_LIMIT:
        return _sample_case(ranges, rng)
    rime_radii = (
        stagnation.compute_groups(columns.lwc_g_m3, columns.exposure_s)[0][0] / stagnation.radius_m[0]
    )
    time_scale = min(rng.uniform(0.6, 1.3), 1.0, _MAX_RIME_NOSE_RADII / rime_radii)
    return Case(flight, tuple((_TIMES_S * time_scale).tolist()))


def run_sweep(cases: Sequence[Case], cache_path: Path, workers: int) -> SweepResults:
    """Run the cases that `cache_path` lacks, and return the results of all."""
    keys, results = [case.compute_key() for case in cases], _read_cache(cache_path)
    if missing := [case for key, case in zip(keys, cases, strict=True) if key not in results]:
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers: their matrices are too small for threads
        with multiprocessing.get_context("spawn").Pool(workers) as pool, cache_path.open("a") as file:
            for key, rows in tqdm(
                pool.imap(_run_case, missing), total=len(missing), unit="case", disable=None
            ):
                results[key] = rows
                print("\n" + json.dumps([key, rows], separators=(",", ":")), end="", file=file, flush=True)
    rows_by_case = [
        (index, time_s, row)
        for index, key in enumerate(keys)
        for time_s, row in zip(cases[index].times_s, results[key], strict=False)
    ]
    return SweepResults(
        [cases[index].flight._replace(exposure_s=time_s) for index, time_s, _ in rows_by_case],
        np.array([index for index, _, _ in rows_by_case]),
        np.array([row for _, _, row in rows_by_case]),
    )


def _read_cache(path: Path) -> dict[str, list[list[float]]]:
    results = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        try:
            key, rows = json.loads(line)
        except ValueError:  # truncated by an interruption: that case runs again
            continue
        results[key] = rows
    return results


def _run_case(case: Case) -> tuple[str, list[list[float]]]:
    from wingice.physics.solver.accretion import Accretion, SolverLimitExceeded  # needs Numba

    rows = []
    try:
        for shape in Accretion(case.flight).iterate_shapes(case.times_s):
            targets = shape.max_thickness_mm, shape.covered_length_mm, shape.cross_section_mm2
            rows.append([float(f"{value:.5g}") for value in targets])
    except SolverLimitExceeded:
        pass
    return case.compute_key(), rows
