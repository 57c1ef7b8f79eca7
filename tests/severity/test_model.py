import json

import numpy as np
import pytest

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Flight
from wingice.errors import InvalidConditions
from wingice.physics.airfoil import generate_naca
from wingice.physics.stagnation import HEATING_FADE_START, FlightColumns, StagnationPoint
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.model import SeverityModel

MODEL = SeverityModel(BUNDLED_MODELS_DIRECTORY / "severity")
TYPICAL = Flight(0.5, 20, 600, 80, -10, 1.0)
CLOUD = TYPICAL._replace(lwc_g_m3=None, mvd_um=None, cloud="stratiform")
THRESHOLDS_MM = {"none": 0, "light": 0.1, "moderate": 5, "heavy": 15, "severe": 30}
STANDARD_EXTENT_S = 17.4 * 1852 / 80


def predict(flight=TYPICAL, **changes):
    return MODEL.predict([flight._replace(**changes)])[0]


def predict_thickness_mm(flights):
    return np.array([result.max_thickness_mm for result in MODEL.predict(flights)])


def sample_flights(count, seed, cloud=None):
    """Sample everything that the conditions accept, not only the range of the training data."""
    rng = np.random.default_rng(seed)
    low, high = np.log(
        [(0.005, 10), (1, 2000), (1, 86_400), (1, 280), (0.05, 60), (0.01, 15), (1e4, 1.2e5)]
    ).T
    flights = []
    for lwc, mvd, time_s, speed, cooling, chord, pressure in np.exp(
        rng.uniform(low, high, (count, 7))
    ).tolist():
        airfoil = f"NACA {rng.choice(['00', '24', '99', '230'])}{rng.integers(3, 41):02d}"
        flight = Flight(lwc, mvd, time_s, speed, -cooling, chord, pressure, rng.uniform(-25, 25), airfoil)
        flights.append(flight._replace(lwc_g_m3=None, mvd_um=None, cloud=cloud) if cloud else flight)
    return flights


@pytest.mark.parametrize("cloud", [None, "stratiform", "cumuliform", "freezing_drizzle", "freezing_rain"])
def test_thickness_never_falls_when_exposure_grows(cloud):
    batch = MODEL.flight_model.prepare_batch(sample_flights(150, 0, cloud))
    thickness_mm = [batch.estimate(np.full(150, time_s))[0] for time_s in (0.0, *np.geomspace(1, 86_400, 80))]
    assert (np.diff(thickness_mm, axis=0) >= 0).all()
    assert (thickness_mm[-1] > 0).sum() > 50


@pytest.mark.parametrize("name", ["exposure_s", "lwc_g_m3", "mvd_um", "airspeed_m_s"])
def test_thickness_moves_under_3_percent_when_an_input_moves_half_a_percent(name):
    flights = sample_flights(8000, 1)
    before = predict_thickness_mm(flights)
    after = predict_thickness_mm(
        [flight._replace(**{name: getattr(flight, name) * 1.005}) for flight in flights]
    )
    is_compared = before > 1e-6
    if name == "airspeed_m_s":  # nothing can reach zero by 3% at a time
        is_compared &= (
            StagnationPoint(FlightColumns.from_flights(flights)).heating * 1.005**2 < HEATING_FADE_START
        )
    assert is_compared.sum() > 4000
    assert np.abs(after[is_compared] / before[is_compared] - 1).max() < 0.03


def test_thickness_fades_to_zero_when_friction_stops_freezing():
    flights = [
        TYPICAL._replace(static_temperature_c=-5, airspeed_m_s=v) for v in np.arange(130, 200, 0.1).tolist()
    ]
    thickness_mm = predict_thickness_mm(flights)
    assert thickness_mm[0] > 1
    assert thickness_mm[-1] == 0
    assert np.abs(np.diff(thickness_mm)).max() < 0.03 * thickness_mm[0]
    assert "run back" in predict(flights[-1]).notes[0]


def test_thickness_keeps_growing_beyond_the_training_range_and_reports_it():
    hour, day = predict(exposure_s=3600), predict(exposure_s=86_400)
    assert day.max_thickness_mm > 15 * hour.max_thickness_mm
    assert day.out_of_range == ["exposure_s"]
    assert predict().out_of_range == []
    for temperature_c in (-4, -25):
        flights = [
            TYPICAL._replace(lwc_g_m3=lwc, static_temperature_c=temperature_c) for lwc in (1, 2, 4, 7, 10)
        ]
        assert (np.diff(predict_thickness_mm(flights)) > 0).all()


@pytest.mark.parametrize("cloud", [None, "cumuliform", "freezing_rain"])
def test_result_is_finite_and_consistent_for_any_valid_flight(cloud):
    flights = sample_flights(1500, 2, cloud)
    for flight, result in zip(flights, MODEL.predict(flights), strict=True):
        json.dumps(result.model_dump(), allow_nan=False)
        thickness_mm, (low_mm, high_mm) = result.max_thickness_mm, result.max_thickness_interval_mm
        assert 0 <= low_mm <= thickness_mm <= high_mm
        assert (
            result.level
            == [level for level, start_mm in THRESHOLDS_MM.items() if thickness_mm >= start_mm][-1]
        )
        assert (result.ice_type is None) == (result.level == "none")
        assert 0 <= result.covered_length_mm <= 2001 * flight.chord_m
        assert result.rate_mm_h == pytest.approx(thickness_mm * 3600 / flight.exposure_s, rel=2e-3, abs=1e-6)
        assert result.thickness_over_chord == pytest.approx(
            thickness_mm / 1000 / flight.chord_m, rel=2e-3, abs=1e-9
        )
        if not cloud:  # porous ice and horns can stand a little taller than the water in the wing's path
            assert thickness_mm < 2 * flight.lwc_g_m3 * flight.airspeed_m_s * flight.exposure_s / 917


@pytest.mark.parametrize(
    "changes",
    [
        {"lwc_g_m3": 0},
        {"lwc_g_m3": 0, "static_temperature_c": -0.5},
        {"exposure_s": 0},
        {"static_temperature_c": 2},
        {"static_temperature_c": 20},
        {"static_temperature_c": -2, "airspeed_m_s": 180},
    ],
)
def test_result_is_certainly_no_ice_without_water_exposure_or_freezing(changes):
    result = predict(**changes)
    assert (result.level, result.max_thickness_interval_mm, result.cross_section_mm2) == ("none", (0, 0), 0)


def test_rate_is_positive_when_exposure_is_zero():
    assert predict(exposure_s=0).rate_mm_h == pytest.approx(predict(exposure_s=5).rate_mm_h, rel=0.01)


@pytest.mark.parametrize("flight", [TYPICAL, CLOUD, TYPICAL._replace(airspeed_m_s=20, chord_m=0.2)])
@pytest.mark.parametrize("temperature_c", [0, -0.5, -2, -4, -7, -10, -13])
def test_interval_contains_the_thickness_at_a_temperature_error_of_1_5_kelvin(flight, temperature_c):
    low_mm, high_mm = predict(flight, static_temperature_c=temperature_c).max_thickness_interval_mm
    for error_k in (-1.5, 1.5):
        assert (
            low_mm
            <= predict(flight, static_temperature_c=temperature_c + error_k).max_thickness_mm
            <= high_mm
        )
    assert high_mm > 0.1


def test_result_notes_the_temperature_error_when_level_none_depends_on_it():
    result = predict(CLOUD, static_temperature_c=-0.5)
    assert result.level == "none"
    assert "2 K colder" in result.notes[-1]


def test_ice_forms_when_total_temperature_is_just_above_zero():
    assert predict(static_temperature_c=0.5 - 80**2 / 2010).max_thickness_mm > 1


def test_ice_type_is_rime_when_cold_and_glaze_when_warm():
    assert [predict(static_temperature_c=value).ice_type for value in (-25, -4)] == ["rime", "glaze"]


def test_thickness_is_greater_on_a_small_wing():
    small, large = (predict(static_temperature_c=-25, chord_m=chord_m) for chord_m in (0.3, 5))
    assert small.max_thickness_mm > 1.5 * large.max_thickness_mm


@pytest.mark.parametrize(
    "flight", [TYPICAL, CLOUD, CLOUD._replace(holding=True), TYPICAL._replace(static_temperature_c=-4)]
)
@pytest.mark.parametrize("exposure_s", [0, 1, 60, 400])
def test_level_rises_at_time_to_next_level(flight, exposure_s):
    now = predict(flight, exposure_s=exposure_s)
    before, after = (
        predict(flight, exposure_s=exposure_s + factor * now.time_to_next_level_s) for factor in (0.98, 1.02)
    )
    assert before.level == now.level
    assert list(THRESHOLDS_MM).index(after.level) == list(THRESHOLDS_MM).index(now.level) + 1


def test_time_to_next_level_is_null_at_severe_and_in_warm_air():
    assert predict(exposure_s=7200).time_to_next_level_s is None
    assert predict(static_temperature_c=5).time_to_next_level_s is None


def test_cloud_gives_the_worst_point_of_its_envelope():
    envelope = {15: 0.6, 20: 0.425, 25: 0.3, 30: 0.22, 35: 0.15, 40: 0.1}  # 14 CFR 25 Appendix C, at -10 C
    flights = [
        TYPICAL._replace(lwc_g_m3=lwc, mvd_um=mvd, exposure_s=STANDARD_EXTENT_S)
        for mvd, lwc in envelope.items()
    ]
    result = predict(CLOUD, exposure_s=STANDARD_EXTENT_S)
    assert result.max_thickness_mm == predict_thickness_mm(flights).max()
    assert result.assumed["lwc_g_m3"] == envelope[result.assumed["mvd_um"]]
    assert "freezing drizzle" in result.notes[0]
    assumed = predict(CLOUD, exposure_s=50 * 1852 / 80).assumed
    assert assumed["lwc_g_m3"] == pytest.approx(0.665 * envelope[assumed["mvd_um"]], abs=1e-3)


@pytest.mark.parametrize(
    ("cloud", "points"),
    [
        ("stratiform", [(0.6, 15), (0.425, 20)]),
        ("freezing_drizzle", [(0.38, 20), (0.234, 110)]),
        ("freezing_rain", [(0.264, 19), (0.222, 526)]),
    ],
)
def test_holding_keeps_the_water_of_the_standard_extent_for_45_minutes(cloud, points):
    conditions = Conditions(cloud=cloud, airspeed_m_s=80, static_temperature_c=-10, chord_m=1, holding=True)
    flight = conditions.to_flight()
    result = predict(flight)
    point = {name: result.assumed[name] for name in ("lwc_g_m3", "mvd_um")}
    assert result.assumed["exposure_s"] == 2700
    assert point in [{"lwc_g_m3": pytest.approx(lwc, abs=1e-3), "mvd_um": mvd} for lwc, mvd in points]
    assert result.max_thickness_mm == pytest.approx(
        predict(exposure_s=2700, **point).max_thickness_mm, rel=3e-3
    )
    assert result.max_thickness_mm > 1.1 * predict(flight, holding=False).max_thickness_mm


@pytest.mark.parametrize(("cloud", "mvd_um"), [("freezing_drizzle", 110), ("freezing_rain", 526)])
def test_appendix_o_selects_the_large_drops_on_a_large_wing(cloud, mvd_um):
    result = predict(CLOUD, cloud=cloud, chord_m=8)
    assert result.assumed["mvd_um"] == mvd_um
    assert "Appendix O" in result.notes[0]
    assert "behind the protected part" in result.notes[1]


def test_interval_widens_for_assumed_values_and_unchecked_inputs():
    def compute_ratio(result):
        return result.max_thickness_interval_mm[1] / result.max_thickness_mm

    assumed, uav = predict(assumed=("aoa_deg", "airfoil")), predict(airspeed_m_s=20, chord_m=0.2)
    assert assumed.assumed == {"aoa_deg": 4, "airfoil": "NACA 0012"}
    assert uav.out_of_range == ["airspeed_m_s", "chord_m"]
    assert compute_ratio(predict()) < compute_ratio(assumed) < compute_ratio(uav)


def test_coordinates_give_the_result_of_the_named_section():
    result = predict(airfoil=tuple(map(tuple, 250 * generate_naca("4415", 81)[::-1])))
    assert result.max_thickness_mm == pytest.approx(predict(airfoil="NACA 4415").max_thickness_mm, rel=0.01)
    with pytest.raises(InvalidConditions, match="coordinates"):
        predict(airfoil=((0.0, 0.0),) * 12)


def test_mixed_batch_gives_each_scenario_its_own_result_in_order():
    parked = Conditions(
        metar="KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992", exposure_min=60
    ).to_scenario()
    scenarios = [
        TYPICAL,
        CLOUD,
        parked,
        CLOUD._replace(holding=True),
        TYPICAL._replace(static_temperature_c=-2),
    ]
    expected = [MODEL.predict([scenario])[0] for scenario in scenarios]
    assert expected[2].ice_kind == "freezing_rain"
    assert MODEL.predict(scenarios * 1100) == expected * 1100
    assert MODEL.predict([]) == []
