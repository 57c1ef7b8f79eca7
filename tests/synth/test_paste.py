import cv2
import numpy as np
import pytest

from wingice import synth
from wingice.errors import InvalidInput


@pytest.fixture
def photo():
    """A dark, grey wing that enters from the right and ends in a round nose at column 60."""
    mask = cv2.ellipse(np.zeros((120, 200), np.uint8), (200, 60), (140, 22), 0, 0, 360, 1, -1)
    return np.dstack([np.where(mask, 50, 120).astype(np.uint8)] * 3), mask


@pytest.mark.parametrize("kind", synth.ICE_KINDS)
def test_paint_ice_changes_labelled_pixels_and_stays_near_wing(photo, kind):
    rgb, mask = photo
    result = [synth.paint_ice(rgb, mask, np.random.default_rng(seed), kind) for seed in range(3)]
    ice = np.stack([each.labels == 2 for each in result])
    change = np.stack([cv2.absdiff(each.rgb, rgb)[..., 0] for each in result])
    assert change[ice].mean() > 10
    assert not change[:, :, :15].any()
    assert not ice[:, :, :15].any()


def test_paint_ice_is_grey_on_grey_photograph(photo):
    assert not np.ptp(synth.paint_ice(*photo, np.random.default_rng(0), "rime").rgb, axis=2).any()


def test_paint_ice_at_nose_protrudes_ahead_of_section(photo):
    for seed in range(4):
        labels = synth.paint_ice(*photo, np.random.default_rng(seed), "rime", site="nose").labels
        assert np.nonzero(labels == 2)[1].min() < 60
        assert (labels[:, 150:] == photo[1][:, 150:]).all()


def test_paint_ice_accepts_boolean_and_255_masks(photo):
    rgb, mask = photo
    expected, *others = (
        synth.paint_ice(rgb, m, np.random.default_rng(1)) for m in (mask, mask > 0, mask * 255)
    )
    assert all(np.array_equal(expected.labels, other.labels) for other in others)


def test_paint_ice_returns_input_when_mask_is_empty(photo):
    result = synth.paint_ice(photo[0], photo[1] * 0, np.random.default_rng(0))
    assert np.array_equal(result.rgb, photo[0])
    assert result.tags["ice"] == "none"


def test_transplant_ice_pastes_only_ice_and_onto_wing(photo):
    donor, donor_labels = np.zeros((90, 90, 3), np.uint8), np.ones((90, 90), np.uint8)
    donor[10:80, 20:30], donor_labels[10:80, 20:30] = 230, 2
    result = synth.transplant_ice(*photo, donor, donor_labels, np.random.default_rng(0))
    ice = result.labels == 2
    assert result.rgb[ice].mean() > 100
    assert photo[1][ice].mean() > 0.3
    assert result.rgb.min() >= 30


def test_swap_background_preserves_wing_and_labels(photo):
    result = synth.swap_background(*photo, np.full((40, 40, 3), 250, np.uint8), np.random.default_rng(0))
    assert result.rgb[60, 150, 0] == 50
    assert result.rgb[5, 5, 0] == 250
    assert np.array_equal(result.labels, photo[1])


def test_paint_ice_rejects_mask_of_another_size(photo):
    with pytest.raises(InvalidInput, match="mask"):
        synth.paint_ice(photo[0], photo[1][:50], np.random.default_rng(0))
