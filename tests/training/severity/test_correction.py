import numpy as np
import pytest

from wingice.domain.flight import Flight
from wingice.physics.stagnation import GROUPS, FlightColumns, StagnationPoint
from wingice.severity.lattice import AXES, SHAPE, VERTEX_COUNT
from wingice_training.severity import correction
from wingice_training.severity.correction import Observations
from wingice_training.severity.measurements import Measurements
from wingice_training.severity.table import limit_slopes

FLIGHTS = [Flight(0.3 + i // 2 * 0.04, 20, 300 * (1 + i % 2), 80, -10, 1.0) for i in range(40)]


def make_observations(thickness_mm):
    targets = np.column_stack([thickness_mm, np.full((40, 2), np.nan)])
    return Observations.from_measurements(Measurements(FLIGHTS, targets, np.arange(40) // 2, [""] * 40))


def test_predict_held_out_ignores_the_measurements_of_the_same_series():
    original, changed = (
        make_observations(np.full(40, 10.0)),
        make_observations(np.r_[30.0, 30.0, np.full(38, 10.0)]),
    )
    folds, initial = correction.assign_folds(original.series, 0), np.zeros(40)
    before, after = (
        correction.predict_held_out(initial, observed, folds, 0) for observed in (original, changed)
    )
    assert (before[:2] == after[:2]).all()
    assert (before != after).any()


def test_compute_relevance_is_zero_far_from_the_measured_reynolds_numbers():
    tunnel, uav = (
        make_observations(np.full(40, 10.0)),
        FlightColumns.from_flights([Flight(0.5, 20, 300, 12, -10, 0.12)]),
    )
    _, uav_groups = StagnationPoint(uav).compute_groups(uav.lwc_g_m3, uav.exposure_s)
    assert correction.compute_relevance(tunnel.groups, tunnel.groups) == pytest.approx(1)
    assert correction.compute_relevance(uav_groups, tunnel.groups) < 0.01


def test_limit_slopes_meets_every_bound_when_the_table_is_noise():
    table = limit_slopes(np.random.default_rng(0).normal(size=(VERTEX_COUNT, 3)))[:, 0].reshape(SHAPE)
    for index, name in enumerate(GROUPS):
        axis = AXES[name]
        slopes = np.diff(table, axis=index) * (axis.vertex_count - 1) / (axis.stop - axis.start)
        assert axis.min_slope - 1e-9 <= slopes.min()
        assert slopes.max() <= axis.max_slope + 1e-9
