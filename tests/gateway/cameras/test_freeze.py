import functools

import cv2
import numpy as np
import pytest
import simplejpeg

from wingice.camera.repeats import fingerprint_image
from wingice_gateway.cameras.freeze import FreezeDetector


@pytest.fixture(scope="module")
def encode_scene(ice_free):
    pixels = cv2.resize(simplejpeg.decode_jpeg(ice_free), (480, 270), interpolation=cv2.INTER_AREA)

    @functools.cache
    def encode(noise_seed=0, sigma=1.0, overlay="", quality=85):
        noise = np.random.default_rng(noise_seed).normal(0, sigma, (*pixels.shape[:2], 1))
        image = np.clip(np.rint(pixels + noise), 0, 255).astype(np.uint8)
        cv2.putText(image, overlay, (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
        return simplejpeg.encode_jpeg(image, quality)

    return encode


def find_freeze_s(get_image, get_captured_at_s, duration_s=12, get_verdict=lambda second: "no_ice_seen"):
    detector = FreezeDetector()
    for second in range(duration_s):
        fingerprint = fingerprint_image(get_image(second))
        if detector.add_frame(fingerprint, get_verdict(second), get_captured_at_s(second), 1000.0 + second):
            return second
    return None


@pytest.mark.parametrize(
    ("get_options", "expected_s"),
    [
        (lambda second: {}, 3),
        (lambda second: {"overlay": f"2027-01-10 06:00:{second:02}"}, 3),
        (lambda second: {"quality": 80 + second % 3}, 4),
        (lambda second: {"noise_seed": second, "sigma": 0.25}, None),
        (lambda second: {"noise_seed": second, "sigma": 0.25, "quality": 50, "overlay": str(second)}, None),
        (lambda second: {"noise_seed": second, "quality": 80 + second}, None),
    ],
)
def test_detector_finds_a_stuck_image_but_not_a_live_one(encode_scene, get_options, expected_s):
    assert find_freeze_s(lambda second: encode_scene(**get_options(second)), lambda _: None) == expected_s


def test_detector_finds_a_stopped_source_clock(encode_scene):
    assert find_freeze_s(encode_scene, lambda _: 7.0) == 2


def test_detector_allows_repeats_between_keyframes_while_the_source_clock_runs(encode_scene):
    assert find_freeze_s(lambda second: encode_scene(second // 30), float, 65) is None
    assert find_freeze_s(lambda second: encode_scene(), float, 65) == 60


def test_detector_counts_a_new_verdict_as_a_change(encode_scene):
    verdicts = ["no_ice_seen"] * 3 + ["ice_detected"] * 9
    assert find_freeze_s(lambda second: encode_scene(), lambda _: None, 12, verdicts.__getitem__) == 6
