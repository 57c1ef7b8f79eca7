import pytest

from wingice.errors import InvalidConditions

WING = {"setup": "paper", "mvd_um": 20}
LOG = [
    {"time_s": 0, "airspeed_kt": 0},
    {"time_s": 300, "lwc_g_m3": 0.5},
    {"time_s": 900, "cloud": "stratiform", "static_temperature_c": 8},
    {"time_s": 1200, "cloud": "none"},
]
PARKED = {
    "parked": True,
    "metar": "KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992",
    "exposure_min": 60,
}


def test_flight_gives_the_steady_thickness_on_every_interface(local, remote):
    result = remote.flight(LOG, WING)
    steady_mm = local.severity(WING | {"lwc_g_m3": 0.5, "exposure_s": 600}).max_thickness_mm
    assert result.predicted_thickness_mm == [0, 0, steady_mm, steady_mm]
    assert result == local.flight(LOG, WING)


def test_flight_names_an_invalid_row_on_every_interface(remote):
    with pytest.raises(InvalidConditions, match=r"Row 1 .*kelvin"):
        remote.flight([LOG[0], LOG[1] | {"static_temperature_c": 260}, LOG[3]], WING)


def test_severity_batch_mixes_parked_and_flying_rows_on_every_interface(local, remote):
    holding = {"setup": "paper", "cloud": "freezing_drizzle", "holding": True, "static_temperature_c": -9}
    rows = [PARKED, holding, {"parked": True}, PARKED | {"static_temperature_c": 9}]
    results = remote.severity_batch(rows)
    assert results == local.severity_batch(rows)
    assert (results[0].ice_kind, results[1].level, results[2].level) == ("freezing_rain", "severe", "unknown")
    assert results[3].max_thickness_mm < results[0].max_thickness_mm


def test_segment_does_not_share_a_cached_result_between_parked_conditions(remote, iced):
    variants = [
        PARKED,
        PARKED | {"exposure_min": 120},
        PARKED | {"metar": PARKED["metar"].replace("-FZRA", "+FZRA")},
    ]
    thicknesses_mm = [
        remote.segment(iced, conditions=each, model="fast").severity.max_thickness_mm for each in variants
    ]
    assert thicknesses_mm == [remote.severity(each).max_thickness_mm for each in variants]
    assert len(set(thicknesses_mm)) == 3
