import json

import cv2
import numpy as np
import pytest

from wingice.errors import SetupError
from wingice.synth import ICE, UNSURE, WING, traced, transport
from wingice.synth.raster import rasterise

SIZE = (160, 96)


@pytest.fixture(autouse=True)
def mitsuba():
    try:
        transport.load_libraries()
    except SetupError as error:
        pytest.skip(str(error))


def find_seed(state):
    expected = {"state": state, "view": "closeup"}.items()
    return next(seed for seed in range(300) if expected <= traced.compose_stage(seed, (32, 32))[1].items())


@pytest.mark.parametrize("state", ["glaze", "rain"])
def test_trace_image_labels_match_rasteriser_and_exclude_water(state):
    seed = find_seed(state)
    stage, _ = traced.compose_stage(seed, SIZE)
    coat = ICE if state == "glaze" else WING
    classes = [WING * is_wing for _, is_wing in stage.solids] + [coat] * len(stage.shells) + [0]
    nearest = rasterise([mesh for mesh, _ in stage.solids] + stage.shells, stage.camera).mesh
    expected = np.array(classes)[nearest]

    labels = traced.trace_image(seed, SIZE).labels

    assert (nearest >= len(stage.solids)).mean() > 0.01
    assert (np.where(labels == UNSURE, ICE, labels) != expected).mean() < 0.002
    assert (labels == ICE).any() == (state == "glaze")


def test_traced_command_skips_completed_seeds(tmp_path):
    seed = find_seed("dry")
    command, stem = [str(tmp_path), "--first", str(seed), "--count", "1"], tmp_path / f"{seed:07d}"
    assert traced.main(command) == 0
    written = stem.with_suffix(".jpg").stat().st_mtime_ns

    assert traced.main(command) == 0

    assert stem.with_suffix(".jpg").stat().st_mtime_ns == written
    assert json.loads(stem.with_suffix(".json").read_text())["ice"] == "none"
    assert set(np.unique(cv2.imread(str(stem.with_suffix(".png"))))) <= {0, WING}
