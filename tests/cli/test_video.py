import csv
import json
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from tests.images import encode_png16, scale_to_bit_depth
from tests.videos import render_side_view, write_video
from wingice.domain.conditions import Conditions
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.model import SeverityModel
from wingice.video.report import TimeSeries
from wingice.video.results import ResultStore, Row, RunState
from wingice.video.thickness import ReferenceFrame

THICKNESS_PX = [0, 0, 0, 12, 20, 31, 45]  # every 3 s
WING_PX = 440 * 121 + np.pi * 60**2 / 2


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "run.mp4"
    return write_video(
        path,
        map(render_side_view, np.repeat(THICKNESS_PX, 2)),
        np.arange(14) * 1.5,
        rotation_deg=90,
        crf="12",
    )


@pytest.fixture
def run_video(wingice, recording, by_brightness, tmp_path):
    def run(*flags, source=recording, output_name="out", status=0):
        return wingice(
            "video", source, "--out", tmp_path / output_name, "--model", by_brightness, *flags, status=status
        )

    return run


def read_column(directory, name):
    with (directory / "frames.csv").open(encoding="utf-8") as table:
        return [row[name] for row in csv.DictReader(table)]


def read_numbers(directory, name):
    return [float(each) for each in read_column(directory, name) if each]


def test_video_writes_table_masks_onset_thickness_plot_and_overlay(run_video, tmp_path):
    output, directory = run_video("--mm-per-px", 0.5), tmp_path / "out"
    assert read_numbers(directory, "time_s") == [0, 3, 6, 9, 12, 15, 18]
    assert read_column(directory, "verdict") == ["no_ice_seen"] * 3 + ["ice_detected"] * 4
    assert read_column(directory, "thickness_mm")[:3] == [""] * 3
    assert read_numbers(directory, "thickness_mm") == pytest.approx(
        np.multiply(THICKNESS_PX[3:], 0.5), abs=0.5
    )
    ice = render_side_view(45)[..., 0] == 240
    assert read_numbers(directory, "coverage")[-1] == pytest.approx(
        ice.sum() / (ice.sum() + WING_PX), rel=0.12
    )
    mask = np.array(Image.open(directory / read_column(directory, "mask")[-1]))
    assert (mask & ice).sum() / (mask | ice).sum() > 0.85
    assert "between 6 s and 9 s" in output
    assert json.loads((directory / "run.json").read_text())["onset"] == {"after_s": 6, "by_s": 9}
    assert Image.open(directory / "coverage.png").width > 600
    with av.open(str(directory / "overlay.mp4")) as overlay:
        frames = [frame.to_ndarray(format="rgb24") for frame in overlay.decode()]
    tinted = [np.sum(frame[..., 0].astype(int) - frame[..., 1] > 60) > 200 for frame in frames]
    assert tinted == [False] * 3 + [True] * 4


def test_video_resumes_interrupted_run_with_identical_results(run_video, tmp_path, monkeypatch):
    run_video("--mm-per-px", 1, output_name="whole")
    add = ResultStore.append_row

    def add_until_interrupted(self, row):
        if row.time_s == 12:
            with (self.directory / "frames.csv").open("a") as table:
                table.write("12.0,ice_det")
            raise KeyboardInterrupt
        add(self, row)

    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "append_row", add_until_interrupted)
        run_video("--mm-per-px", 1, status=130)
    written_ns = (tmp_path / "out/masks/000003.png").stat().st_mtime_ns
    assert "Resuming after the 4 samples" in run_video("--mm-per-px", 1)
    assert (tmp_path / "out/masks/000003.png").stat().st_mtime_ns == written_ns
    for name in ("frames.csv", "overlay.mp4", "run.json", "shape.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_video_does_not_overwrite_other_settings_or_unrelated_files(run_video, tmp_path):
    run_video()
    assert "another --every" in run_video("--every", 6, status=2)
    run_video("--every", 6, "--overwrite")
    assert len(list((tmp_path / "out/masks").iterdir())) == 4
    (tmp_path / "labelled/masks").mkdir(parents=True)
    (tmp_path / "labelled/run.json").write_text('{"tunnel": "IRT"}')
    assert "not written by this command" in run_video("--overwrite", output_name="labelled", status=2)


def test_video_does_not_duplicate_untimed_frames_on_second_run(run_video, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for number in (0, 30, 60):
        Image.fromarray(render_side_view(number // 2)).save(frames / f"f{number}.png")
    for _ in range(2):
        run_video(source=frames)
        assert read_column(tmp_path / "out", "file") == ["f0.png", "f30.png", "f60.png"]


def test_video_rejects_iced_reference_image(run_video, tmp_path):
    Image.fromarray(render_side_view(20)).save(tmp_path / "late.png")
    assert "too small" in run_video("--mm-per-px", 1, "--ice-free", tmp_path / "late.png", status=2)
    assert not (tmp_path / "out").exists()


def test_video_requires_reference_image_when_run_starts_iced(run_video, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    Image.fromarray(render_side_view(20)).save(frames / "=1+1 0s.png")
    Image.fromarray(render_side_view(0) // 12).save(frames / "dark 3s.png")
    Image.fromarray(render_side_view(0)).save(tmp_path / "clean.png")
    assert "--ice-free" in run_video("--mm-per-px", 1, source=frames, output_name="frames/out")
    assert read_column(frames / "out", "thickness_mm") == ["", ""]
    run_video(
        "--mm-per-px",
        1,
        "--ice-free",
        tmp_path / "clean.png",
        "--overwrite",
        source=frames,
        output_name="frames/out",
    )
    assert read_column(frames / "out", "thickness_mm") == ["20.0", ""]
    assert read_column(frames / "out", "coverage")[1] == ""
    assert read_column(frames / "out", "file")[0] == "'=1+1 0s.png"


@pytest.mark.parametrize(("shift", "gain"), [((0, 0), 1), ((5, -3), 1), ((-4, 0), 0.8)])
def test_thickness_tolerates_coarse_masks_camera_shake_and_exposure_change(shift, gain):
    def coarsen_mask(mask):
        return np.roll(mask[::6, ::6].repeat(6, 0).repeat(6, 1)[:, :640], 2, axis=1)

    iced = render_side_view(23, shift)
    reference = ReferenceFrame(render_side_view(0), coarsen_mask(render_side_view(0)[..., 0] > 80))
    measured_px = reference.measure_silhouette(
        (iced * gain).astype(np.uint8), coarsen_mask(iced[..., 0] > 200)
    ).thickness_px
    assert measured_px == pytest.approx(23, abs=1)


@pytest.mark.parametrize("shift", [(0, 25), (0, -60), (0, 110), (-40, 30)])
def test_thickness_is_not_measured_when_view_has_moved(shift):
    moved = render_side_view(23, shift)
    assert (
        ReferenceFrame(render_side_view(0), render_side_view(0)[..., 0] > 80).measure_silhouette(
            moved, moved[..., 0] > 200
        )
        is None
    )


def test_video_predicts_growth_only_while_spray_is_on(run_video, tmp_path):
    (sheet := tmp_path / "spray.csv").write_text("Run 7\nTime (s);LWC (g/m3)\n3;0,8\n9;0\n12;0,8\n")
    run_video("--conditions", sheet, "--setup", "paper", "--mvd-um", 20)
    flights = [
        Conditions(setup="paper", lwc_g_m3=0.8, mvd_um=20, exposure_s=sprayed_s).to_flight()
        for sprayed_s in (0, 0, 3, 6, 6, 9, 12)
    ]
    expected_mm = [
        each.max_thickness_mm
        for each in SeverityModel(BUNDLED_MODELS_DIRECTORY / "severity").predict(flights)
    ]
    assert read_numbers(tmp_path / "out", "predicted_thickness_mm") == pytest.approx(expected_mm, abs=0.001)
    assert expected_mm[-1] > 0.1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,lwc_g_m3\n0,1\n", "time_s"),
        ("time_s,lwc_g_m3\n0,1\n5,wet\n", "line 3"),
        ("time_s,lwc_g_m3\n0,1\n5,900\n", "mg/m3"),
    ],
)
def test_video_rejects_invalid_sheet_before_writing(run_video, tmp_path, text, cause):
    (sheet := tmp_path / "spray.csv").write_text(text)
    assert cause in run_video("--conditions", sheet, "--setup", "paper", "--mvd-um", 20, status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("verdicts", "onset"),
    [("-+--++", (3, 4)), ("-??+?+", (0, 3)), ("?++", (None, 1)), ("--+", (1, 2)), ("-+-", None)],
)
def test_onset_is_first_confirmed_detection_and_spans_unassessed_samples(verdicts, onset):
    results_by_symbol = {"-": ("no_ice_seen", 0), "+": ("ice_detected", 0.1), "?": ("cannot_assess", None)}
    blank = dict.fromkeys(["confidence", "reasons", "file"])
    rows = [
        Row(
            time_s=time_s,
            verdict=results_by_symbol[symbol][0],
            coverage=results_by_symbol[symbol][1],
            mask="m",
            **blank,
        )
        for time_s, symbol in enumerate(verdicts)
    ]
    actual = TimeSeries(rows).find_onset()
    assert (actual and (actual.after_s, actual.by_s)) == onset


def test_video_runs_without_optional_dependencies(recording, tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, supervision=None, scipy=None, numba=None);"
        "from wingice_cli import main; sys.exit(main(sys.argv[1:]))"
    )
    subprocess.run(
        [sys.executable, "-c", code, "video", recording, "--model", "fast"], cwd=tmp_path, check=True
    )
    assert len(read_column(tmp_path / "run_ice", "verdict")) == 7


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--lwc-g-m3", 0.5, "--static-temperature-c", 10), [""] * 3 + ["ice_not_predicted"] * 4),
        (("--lwc-g-m3", 2, "--mm-per-px", 1), ["", *["ice_not_seen"] * 2, *["thicker_than_predicted"] * 4]),
        (
            ("--lwc-g-m3", 2, "--mm-per-px", 0.0001),
            ["", *["ice_not_seen"] * 2, *["thinner_than_predicted"] * 4],
        ),
    ],
)
def test_video_states_conditions_models_and_disagreement(run_video, tmp_path, monkeypatch, flags, expected):
    monkeypatch.setitem(sys.modules, "wingice.physics.solver.accretion", None)  # as on the base install
    output = run_video("--setup", "paper", "--mvd-um", 20, *flags)
    state = json.loads((tmp_path / "out/run.json").read_text())
    assert read_column(tmp_path / "out", "disagreement") == expected
    assert state["disagreements"][expected[-1]] == 4 and "disagree in 4 of 7 samples" in output
    assert state["conditions"][0]["lwc_g_m3"] == flags[1] and f"lwc_g_m3={flags[1]}," in output
    assert state["models"]["severity"] == SeverityModel(BUNDLED_MODELS_DIRECTORY / "severity").hash
    assert all(model_hash in output for model_hash in state["models"].values())
    assert ("wingice[simulate]" in output) == ("--mm-per-px" in flags)


def test_video_reports_measured_shape_beside_prediction(run_video, tmp_path):
    output = run_video("--setup", "paper", "--mvd-um", 20, "--lwc-g-m3", 2, "--mm-per-px", 0.5)
    shape = json.loads((tmp_path / "out/run.json").read_text())["shape"]
    ice_px = np.sum(render_side_view(45)[..., 0] == 240)
    assert shape["time_s"] == 18
    assert shape["measured"]["upper_horn_height_mm"] == pytest.approx(22.5, abs=1)
    assert shape["measured"]["upper_horn_angle_deg"] == pytest.approx(180, abs=8)
    assert shape["measured"]["area_mm2"] == pytest.approx(ice_px * 0.5**2, rel=0.05)
    assert 0 < shape["predicted"]["area_mm2"] < shape["measured"]["area_mm2"]
    assert "Upper horn angle" in output and "differs from the stated airfoil" in output
    assert Image.open(tmp_path / "out/shape.png").width > 600


def test_video_needs_bit_depth_to_report_no_ice_in_undeclared_frames(run_video, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for time_s, thickness_px in ((0, 0), (3, 20)):
        (frames / f"{time_s}s.png").write_bytes(
            encode_png16(scale_to_bit_depth(render_side_view(thickness_px), 12))
        )
    run_video(source=frames)
    assert read_column(tmp_path / "out", "reasons") == ["unknown_bit_depth", ""]
    run_video("--bit-depth", 12, "--overwrite", source=frames)
    assert read_column(tmp_path / "out", "verdict") == ["no_ice_seen", "ice_detected"]


def test_result_store_migrates_table_without_disagreement_column(tmp_path):
    state = RunState(settings={"--mm-per-px": 1.0})
    (tmp_path / "run.json").write_text('{"format_version": 1, "settings": {"--mm-per-px": 1.0}}')
    (tmp_path / "frames.csv").write_text(
        "time_s,verdict,coverage,confidence,reasons,thickness_mm,predicted_thickness_mm,predicted_low_mm,"
        "predicted_high_mm,predicted_level,mask,file\n"
        "0.0,no_ice_seen,0.0,0.9,,0.0,,,,,masks/000000.png,\n3.0,ice_detected,0.1,0.9,,2.5,,,,,masks/000001.png,\n"
    )
    ResultStore(tmp_path, state)
    assert read_column(tmp_path, "thickness_mm") == ["", "2.5"]
    assert read_column(tmp_path, "disagreement") == ["", ""]
