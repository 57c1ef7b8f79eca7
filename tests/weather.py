"""Weather reports and holdover tables for tests. The tables' times are invented."""

from datetime import UTC, datetime, timedelta

HOLDOVER_HEADER = "fluid,concentration_pct,below_c,down_to_c,weather,min_minutes,max_minutes,valid_until"
HOLDOVER_ROWS = (
    "IV,100,,-14,very_light_snow,100,120",
    "IV,100,,-14,light_snow,50,100",
    "IV,100,,-14,moderate_snow,20,50",
    "IV,100,,-10,light_freezing_rain,10,20",
    "IV,100,,-25,active_frost,480,480",
    "IV,50,,-3,light_snow,15,30",
)

DRY = "27010KT 10SM OVC050 M05/M15 A3010"
VERY_LIGHT_SNOW = "27010KT 5SM -SN OVC020 M05/M07 A3010"
LIGHT_SNOW = "27010KT 2SM -SN OVC020 M05/M07 A3010"
MODERATE_SNOW = "27010KT 1SM -SN OVC010 M05/M06 A3010"
HEAVY_SNOW = "27010KT 1/4SM +SN VV004 M05/M05 A3010"
FREEZING_RAIN = "09010KT 3SM -FZRA BR OVC007 M02/M03 A3010"


def make_report(groups, age_min=0, station="KMSN"):
    return f"{station} {datetime.now(UTC) - timedelta(minutes=age_min):%d%H%M}Z {groups}"


def write_holdover_tables(directory, rows=HOLDOVER_ROWS, valid_until="2999-07-31"):
    path = directory / "holdover.csv"
    path.write_text("\n".join([HOLDOVER_HEADER, *(f"{row},{valid_until}" for row in rows)]))
    return path
