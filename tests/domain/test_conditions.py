import math

import pytest

from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.request import parse_flat_options, parse_options
from wingice.errors import InvalidConditions, InvalidInput, TooLarge

BASE = {
    "lwc_g_m3": 0.5,
    "mvd_um": 20,
    "exposure_s": 360,
    "airspeed_m_s": 80,
    "static_temperature_c": -10,
    "chord_m": 1,
}


def build_flight(**changes):
    return parse_conditions(BASE | changes).to_flight()


def test_to_flight_converts_other_units_to_textbook_values():
    assert build_flight(exposure_s=None, exposure_min=6).exposure_s == 360
    assert build_flight(airspeed_m_s=None, airspeed_kt=100).airspeed_m_s == pytest.approx(51.444, abs=1e-3)
    assert build_flight(
        static_temperature_c=None, static_temperature_f=14
    ).static_temperature_c == pytest.approx(-10)
    at_100_m_s = build_flight(static_temperature_c=None, total_temperature_c=0, airspeed_m_s=100)
    assert at_100_m_s.static_temperature_c == pytest.approx(-4.98, abs=0.01)


@pytest.mark.parametrize(("feet", "pascals"), [(0, 101_325), (10_000, 69_682), (40_000, 18_754)])
def test_to_flight_converts_pressure_altitude_by_the_standard_atmosphere(feet, pascals):
    assert build_flight(pressure_altitude_ft=feet).pressure_pa == pytest.approx(pascals, rel=1e-3)


def test_to_flight_assumes_only_unspecified_quantities():
    assert build_flight().assumed == ("pressure_pa", "aoa_deg", "airfoil")
    assert build_flight(aoa_deg=0, airfoil="naca-2412").assumed == ("pressure_pa",)
    assert build_flight(aoa_deg=0).aoa_deg == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"static_temperature_c": 258}, "=258 is outside [-60, 50]. If the value is in kelvin, pass -15.15."),
        ({"pressure_pa": 850}, "If the value is in hPa, pass 85000."),
        ({"mvd_um": 2e-5}, "If the value is in metres, pass 20."),
        ({"lwc_g_m3": 0.0005}, "If the value is in kg/m3, pass 0.5."),
        ({"chord_m": 533}, "If the value is in millimetres, pass 0.533."),
        ({"lwc_g_m3": -0.5}, "lwc_g_m3=-0.5 cannot be negative."),
        ({"lwc_g_m3": True}, "lwc_g_m3=true is not a number."),
        ({"mvd_um": math.nan}, "mvd_um is nan"),
        ({"exposure_s": math.inf}, "exposure_s is inf"),
        ({"airspeed_kt": 150}, "airspeed_m_s and airspeed_kt specify the same quantity"),
        ({"cloud": "stratiform"}, "lwc_g_m3 and cloud specify the same quantity"),
        ({"lwc_gm3": 1}, "Unknown field 'lwc_gm3'. Did you mean lwc_g_m3?"),
        ({"chord_m": None}, "lack chord_m"),
        ({"airfoil": "Clark Y"}, "airfoil_coordinates"),
        ({"parked": True}, "either parked or lwc_g_m3"),
        ({"setup": "papr"}, "Did you mean paper?"),
        (
            {"lwc_g_m3": None, "mvd_um": None, "cloud": "stratiform", "static_temperature_c": -35},
            "from -30 to 0 C",
        ),
    ],
)
def test_parse_conditions_names_the_field_and_the_remedy_when_invalid(changes, message):
    with pytest.raises(InvalidConditions) as error:
        build_flight(**changes)
    assert message in str(error.value)


def test_setup_supplies_quantities_not_specified_in_any_unit():
    fields = {"setup": "paper", "lwc_g_m3": 1, "mvd_um": 20, "exposure_min": 6}
    assert parse_conditions(fields).to_flight()[3:8] == (67.05, -28.45, 0.5334, 101_300, 4)
    assert parse_conditions(fields).to_flight().assumed == ()
    assert parse_conditions(fields | {"airspeed_kt": 100}).to_flight().airspeed_m_s == pytest.approx(
        51.444, abs=1e-3
    )


def test_to_flight_returns_none_when_parked():
    assert parse_conditions({"parked": True, "setup": "paper"}).to_flight() is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"region": [[0, 0], [1920, 0], [0, 1080]]}, "Divide pixels"),
        ({"region": [[0, 0], [0.5, 0.5], [1, 1]]}, "zero area"),
        ({"region": [[0, 0], [1, 1]]}, "at least 3"),
        ({"include": ["heatmap"]}, "wing_mask"),
        ({"modle": "fast"}, "Did you mean model?"),
        ({"mvd_um": 20}, "belongs inside the conditions"),
    ],
)
def test_parse_options_names_the_invalid_option(fields, message):
    with pytest.raises(InvalidInput, match=message):
        parse_options(fields)


def test_parse_options_raises_too_large_when_points_exceed_the_limit():
    with pytest.raises(TooLarge, match="256"):
        parse_options({"region": [[0, 0], [1, 0], [1, 1]] * 100})
    with pytest.raises(TooLarge, match="2000"):
        parse_flat_options({"airfoil_coordinates": [[0, 0]] * 2001})


METAR = "KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992"


def test_to_scenario_uses_a_temperature_given_with_parked_but_not_that_of_a_setup():
    fields = {"metar": [METAR], "exposure_min": 30, "setup": "paper"}
    assert parse_conditions(fields).to_scenario() == (METAR, 1800, None, None, False)
    assert parse_conditions(fields | {"static_temperature_f": 14}).to_scenario().air_temperature_c == -10


def test_with_defaults_merges_parked_conditions_and_drops_them_in_flight():
    parked = Conditions(parked=True, metar=METAR, skin_temperature_c=-4, metar_is_stale=True)
    assert Conditions(exposure_s=60).with_defaults(parked).to_scenario() == (METAR, 60, None, -4, True)
    assert not Conditions(metar=METAR).with_defaults(parked).to_scenario().metar_is_stale
    assert Conditions(**BASE).with_defaults(parked).get_specified() == BASE
    assert Conditions(parked=True).with_defaults(Conditions(**BASE)).get_specified() == {"parked": True}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metar": METAR, "airspeed_kt": 100}, "either parked or airspeed_kt"),
        ({"metar": METAR, "parked": False}, "parked=false"),
        ({"parked": True, "holding": True}, "either parked or holding"),
        ({"skin_temperature_c": 268}, "kelvin"),
    ],
)
def test_parse_conditions_refuses_contradictory_ground_fields(fields, message):
    with pytest.raises(InvalidConditions, match=message):
        parse_conditions(fields)
