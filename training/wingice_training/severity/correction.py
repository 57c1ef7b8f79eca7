"""Corrects a model with measured ice: the tunnel data or a user's sheet.

The correction is the mean of two learners with different errors: shallow boosted trees, which are better
between the measurements, and a Gaussian process, which is better on an unseen airfoil.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import xgboost
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Kernel
from sklearn.model_selection import GroupKFold

from wingice.physics.airfoil import Array, Indices, Mask
from wingice.physics.stagnation import ACCUMULATION, FREEZING, REYNOLDS, WEBER, FlightColumns, StagnationPoint
from wingice.severity.growth import MIN_THICKNESS_MM, compute_error_scale, compute_width_scales
from wingice.severity.lattice import compute_vertex_groups
from wingice_training.severity.measurements import Measurements
from wingice_training.severity.table import interpolate_table, limit_slopes

FOLD_COUNT = 5
COVERAGE = 0.9

# The Gaussian process sees the freezing fraction, and three effects that the solver omits: erosion by fast
# drops, roughness that builds up with the ice, and the size of that roughness on the nose.
_PROCESS_GROUPS = [FREEZING, WEBER, ACCUMULATION, REYNOLDS]
_PROCESS_SCALES = np.array([1.2, 0.9, 1.3, 0.8])
_RUN_NOISE, _SERIES_NOISE = 0.09, 0.07  # standard deviations of log thickness
_REWEIGHTING_STEPS, _DEGREES_OF_FREEDOM = 5, 4
_TREE_PARAMETERS = {
    "max_depth": 3,
    "eta": 0.04,
    "min_child_weight": 3,
    "subsample": 0.7,
    "colsample_bynode": 0.5,
}
_ROUNDS = 200
_MAX_LOG_RESIDUAL = 2.0


class Observations(NamedTuple):
    """Measurements in the table's terms."""

    groups: Array
    values: Array  # the logarithms that an exact table would hold
    rime_mm: Array
    accumulation_mm: Array
    series: Indices

    @classmethod
    def from_measurements(cls, measured: Measurements) -> Self:
        flights = FlightColumns.from_flights(measured.flights)
        stagnation = StagnationPoint(flights)
        rime_m, groups = stagnation.compute_groups(flights.lwc_g_m3, flights.exposure_s)
        values = compute_table_values(measured.targets, rime_m, stagnation.radius_m)
        return cls(groups, values, 1000 * rime_m, measured.accumulation_mm, measured.series)

    def select_rows(self, mask: Mask) -> Self:
        columns: list[Any] = [column[mask] for column in self]
        return type(self)(*columns)

    def compute_thickness_mm(self, log_thickness: Array) -> Array:
        return np.asarray(self.rime_mm * np.exp(log_thickness))

    def compute_error(self, log_thickness: Array) -> float:
        """Return the mean of |error| over accumulation, which is NASA's metric."""
        error_mm = self.compute_thickness_mm(log_thickness) - self.compute_thickness_mm(self.values[:, 0])
        return float(np.mean(np.abs(error_mm) / self.accumulation_mm))


def compute_table_values(targets: Array, rime_m: Array, radius_m: Array) -> Array:
    """Invert `Growth.predict_geometry`. NaN where a target is missing, or the ice is too thin to have a width."""
    thickness_mm = np.maximum(targets[:, 0], 1e-3 * 1000 * rime_m)
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = targets.T[1:] / compute_width_scales(thickness_mm, radius_m)
        values = np.log([thickness_mm / (1000 * rime_m), *widths]).T
    values[thickness_mm < 1.5 * MIN_THICKNESS_MM, 1] = np.nan
    return np.where(np.isfinite(values), values, np.nan)


def assign_folds(series: Indices, seed: int) -> Indices:
    """Return a fold number for each row. A series is never split."""
    folds = np.empty(len(series), np.intp)
    splitter = GroupKFold(min(FOLD_COUNT, len(set(series))), shuffle=True, random_state=seed)
    for fold, (_, test_indices) in enumerate(splitter.split(series, groups=series)):
        folds[test_indices] = fold
    return folds


def compute_relevance(groups: Array, measured_groups: Array) -> Array:
    """Return 1 at the measured Reynolds numbers, falling to 0 far from them, as on a UAV."""
    reynolds, measured = groups[:, REYNOLDS], measured_groups[:, REYNOLDS]
    margin = 1.0  # one lattice step, so that the vertices around a measurement take its whole correction
    distance = reynolds - np.clip(reynolds, measured.min() - margin, measured.max() + margin)
    return np.asarray(np.exp(-(distance**2)))


def correct_table(table: Array, observed: Observations, seed: int) -> Array:
    vertex_groups, corrected = compute_vertex_groups(), table.copy()
    initial = interpolate_table(table, observed.groups)
    residuals = observed.values - initial
    residuals[:, 1] = np.maximum(residuals[:, 1], 0)  # a measured length is only a lower bound
    for output in (1, 2):
        is_known = np.isfinite(residuals[:, output])
        if is_known.sum() >= FOLD_COUNT:
            correct_width = _fit_correction(observed.select_rows(is_known), residuals[is_known, output], seed)
            corrected[:, output] += correct_width(vertex_groups)
    correct_thickness = _fit_correction(observed, residuals[:, 0], seed)
    corrected[:, 0] += correct_thickness(vertex_groups)
    corrected = limit_slopes(corrected)
    # The lattice and the slope bounds smooth part of the correction away. A second fit restores what it can.
    intended = initial[:, 0] + correct_thickness(observed.groups)
    loss = intended - interpolate_table(corrected, observed.groups)[:, 0]
    corrected[:, 0] += _fit_correction(observed, loss, seed)(vertex_groups)
    return limit_slopes(corrected)


def predict_held_out(initial: Array, observed: Observations, folds: Indices, seed: int) -> Array:
    """Return each row's log thickness, corrected from `initial` by the other folds only."""
    predicted = initial.copy()
    for fold in np.unique(folds):
        is_test, is_train = folds == fold, folds != fold
        correction = _fit_correction(
            observed.select_rows(is_train), (observed.values[:, 0] - initial)[is_train], seed
        )
        predicted[is_test] += correction(observed.groups[is_test])
    return predicted


def calibrate_interval_scale(predicted: Array, observed: Observations) -> float:
    """Return the conformal quantile of held-out errors, in units of `compute_error_scale`."""
    scales = compute_error_scale(
        observed.compute_thickness_mm(predicted), np.exp(observed.groups[:, FREEZING])
    )
    scores = np.abs(observed.values[:, 0] - predicted) / scales
    return float(np.quantile(scores, min(COVERAGE * (1 + 1 / len(observed.series)), 1), method="higher"))


def _fit_correction(observed: Observations, residual: Array, seed: int) -> Callable[[Array], Array]:
    residual = np.clip(residual, -_MAX_LOG_RESIDUAL, _MAX_LOG_RESIDUAL)
    parameters = {**_TREE_PARAMETERS, "base_score": float(np.median(residual)), "nthread": 1, "seed": seed}
    booster = xgboost.train(parameters, xgboost.DMatrix(observed.groups, residual, nthread=1), _ROUNDS)
    predict_process = _fit_process(observed, residual)

    def predict_correction(groups: Array) -> Array:
        mean = (booster.inplace_predict(groups) + predict_process(groups)) / 2
        return np.asarray(mean * compute_relevance(groups, observed.groups))

    return predict_correction


class _CorrectionKernel(Kernel):  # type: ignore[misc]
    """A constant, a curve over the freezing fraction, linear trends that may vary with it, and a series effect.

    The columns are those of `_PROCESS_GROUPS`, then the series number.
    """

    def __init__(self) -> None:
        """scikit-learn reads hyperparameters from this signature; there are none."""

    def __call__(self, left: Array, right: Array | None = None) -> Array:
        right = left if right is None else right
        trend = left[:, 1:-1] @ right[:, 1:-1].T
        local = 0.2**2 + 0.06**2 * trend + 0.08**2 * RBF(2.5)(left[:, 1:-1], right[:, 1:-1])
        series = _SERIES_NOISE**2 * (left[:, -1:] == right[:, -1])
        return np.asarray(0.3**2 + 0.05**2 * trend + RBF(1.0)(left[:, :1], right[:, :1]) * local + series)

    def diag(self, inputs: Array) -> Array:
        return np.diag(self(inputs))

    def is_stationary(self) -> bool:
        return False


def _fit_process(observed: Observations, residual: Array) -> Callable[[Array], Array]:
    """The noise is Student's t, since ice sometimes breaks off. The mean is constant beyond the measurements."""
    inputs = observed.groups[:, _PROCESS_GROUPS] / _PROCESS_SCALES
    centre = inputs.mean(axis=0)
    inputs -= centre
    # A tracing is accurate to about a millimetre, and errors scale with the water in the wing's path.
    expected_mm = observed.compute_thickness_mm(observed.values[:, 0] - residual) + MIN_THICKNESS_MM
    water_ratio = np.clip(observed.accumulation_mm / expected_mm / 2, 0.5, 3)
    noise = base_noise = _RUN_NOISE**2 * (1 + (4 / expected_mm) ** 2) * water_ratio
    for _ in range(_REWEIGHTING_STEPS):
        process = GaussianProcessRegressor(_CorrectionKernel(), alpha=noise, optimizer=None)
        process.fit(np.column_stack([inputs, observed.series]), residual)
        noise = (_DEGREES_OF_FREEDOM * base_noise + (noise * process.alpha_) ** 2) / (_DEGREES_OF_FREEDOM + 1)

    def predict_mean(groups: Array) -> Array:
        queries = np.clip(
            groups[:, _PROCESS_GROUPS] / _PROCESS_SCALES - centre, inputs.min(axis=0), inputs.max(axis=0)
        )
        keys = queries @ np.pi ** np.arange(len(_PROCESS_GROUPS))  # the lattice repeats each point many times
        _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        new_series = np.full(len(first_indices), -1)
        return np.asarray(process.predict(np.column_stack([queries[first_indices], new_series]))[inverse])

    return predict_mean
