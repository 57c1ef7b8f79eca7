import pytest

from wingice.domain.metar import parse_reports
from wingice.holdover.weather import classify_weather

# FAA Holdover Time Guidelines 2025-2026, Table 54: day cold, day warm, night cold, night warm.
TABLE_54 = [
    (["1/4SM", "3/8SM", "0400", "0600"], "HHHH"),
    (["1/2SM", "5/8SM", "0650", "1000"], "MHHH"),
    (["3/4SM", "7/8SM", "1100", "1400"], "MMMH"),
    (["1SM", "1 1/8SM", "1500", "1800"], "LLMM"),
    (["1 1/4SM", "2000"], "LLMM"),
    (["1 1/2SM", "1 5/8SM", "2600"], "LLMM"),
    (["1 3/4SM", "1 7/8SM", "2700", "3000"], "VLLL"),
    (["2SM", "2 1/4SM", "3100", "3600"], "VVLL"),
    (["2 1/2SM", "3SM", "10SM", "3700", "9999"], "VVVV"),
]
INTENSITIES = {"H": "heavy", "M": "moderate", "L": "light", "V": "very_light"}


def classify(groups, daylight=None):
    return classify_weather(parse_reports(f"CYVO 160200Z 15011G17KT {groups}")[0], daylight)


@pytest.mark.parametrize(("visibilities", "letters"), TABLE_54)
def test_classify_weather_takes_snow_intensity_from_faa_table(visibilities, letters):
    for visibility in visibilities:
        actual = [
            classify(f"{visibility} -SN OVC009 {temperatures} A2948", daylight).snow_intensity
            for daylight in (True, None)
            for temperatures in ("M01/M02", "00/M01")
        ]
        assert actual == [INTENSITIES[letter] for letter in letters]


@pytest.mark.parametrize(
    ("groups", "column"),
    [
        ("1SM -SN DRSN OVC009 M06/M08 A2948", "moderate_snow"),  # the FAA's worked example
        ("4SM -SN OVC009 M06/M08 A2948 RMK SFC VIS 1", "moderate_snow"),
        ("1SM -SN OVC009 M06/M08 A2948 RMK SFC VIS 3", "very_light_snow"),
        ("3SM R36/1200FT -SG IC OVC009 M06/M08", "very_light_snow"),
        ("2SM -RASN OVC009 01/00", "light_freezing_rain"),
        ("2SM -SN FG OVC009 M01/M01", "snow_with_freezing_fog"),
        ("6SM IC M20/M23", "freezing_fog"),
        ("4SM BR M02/M02", "freezing_fog"),
        ("4SM BR 02/02", "active_frost"),
        ("3SM +FZDZ BR M02/M02", "freezing_drizzle"),
    ],
)
def test_classify_weather_follows_faa_notes(groups, column):
    assert classify(groups).column == column


@pytest.mark.parametrize(
    ("groups", "reason"),
    [
        ("1/4SM -SN M05/M06", "heavy snow"),
        ("1/2SM SN FZFG M05/M06", "heavy snow"),
        ("3SM FZRA M02/M03", "moderate or heavy freezing rain"),
        ("3SM -FZRAPL M02/M03", "ice pellets"),
        ("3SM -FZDZSN M02/M03", "mixed"),
        ("3SM TSGR 02/01", "hail"),
        ("5000 -SHGS 02/01", "small hail"),
        ("3SM UP M02/M03", "unknown type"),
        ("3SM -RA 00/M01", "0 C and below"),
        ("-SN OVC009 M02/M03", "no visibility"),
        ("3SM -SN OVC009", "no temperature"),
        ("3000 // M02/M03", "missing"),
    ],
)
def test_classify_weather_gives_reason_when_no_column_applies(groups, reason):
    result = classify(groups)
    assert result.column is None and reason in result.reason
