import cv2
import numpy as np
import pytest

from wingice import synth
from wingice.errors import InvalidInput


@pytest.mark.parametrize("view", ["tunnel_front", "tunnel_side", "stand"])
def test_sequence_ice_area_increases_from_zero_with_progress(view):
    run = synth.Sequence(2, (240, 136), view, surface="composite")
    none, some, most = ((run.frame(progress).labels >= 2).sum() for progress in (0, 0.4, 1))
    assert 0 == none < some < most


@pytest.mark.parametrize("seed", range(5))
def test_sequence_thickness_px_matches_distance_transform_of_mask(seed):
    run = synth.Sequence(seed, (320, 180), "tunnel_side", reserved=seed > 2)
    off_wing = (run.frame(0).labels != 1).astype(np.uint8)
    distance_px = cv2.distanceTransform(off_wing, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    for progress in (0, 0.3, 1):
        measured_px = distance_px[run.frame(progress).labels >= 2].max(initial=0)
        assert run.thickness_px(progress) == pytest.approx(measured_px, abs=1.5)


def test_sequence_frames_differ_only_by_sensor_noise_at_equal_progress():
    run = synth.Sequence(0, (160, 90))
    first, again, second = run.frame(0.5, 0), run.frame(0.5, 0), run.frame(0.5, 1)
    assert np.array_equal(first.rgb, again.rgb)
    assert np.array_equal(first.labels, second.labels)
    assert 0.3 < cv2.absdiff(first.rgb, second.rgb).mean() < 5


def test_sequence_uses_no_training_style_when_reserved():
    tags = synth.Sequence(0, (64, 48), reserved=True).tags
    assert tags["ice"] not in synth.ICE_KINDS
    assert tags["light"] not in synth.LIGHTS
    assert tags["surface"] not in synth.SURFACES


def test_sequence_raises_for_invalid_progress_or_view():
    run = synth.Sequence(0, (64, 48))
    with pytest.raises(InvalidInput, match="progress"):
        run.frame(1.5)
    with pytest.raises(InvalidInput, match="tunnel_side"):
        run.thickness_px(1)


def test_sequence_keeps_scene_and_changes_ice_when_run_differs():
    first, second = (synth.Sequence(0, (160, 90), run=run) for run in (0, 1))
    assert cv2.absdiff(first.frame(0).rgb, second.frame(0).rgb).mean() < 5
    assert not np.array_equal(first.frame(1).labels, second.frame(1).labels)


def test_sequence_starts_without_ice_when_cluttered():
    plain, cluttered = (synth.Sequence(2, (160, 90), ice="rime", cluttered=flag) for flag in (False, True))
    assert not np.array_equal(plain.frame(1).rgb, cluttered.frame(1).rgb)
    assert [(cluttered.frame(progress).labels == 2).any() for progress in (0, 1)] == [False, True]
