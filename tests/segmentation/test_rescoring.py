"""Rescoring, with a model that scores by brightness: the ice margin of a grey level is 0.2 * (level - 180)."""

import numpy as np
import pytest

from tests.segmentation.scenes import CountingNetwork, make_scene
from wingice.imaging.decode import ArrayImage
from wingice.registry.manifest import Rescoring
from wingice.segmentation.analysis import analyse_image


class ScriptedNetwork(CountingNetwork):
    """Darkens every input after the first by `darkening` grey levels, as if its ice were a false peak."""

    def __init__(self, directory, darkening=0):
        super().__init__(directory)
        self.manifest.rescoring = Rescoring(zoom=2, margin_below=4, margin_above=6)
        self.darkening, self.input_shapes = darkening, []

    def score_images(self, inputs):
        (each,) = inputs
        if self.input_shapes:
            each = each._replace(
                pixels=np.clip(each.pixels.astype(int) - self.darkening, 0, 255).astype(np.uint8)
            )
        self.input_shapes.append(each.pixels.shape[:2])
        return super().score_images([each])


def make_patches(level, *corners, side_px=80):
    pixels = make_scene(1920, 1080).decode_pixels()
    for x, y in corners:
        pixels[y : y + side_px, x : x + side_px] = level
    return ArrayImage(pixels)


@pytest.mark.parametrize(("level", "pass_count"), [(160, 1), (170, 2), (210, 2), (220, 1)])
def test_only_a_peak_within_the_margins_is_rescored(by_brightness, level, pass_count):
    network = ScriptedNetwork(by_brightness)
    analyse_image(network, make_patches(level, (1500, 700)))
    assert network.input_shapes == [(448, 768)] * pass_count


@pytest.mark.parametrize(("darkening", "expected"), [(20, "ice_detected"), (25, "no_ice_seen")])
def test_verdict_follows_the_weighted_mean_of_both_peaks(by_brightness, darkening, expected):
    analysis = analyse_image(ScriptedNetwork(by_brightness, darkening), make_patches(200, (1500, 700)))
    assert analysis.result.verdict == expected
    assert analysis.get_ice_mask()[740, 1540] == (expected == "ice_detected")


@pytest.mark.parametrize("corner", [(30, 260), (900, 650), (1830, 990)])
def test_ice_that_only_the_second_score_reaches_is_located(by_brightness, corner):
    scene = make_patches(178, corner)
    assert analyse_image(CountingNetwork(by_brightness), scene).result.verdict == "no_ice_seen"
    rows, columns = np.nonzero(analyse_image(ScriptedNetwork(by_brightness, -20), scene).get_ice_mask())
    assert (columns.mean(), rows.mean()) == pytest.approx(np.add(corner, 40), abs=4)
    assert len(rows) == pytest.approx(80**2, rel=0.2)


def test_mask_of_faint_ice_extends_beyond_the_tile(by_brightness):
    pixels = make_scene(1920, 1080).decode_pixels()
    pixels[500:560, 100:1800] = 178
    mask = analyse_image(ScriptedNetwork(by_brightness, -20), ArrayImage(pixels)).get_ice_mask()
    assert mask[530, 110:1790].all()


def test_whole_image_is_rescored_if_ice_lies_outside_the_tile(by_brightness):
    network = ScriptedNetwork(by_brightness, -5)
    mask = analyse_image(network, make_patches(200, (100, 300), (1700, 900))).get_ice_mask()
    assert network.input_shapes == [(448, 768), (864, 1568)]
    assert mask[340, 140]
    assert mask[940, 1740]


def test_rescoring_ignores_ice_outside_the_region(by_brightness):
    pixels = make_patches(175, (840, 440)).decode_pixels()
    pixels[700:780, 1100:1180] = 255
    network = ScriptedNetwork(by_brightness)
    analysis = analyse_image(network, ArrayImage(pixels), [(0, 0), (1, 0), (0, 1)])
    assert (analysis.result.verdict, len(network.input_shapes)) == ("no_ice_seen", 2)
