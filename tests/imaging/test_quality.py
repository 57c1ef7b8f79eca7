import cv2
import numpy as np
import pytest

from wingice.imaging.quality import find_quality_defects

WHOLE_IMAGE = np.ones((128, 224), np.bool_)


def draw_checkerboard(dark=60, light=200):
    rows, columns = np.indices((256, 448)) // 32
    return np.dstack([np.where((rows + columns) % 2, light, dark).astype(np.uint8)] * 3)


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (draw_checkerboard(), []),
        (draw_checkerboard(0, 30), ["too_dark"]),
        (draw_checkerboard(225, 255), ["overexposed"]),
        (draw_checkerboard(170, 205), ["low_contrast"]),
        (cv2.GaussianBlur(draw_checkerboard(), (0, 0), 7), ["blurred"]),
        (cv2.blur(draw_checkerboard(), (25, 1)), ["blurred"]),
    ],
    ids=["sharp", "dark", "bright", "fog", "defocus", "horizontal shake"],
)
def test_quality_defects_name_each_degradation(pixels, expected):
    assert find_quality_defects(pixels, WHOLE_IMAGE) == expected


def test_quality_defects_report_blurred_wing_beside_sharp_background():
    pixels, wing = draw_checkerboard(), WHOLE_IMAGE.copy()
    pixels[:, 160:] = cv2.GaussianBlur(pixels, (0, 0), 7)[:, 160:]
    wing[:, :112] = False
    assert find_quality_defects(pixels, WHOLE_IMAGE) == []
    assert find_quality_defects(pixels, WHOLE_IMAGE, wing) == ["blurred"]
