import cv2
import numpy as np
import pytest

from tests.images import decode_rgb
from wingice.errors import WingiceError
from wingice.imaging.window import ZERO_STEP, resize_image
from wingice.registry.manifest import Thresholds
from wingice.segmentation.verdict import compute_statistics, decide_verdict, get_peak_count

EVERYWHERE = np.ones((180, 320), np.bool_)


@pytest.fixture(scope="module")
def sharp_image(ice_free):
    return resize_image(decode_rgb(ice_free), (640, 360))


def compute_ice_mask(logits, thresholds):
    peak_count = get_peak_count(EVERYWHERE.size, thresholds.peak_share)
    return compute_statistics(logits, EVERYWHERE, peak_count, thresholds).ice_scores >= ZERO_STEP


def judge_logits(logits, pixels, inside, thresholds):
    statistics = compute_statistics(
        logits, inside, get_peak_count(inside.sum(), thresholds.peak_share), thresholds
    )
    return decide_verdict(statistics, pixels, inside, thresholds)


def make_logits(wing=np.s_[60:, :], ice=np.s_[:0], margin=8):
    logits = np.zeros((3, 180, 320), np.float32)
    logits[0] = 12
    logits[0][wing], logits[1][wing] = 0, 12
    logits[2][ice] = 12 + margin
    return logits


def test_small_confident_patch_is_detected(sharp_image):
    decision = judge_logits(make_logits(ice=np.s_[100:106, 100:106]), sharp_image, EVERYWHERE, Thresholds())
    assert decision.verdict == "ice_detected"
    assert (
        compute_ice_mask(make_logits(ice=np.s_[100:106, 100:106]), Thresholds()).sum() == 36
    )  # 0.06% of the frame


def test_ice_outside_the_region_is_ignored(sharp_image):
    right = EVERYWHERE & (np.arange(320) > 160)
    assert (
        judge_logits(make_logits(ice=np.s_[100:140, :100]), sharp_image, right, Thresholds()).verdict
        == "no_ice_seen"
    )


def test_confidence_falls_towards_the_threshold_from_both_sides(sharp_image):
    thresholds = Thresholds(ice_peak=0)
    decisions = [
        judge_logits(make_logits(ice=np.s_[100:120], margin=margin), sharp_image, EVERYWHERE, thresholds)
        for margin in (-9, -1, 1, 9)
    ]
    assert [each.verdict for each in decisions] == ["no_ice_seen"] * 2 + ["ice_detected"] * 2
    confident_negative, uncertain_negative, uncertain_positive, confident_positive = (
        each.confidence for each in decisions
    )
    assert 1 > confident_negative > uncertain_negative > 0.5 < uncertain_positive < confident_positive < 1


def test_detected_ice_has_a_non_empty_mask(sharp_image):
    decision = judge_logits(
        make_logits(ice=np.s_[100:120], margin=-1),
        sharp_image,
        EVERYWHERE,
        Thresholds(ice_peak=-2, ice_bias=-2),
    )
    assert decision.verdict == "ice_detected"
    assert (
        compute_ice_mask(
            make_logits(ice=np.s_[100:120], margin=-1), Thresholds(ice_peak=-2, ice_bias=-2)
        ).sum()
        == 20 * 320
    )


@pytest.mark.parametrize(
    ("wing", "reason"), [(np.s_[:0], "no_wing"), (np.s_[90:100, 90:102], "wing_too_small")]
)
def test_verdict_is_cannot_assess_without_enough_wing(sharp_image, wing, reason):
    assert judge_logits(make_logits(wing), sharp_image, EVERYWHERE, Thresholds())[:3] == (
        "cannot_assess",
        [reason],
        None,
    )


@pytest.mark.parametrize(
    ("rows", "margin", "expected"),
    [
        (18, -8, ("no_ice_seen", [])),
        (45, -8, ("cannot_assess", ["obstructed"])),
        (45, 2, ("ice_detected", [])),
    ],
)
def test_obstructed_image_can_report_ice_but_not_its_absence(sharp_image, rows, margin, expected):
    obstruction = np.full((1, 180, 320), -5, np.float32)
    obstruction[0, :rows] = 5
    logits = np.concatenate([make_logits(ice=np.s_[100:120], margin=margin), obstruction])
    assert judge_logits(logits, sharp_image, EVERYWHERE, Thresholds())[:2] == expected


def apply_below_row(row, change):
    return lambda rgb: np.vstack([rgb[:row], change(rgb)[row:]])


def add_caption(rgb):
    return cv2.putText(rgb, "CAM 2  12:00:31", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)


@pytest.mark.parametrize(
    ("degrade", "reason"),
    [
        (lambda rgb: rgb // 12, "too_dark"),
        (lambda rgb: rgb // 12 + 234, "overexposed"),
        (lambda rgb: rgb // 5 + 150, "low_contrast"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 8), "blurred"),
        (lambda rgb: add_caption(cv2.GaussianBlur(rgb, (0, 0), 8)), "blurred"),
        (apply_below_row(120, lambda rgb: rgb // 20), "too_dark"),
        (apply_below_row(120, lambda rgb: rgb | 255), "overexposed"),
    ],
)
def test_poor_image_reports_only_obvious_ice(sharp_image, degrade, reason):
    def get_verdict(margin):
        return judge_logits(
            make_logits(ice=np.s_[100:120], margin=margin), degrade(sharp_image), EVERYWHERE, Thresholds()
        )[:2]

    assert get_verdict(-12) == get_verdict(2) == ("cannot_assess", [reason])
    assert get_verdict(12) == ("ice_detected", [])


def test_non_finite_logits_raise_an_error(sharp_image):
    with pytest.raises(WingiceError, match="not finite"):
        judge_logits(make_logits(ice=np.s_[100, 100], margin=np.nan), sharp_image, EVERYWHERE, Thresholds())


@pytest.mark.parametrize(
    ("presence_logit", "ice", "expected"),
    [
        (0, np.s_[100:120], ("cannot_assess", ["no_wing"])),
        (2, np.s_[100:120], ("ice_detected", [])),
        (2, np.s_[:0], ("cannot_assess", ["no_wing"])),
        (5, np.s_[:0], ("no_ice_seen", [])),
    ],
)
def test_ice_needs_a_lower_presence_logit_than_its_absence(sharp_image, presence_logit, ice, expected):
    channels = np.broadcast_to(np.float32([-5, presence_logit])[:, None, None], (2, 180, 320))
    logits = np.concatenate([make_logits(ice=ice, margin=12), channels])
    assert (
        judge_logits(
            logits, sharp_image, EVERYWHERE, Thresholds(min_presence_logit=4, iced_presence_allowance=3)
        )[:2]
        == expected
    )
