import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.training.finetuning.label_exports import write_file
from tests.videos import write_video
from wingice import synth
from wingice.client import Client
from wingice.registry.catalogue import find_served_directories
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, SegmentationManifest
from wingice_training import loop
from wingice_training.finetuning import supervised, tuning
from wingice_training.finetuning.dataset import read_dataset

TUTORIAL = Path(__file__).parents[3] / "docs" / "own-data.md"
PROGRESS = [0, 0, 0.3, 0.6, 1]


@pytest.fixture(scope="module")
def runs():
    rigs = {f"run{run}": synth.Sequence(5, (320, 180), ice="rime", light="day", run=run) for run in (1, 2)}
    return {
        name: [rig.frame(each, index) for index, each in enumerate(PROGRESS)] for name, rig in rigs.items()
    }


def write_labels(directory, runs, mask=lambda name, frame: frame.labels == 2):
    for name, frames in runs.items():
        for index, frame in enumerate(frames):
            write_file(directory / f"images/{name}_{index}.png", Image.fromarray(frame.rgb))
            write_file(directory / f"masks/{name}_{index}.png", Image.fromarray(mask(name, frame)))
    return directory


def test_tutorial_runs_and_serves_both_fitted_models(wingice, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frames in runs.items():
        write_video(f"{name}.mp4", [each.rgb for each in frames], [0, 4, 10, 20, 30])
    Image.fromarray(runs["run2"][-1].rgb).save("wing.jpg")
    write_labels(Path("corrected"), runs)
    rows = [f"{lwc},20,{minutes},{4 * lwc * minutes}" for lwc in (0.3, 0.5, 0.8, 1) for minutes in (2, 5, 9)]
    write_file(Path("measured.csv"), "\n".join(["lwc_g_m3,mvd_um,exposure_min,measured_thickness_mm", *rows]))

    for line in "".join(re.findall(r"^```sh\n(.*?)^```", TUTORIAL.read_text(), re.M | re.S)).splitlines():
        _, *arguments = shlex.split(line)
        wingice(*arguments, *(["--steps", 4, "--detail", 1] if arguments[0] in {"adapt", "train"} else []))

    response = json.loads(wingice(*arguments, "--json"))
    assert response["models"]["segmentation"] == SegmentationManifest.read(Path("my-rig-2")).hash
    assert response["severity"]["max_thickness_mm"] == pytest.approx(4 * 0.5 * 6, rel=0.25)
    assert SegmentationManifest.read(Path("my-rig-2")).rescoring is None
    assert len(list(Path("to-correct/images/default/run1").iterdir())) == 4
    assert {path.name for path in Path("my-rig-2").iterdir()} == {
        "manifest.json",
        "network.onnx",
        "weights.safetensors",
    }
    with Client(model_dirs=[Path("my-rig-2")]) as client:
        assert (
            client.segment("wing.jpg", model="fast").models["segmentation"]
            != response["models"]["segmentation"]
        )


@pytest.mark.parametrize("model", ["general", "fast"])
def test_train_learns_the_class_that_the_labels_mark(wingice, runs, tmp_path, monkeypatch, model):
    """These labels mark the bare skin, which no base model takes for ice."""
    monkeypatch.setattr(supervised, "_FULL_RATE_IMAGE_COUNT", 1)  # or two images would hardly move it
    labels = write_labels(
        tmp_path / "set",
        {name: frames[3:] for name, frames in runs.items()},
        lambda name, frame: frame.labels == 1,
    )
    flags = ["--model", model, "--steps", 40, "--detail", 1, "--class", "255=ice"]
    wingice("train", labels, "--out", tmp_path / "own", *flags)
    metrics = SegmentationManifest.read(tmp_path / "own").metrics
    assert metrics["held_out"]["ice_iou"] > metrics["held_out_before"][model]["ice_iou"] + 0.1
    assert next(iter(find_served_directories([tmp_path / "own"]))) == "general"


def test_train_keeps_base_weights_when_trained_model_is_worse(wingice, runs, tmp_path, monkeypatch):
    monkeypatch.setattr(supervised, "_FULL_RATE_IMAGE_COUNT", 1)

    def mislabel_one_run(name, frame):
        return frame.labels == (1 if name == "run1" else 2)

    labels = write_labels(
        tmp_path / "set", {name: frames[3:] for name, frames in runs.items()}, mislabel_one_run
    )
    flags = ["--model", "fast", "--hold-out", "run2", "--steps", 20, "--detail", 1]
    assert "WORSE than fast" in wingice("train", labels, "--out", tmp_path / "own", *flags)
    written, base = map(SegmentationManifest.read, (tmp_path / "own", BUNDLED_MODELS_DIRECTORY / "fast"))
    assert (written.files, written.thresholds) == (base.files, base.thresholds)
    assert written.metrics["kept_base_weights"]
    assert "already holds a model" in wingice("train", labels, "--out", tmp_path / "own", *flags, status=2)


def test_train_resumes_to_same_weights_after_interruption(wingice, runs, tmp_path, monkeypatch):
    labels = write_labels(tmp_path / "set", {name: frames[3:] for name, frames in runs.items()})
    command = ["train", labels, "--model", "fast", "--steps", 4, "--detail", 1, "--out"]
    monkeypatch.setattr(tuning, "_CHECKPOINT_INTERVAL", 2)
    monkeypatch.setattr(tuning, "is_improvement", lambda *_: True)
    wingice(*command, tmp_path / "uninterrupted")

    def stop_at_3(step):
        if step == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tuning, "fit", lambda *args, **_: loop.fit(*args, after_step=stop_at_3))
        wingice(*command, tmp_path / "stopped", status=130)
    output = wingice(*command, tmp_path / "stopped")
    assert "step 2 of" not in output and "step 3 of" in output
    uninterrupted, resumed = (
        SegmentationManifest.read(tmp_path / name).files for name in ("uninterrupted", "stopped")
    )
    assert uninterrupted == resumed


def test_select_detail_enlarges_input_only_for_thin_ice(tmp_path):
    for width_px, detail in ((2, 3), (200, 1)):
        mask = np.abs(np.indices((540, 960))[1] - np.arange(540)[:, None] / 3 - 300) < width_px / 2
        write_file(tmp_path / f"{width_px}/a.jpg", Image.new("RGB", (960, 540)))
        write_file(tmp_path / f"{width_px}/a.png", Image.fromarray(mask))
        items = read_dataset(tmp_path / str(width_px)).items
        assert (
            supervised.select_detail(items, SegmentationManifest.read(BUNDLED_MODELS_DIRECTORY / "fast"))
            == detail
        )


def test_adapt_rejects_run_without_until_s_and_frames_without_wing(wingice, runs, tmp_path):
    run = write_video(tmp_path / "run.mp4", [each.rgb for each in runs["run1"]], range(5))
    assert "--until-s" in wingice("adapt", run, "--out", tmp_path / "own", "--steps", 1, status=2)
    Image.new("RGB", (320, 180), (120, 160, 220)).save(tmp_path / "sky.png")
    assert "--wing" in wingice(
        "adapt", tmp_path / "sky.png", "--out", tmp_path / "own", "--steps", 1, status=2
    )


def test_adapt_reads_frames_before_until_s_and_preserves_existing_wing_image(wingice, runs, tmp_path):
    for index, frame in enumerate(runs["run1"]):
        write_file(tmp_path / f"run/{4 * index}s.png", Image.fromarray(frame.rgb))
    write_file(tmp_path / "mine/wing.jpg", "a photograph")
    flags = ["--until-s", 5, "--wing", "[[0,0.3],[1,0.3],[1,0.7]]", "--out", tmp_path / "mine"]
    output = wingice("adapt", tmp_path / "run", *flags, status=2)
    assert "Ice-free frames: 2." in output and "would be overwritten" in output
    assert (tmp_path / "mine/wing.jpg").read_text() == "a photograph"
