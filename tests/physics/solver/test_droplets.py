import numpy as np
import pytest
from scipy.integrate import solve_ivp

from research.solver_validation import compute_peak_errors, compute_stagnation_efficiency, solve_cylinder_flow
from wingice.physics.solver import droplets


@pytest.mark.parametrize(
    ("k", "phi", "published"),
    [(1.6, 0, 0.66), (6.4, 1e3, 0.778), (1, 1e4, 0.343), (16, 1e4, 0.832), (10, 1e5, 0.657)],
)
def test_stagnation_efficiency_matches_langmuir_and_blodgett(k, phi, published):
    assert compute_stagnation_efficiency(k, phi) == pytest.approx(published, rel=0.03)


@pytest.mark.parametrize(("k", "phi"), [(1, 100), (1.96, 100), (1.6, 1000), (3.24, 1e4), (16, 1e6)])
def test_stagnation_efficiency_matches_reference_integration_where_table_differs(k, phi):
    def compute_derivatives(_, state):
        slip = np.conj(1 - 1 / state[0] ** 2) - state[1]
        reynolds = (k * phi) ** 0.5 * abs(slip)
        return [state[1], slip * (1 + 0.197 * reynolds**0.63 + 2.6e-4 * reynolds**1.38) / k]

    def hit_surface(_, state):
        return abs(state[0]) - 1

    hit_surface.terminal = True
    path = solve_ivp(
        compute_derivatives, (0, 200), [-60 + 1e-3j, 1 + 0j], events=hit_surface, rtol=1e-8, atol=1e-12
    )
    assert compute_stagnation_efficiency(k, phi) == pytest.approx(1e-3 / path.y[0, -1].imag, rel=0.015)


def test_stagnation_efficiency_is_zero_below_critical_inertia():
    assert compute_stagnation_efficiency(0.08, 0) < 0.01  # Taylor's limit is 1/8


def test_peak_efficiency_matches_tunnel_measurements(shared_data):
    errors = compute_peak_errors(shared_data / "tunnel")
    assert abs(errors["cylinder_mvd20"]) < 0.1
    assert abs(errors["cylinder_mvd16"]) < 0.1


def test_splash_fraction_increases_with_droplet_size():
    def compute_splash_fraction(diameter_m):
        spray = droplets.Spray([(1.0, diameter_m)], 5e-4, 80.0, 1.3, 1.7e-5)
        struck, stays = droplets.compute_collection_efficiency(solve_cylinder_flow(), spray, 0.1)
        return 1 - stays.sum() / struck.sum()

    assert compute_splash_fraction(20e-6) < 0.03
    assert compute_splash_fraction(200e-6) > 3 * compute_splash_fraction(20e-6)
