import csv
from datetime import date

import pytest

from tests.weather import HOLDOVER_ROWS, LIGHT_SNOW, write_holdover_tables
from wingice.domain.ground import HoldoverRequest
from wingice.errors import SetupError
from wingice.holdover.tables import HoldoverTables

FAA_WINTER = date(2026, 1, 15)
GROUPS_BY_COLUMN = {
    "freezing_fog": "1/4SM FZFG",
    "snow_with_freezing_fog": "2SM -SN FZFG",
    "very_light_snow": "4SM -SN",
    "light_snow": "2SM -SN",
    "moderate_snow": "1SM -SN",
    "freezing_drizzle": "3SM FZDZ",
    "light_freezing_rain": "3SM -FZRA",
    "moderate_snow_with_rain": "1SM RASN",
    "rain_on_cold_soaked_wing": "3SM RA",
}


def make_request(groups=LIGHT_SNOW, fluid="IV", concentration_pct=100):
    return HoldoverRequest(fluid=fluid, concentration_pct=concentration_pct, metar=f"KMSN 101253Z {groups}")


def test_get_holdover_reaches_every_faa_row_at_both_ends_of_its_band(shared_data):
    path = shared_data / "ground" / "faa" / "holdover_type4.csv"
    tables, rows = HoldoverTables.load(path, FAA_WINTER), list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == 68
    for row in rows:
        for temperature_c in (float(row["down_to_c"] or -29), float(row["below_c"] or 2) - 0.1):
            tenths = f"{int(temperature_c < 0)}{abs(temperature_c) * 10:03.0f}"
            groups = f"27010KT {GROUPS_BY_COLUMN[row['weather']]} OVC010 A3010 RMK AO2 T{tenths}{tenths}"
            holdover = tables.get_holdover(
                make_request(groups, "IV", float(row["concentration_pct"])), FAA_WINTER
            )
            expected = (row["weather"], float(row["min_minutes"]), float(row["max_minutes"]))
            assert (holdover.weather, holdover.min_minutes, holdover.max_minutes) == expected


@pytest.mark.parametrize("fluid", ["IV", "iv", "Type IV", "4"])
def test_get_holdover_accepts_usual_spellings_of_fluid(tmp_path, fluid):
    holdover = HoldoverTables.load(write_holdover_tables(tmp_path)).get_holdover(make_request(fluid=fluid))
    assert (holdover.min_minutes, holdover.max_minutes, holdover.reason) == (50, 100, None)


@pytest.mark.parametrize(
    ("request_fields", "reason"),
    [
        ({"concentration_pct": 75}, "never interpolated"),
        ({"fluid": "II"}, "not in the tables"),
        ({"concentration_pct": 50}, "light snow at -5 C"),
        ({"groups": LIGHT_SNOW.replace("M05/M07", "M15/M17")}, "light snow at -15 C"),
    ],
)
def test_get_holdover_gives_reason_when_no_row_applies(tmp_path, request_fields, reason):
    holdover = HoldoverTables.load(write_holdover_tables(tmp_path)).get_holdover(
        make_request(**request_fields)
    )
    assert (holdover.min_minutes, holdover.max_minutes) == (None, None)
    assert reason in holdover.reason


def test_tables_are_refused_from_the_day_after_valid_until(tmp_path):
    path = write_holdover_tables(tmp_path, valid_until="2026-07-31")
    tables = HoldoverTables.load(path, date(2026, 7, 31))
    assert tables.get_holdover(make_request(), date(2026, 7, 31)).min_minutes == 50
    late = tables.get_holdover(make_request(), date(2026, 8, 1))
    assert late.min_minutes is None and "expired" in late.reason
    with pytest.raises(SetupError, match="expired"):
        HoldoverTables.load(path, date(2026, 8, 1))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("IV,100,-3,-20,light_snow,40,80", "Lines 8 and 3"),
        ("IV,75,,-3,light_snwo,40,80", "Line 8.*light_snow"),
        ("IV,75,,-3,light_snow,80,40", "ascending"),
        ("IV,75,,-3,light_snow,,40", "min_minutes is empty"),
        ("IV,75,,-3,light_snow,0:40,1:20", "not a number"),
        ("IV,75,-8,-3,light_snow,40,80", "less than below_c"),
        ("IV,0.75,,-3,light_snow,40,80", "concentration_pct=0.75"),
    ],
)
def test_load_names_line_and_cause_when_row_is_invalid(tmp_path, row, cause):
    with pytest.raises(SetupError, match=cause):
        HoldoverTables.load(write_holdover_tables(tmp_path, [*HOLDOVER_ROWS, row]))


def test_load_refuses_sheet_without_expiry_column(tmp_path):
    path = write_holdover_tables(tmp_path)
    path.write_text(path.read_text().replace("valid_until", "comment"))
    with pytest.raises(SetupError, match="lacks the columns valid_until"):
        HoldoverTables.load(path)
