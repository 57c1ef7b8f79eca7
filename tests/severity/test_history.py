import asyncio

import numpy as np
import pytest

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Flight
from wingice.domain.severity import Severity
from wingice.errors import InvalidConditions
from wingice.severity.accumulation import Accumulation, extend_accumulation
from wingice.severity.flight_log import FlightLog, build_flight_log
from wingice.severity.history import IceHistory

GLAZE = Flight(0.8, 25, 0, 70, -5, 1.0)
RIME = GLAZE._replace(lwc_g_m3=0.3, static_temperature_c=-20)
CLOUD = GLAZE._replace(lwc_g_m3=None, mvd_um=None, cloud="stratiform")
NEAR_FREEZING = GLAZE._replace(static_temperature_c=-0.5)
WING = Conditions(airspeed_m_s=70, static_temperature_c=-5, chord_m=1, mvd_um=25, lwc_g_m3=0.8)


def build_history(model, segments):
    times_s = np.cumsum([0, *(duration_s for _, duration_s in segments)]).tolist()
    return IceHistory(model, FlightLog(times_s, [*(flight for flight, _ in segments), None], []))


def list_amounts(result):
    return [result.max_thickness_mm, *result.max_thickness_interval_mm, result.cross_section_mm2]


def accumulate(model, segments, state=None):
    state = state or Accumulation()
    for scenario, duration_s in segments:

        async def predict(exposures_s, scenario=scenario):
            return model.predict([scenario._replace(exposure_s=exposure_s) for exposure_s in exposures_s])

        state = asyncio.run(extend_accumulation(state, duration_s, predict))
    return state.total


@pytest.mark.parametrize("flight", [GLAZE, RIME, CLOUD, CLOUD._replace(holding=True), NEAR_FREEZING])
def test_history_gives_the_steady_result_when_conditions_are_constant(model, flight):
    result = build_history(model, [(None, 500), *[(flight, 60)] * 30, (None, 500)]).build_result()
    steady = model.predict([flight._replace(exposure_s=1800)])[0]
    assert list_amounts(result.total) == pytest.approx(list_amounts(steady), rel=1e-3)
    assert (result.total.level, result.total.ice_type) == (steady.level, steady.ice_type)
    assert result.thickness_over_chord[-1] == steady.thickness_over_chord
    assert result.predicted_thickness_mm[:2] == [0, 0]


def test_history_does_not_change_when_a_segment_is_split(model):
    whole = [(RIME, 400), (None, 100), (CLOUD, 900), (NEAR_FREEZING, 300), (GLAZE, 600)]
    split = [
        part
        for flight, duration_s in whole
        for part in ((flight, 0.3 * duration_s), (flight, 0.7 * duration_s))
    ]
    expected, actual = (build_history(model, segments).build_result() for segments in (whole, split))
    assert actual.total == expected.total
    assert actual.predicted_thickness_mm[::2] == expected.predicted_thickness_mm
    sampled = build_history(model, whole).sample([-5, *actual.time_s])
    assert sampled.thickness_mm == [0, *actual.predicted_thickness_mm]
    assert sampled.high_mm == [0, *actual.predicted_high_mm]


def test_history_gives_the_steady_result_when_sensors_are_noisy(model):
    noise = np.random.default_rng(0).normal(1, 0.05, (1800, 2)).tolist()
    segments = [(GLAZE._replace(lwc_g_m3=0.8 * a, static_temperature_c=-5 * b), 1) for a, b in noise]
    result = build_history(model, segments).build_result()
    steady = model.predict([GLAZE._replace(exposure_s=1800)])[0]
    assert list_amounts(result.total) == pytest.approx(list_amounts(steady), rel=0.04)
    assert (np.diff(result.predicted_thickness_mm) >= 0).all()


def test_history_does_not_thin_a_cloud_after_hours_of_trace_icing(model):
    trace = GLAZE._replace(lwc_g_m3=0.005, mvd_um=8)
    thickness_mm = build_history(model, [(trace, 7200), (CLOUD, 600)]).build_result().predicted_thickness_mm
    steady_mm = model.predict([CLOUD._replace(exposure_s=600)])[0].max_thickness_mm
    assert thickness_mm[2] - thickness_mm[1] == pytest.approx(steady_mm, rel=0.15)


def test_history_has_no_ice_when_no_row_can_ice(model):
    result = build_history(model, [(None, 60)]).build_result()
    assert (result.level, list_amounts(result.total)) == (["none"] * 2, [0] * 4)


def test_extend_accumulation_agrees_with_history(model):
    segments = [
        (RIME, 400),
        (GLAZE._replace(lwc_g_m3=0), 100),
        (CLOUD, 900),
        (NEAR_FREEZING, 300),
        (GLAZE, 600),
    ]
    total, expected = accumulate(model, segments), build_history(model, segments).build_result().total
    assert list_amounts(total) == pytest.approx(list_amounts(expected), rel=3e-3)
    assert total.thickness_over_chord == pytest.approx(expected.thickness_over_chord, rel=3e-3)
    assert (total.level, total.ice_type) == (expected.level, "mixed")


def test_extend_accumulation_never_gives_level_none_after_snow(model):
    snow, dry = (
        Conditions(metar=f"KMSP 151253Z 05008KT {weather} A2992").to_scenario()
        for weather in ("1SM -SN OVC020 M12/M17", "10SM CLR 15/M03")
    )
    assert accumulate(model, [(dry, 600), (dry, 600)]).level == "none"
    total = accumulate(model, [(snow, 600), (dry, 600)])
    assert total.level != "none"
    assert total.ice_probability is not None


def test_extend_accumulation_continues_a_stored_total_that_has_no_dose(model):
    earlier = Severity(level="light", max_thickness_mm=3, max_thickness_interval_mm=(2, 4))
    steady_mm = model.predict([RIME._replace(exposure_s=600)])[0].max_thickness_mm
    total = accumulate(model, [(RIME, 600)], Accumulation(total=earlier))
    assert total.max_thickness_mm == pytest.approx(3 + steady_mm, rel=0.1)


@pytest.mark.parametrize(
    "fields",
    [
        {"airspeed_kt": 0},
        {"airspeed_m_s": -0.4},
        {"parked": True},
        {"cloud": "stratiform", "static_temperature_c": 12},
        {"cloud": "none"},
        {"cloud": "cumuliform", "static_temperature_c": -55},
        {"lwc_g_m3": 0, "mvd_um": 0},
        {"lwc_g_m3": -0.01},
        {"lwc_g_m3": 0.002},
    ],
    ids=str,
)
def test_build_flight_log_accepts_a_row_that_cannot_ice(fields):
    log = build_flight_log([{"time_s": 0, **fields}, {"time_s": 60, "lwc_g_m3": 0.8}], WING)
    assert [flight is None for flight in log.flights] == [True, False]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"time_s": 0}], "spans no time"),
        ([{"time_s": 9}, {"time_s": 3}], r"Row 1 .*before the previous"),
        ([{"time_s": 0}, {"time_s": 1e6}], "over 24 hours"),
        ([{"time_s": 0, "static_temperature_c": 265}, {"time_s": 1}], "Row 0 .*kelvin"),
        ([{"time_s": 0, "lwc_g_m3": -9999}, {"time_s": 1}], "negative"),
        ([{"time_s": 0, "airspeed_kt": -9999}, {"time_s": 1}], "negative"),
        ([{"time_s": 0, "lwc_g_m3": 0.0005}, {"time_s": 1, "lwc_g_m3": 0}], "kg/m3"),
        ([{"time_s": 0, "cloud": "stratus"}, {"time_s": 1}], "Use none, stratiform"),
    ],
)
def test_build_flight_log_names_the_cause_of_an_invalid_log(rows, message):
    with pytest.raises(InvalidConditions, match=message):
        build_flight_log(rows, WING)
