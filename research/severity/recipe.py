"""Builds the bundled model, and scores the whole recipe on tunnel runs that it was not fitted to."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from research.severity import surrogate
from research.severity.sweep import SweepResults
from wingice.domain.severity import LEVEL_THRESHOLDS_MM
from wingice.physics.airfoil import Array, Indices
from wingice.physics.stagnation import compute_closed_form
from wingice.severity.flight_model import FlightModel
from wingice.severity.manifest import SeverityManifest
from wingice_training.severity import correction
from wingice_training.severity.correction import Observations
from wingice_training.severity.export import compute_checked_ranges, write_model
from wingice_training.severity.measurements import Measurements
from wingice_training.severity.table import interpolate_table

_HORN_FRACTIONS = (0.0, 0.15, 0.3, 0.6, 1.0)
_REPEAT_COUNT = 3  # of the assignment of series to folds, since one assignment of so few series is noisy
_TUNNEL_SOURCE = "NASA Icing Research Tunnel outlines (Wright and Rutkowski, NASA/CR-1999-208690)"


def build_model(runs: SweepResults, tunnel: Measurements, directory: Path, seed: int) -> SeverityManifest:
    solver = surrogate.fit_surrogate(runs, seed)
    tables = {fraction: solver.build_table(fraction) for fraction in _HORN_FRACTIONS}
    observed = Observations.from_measurements(tunnel)
    assignments = [correction.assign_folds(tunnel.series, seed + repeat) for repeat in range(_REPEAT_COUNT)]
    by_series = np.concatenate([cross_validate(tables, tunnel, folds, seed) for folds in assignments])
    by_airfoil = cross_validate(tables, tunnel, number_airfoils(tunnel), seed)
    uncorrected = {
        "closed_form": compute_closed_form(observed.groups),
        "trees_on_sweep": interpolate_table(solver.table, observed.groups),
    }
    metrics = {
        "tunnel_by_series": score_predictions(by_series, tunnel),
        "tunnel_airfoil_left_out": score_predictions(by_airfoil, tunnel),
        "tunnel_uncorrected": {
            name: round(observed.compute_error(values[:, 0]), 4) for name, values in uncorrected.items()
        },
        "simulated_median_error": surrogate.score_surrogate(runs, seed),
    }
    sweep_source = (
        f"Simulated: {len(runs.flights)} shapes from {len(set(runs.case))} runs of wingice's solver"
    )
    return _fit_model(tables, tunnel, directory, seed, [sweep_source, _TUNNEL_SOURCE], metrics)


def _fit_model(
    tables: dict[float, Array],
    tunnel: Measurements,
    directory: Path,
    seed: int,
    data: list[str],
    metrics: dict[str, Any],
) -> SeverityManifest:
    """Every use of the tunnel data is in this function, so that a fold repeats all of it."""
    observed = Observations.from_measurements(tunnel)
    splits = correction.assign_folds(tunnel.series, seed), number_airfoils(tunnel)  # new runs, and new wings
    held_out = {}
    for fraction, table in tables.items():
        initial = interpolate_table(table, observed.groups)[:, 0]
        held_out[fraction] = np.array(
            [correction.predict_held_out(initial, observed, folds, seed) for folds in splits]
        )
    horn_fraction = min(held_out, key=lambda fraction: observed.compute_error(held_out[fraction]))
    return write_model(
        directory,
        correction.correct_table(tables[horn_fraction], observed, seed),
        name="severity",
        data=data,
        command="make severity",
        seed=seed,
        metrics=metrics | {"share_of_solver_horns": round(horn_fraction, 2)},
        checked_ranges=compute_checked_ranges(tunnel),
        interval_scale=round(correction.calibrate_interval_scale(held_out[horn_fraction][0], observed), 4),
    )


def number_airfoils(tunnel: Measurements) -> Indices:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(flight.airfoil, len(numbers)) for flight in tunnel.flights])


def cross_validate(tables: dict[float, Array], tunnel: Measurements, folds: Indices, seed: int) -> Array:
    """Return the served thickness, covered length, cross-section and interval of each held-out condition."""
    predicted = np.empty((len(folds), 5))
    for fold in np.unique(folds):
        with tempfile.TemporaryDirectory() as directory:
            _fit_model(tables, tunnel.select_rows(folds != fold), Path(directory), seed, [], {})
            results = FlightModel(Path(directory)).predict(tunnel.select_rows(folds == fold).flights)
        predicted[folds == fold] = [
            (
                result.max_thickness_mm,
                result.covered_length_mm,
                result.cross_section_mm2,
                *(result.max_thickness_interval_mm or ()),
            )
            for result in results
        ]
    return predicted


def score_predictions(predicted: Array, tunnel: Measurements) -> dict[str, float]:
    thickness, length, section, low, high = predicted.reshape(-1, len(tunnel.flights), 5).transpose(2, 0, 1)
    measured, traced_length, measured_section = tunnel.targets.T
    level_error = np.abs(
        np.digitize(thickness, LEVEL_THRESHOLDS_MM) - np.digitize(measured, LEVEL_THRESHOLDS_MM)
    )
    scores = {
        "error_over_accumulation": np.mean(np.abs(thickness - measured) / tunnel.accumulation_mm),
        "median_relative_error": np.median(np.abs(thickness / measured - 1)),
        "level_right": np.mean(level_error == 0),
        "level_off_by_two": np.mean(level_error > 1),
        "interval_holds": np.mean((low <= measured) & (measured <= high)),
        "median_interval_ratio": np.median(high / thickness),
        "cross_section_median_relative_error": np.median(np.abs(section / measured_section - 1)),
        "covered_length_reaches_tracing": np.mean(length >= traced_length),
    }
    return {name: round(float(score), 4) for name, score in scores.items()}
