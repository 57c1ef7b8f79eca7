import csv
import gzip
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wingice.domain.metar import parse_reports
from wingice.errors import InvalidConditions

US_REPORT = (
    "KMSN 241250Z 02014G20KT 3SM -FZRASN BR BKN008 OVC012 00/M01 A2967 "
    "RMK AO2 SFC VIS 1 1/2 SLP056 PLB23E31 P0004 I1003 T00021011"
)


def parse_one(text):
    (report,) = parse_reports(text)
    return report


def test_parse_reports_decodes_body_and_remarks_of_us_report():
    report = parse_one(US_REPORT)
    assert (report.station, report.day, report.minute_of_day) == ("KMSN", 24, 770)
    assert (report.temperature_c, report.dew_point_c) == (0.2, -1.1)
    assert report.weather == {"FZRA": 1, "SN": 1, "BR": 2}
    assert report.recent_minutes == {"PL": 8}
    assert (report.wind_m_s, report.visibility_m, report.ceiling_m, report.precipitation_mm) == pytest.approx(
        (7.2, 2414, 243.8, 1.016), rel=1e-3
    )


def test_parse_reports_decodes_icao_report_and_ignores_its_trend():
    report = parse_one(
        "METAR UUEE 100530Z 18004MPS 0800 R06L/1200U FZFG VV002 M07/M08 Q1021 REFZRA TEMPO 0200 +SN="
    )
    assert (report.wind_m_s, report.visibility_m, report.temperature_c) == (4, 800, -7)
    assert (report.weather, set(report.recent_minutes)) == ({"FZFG": 2}, {"FZRA"})


@pytest.mark.parametrize(
    "text", [US_REPORT.lower(), f"2027/01/24 12:50\n{US_REPORT}\n", US_REPORT.replace(" ", "\r\n  ") + "="]
)
def test_parse_reports_gives_same_report_whatever_the_case_and_wrapping(text):
    assert parse_one(text) == parse_one(US_REPORT)


def test_parse_reports_leaves_values_unset_when_groups_are_slashes():
    report = parse_one("ENGM 100520Z AUTO /////KT //// // //////// M03/// Q1001")
    assert (report.wind_m_s, report.visibility_m, report.dew_point_c) == (None, None, None)
    assert (report.temperature_c, report.weather_observed) == (-3, False)


def test_parse_reports_keeps_body_when_remark_is_invalid():
    report = parse_one("KMSN 241250Z 02014KT 3SM \u2212FZRA OVC012 M01/M02 A2967 RMK AO2 PK WND 39032/2599")
    assert (report.weather, report.temperature_c) == ({"FZRA": 1}, -1)


def test_parse_reports_keeps_weather_that_is_out_of_order():
    assert parse_one("KMSN 241250Z 02014KT 3SM OVC012 -FZRA M01/M02 A2967").weather == {"FZRA": 1}


def test_parse_reports_sorts_across_month_end_and_keeps_correction():
    reports = parse_reports(
        "EDDM 010020Z 9999 M02/M03=EDDM 302350Z 9999 M01/M03=EDDM 302320Z NIL=METAR COR EDDM 010020Z 9999 M04/M05"
    )
    assert [(report.day, report.temperature_c) for report in reports] == [(30, -1), (1, -4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "station and a time"),
        ("light snow", "station and a time"),
        ("TAF KMSN 241130Z 2412/2512 02014KT 3SM -SN", "station and a time"),
        ("KMSN 241250Z NIL", "no observation"),
        ("KMSN 321250Z 02014KT 3SM M01/M02", "invalid group"),
        ("KMSN 241250Z 47014KT 3SM -FZRA M01/M02", "invalid group"),
        ("KMSN 241250Z 02014KT 3SM M05/07", "written with M"),
        ("KMSN 241250Z 3SM M01/M02\nKORD 241251Z 3SM M01/M02", "KMSN, KORD"),
        (US_REPORT + " X" * 600, "limit is 1,000"),
    ],
)
def test_parse_reports_names_cause_when_text_is_invalid(text, cause):
    with pytest.raises(InvalidConditions, match=cause):
        parse_reports(text)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(US_REPORT.split()) | st.text("0123456789/MSVKTRBE+-é", max_size=9), max_size=12)
)
def test_parse_reports_raises_only_invalid_conditions_for_arbitrary_groups(groups):
    try:
        reports = parse_reports(" ".join(["KMSN 241250Z", *groups]))
    except InvalidConditions:
        return
    assert reports[0].station == "KMSN"


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("010005", "2027-03-01T00:05"),
        ("282350", "2027-02-28T23:50"),
        ("311200", "2027-01-31T12:00"),
        ("010100", "2027-02-01T01:00"),
    ],
)
def test_get_observation_time_is_never_more_than_minutes_ahead(stamp, expected):
    observed_at = parse_one(f"KMSN {stamp}Z 3SM M01/M02").get_observation_time(
        datetime(2027, 3, 1, tzinfo=UTC)
    )
    assert observed_at == datetime.fromisoformat(f"{expected}Z")


def test_parse_reports_refuses_at_most_one_in_a_thousand_real_reports(shared_data):
    with gzip.open(shared_data / "ground" / "reports.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    refusal_count = 0
    for row in rows:
        try:
            assert parse_reports(row["metar"])[-1].station == row["station"]
        except InvalidConditions:
            refusal_count += 1
    assert len(rows) > 50_000
    assert refusal_count <= len(rows) / 1000
