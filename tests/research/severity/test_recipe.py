import numpy as np
import pytest

from research.severity import recipe, surrogate, sweep
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.flight_model import FlightModel
from wingice_training.severity import correction
from wingice_training.severity.measurements import read_tunnel
from wingice_training.severity.table import interpolate_table


def test_recipe_predicts_held_out_tunnel_runs_and_produces_the_bundled_model(shared_data):
    """`make severity` also cross-validates the distillation, which takes minutes."""
    tunnel, bundled = read_tunnel(shared_data / "tunnel"), FlightModel(BUNDLED_MODELS_DIRECTORY / "severity")
    observed = correction.Observations.from_measurements(tunnel)
    runs = sweep.run_sweep(sweep.sample_cases(sweep.SWEEP_CASE_COUNT, 0), sweep.SWEEP_FILE, workers=1)
    table = surrogate.fit_surrogate(runs, 0).build_table(bundled.manifest.metrics["share_of_solver_horns"])
    initial = interpolate_table(table, observed.groups)[:, 0]

    def cross_validate(folds):
        return observed.compute_error(correction.predict_held_out(initial, observed, folds, 0))

    assert (
        np.mean([cross_validate(correction.assign_folds(tunnel.series, seed)) for seed in range(8)]) < 0.0775
    )
    assert cross_validate(recipe.number_airfoils(tunnel)) < 0.09

    rebuilt = interpolate_table(correction.correct_table(table, observed, 0), observed.groups)[:, 0]
    served_mm = [result.max_thickness_mm for result in bundled.predict(tunnel.flights)]
    assert np.mean(np.abs(served_mm / observed.compute_thickness_mm(rebuilt) - 1)) == pytest.approx(
        0, abs=0.025
    )
