import datetime

import pytest

from wingice.domain.conditions import Conditions
from wingice.errors import InvalidInput
from wingice.severity.log_sheet import read_flight_log
from wingice.spreadsheets import write_sheet

WING = Conditions(chord_m=1)
HEADER = "airspeed_kt,static_temperature_c,lwc_g_m3,mvd_um"
ROWS = ["0,-5,0,20", "120,-5,0.5,20", "120,-10,0.5,20", "120,-10,0,20"]
EXPECTED = [None, (0.5, 20, 61.7, -5), (0.5, 20, 61.7, -10), None]


def read_log(directory, content, defaults=WING, **options):
    (directory / "log.csv").write_text(content, encoding="utf-8")
    return read_flight_log(directory / "log.csv", defaults, **options)


def format_log(heading, times):
    return "\n".join(
        [f"{heading},{HEADER}", *(f"{time},{row}" for time, row in zip(times, ROWS, strict=True))]
    )


def list_conditions(log):
    return [
        flight and tuple(round(value, 1) for value in (*flight[:2], *flight[3:5])) for flight in log.flights
    ]


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("Time (s)", [0, 60, 180, 600]),
        ("t [min]", [0, 1, 3, 10]),
        ("TimeUS", [0, 60_000_000, 180_000_000, 600_000_000]),
        ("timestamp", [1_800_000_000, 1_800_000_060, 1_800_000_180, 1_800_000_600]),
        ("Time", ["14:00", "14:01", "14:03", "14:10"]),
        ("UTC", ["23:58:00Z", "23:59:00Z", "00:01:00Z", "00:08:00Z"]),
        ("Time", ["11:58 AM", "11:59 AM", "12:01 PM", "12:08 PM"]),
        ("Time (mm:ss)", ["0:00", "1:00", "3:00", "10:00"]),
        ("Elapsed", ["0:00:00", "0:01:00", "0:03:00", "0:10:00"]),
        (
            "Timestamp",
            [
                "2027-03-28T01:58+01:00",
                "2027-03-28T01:59+01:00",
                "2027-03-28T03:01+02:00",
                "2027-03-28 01:08Z",
            ],
        ),
        (
            "Date/Time",
            ["01/02/2027 23:58:00", "01/02/2027 23:59:00", "02/02/2027 00:01:00", "02/02/2027 00:08:00"],
        ),
        ("Date/Time", ["1/2/27 11:58 PM", "1/2/27 11:59 PM", "1/3/27 12:01 AM", "1/3/27 12:08 AM"]),
    ],
)
def test_read_flight_log_converts_each_spelling_of_time(tmp_path, heading, times):
    log = read_log(tmp_path, format_log(heading, times))
    assert (log.times_s, list_conditions(log)) == ([0, 60, 180, 600], EXPECTED)


@pytest.mark.parametrize(
    "content",
    [
        "#airframe_info, log_version=1.00\n#hh:mm:ss, kt, kt, kt, deg C, g/m3, um\n"
        "Lcl Time, IAS, GndSpd, TAS, OAT, LWC, MVD\n09:00:00, 0, 0, 0, -5, -0.01, 0\n"
        "09:01:00, 110, 99, 120, -5, 0.5, 20\n"
        "# sensor heater on\n09:03:00, 110, 99, 120, -10, 0.5, 20\n"
        "09:10:00, 110, 99, 120, -10, 0.001, 20\nEnd of log\n",
        "Flight 12\n\nTime;TAS;SAT;LWC;MVD\nmin;km/h;°F;g/m³;µm\n"
        "0;0;23;;\n1;222,24;23;0,5;20\n3;\u3003;14;same;\n10;;;;\nTotal;;;1;\n",
        f"# time_s {HEADER.replace(',', '  ')}\n 600 120 -10 0 20\n"
        " 180 120 -10 0.5 20\n  60 120 -5 0.5 20\n 0 0 -5 0 20\n",
        f"exposure_min,{HEADER}\n1,0,-5,0,20\n2,120,-5,0.5,20\n7,120,-10,0.5,20\n",
    ],
    ids=["avionics", "typed", "aligned-and-reversed", "durations"],
)
def test_read_flight_log_gives_the_clean_log_for_a_file_as_people_write_it(tmp_path, content):
    log = read_log(tmp_path, content)
    assert (log.times_s, list_conditions(log)[:3]) == ([0, 60, 180, 600], EXPECTED[:3])


def test_read_flight_log_reads_the_time_cells_of_a_workbook(tmp_path):
    times = [datetime.time(14, minute) for minute in (0, 1, 3, 10)]
    rows = [[time, *map(float, row.split(","))] for time, row in zip(times, ROWS, strict=True)]
    write_sheet(tmp_path / "log.xlsx", [["Time", *HEADER.split(",")], *rows])
    assert read_flight_log(tmp_path / "log.xlsx", WING).times_s == [0, 60, 180, 600]


def test_read_flight_log_does_not_guess_the_meaning_of_blank_water(tmp_path):
    content = f"time_s,{HEADER}\n0,120,-5,0.5,20\n60,120,-5,,\n120,120,-5,0.5,20\n"
    with pytest.raises(InvalidInput, match=r"line 3: .*--blank-water"):
        read_log(tmp_path, content)
    assert read_log(tmp_path, content, blank_water="previous").flights[1].lwc_g_m3 == 0.5
    assert read_log(tmp_path, content, blank_water="clear").flights[1] is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_log("Time", [0, 1, 3, 10]), "line 2: .*put its unit in the heading"),
        (format_log("Time", ["0:00", "1:00", "3:00", "10:00"]), "time_hh_mm or time_mm_ss"),
        (format_log("time_s", [0, 60, 0, 60]), "line 4: .*clock restarts"),
        (format_log("time_s", [0, 60, "", 600]), "line 4: time_s is empty"),
        (format_log("time_s", [0, 60, "1e999", 600]), "line 4"),
        (format_log("run", [1, 2, 3, 4]), "no time column"),
        (format_log("phase,time_s", ["taxi,0", 'climb,"60', "cruise,180", "end,600"]), "line 3: .*quotation"),
        ("time_s,airspeed_kt,Temp,lwc_g_m3,mvd_um\n0,120,-5,0.5,20\n", "column named temp"),
    ],
)
def test_read_flight_log_names_the_cause_when_a_log_is_ambiguous(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_log(tmp_path, content)
