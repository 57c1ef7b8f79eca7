import json
import shutil
import subprocess
import sys

import pytest

from tests import images
from wingice.registry.manifest import SegmentationManifest, Thresholds
from wingice_cli import main

FLIGHT = ["--setup=paper", "--lwc-g-m3=0.5", "--mvd_um=20", "--exposure-min=6"]


def test_sample_prints_a_summary_and_writes_its_files(tmp_path, capsys):
    assert main(["segment", "--sample", "--out", str(tmp_path), *FLIGHT]) == 0
    summary = capsys.readouterr().out
    assert "ICE DETECTED" in summary and "Thickness level" in summary
    for name in ("mask", "wing_mask", "overlay"):
        assert images.decode_rgb((tmp_path / f"iced-wing_{name}.png").read_bytes()).shape == (720, 1280, 3)
    assert json.loads((tmp_path / "iced-wing_result.json").read_text())["verdict"] == "ice_detected"


def test_invalid_file_in_a_directory_is_named_and_the_rest_are_processed(tmp_path, iced, capsys):
    photos = tmp_path / "photos"
    (photos / "night").mkdir(parents=True)
    for name, data in {
        "1.jpg": b"",
        "2.jpg": iced,
        "2.png": iced,
        "night/2.jpg": iced,
        "notes.txt": b"x",
    }.items():
        (photos / name).write_bytes(data)
    for _ in range(2):  # the second run must not take the first one's masks for photographs
        assert main(["segment", str(photos), "--json", "--model=fast", "--out", str(photos / "out")]) == 2
        printed = capsys.readouterr()
        assert ["error" in json.loads(line) for line in printed.out.splitlines()] == [
            True,
            False,
            False,
            False,
        ]
        assert "1.jpg: The image is empty" in printed.err
        assert len(list(photos.rglob("*_overlay.png"))) == 3


def test_outputs_overwrite_neither_each_other_nor_a_users_file(tmp_path, iced, ice_free, capsys):
    (tmp_path / "left.jpg").write_bytes(iced)
    (tmp_path / "left_wing.jpg").write_bytes(ice_free)
    assert main(["segment", str(tmp_path), "--model=fast", "--out", str(tmp_path / "out")]) == 0
    assert len(list((tmp_path / "out").iterdir())) == 8
    capsys.readouterr()
    assert main(["segment", str(tmp_path), "--model=fast", "--json"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 2
    (tmp_path / "left_mask.png").write_bytes(b"a label")
    assert main(["segment", str(tmp_path / "left.jpg"), "--out", str(tmp_path)]) == 2
    assert (tmp_path / "left_mask.png").read_bytes() == b"a label"


def test_check_reports_the_verdict_in_the_exit_status(tmp_path, iced):
    (tmp_path / "black.png").write_bytes(images.encode_image(images.decode_rgb(iced) * 0))
    assert main(["segment", "--sample", "--check"]) == 3
    assert main(["segment", str(tmp_path), "--check"]) == 4
    assert main(["segment", str(tmp_path)]) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sample", "--lwc-gm3", "1"], "Did you mean --lwc-g-m3?"),
        (["--sample", *FLIGHT, "--static-temperature-c", "258"], "kelvin"),
        (["--sample", *FLIGHT, "--lwc-g-m3", "-1"], "cannot be negative"),
        (["--sample", "--mvd-um", "20"], "lack lwc_g_m3"),
        (["--sample", "--model", "best"], "Choose from: general, fast"),
        (["--sample", "--region", "left half"], "JSON list"),
        (["--sample", "--model-dir", "/no/such/directory"], "not a model directory"),
        (["missing.jpg"], "No such file"),
        ([], "--sample"),
    ],
)
def test_invalid_input_exits_with_2_and_names_the_cause(arguments, cause, capsys):
    assert main(["segment", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "forbidden"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["segment", "--sample", *FLIGHT], {"torch", "numba", "fastapi", "grpc"}),
    ],
)
def test_command_imports_no_unneeded_library(arguments, forbidden):
    command = [sys.executable, "-X", "importtime", "-m", "wingice", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "argparse" in imported and not forbidden & imported


@pytest.mark.parametrize(("peak_spread", "exit_status"), [(0.01, 0), (1000, 4)])
def test_check_fails_when_no_ice_seen_has_low_confidence(
    by_brightness, ice_free, tmp_path, capsys, peak_spread, exit_status
):
    directory = shutil.copytree(by_brightness, tmp_path / "model")
    thresholds = Thresholds(ice_peak=50, peak_spread=peak_spread)
    SegmentationManifest.read(directory).model_copy(update={"thresholds": thresholds}).write(directory)
    (tmp_path / "wing.jpg").write_bytes(ice_free)
    assert (
        main(["segment", str(tmp_path / "wing.jpg"), "--check", "--model-dir", str(directory)]) == exit_status
    )
    assert ("Low confidence" in capsys.readouterr().out) == bool(exit_status)
