"""Converts the wing and ice masks of a side view to outlines in the airfoil's axes."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.imaging.encode import Mask
from wingice.physics.airfoil import Array, compute_signed_area
from wingice.physics.ice_shape import project_points

type Points = NDArray[np.complex128]  # x + iy

_MIN_CONTOUR_POINTS = 20
_ICE_SMOOTHING_PX = 1.0
_WING_SMOOTHING = 0.025  # of the section's thickness: pixel steps would bias the nose circle
_FIT_POINT_COUNT, _FIT_ITERATIONS = 150, 12


class SectionOutlines(NamedTuple):
    """Open polylines around the nose, in metres. The chord is along x, with the nose upstream and y up."""

    clean_m: Array
    iced_m: Array


def trace_outlines(wing: Mask, ice: Mask, metres_per_px: float) -> SectionOutlines | None:
    """Return None if the masks do not show ice on a nose that is inside the frame."""
    _, components, statistics, centroids = cv2.connectedComponentsWithStats(wing.view(np.uint8))
    if len(statistics) < 2 or not ice.any():
        return None
    component = 1 + int(np.argmax(statistics[1:, cv2.CC_STAT_AREA]))
    section = (components == component).astype(np.uint8)
    # Closing bridges the dark seam that often separates ice from the wing.
    iced_section = cv2.morphologyEx(section | ice, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    clean, iced = _find_contour(section), _find_contour(np.asarray(iced_section, np.uint8))
    centroid, ice_centroid = complex(*centroids[component]), complex(*np.argwhere(ice).mean(axis=0)[::-1])

    # The nose is the iced end of the section, and the chord runs from there through the centroid.
    chord_direction, nose = centroid - ice_centroid, ice_centroid
    for _ in range(8):
        depth_px = ((clean - centroid) * np.exp(-1j * np.angle(chord_direction))).real
        nose = complex(clean[depth_px < depth_px.min() + 1.5].mean())
        chord_direction = centroid - nose
    rotation = np.exp(-1j * np.angle(chord_direction))
    # Image rows run downwards. The upper surface is the one nearer the top, or else the right, of the frame.
    is_vertical = abs(chord_direction.imag) > 3 * abs(chord_direction.real)
    y_sign = -np.sign(chord_direction.imag if is_vertical else chord_direction.real)

    thickness_px = float(np.ptp((clean * rotation).imag))
    clean, iced = (_extract_front(contour, rotation, wing.shape) for contour in (clean, iced))
    if min(len(clean), len(iced)) < _MIN_CONTOUR_POINTS:
        return None

    def to_airfoil_axes(contour: Points, sigma_px: float) -> Array:
        points = (_smooth(contour, sigma_px) - nose) * rotation * metres_per_px
        return np.column_stack([points.real, y_sign * points.imag])

    clean_m = to_airfoil_axes(clean, max(_WING_SMOOTHING * thickness_px, 1.5))
    iced_m = to_airfoil_axes(iced, _ICE_SMOOTHING_PX)
    # The outlines are smoothed differently, so a notch in the bare wing would be measured as ice.
    is_near_ice = cv2.dilate(ice.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    is_bare = ~is_near_ice[iced.imag.astype(int), iced.real.astype(int)]
    iced_m[is_bare] = clean_m[np.round(project_points(iced_m, clean_m)[1][is_bare]).astype(int)]
    return SectionOutlines(clean_m, iced_m)


def align_outlines(
    outlines: SectionOutlines, section_m: Array, max_error_m: float
) -> tuple[SectionOutlines, float]:
    """Fit the clean outline rigidly to `section_m`, and return both outlines and the RMS error.

    A cambered section also reveals whether the view is inverted. If the error exceeds `max_error_m`, the
    outlines are only translated so that the noses coincide.
    """
    section_m = section_m if compute_signed_area(section_m) > 0 else section_m[::-1]
    nose = complex(*section_m[np.argmin(section_m[:, 0])])
    upright = [outline @ (1, 1j) for outline in outlines]
    inverted = [outline.conj() for outline in upright]
    fits = [(*_fit_rigidly(pair[0] + nose, section_m, nose), pair) for pair in (upright, inverted)]
    rotation, offset, error_m, pair = fits[1] if fits[1][2] < 0.6 * fits[0][2] else fits[0]
    if error_m > max_error_m:
        rotation, offset, pair = 1, 0, upright
    moved = (nose + offset + rotation * outline for outline in pair)
    return SectionOutlines(*(np.column_stack([each.real, each.imag]) for each in moved)), error_m


def _fit_rigidly(points: Points, section_m: Array, pivot: complex) -> tuple[complex, complex, float]:
    """Point-to-line ICP. Return the rotation about `pivot`, the translation, and the RMS distance."""
    points = points[:: max(len(points) // _FIT_POINT_COUNT, 1)] - pivot
    edges = np.diff(section_m @ (1, 1j))
    normals = -1j * np.exp(1j * np.angle(edges))
    rotation, offset = 1 + 0j, 0j
    for _ in range(_FIT_ITERATIONS):
        moved = pivot + offset + rotation * points
        distances_m, positions = project_points(np.column_stack([moved.real, moved.imag]), section_m)
        normal = normals[np.minimum(positions.astype(int), len(edges) - 1)]
        jacobian = np.column_stack([normal.real, normal.imag, (1j * rotation * points * normal.conj()).real])
        shift_x, shift_y, angle = np.linalg.lstsq(jacobian, -distances_m)[0]
        rotation, offset = rotation * np.exp(1j * angle), offset + complex(shift_x, shift_y)
    return rotation, offset, float(np.sqrt(np.mean(distances_m**2)))


def _find_contour(mask: NDArray[np.uint8]) -> Points:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.asarray(max(contours, key=cv2.contourArea)[:, 0] @ np.array([1, 1j]), np.complex128)


def _extract_front(contour: Points, rotation: complex, frame_shape: tuple[int, ...]) -> Points:
    """Return the part of a closed contour around its nose, up to the frame's border or the trailing edge."""
    contour = np.roll(contour, -int(np.argmax((contour * rotation).real)))
    nose, (height, width) = int(np.argmin((contour * rotation).real)), frame_shape
    is_on_border = np.isin(contour.real, (0, width - 1)) | np.isin(contour.imag, (0, height - 1))
    breaks = np.array([-1, *np.flatnonzero(is_on_border), len(contour)])
    return contour[breaks[breaks <= nose].max() + 1 : breaks[breaks >= nose].min()]


def _smooth(points: Points, sigma: float) -> Points:
    radius = min(round(3 * sigma), len(points) - 1)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    padded = np.pad(points, radius, mode="reflect", reflect_type="odd")
    return np.asarray(np.convolve(padded, kernel / kernel.sum(), mode="valid"), np.complex128)
