import pytest

from wingice.domain.conditions import Conditions
from wingice.errors import InvalidConditions
from wingice.severity.condition_sheet import read_condition_sheets

PAPER = Conditions(setup="paper")


def read_row(directory, headings, cells, defaults=PAPER):
    content = f"lwc_g_m3,mvd_um,exposure_min,{headings}\n0.5,20,6,{cells}\n"
    (directory / "runs.csv").write_text(content, encoding="utf-8")
    [[entry]] = read_condition_sheets(directory / "runs.csv", defaults)
    return entry


@pytest.mark.parametrize(
    ("headings", "cells", "field", "expected"),
    [
        ("SAT (C)", "5", "static_temperature_c", 5),
        ("OAT [°F]", "14", "static_temperature_c", -10),
        ("Static temp (K)", "263.15", "static_temperature_c", -10),
        ("TAT (deg C),TAS (m/s)", "0,100", "static_temperature_c", -4.975),
        ("TAT (C),SAT (C)", "0,-3", "static_temperature_c", -3),
        ("V (mph)", "100", "airspeed_m_s", 44.704),
        ("Airspeed (kts)", "100", "airspeed_m_s", 51.444),
        (
            "Mach,SAT (C)",
            "0.5,15",
            "airspeed_m_s",
            170.15,
        ),  # the standard sea-level speed of sound is 340.3 m/s
        ("Mach,TAT (K)", "0.5,302.56", "airspeed_m_s", 170.15),
        ("KIAS,OAT (C),Alt (ft)", "100,-4.8,10000", "airspeed_m_s", 59.79),  # 116.2 kt on a standard day
        ("Pressure (hPa)", "850", "pressure_pa", 85_000),
        ("Altitude (m)", "3048", "pressure_pa", 69_682),
        ("Chord (in)", "21", "chord_m", 0.5334),
        ("AoA (°)", "2", "aoa_deg", 2),
        ("fan_speed,Water temp (C),x/c", "3,40,0.1", "static_temperature_c", -28.45),
    ],
)
def test_sheet_converts_a_heading_that_names_its_quantity_and_unit(
    tmp_path, headings, cells, field, expected
):
    assert getattr(read_row(tmp_path, headings, cells).scenario, field) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "SAT",
            "TAT",
            "Temp (C)",
            "Air temp",
            "T (°C)",
            "T0",
            "Temperatur",
            "Température",
            "Lufttemp. (°C)",
            "T∞",
        ),
        *("V", "M", "TAS", "Speed (mph)", "Geschwindigkeit (km/h)", "AoA", "c (mm)", "Altitude", "P (kPa)"),
    ],
)
def test_sheet_is_refused_when_the_setup_would_replace_an_unreadable_column(tmp_path, heading):
    with pytest.raises(InvalidConditions, match="has a column named"):
        read_row(tmp_path, heading, "2")


def test_sheet_reports_an_empty_cell_that_only_the_setup_could_fill(tmp_path):
    assert "static_temperature_c is empty" in read_row(tmp_path, "SAT (C)", "").error
    with_flag = Conditions(setup="paper", static_temperature_c=-7)
    assert read_row(tmp_path, "static_temperature_c", "", with_flag).scenario.static_temperature_c == -7


def test_sheet_lists_unread_columns_when_a_setup_supplies_values(tmp_path, caplog):
    read_row(tmp_path, "Kälte", "5")
    assert "static_temperature_c" in caplog.text
    assert "not read: kälte" in caplog.text


def test_sheet_makes_an_invalid_airfoil_the_error_of_its_row(tmp_path):
    assert "6-series" in read_row(tmp_path, "airfoil", "NACA 64012").error
