from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import weather
from wingice.holdover.tables import HoldoverTables
from wingice_gateway.ground.treatments import Treatment
from wingice_gateway.ground.weather import SiteReport

START = datetime(2027, 1, 10, 6, tzinfo=UTC)
WEATHER = [
    weather.DRY,
    weather.VERY_LIGHT_SNOW,
    weather.LIGHT_SNOW,
    weather.MODERATE_SNOW,
    weather.HEAVY_SNOW,
]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return HoldoverTables.load(weather.write_holdover_tables(tmp_path_factory.mktemp("tables")))


def after(minutes):
    return START + timedelta(minutes=minutes)


def make_site_report(groups, minutes):
    return SiteReport(
        site="KMSN", observed_at=after(minutes), metar=f"KMSN {after(minutes):%d%H%M}Z {groups}"
    )


def run_treatment(tables, groups_by_minute, **fields):
    defaults = {"stand": "A1", "site": "KMSN", "fluid": "IV", "concentration_pct": 100, "by": "Mechanic"}
    unset = dict.fromkeys(["tail_number", "daylight", "key_name"])
    treatment = Treatment(**defaults | unset | fields, started_at=START, entered_at=START)
    for minutes, groups in groups_by_minute.items():
        treatment.apply_report(make_site_report(groups, minutes), tables, after(minutes))
    return treatment


def test_apply_report_shortens_from_start_and_keeps_it_when_weather_improves(tables):
    treatment = run_treatment(tables, {0: weather.LIGHT_SNOW, 5: weather.MODERATE_SNOW, 10: weather.DRY})
    assert [limit.expires_at for limit in treatment.limits] == [after(50), after(20)]
    clock = treatment.evaluate_clock(after(19))
    assert (clock.state, clock.remaining_s) == ("running", 60)
    assert treatment.evaluate_clock(after(20)).state == "expired"


def test_apply_report_ends_clock_for_good_when_no_time_exists(tables):
    treatment = run_treatment(tables, {0: weather.LIGHT_SNOW, 5: weather.HEAVY_SNOW, 6: weather.LIGHT_SNOW})
    clock = treatment.evaluate_clock(after(6))
    assert (clock.state, clock.expires_at) == ("unavailable", after(5)) and "heavy snow" in clock.reason


def test_apply_report_counts_from_start_when_snow_begins_after_dry_weather_without_frost_row(tables):
    warm_snow = weather.LIGHT_SNOW.replace("M05/M07", "M02/M03")
    assert run_treatment(tables, {0: weather.DRY}, concentration_pct=50).expires_at is None
    clock = run_treatment(tables, {0: weather.DRY, 10: warm_snow}, concentration_pct=50).evaluate_clock(
        after(10)
    )
    assert (clock.state, clock.expires_at, clock.reason) == ("running", after(15), None)


def test_apply_report_uses_daylight_only_for_weather_at_entry(tables):
    assert run_treatment(tables, {0: weather.MODERATE_SNOW}, daylight=True).expires_at == after(50)
    assert run_treatment(
        tables, {0: weather.DRY, 5: weather.MODERATE_SNOW}, daylight=True
    ).expires_at == after(20)


def test_evaluate_clock_gives_reason_when_newest_report_is_stale(tables):
    clock = run_treatment(tables, {0: weather.DRY}).evaluate_clock(
        after(91), make_site_report(weather.DRY, 0)
    )
    assert clock.state == "running" and "stale" in clock.reason


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 120), st.sampled_from(WEATHER)), min_size=2, max_size=8))
def test_apply_report_never_lengthens_clock_in_any_order_of_reports(tables, reports):
    treatment, ends = run_treatment(tables, {}), []
    for minutes, groups in reports:
        treatment.apply_report(make_site_report(groups, minutes), tables, after(120))
        ends.append(treatment.expires_at)
    assert ends == sorted(ends, reverse=True)
