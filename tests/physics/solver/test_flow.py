import numpy as np
import pytest

from research.solver_validation import solve_cylinder_flow
from wingice.physics.solver import flow, freezing


def test_solve_flow_matches_analytic_cylinder_solution():
    air = solve_cylinder_flow()
    assert air.speed == pytest.approx(-4 * air.nodes.imag, abs=2e-3)
    for offset in (-0.505 + 0.02j, 0.3 + 0.6j, -3 + 1j):
        assert flow.sample_velocity(air, 0.5 + offset)[0] == pytest.approx(
            np.conj(1 - 0.25 / offset**2), abs=3e-3
        )


def test_solve_flow_matches_analytic_joukowski_lift():
    circle = -0.1 + 1.1 * np.exp(2j * np.pi * (np.arange(201) % 200) / 200)
    section = circle + 1 / circle
    chord = np.ptp(section.real)
    exact = 8 * np.pi * 1.1 * np.sin(np.radians(5)) / chord
    assert flow.solve_flow(section / chord, 5).lift_coefficient == pytest.approx(exact, rel=0.005)


def test_compressibility_follows_prandtl_and_glauert_for_a_small_disturbance():
    assert flow.correct_compressibility(np.array([1.01]), 0.6)[0] == pytest.approx(1 + 0.01 / 0.8, abs=1e-4)


def test_heat_transfer_matches_frossling_when_smooth_and_rises_with_roughness():
    lengths_m, density, viscosity = np.full(60, 1e-3), 1.3, 1.7e-5
    speed_m_s = 2 * 50 * np.sin((np.cumsum(lengths_m) - 5e-4) / 0.05)
    smooth, rough = (
        freezing.compute_heat_transfer_w_m2_k(lengths_m, speed_m_s, density, viscosity, k)
        for k in (1e-6, 1e-3)
    )
    nusselt = smooth[0] * 0.1 / (viscosity * 1005 / 0.72)
    assert nusselt == pytest.approx(1.14 * 0.72**0.4 * (density * 50 * 0.1 / viscosity) ** 0.5, rel=0.03)
    assert rough[-1] > 2 * smooth[-1]
