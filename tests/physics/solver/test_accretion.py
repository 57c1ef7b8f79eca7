import numpy as np
import pytest

from research.severity.sweep import sample_cases
from research.solver_validation import compute_mass_error
from wingice.domain.flight import Flight
from wingice.errors import InvalidConditions
from wingice.physics.solver.accretion import simulate

RIME = Flight(0.5, 20, 360, 67.05, -28.45, 0.5334, aoa_deg=0)
GLAZE = RIME._replace(lwc_g_m3=1.3, static_temperature_c=-8)


@pytest.mark.parametrize("case", sample_cases(10, seed=1))
def test_simulate_conserves_mass(case):
    shapes = simulate(case.flight, case.times_s[:4])
    for shape in shapes:
        assert shape.cross_section_mm2 * 917e-6 <= shape.water.struck * (1 + 1e-6)
        assert compute_mass_error(shape) < 0.005
    assert np.all(np.diff([shape.max_thickness_mm for shape in shapes]) >= 0)


@pytest.mark.parametrize("flight", [RIME, GLAZE._replace(aoa_deg=4)], ids=["rime", "glaze"])
def test_simulate_thickness_changes_under_5_percent_when_discretisation_is_halved(flight):
    baseline = simulate(flight)[0].max_thickness_mm
    assert simulate(flight, step_scale=0.5)[0].max_thickness_mm == pytest.approx(baseline, rel=0.05)
    assert simulate(flight, panel_scale=0.5)[0].max_thickness_mm == pytest.approx(baseline, rel=0.05)


def test_simulate_collects_full_frontal_height_for_large_drops():
    flight = Flight(0.1, 500, 10, 20, -30, 0.2, aoa_deg=0)
    assert simulate(flight)[0].water.struck == pytest.approx(0.1e-3 * 20 * 10 * 0.12 * 0.2, rel=0.04)


def test_simulate_gives_one_peak_for_rime_and_two_horns_for_glaze():
    def find_foremost_mm(flight):
        outline_mm = 1000 * simulate(flight)[0].outline_m
        return [
            side[side[:, 0].argmin()]
            for side in (outline_mm[outline_mm[:, 1] * sign > 0] for sign in (1, -1))
        ]

    assert all(abs(y) < 1.5 for _, y in find_foremost_mm(RIME))
    upper, lower = find_foremost_mm(Flight(1, 20, 480, 130, -13, 0.5334, aoa_deg=0))
    assert min(upper[1], -lower[1]) > 10
    assert upper[0] == pytest.approx(lower[0], abs=0.5)


@pytest.mark.parametrize("change", [{"lwc_g_m3": 0}, {"exposure_s": 0}, {"static_temperature_c": 8}])
def test_simulate_gives_no_ice_when_lwc_or_exposure_is_zero_or_air_is_warm(change):
    assert simulate(RIME._replace(**change))[0].max_thickness_mm == pytest.approx(0, abs=1e-6)


def test_simulate_raises_when_ice_is_thicker_than_chord():
    with pytest.raises(InvalidConditions, match="thicker than the chord"):
        simulate(RIME._replace(chord_m=0.02, exposure_s=86_400))


@pytest.mark.parametrize(
    "flight",
    [
        Flight(0.49, 19, 20, 120.7, -4, 0.31, aoa_deg=4.5, airfoil="NACA 0006"),
        Flight(0.96, 24, 1200, 105.7, -2.7, 0.32, 91_000, 3, "NACA 4411"),
    ],
    ids=["thicker than the accumulation", "accelerating"],
)
def test_simulate_raises_for_runaway_horn(flight):
    with pytest.raises(InvalidConditions, match="Runaway horn"):
        simulate(flight)
