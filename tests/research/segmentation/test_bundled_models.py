"""Regression floors for the bundled models, set at their current accuracy.

Every real photograph that is scored whole was never trained on.
"""

from pathlib import Path

import cv2
import numpy as np
import pytest

from research.segmentation import checks
from research.segmentation.benchmark_sets import paste_real_ice
from research.segmentation.gallery import draw_gallery
from research.segmentation.photos import RESERVED_GROUPS, read_photos, read_rgb
from research.segmentation.scoring import count_verdicts, predict_image, summarise_scores
from research.segmentation.wingless import WINGLESS_GENERATORS
from tests.images import decode_rgb
from wingice import synth
from wingice.imaging.files import list_images
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.segmentation.analysis import preprocess_image
from wingice.segmentation.network import Network
from wingice.segmentation.torch_models import load_model
from wingice_training.gradcam import compute_grad_cam


@pytest.fixture(scope="module", params=["general", "fast"])
def network(request):
    return Network(BUNDLED_MODELS_DIRECTORY / request.param)


@pytest.fixture(scope="module")
def reserved_photos(shared_data):
    return [photo for photo in read_photos(shared_data / "photos") if photo.group in RESERVED_GROUPS]


@pytest.fixture(scope="module")
def bare_paths(shared_data):
    return [path for kind in ("skin", "aircraft") for path in list_images(shared_data / kind / "test")][::8]


def test_verdict_on_samples_survives_harmless_alterations(network, iced, ice_free):
    for image, expected in ((iced, "ice_detected"), (ice_free, "no_ice_seen")):
        altered = [alter(decode_rgb(image)) for alter in checks.HARMLESS_ALTERATIONS.values()]
        assert count_verdicts(network, altered) == {expected: len(altered)}


def test_black_white_fogged_and_blurred_frames_are_not_assessed(network, ice_free):
    rgb = decode_rgb(ice_free)
    frames = [rgb & 0, rgb | 255, *(degrade(rgb) for degrade in checks.DEGRADATIONS.values())]
    assert count_verdicts(network, frames) == {"cannot_assess": 4}


def test_images_without_wing_are_mostly_not_assessed(network):
    images = [synth.picture(seed, view="no_wing").rgb for seed in range(6)]
    images += [
        draw((640, 360), np.random.default_rng(seed)) for draw in WINGLESS_GENERATORS for seed in (0, 1)
    ]
    assert (
        count_verdicts(network, images)["cannot_assess"] >= {"general": 12, "fast": 10}[network.manifest.name]
    )


def test_general_reports_no_ice_on_bare_tunnel_sections_seen_from_the_side():
    frames = [synth.Sequence(seed, (960, 540), "tunnel_side").frame(0).rgb for seed in range(500, 512)]
    assert count_verdicts(Network(BUNDLED_MODELS_DIRECTORY / "general"), frames)["ice_detected"] <= 1


def test_ice_is_found_in_photographs_that_have_no_training_labels(network, shared_data):
    """Training uses only photographs with a mask or an outline. The ice in the others is faint."""
    photos = [
        photo for photo in read_photos(shared_data / "photos") if not (photo.mask_path or photo.outlines)
    ]
    scored = [(photo, predict_image(network, photo.path.read_bytes())) for photo in photos]
    summary = summarise_scores(scored)
    assert summary["iced_without_mask"] == 8
    assert summary["found_without_mask"] >= 5
    assert draw_gallery(scored).any()


def test_false_alarms_on_bare_test_photographs_stay_within_floor(network, bare_paths):
    verdicts = count_verdicts(network, map(Path.read_bytes, bare_paths))
    assert verdicts["ice_detected"] <= {"general": 2, "fast": 5}[network.manifest.name]
    assert verdicts["cannot_assess"] <= 0.2 * len(bare_paths)


def test_reserved_ice_pasted_on_bare_test_photographs_is_found(network, bare_paths, reserved_photos):
    donors = [photo for photo in reserved_photos if photo.kind == "iced" and photo.mask_path]
    images = [paste_real_ice(read_rgb(path), donors[index % 2]) for index, path in enumerate(bare_paths)]
    assert count_verdicts(network, images)["ice_detected"] >= {"general": 0.85, "fast": 0.65}[
        network.manifest.name
    ] * len(images)


def test_grad_cam_is_high_on_ice_and_low_without_ice(network, iced, ice_free):
    model = load_model(BUNDLED_MODELS_DIRECTORY / network.manifest.name)
    iced_map, ice_free_map = (
        compute_grad_cam(model, preprocess_image(image, None, network.manifest).pixels)
        for image in (iced, ice_free)
    )
    ice = predict_image(network, iced).ice
    upsampled = cv2.resize(iced_map, ice.shape[::-1])
    assert upsampled[ice].mean() > 2 * upsampled[~ice].mean()
    assert ice_free_map.max() < 0.5 < iced_map.max()


def test_explain_writes_heat_map_and_refuses_to_overwrite_photograph(wingice, iced, tmp_path):
    photo_path = tmp_path / "wing.png"
    photo_path.write_bytes(iced)
    assert "ice detected" in wingice("explain", photo_path, "--model", "fast", "--out", tmp_path)
    assert cv2.imread(tmp_path / "wing_gradcam.png").std() > 10
    wingice("explain", photo_path, "--out", photo_path, status=2)
    assert photo_path.read_bytes() == iced
