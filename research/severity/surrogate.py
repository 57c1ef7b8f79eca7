"""XGBoost on the solver's sweep, correcting the closed form."""

from typing import NamedTuple

import numpy as np
import xgboost

from research.severity.sweep import SweepResults
from wingice.physics.airfoil import Array
from wingice.physics.stagnation import FREEZING, HEATING, FlightColumns, StagnationPoint, compute_closed_form
from wingice.severity import lattice
from wingice.severity.boosters import VertexModel
from wingice.severity.growth import Growth
from wingice_training.severity.correction import compute_table_values
from wingice_training.severity.table import limit_slopes

_TREE_PARAMETERS = {
    "max_depth": 6,
    "eta": 0.06,
    "min_child_weight": 10,
    "subsample": 0.7,
    "objective": "reg:pseudohubererror",
    "huber_slope": 0.3,
    "base_score": 0,
    "nthread": 1,
}
_ROUNDS = 350


class Surrogate(NamedTuple):
    table: Array
    horns: Array  # the part of log thickness that comes from water running back into horns

    def build_table(self, horn_fraction: float) -> Array:
        """Keep `horn_fraction` of the horns. The frozen mass, and so the cross-section, does not change."""
        removed = (1 - horn_fraction) * self.horns
        return limit_slopes(self.table + removed[:, None] * np.array([-1, 0, 1]))


def fit_surrogate(runs: SweepResults, seed: int) -> Surrogate:
    flights = FlightColumns.from_flights(runs.flights)
    stagnation = StagnationPoint(flights)
    rime_m, groups = stagnation.compute_groups(flights.lwc_g_m3, flights.exposure_s)
    residuals = compute_table_values(runs.targets, rime_m, stagnation.radius_m) - compute_closed_form(groups)
    vertex_groups, corrections = lattice.compute_vertex_groups(), []
    for residual in residuals.T:
        is_known = np.isfinite(residual) & (runs.targets[:, 0] > 0)
        matrix = xgboost.DMatrix(groups[is_known], residual[is_known])
        booster = xgboost.train({**_TREE_PARAMETERS, "seed": seed}, matrix, _ROUNDS)
        corrections.append(booster.inplace_predict(vertex_groups))
    thickness = corrections[0].reshape(lattice.SHAPE)
    rime_thickness = thickness.take([-1], axis=FREEZING).take([0], axis=HEATING)
    table = compute_closed_form(vertex_groups) + np.column_stack(corrections)
    return Surrogate(table, (thickness - rime_thickness).ravel())


def predict_targets(table: Array, runs: SweepResults) -> Array:
    flights = FlightColumns.from_flights(runs.flights)
    growth = Growth(VertexModel(table[:, :1], table[:, 1:]), flights)
    return np.array(growth.predict_geometry(flights.exposure_s)[:3]).T


def score_surrogate(runs: SweepResults, seed: int) -> dict[str, float]:
    """Return the median relative errors against the solver, on the fifth of its cases left out of the fit."""
    is_test = runs.case // 10 % 5 == 0
    test_runs = runs.select_rows(is_test & (runs.targets[:, 1] > 0))
    predicted = predict_targets(fit_surrogate(runs.select_rows(~is_test), seed).table, test_runs)
    errors = np.median(np.abs(predicted / test_runs.targets - 1), axis=0)
    return dict(zip(lattice.OUTPUTS, errors.round(3).tolist(), strict=True))
