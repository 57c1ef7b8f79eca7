"""Outlines traced from masks of a NACA 4412 with two horns of known height and direction."""

import cv2
import numpy as np
import pytest

from wingice.physics.airfoil import generate_naca
from wingice.physics.ice_shape import measure_ice
from wingice.video.outlines import align_outlines, trace_outlines

METRES_PER_PX = 0.0004
CLEAN_M = 0.5 * generate_naca("4412", 401)
HORN_HEIGHTS_MM = (20, 12)


def make_iced_outline_m():
    """Offset the section along its normals by two Gaussian bumps, 12 mm either side of the nose."""
    points = CLEAN_M @ (1, 1j)
    arc_m = np.append(0, np.cumsum(np.abs(np.diff(points))))
    arc_m -= arc_m[np.argmin(points.real)]
    normals = -1j * np.exp(1j * np.angle(np.gradient(points)))
    offsets_m = sum(
        height_mm / 1000 * np.exp(-(((arc_m - centre_m) / 0.008) ** 2))
        for height_mm, centre_m in zip(HORN_HEIGHTS_MM, (-0.012, 0.012), strict=True)
    )
    iced = points + normals * offsets_m
    return np.column_stack([iced.real, iced.imag])


def draw_mask(outline_m, rotation_deg, is_mirrored):
    points = (outline_m @ (1, -1j)) / METRES_PER_PX * np.exp(1j * np.radians(rotation_deg))
    corners = np.column_stack([points.real * (-1 if is_mirrored else 1), points.imag]) + 400
    large = cv2.fillPoly(np.zeros((3200, 3200), np.uint8), [np.round(4 * corners).astype(np.int32)], 255)
    return cv2.resize(large, (800, 800), interpolation=cv2.INTER_AREA) > 127


@pytest.mark.parametrize(
    ("rotation_deg", "is_mirrored"), [(0, False), (8, False), (-6, True), (90, False), (180, False)]
)
def test_traced_outlines_recover_shape_in_any_orientation(rotation_deg, is_mirrored):
    iced_m = make_iced_outline_m()
    wing, iced = (draw_mask(outline, rotation_deg, is_mirrored) for outline in (CLEAN_M, iced_m))
    outlines, error_m = align_outlines(trace_outlines(wing, iced & ~wing, METRES_PER_PX), CLEAN_M, 0.002)
    actual, expected = measure_ice(*outlines, 0.001), measure_ice(CLEAN_M, iced_m, 0.001)
    assert error_m < METRES_PER_PX
    assert (actual.upper_horn.height_mm, actual.lower_horn.height_mm) == pytest.approx(
        HORN_HEIGHTS_MM, abs=0.6
    )
    for name, tolerance in (("horn_angle_deg", 4), ("limit_mm", 2)):
        for key in (f"upper_{name}", f"lower_{name}"):
            assert actual.to_dict()[key] == pytest.approx(expected.to_dict()[key], abs=tolerance)
    assert actual.area_mm2 == pytest.approx(np.sum(iced & ~wing) * (1000 * METRES_PER_PX) ** 2, rel=0.04)


def test_align_outlines_reports_large_error_when_scale_is_wrong():
    wing, iced = (draw_mask(outline, 0, False) for outline in (CLEAN_M, make_iced_outline_m()))
    _, error_m = align_outlines(trace_outlines(wing, iced & ~wing, 1.5 * METRES_PER_PX), CLEAN_M, 0.002)
    assert error_m > 0.0025


def test_trace_outlines_does_not_count_notch_in_bare_wing_as_ice():
    wing, iced = (draw_mask(outline, 0, False) for outline in (CLEAN_M, make_iced_outline_m()))
    ice = iced & ~wing
    expected = measure_ice(*trace_outlines(wing, ice, METRES_PER_PX), 0.0006)
    top = np.flatnonzero(wing[:, 600])[0]
    wing[top - 5 : top + 12, 595:605] = False
    actual = measure_ice(*trace_outlines(wing, ice, METRES_PER_PX), 0.0006)
    assert actual.upper_limit_mm == pytest.approx(expected.upper_limit_mm, abs=0.5)
