import csv
import io
import json

import numpy as np
import openpyxl
import pytest
from PIL import Image

from wingice.domain.flight import Flight
from wingice.physics.airfoil import generate_naca
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.model import SeverityModel
from wingice_cli import main
from wingice_training.severity import fit

MODEL = SeverityModel(BUNDLED_MODELS_DIRECTORY / "severity")
FLOW_FLAGS = ["--airspeed-m-s", "80", "--static-temperature-c", "-10", "--chord-m", "1"]
ALL_FLAGS = ["--lwc-g-m3", "0.5", "--mvd-um", "20", "--exposure-min", "10", *FLOW_FLAGS]
FLIGHT = Flight(0.5, 20, 600, 80, -10, 1.0, assumed=("pressure_pa", "aoa_deg", "airfoil"))
METAR = "KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992"
MINUTE_LOG = "time_s,lwc_g_m3,mvd_um\n" + "".join(f"{60 * minute},0.5,20\n" for minute in range(31))


def predict_mm(**changes):
    return MODEL.predict([FLIGHT._replace(**changes)])[0].max_thickness_mm


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in `tmp_path`, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_severity_prints_the_model_result_for_flags(run_command):
    status, stdout, _ = run_command("severity", *ALL_FLAGS, "--json")
    assert (status, json.loads(stdout)) == (0, MODEL.predict([FLIGHT])[0].model_dump(mode="json"))
    assert f"{predict_mm():.1f} mm" in run_command("severity", *ALL_FLAGS)[1]


def test_severity_answers_valid_rows_and_keeps_extra_columns(run_command, tmp_path):
    (tmp_path / "in.csv").write_text(
        "Run;LWC (g/m3);mvd_um;exposure_min;level\n=A1;0,5;20;10;3\nb;-1;20;10;4\nc;1;20;10;5"
    )
    status, stdout, stderr = run_command("severity", "in.csv", *FLOW_FLAGS)
    rows = parse_csv(stdout)
    assert status == 2
    assert "line 3: lwc_g_m3=-1" in stderr
    assert [(row["Run"], row["level"]) for row in rows] == [("'=A1", "3"), ("b", "4"), ("c", "5")]
    assert [row["max_thickness_mm"] for row in rows] == [str(predict_mm()), "", str(predict_mm(lwc_g_m3=1))]
    assert "negative" in rows[1]["error"]
    assert rows[0]["predicted_level"] == MODEL.predict([FLIGHT])[0].level

    run_command("severity", "in.csv", *FLOW_FLAGS, "--out", "out.xlsx")
    header, first_row, *_ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert dict(zip(header, first_row, strict=True))["max_thickness_mm"] == predict_mm()


@pytest.mark.parametrize("name", ["other.csv", "other.xlsx", "other.png", "other.jpg"])
def test_severity_replaces_only_its_own_earlier_output(run_command, tmp_path, name):
    (tmp_path / "in.csv").write_text("lwc_g_m3\n0.5\n")
    (tmp_path / name).write_text("a week of measurements\n")
    arguments = [
        "severity",
        *ALL_FLAGS,
        *(["--plot", name] if name.endswith("g") else ["in.csv", "--out", name]),
    ]
    status, _, stderr = run_command(*arguments)
    assert (status, "--overwrite" in stderr) == (2, True)
    assert (tmp_path / name).read_text() == "a week of measurements\n"
    assert [run_command(*arguments, "--overwrite")[0], run_command(*arguments)[0]] == [0, 0]
    assert (
        "would overwrite"
        in run_command("severity", "in.csv", *ALL_FLAGS, "--out", "in.csv", "--overwrite")[2]
    )


def test_severity_answers_every_tab_when_their_columns_differ(run_command, tmp_path, caplog):
    workbook = openpyxl.Workbook()
    tabs = {
        "Read me": [["Ask before editing"]],
        "Monday": [["lwc_g_m3", "mvd_um", "exposure_min", "chord_m"], [0.5, 20, 10, 2]],
        "Tuesday": [["exposure_min", "lwc_g_m3", "mvd_um"], [10, 1, 20]],
        "Plan": [["lwc_g_m3", "mvd_um"], [1, 20]],
    }
    for title, rows in tabs.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    workbook.save(tmp_path / "runs.xlsx")
    rows = parse_csv(run_command("severity", "runs.xlsx", *FLOW_FLAGS)[1])
    assert [(row["tab"], row["lwc_g_m3"], float(row["max_thickness_mm"])) for row in rows] == [
        ("Monday", "0.5", predict_mm(chord_m=2)),
        ("Tuesday", "1", predict_mm(lwc_g_m3=1)),
    ]
    assert "'Read me'" in caplog.text
    assert "'Plan' is not read" in caplog.text
    assert len(parse_csv(run_command("severity", "runs.xlsx", "--tab", "Tuesday", *FLOW_FLAGS)[1])) == 1


def test_severity_answers_parked_rows_beside_flights(run_command, tmp_path):
    (tmp_path / "in.csv").write_text(f"metar,lwc_g_m3,mvd_um\n{METAR},,\n,0.5,20\nnot a report,,\n")
    status, stdout, _ = run_command("severity", "in.csv", "--exposure-min", "10", *FLOW_FLAGS)
    parked, flown, invalid = parse_csv(stdout)
    expected = json.loads(
        run_command("severity", "--parked", "--metar", METAR, "--exposure-min", "10", "--json")[1]
    )
    assert (parked["ice_kind"], float(parked["ice_probability"])) == (
        "freezing_rain",
        expected["ice_probability"],
    )
    assert float(parked["max_thickness_mm"]) == expected["max_thickness_mm"]
    assert (float(flown["max_thickness_mm"]), flown["ice_probability"]) == (predict_mm(), "")
    assert (status, invalid["level"], bool(invalid["error"])) == (2, "", True)


def test_severity_reads_airfoil_files_only_from_the_sheet_directory(run_command, tmp_path):
    (tmp_path / "runs").mkdir()
    for directory in (tmp_path, tmp_path / "runs"):
        np.savetxt(directory / "thick.dat", generate_naca("0021"))
    (tmp_path / "runs" / "in.csv").write_text("airfoil\n21\nthick\n../thick.dat")
    rows = [
        json.loads(line)
        for line in run_command("severity", "runs/in.csv", *ALL_FLAGS, "--json")[1].splitlines()
    ]
    assert [row["max_thickness_mm"] for row in rows[:2]] == pytest.approx(
        [predict_mm(airfoil="NACA 0021")] * 2, 2e-3
    )
    assert "nor a file beside the sheet" in rows[2]["error"]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("lwc,mvd_um,exposure_s", "Did you mean lwc_g_m3"),
        ("lwc_g_m3,mvd_um,exposure_s,pressure", "pressure_pa"),
    ],
)
def test_severity_reports_a_misnamed_column_once(run_command, tmp_path, header, cause):
    (tmp_path / "in.csv").write_text(header + "\n0.5,20,600\n0.5,20,600")
    status, stdout, stderr = run_command("severity", "in.csv", *FLOW_FLAGS)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert cause in stderr


@pytest.mark.parametrize("flags", [ALL_FLAGS, ALL_FLAGS[4:]], ids=["growth", "levels"])
def test_severity_draws_a_plot(run_command, flags):
    assert run_command("severity", *flags, "--plot", "plot.png")[0] == 0
    with Image.open("plot.png") as image:
        assert np.asarray(image.convert("L")).std() > 15


@pytest.mark.parametrize("flags", [[], ["--exposure-min", "1"]])
def test_severity_points_a_log_to_the_flight_command(run_command, tmp_path, flags):
    (tmp_path / "log.csv").write_text(MINUTE_LOG)
    assert "wingice flight log.csv" in run_command("severity", "log.csv", *FLOW_FLAGS, *flags)[2]


def test_flight_writes_the_steady_thickness_for_a_constant_log(run_command, tmp_path):
    (tmp_path / "log.csv").write_text(MINUTE_LOG)
    for _ in range(2):
        status, stdout, _ = run_command("flight", "log.csv", *FLOW_FLAGS, "--out", "result")
        assert (status, f"{predict_mm(exposure_s=1800):.1f} mm" in stdout) == (0, True)
    rows = parse_csv((tmp_path / "result" / "flight.csv").read_text())
    assert [float(row["predicted_thickness_mm"]) for row in rows] == [
        predict_mm(exposure_s=float(row["time_s"])) for row in rows
    ]
    assert (len(rows), rows[0]["level"], rows[-1]["level"]) == (31, "none", "severe")
    with Image.open("result/flight.png") as image:
        assert np.asarray(image.convert("L")).std() > 15


def test_flight_does_not_overwrite_a_log_named_flight_csv(run_command, tmp_path):
    (tmp_path / "flight.csv").write_text(MINUTE_LOG)
    assert run_command("flight", "flight.csv", *FLOW_FLAGS, "--out", ".")[0] == 2
    assert (tmp_path / "flight.csv").read_text() == MINUTE_LOG


def write_measurements(path, factors):
    rows = ["lwc_g_m3,mvd_um,exposure_s,measured_thickness_mm,series"]
    for i, factor in enumerate(factors):
        lwc, mvd, time_s = 0.3 + 0.05 * i, 18 + i % 5 * 3, 300 + i % 3 * 200
        rows.append(
            f"{lwc},{mvd},{time_s},{factor * predict_mm(lwc_g_m3=lwc, mvd_um=mvd, exposure_s=time_s):.4f},s{i % 3}"
        )
    path.write_text("\n".join(rows))


def test_fit_learns_a_tunnel_that_grows_thicker_ice(run_command, tmp_path):
    write_measurements(tmp_path / "runs.csv", [1.3] * 10 + [-1])
    status, stdout, stderr = run_command(
        "severity", "fit", "runs.csv", "--out", "ours", *FLOW_FLAGS, "--json"
    )
    report = json.loads(stdout)
    assert (status, report["rows"], report["worse"]) == (0, 10, False)
    assert "line 12 is left out" in stderr
    assert report["error_after"] < report["error_before"] / 5
    served = json.loads(run_command("severity", *ALL_FLAGS, "--model-dir", "ours", "--json")[1])
    assert served["max_thickness_mm"] == pytest.approx(1.3 * predict_mm(), rel=0.04)


def test_fit_warns_when_the_correction_is_worse(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "write_model", lambda *args, **fields: None)  # slow, and tested above
    write_measurements(tmp_path / "runs.csv", [1, 1, 1.5, 1, 1, 1.5])
    assert "WORSE" in run_command("severity", "fit", "runs.csv", "--out", "ours", *FLOW_FLAGS)[1]


@pytest.mark.parametrize(
    ("factors", "output", "cause"),
    [
        ([1] * 3, "ours", "at least 5 rows"),
        ([1 / 25.4] * 6, "ours", "millimetres"),
        ([1] * 6, ".", "new directory"),
    ],
)
def test_fit_refuses_unverifiable_data_and_an_occupied_directory(
    run_command, tmp_path, factors, output, cause
):
    write_measurements(tmp_path / "runs.csv", factors)
    status, _, stderr = run_command("severity", "fit", "runs.csv", "--out", output, *FLOW_FLAGS)
    assert (status, cause in stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["runs.csv"]
