"""Distils a table into XGBoost boosters that keep its slope bounds, and writes the model directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from wingice.physics.airfoil import Array, Mask
from wingice.physics.stagnation import ACCUMULATION, GROUPS, FlightColumns
from wingice.registry.manifest import compute_sha256
from wingice.runtime import write_atomically
from wingice.severity.boosters import (
    EXACT_TREE_PARAMETERS,
    THICKNESS_FILE,
    WIDTHS_FILE,
    compute_baseline,
    serialise_booster,
)
from wingice.severity.lattice import SHAPE, compute_vertex_groups
from wingice.severity.manifest import CHECKED_INPUTS, SeverityManifest
from wingice.severity.migration import TABLE_FILE
from wingice_training.severity.measurements import Measurements
from wingice_training.severity.table import THICKNESS_STEP_BOUNDS

STEP_TOLERANCE = 0.02  # by which log thickness may exceed a bound between neighbouring vertices
_MAX_VERTEX_ERROR = 0.05  # of log thickness, against the table
_TREE_PARAMETERS = {"max_depth": 9, "eta": 0.8, "lambda": 1e-3, "min_child_weight": 0, "base_score": 0}
_PLAIN_ROUNDS, _WEIGHTED_ROUNDS, _WIDTH_ROUNDS = 30, 20, 30
_VIOLATION_WEIGHT, _WEIGHT_DECAY = 10.0, 0.7
# How far beyond the measurements an input still counts as checked. A tunnel's pressure is only nominal.
_RANGE_MARGINS = dict.fromkeys(CHECKED_INPUTS, 0.02) | {"pressure_pa": 0.08}


def find_slope_violations(log_thickness: Array, tolerance: float = STEP_TOLERANCE) -> Mask:
    """Return the vertices at either end of a lattice edge whose slope is out of bounds."""
    is_violating = np.zeros(SHAPE, bool)
    for axis, (min_step, max_step) in THICKNESS_STEP_BOUNDS.items():
        steps = np.moveaxis(np.diff(log_thickness.reshape(SHAPE), axis=axis), axis, 0)
        is_steep = (steps < min_step - tolerance) | (steps > max_step + tolerance)
        ends = np.moveaxis(is_violating, axis, 0)
        ends[1:] |= is_steep
        ends[:-1] |= is_steep
    return is_violating.ravel()


def distil_table(table: Array) -> dict[str, bytes]:
    """Return the serialised boosters by file name. `table` must be within the slope bounds."""
    groups = compute_vertex_groups()
    baseline, features = compute_baseline(groups), groups.astype(np.float32)
    residuals = table - baseline
    parameters = _TREE_PARAMETERS | {"nthread": 1}
    constraints = tuple(int(axis == ACCUMULATION) for axis in range(len(GROUPS)))
    widths = xgboost.train(
        parameters | {"max_depth": 8, "monotone_constraints": constraints},
        xgboost.QuantileDMatrix(features, residuals[:, 1:]),
        _WIDTH_ROUNDS,
    )
    thickness = _distil_thickness(features, residuals[:, 0], baseline[:, 0], parameters)
    return {THICKNESS_FILE: serialise_booster(thickness), WIDTHS_FILE: serialise_booster(widths)}


def _distil_thickness(
    features: NDArray[np.float32], target: Array, baseline: Array, parameters: dict[str, Any]
) -> xgboost.Booster:
    """A monotone constraint bounds a slope on one side only, so the two-sided bounds are met in three stages."""
    matrix = xgboost.QuantileDMatrix(features, target)
    booster = xgboost.train(parameters, matrix, _PLAIN_ROUNDS)
    # Further trees concentrate on the vertices that break a bound.
    weights = np.ones(len(target))
    for iteration in range(_PLAIN_ROUNDS, _PLAIN_ROUNDS + _WEIGHTED_ROUNDS):
        predicted = booster.predict(matrix, training=True)
        is_violating = find_slope_violations(baseline + predicted, 0.6 * STEP_TOLERANCE)
        weights = 1 + _WEIGHT_DECAY * (weights - 1) + _VIOLATION_WEIGHT * is_violating
        booster.boost(matrix, iteration, grad=(predicted - target) * weights, hess=weights)
    # One exact tree resets the remaining ones to the table. The loop ends because the table is within bounds.
    predicted = booster.predict(matrix, training=True).astype(float)
    is_reset = np.abs(predicted - target) > _MAX_VERTEX_ERROR
    while True:
        repaired = np.where(is_reset, target, predicted)
        is_violating = find_slope_violations(baseline + repaired, 0.9 * STEP_TOLERANCE)
        if not (is_violating & ~is_reset).any():
            break
        is_reset |= is_violating
    booster.set_param(EXACT_TREE_PARAMETERS)
    booster.boost(matrix, booster.num_boosted_rounds(), grad=predicted - repaired, hess=np.ones(len(target)))
    if violation_count := find_slope_violations(baseline + booster.inplace_predict(features)).sum():
        raise RuntimeError(f"The distilled booster breaks the slope bounds at {violation_count} vertices.")
    return booster


def compute_checked_ranges(
    measured: Measurements, previous: Mapping[str, tuple[float, float]] | None = None
) -> dict[str, tuple[float, float]]:
    flights, ranges = FlightColumns.from_flights(measured.flights), {}
    for name, margin in _RANGE_MARGINS.items():
        values = getattr(flights, name)
        bounds = [*(values - margin * np.abs(values)), *(values + margin * np.abs(values))]
        bounds += (previous or {}).get(name, ())
        ranges[name] = (float(f"{min(bounds):.4g}"), float(f"{max(bounds):.4g}"))
    return ranges


def write_model(directory: Path, table: Array, **manifest_fields: Any) -> SeverityManifest:
    contents = distil_table(table)
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        write_atomically(directory / name, content)
    manifest = SeverityManifest(
        files={name: compute_sha256(directory / name) for name in contents}, **manifest_fields
    )
    manifest.write(directory)
    (directory / TABLE_FILE).unlink(missing_ok=True)  # of a version 1 model that this one replaces
    return manifest
