"""The second pass, with a model that scores by brightness: dark is background, grey is wing, white is ice."""

import numpy as np
import pytest

from tests.segmentation.scenes import CountingNetwork, make_scene
from wingice.imaging.decode import ArrayImage
from wingice.segmentation.analysis import analyse_image


@pytest.mark.parametrize("position", [(60, 2100), (1907, 1290), (3790, 470), (2700, 1900)])
def test_tiles_find_small_ice_anywhere_on_a_large_wing_and_locate_it(by_brightness, position):
    scene = make_scene(ice_at=position)
    assert analyse_image(CountingNetwork(by_brightness, max_tiles=0), scene).result.verdict == "no_ice_seen"
    analysis = analyse_image(CountingNetwork(by_brightness), scene)
    assert analysis.result.verdict == "ice_detected"
    rows, columns = np.nonzero(analysis.get_ice_mask())
    assert (columns.mean(), rows.mean()) == pytest.approx(np.add(position, 13), abs=6)
    assert analysis.result.coverage == pytest.approx(len(rows) / analysis.get_wing_mask().sum(), rel=0.1)


@pytest.mark.parametrize(
    ("scene", "max_tiles", "pass_count"),
    [
        ({}, 4, 5),
        ({"width": 8000, "height": 6000}, 4, 5),
        ({"wing_top": 0.7}, 4, 4),
        ({"width": 1920, "height": 1080}, 4, 1),
        ({"ice_at": (900, 900), "ice_side_px": 300}, 4, 1),
        ({"wing_top": 1}, 4, 1),
    ],
    ids=["4K", "48 MP", "narrow wing", "1080p", "obvious ice", "no wing"],
)
def test_pass_count_is_bounded_and_tiles_run_only_where_needed(by_brightness, scene, max_tiles, pass_count):
    network = CountingNetwork(by_brightness, max_tiles=max_tiles)
    verdict = analyse_image(network, make_scene(**scene)).result.verdict
    assert network.pass_count == pass_count
    assert (verdict == "ice_detected") == ("ice_at" in scene)


def test_uncertain_first_pass_gets_one_tile_at_its_peak(by_brightness):
    scene = make_scene(1920, 1080, ice_at=(1500, 700), ice_side_px=13)
    assert (
        analyse_image(CountingNetwork(by_brightness, uncertain_margin=0), scene).result.verdict
        == "no_ice_seen"
    )
    network = CountingNetwork(by_brightness, uncertain_margin=8)
    assert analyse_image(network, scene).get_ice_mask()[706, 1506]
    assert network.pass_count == 2


def test_tiles_ignore_ice_outside_the_region(by_brightness):
    triangle = [(0, 0.1), (1, 0.1), (0, 1)]
    verdicts = [
        analyse_image(CountingNetwork(by_brightness), make_scene(ice_at=position), triangle).result.verdict
        for position in ((3300, 1900), (700, 900))
    ]
    assert verdicts == ["no_ice_seen", "ice_detected"]


def test_model_fitted_before_tiles_existed_keeps_its_single_pass(by_brightness):
    network = CountingNetwork(by_brightness)
    network.manifest.command = "wingice train --steps 300"
    analyse_image(network, make_scene())
    assert network.pass_count == 1


def test_detail_tile_finds_a_rough_spot_that_the_first_pass_averages_away(by_brightness):
    pixels = np.full((2160, 3840, 3), 130, np.uint8)
    pixels[:400] = 20
    grains = np.random.default_rng(0).random((37, 37)) < 0.15
    pixels[1200:1348, 2500:2648][np.kron(grains, np.ones((4, 4))) > 0] = 255
    settings = {"max_tiles": 0, "max_detail_tiles": 6}
    network = CountingNetwork(by_brightness, **settings)
    assert (
        analyse_image(CountingNetwork(by_brightness, max_tiles=0), ArrayImage(pixels)).result.verdict
        != "ice_detected"
    )
    mask = analyse_image(network, ArrayImage(pixels)).get_ice_mask()
    assert mask[1190:1360, 2490:2660].sum() == mask.sum() > 1000
    assert network.pass_count <= 7


def test_focus_point_is_magnified_in_a_frame_that_gets_no_other_tile(by_brightness):
    scene = make_scene(1920, 1080, ice_at=(1500, 700), ice_side_px=9)
    network = CountingNetwork(by_brightness, max_detail_tiles=6, uncertain_margin=0)
    assert analyse_image(network, scene).result.verdict == "no_ice_seen"
    assert analyse_image(network, scene, focus=[(0.76, 0.63)]).get_ice_mask()[704, 1504]
    assert network.pass_count == 3


def test_detail_tile_peak_is_the_margin_of_its_ice_minus_the_offset(by_brightness):
    scene = make_scene(1920, 1080, ice_at=(1500, 700), ice_side_px=9)
    margin = 0.2 * (255 - 180)  # of a white pixel, by the fixture's definition
    for offset, expected in ((margin - 1.5, "ice_detected"), (margin - 0.5, "no_ice_seen")):
        network = CountingNetwork(
            by_brightness, max_detail_tiles=1, uncertain_margin=0, detail_ice_peak_offset=offset
        )
        assert analyse_image(network, scene, focus=[(0.76, 0.63)]).result.verdict == expected
