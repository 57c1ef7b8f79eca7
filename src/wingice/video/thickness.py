"""The distance from ice to the ice-free outline, in a side view from a fixed camera.

The network locates wing and ice on a grid several pixels coarse. Their edges are then refined at full
resolution: the wing's by contrast, and the ice's by its difference from the ice-free reference frame.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.errors import InvalidInput
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.imaging.window import compute_fitted_size, resize_image

_EDGE_UNCERTAINTY = 0.014  # of the network's edges, as a fraction of the longer side
_MIN_DIFFERENCE = 10  # grey levels
_MAX_SHIFT = 0.04  # as a fraction of the shorter side
_REGISTRATION_SIDE_PX = 640
_MAX_MISMATCH = 0.6  # 1 minus the correlation between two frames of one view, away from the ice


class IceSilhouette(NamedTuple):
    mask: Mask  # ice outside the ice-free outline, aligned with the reference frame
    thickness_px: float


class ReferenceFrame:
    """An ice-free frame and its wing."""

    def __init__(self, rgb: Pixels, wing: Mask) -> None:
        self._rgb, self._uncertainty_px = rgb, _compute_uncertainty_px(wing)
        self.wing = snap_mask_to_edges(rgb, wing)
        self._wing_distance_px = _compute_distance_px(self.wing)

    def measure_silhouette(self, rgb: Pixels, ice: Mask) -> IceSilhouette | None:
        """Return None if the frame cannot be registered with the reference."""
        if rgb.shape != self._rgb.shape:
            raise InvalidInput(
                f"A frame is {rgb.shape[1]}x{rgb.shape[0]}, but the ice-free reference is "
                f"{self._rgb.shape[1]}x{self._rgb.shape[0]}. Measuring thickness requires one fixed view."
            )
        ice_distance_px, wing_distance_px = _compute_distance_px(ice), self._wing_distance_px
        if (shift := self._estimate_shift(rgb, ice_distance_px > self._uncertainty_px)) is None:
            return None
        if shift.any():
            rgb = np.asarray(_translate(rgb, shift), np.uint8)
            ice_distance_px = np.asarray(_translate(ice_distance_px, shift), np.float32)
        candidates = ~self.wing & (ice_distance_px <= self._uncertainty_px)
        predicted = candidates & (ice_distance_px == 0)
        seeds = predicted if predicted.any() else candidates & (wing_distance_px <= 2)
        if not seeds.any():
            return IceSilhouette(seeds, 0.0)
        surroundings = ~self.wing & ~candidates & (ice_distance_px <= 3 * self._uncertainty_px)
        difference = self._compute_difference(rgb, surroundings)
        # An edge lies at half of its step. Dim ice still has a sharp edge, whereas glare fades out.
        contrast = max(float(np.percentile(difference[seeds], 75)), 4 * _MIN_DIFFERENCE)
        kernel = np.ones((3, 3), np.uint8)
        step = difference - np.asarray(cv2.erode(difference, kernel, iterations=2), np.uint8)
        is_distinct = (difference > 0.6 * contrast) | (step > 0.17 * contrast) & (
            difference > _MIN_DIFFERENCE
        )
        changed = candidates & is_distinct & (difference >= cv2.dilate(difference * candidates, kernel) // 2)
        # Clear ice differs only in specks, and the network's mask is then more reliable.
        if (difference[seeds] > _MIN_DIFFERENCE).mean() <= 0.5:
            changed |= predicted
        _, components = cv2.connectedComponents(changed.view(np.uint8), connectivity=4)
        attached_ids = np.unique(components[changed & (seeds | (wing_distance_px < 2))])
        attached = changed & np.isin(components, attached_ids)
        return IceSilhouette(attached, float(wing_distance_px[attached].max(initial=0)))

    def _compute_difference(self, rgb: Pixels, surroundings: Mask) -> Pixels:
        """Return the largest channel difference from the reference, with exposure matched in `surroundings`."""
        reference = self._rgb
        if surroundings.any():
            current, initial = (np.median(each[surroundings], axis=0) + 8 for each in (rgb, reference))
            reference = np.asarray(cv2.transform(reference, np.diag(current / initial)), np.uint8)
        red, green, blue = cv2.split(cv2.absdiff(rgb, reference))
        return np.asarray(cv2.max(red, cv2.max(green, blue)), np.uint8)

    def _estimate_shift(self, rgb: Pixels, static: Mask) -> NDArray[np.float64] | None:
        """Return the translation onto the reference: zero unless it explains much of their difference."""
        size = compute_fitted_size(static.shape[1], static.shape[0], _REGISTRATION_SIDE_PX)
        reference, current = (
            cv2.GaussianBlur(cv2.cvtColor(resize_image(each, size), cv2.COLOR_RGB2GRAY), (0, 0), 1)
            for each in (self._rgb, rgb)
        )
        radius = max(round(_MAX_SHIFT * min(size)), 1)
        interior, weights = np.s_[radius:-radius, radius:-radius], resize_image(static.view(np.uint8), size)
        correlation = cv2.matchTemplate(
            reference, current[interior], cv2.TM_CCOEFF_NORMED, mask=weights[interior]
        )
        mismatch = 1 - np.nan_to_num(correlation, posinf=0, neginf=0)
        # Every shift along a featureless wing fits equally well, so the smallest is preferred.
        cost = mismatch * (1 + 0.02 * np.hypot(*np.indices(mismatch.shape) - radius))
        y, x = divmod(int(np.argmin(cost)), 2 * radius + 1)
        if mismatch[y, x] > _MAX_MISMATCH or not (0 < x < 2 * radius and 0 < y < 2 * radius):
            return None
        if mismatch[y, x] >= 0.7 * mismatch[radius, radius]:
            return np.zeros(2)
        offsets = [_find_vertex(*mismatch[y, x - 1 : x + 2]), _find_vertex(*mismatch[y - 1 : y + 2, x])]
        return np.asarray((np.add([x, y], offsets) - radius) * static.shape[1] / size[0])


def snap_mask_to_edges(rgb: Pixels, wing: Mask) -> Mask:
    """Return `wing` without holes, and with its boundary moved to the strongest nearby edge in `rgb`."""
    contours, _ = cv2.findContours(wing.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros(wing.shape, np.uint8), contours, -1, 1, cv2.FILLED) > 0
    depth_px, uncertainty_px = _compute_distance_px(~filled), _compute_uncertainty_px(wing)
    markers = np.zeros(wing.shape, np.int32)
    markers[_compute_distance_px(filled) > uncertainty_px] = 2
    markers[depth_px > min(uncertainty_px, 0.6 * float(depth_px.max()))] = 1
    border = ((1, 1), (1, 1))  # OpenCV marks the image border as a boundary
    regions = cv2.watershed(np.pad(rgb, (*border, (0, 0)), mode="edge"), np.pad(markers, border))[1:-1, 1:-1]
    # Watershed leaves boundary pixels unassigned. Each joins the region whose local colour is nearer.
    colours = rgb.astype(np.float32)
    distances = []
    for region in (1, 2):
        weight = (regions == region).astype(np.float32)
        mean = cv2.blur(colours * weight[..., None], (5, 5)) / (cv2.blur(weight, (5, 5))[..., None] + 1e-6)
        distances.append(np.abs(colours - mean).sum(axis=2))
    return np.asarray((regions == 1) | ((regions < 0) & (distances[0] < distances[1])))


def _find_vertex(left: float, middle: float, right: float) -> float:
    """Return the offset of the vertex of the parabola through three evenly spaced values."""
    return float(np.clip((left - right) / (2 * max(left - 2 * middle + right, 1e-9)), -0.5, 0.5))


def _translate(image: cv2.typing.MatLike, shift: NDArray[np.float64]) -> cv2.typing.MatLike:
    transform = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(image, transform, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _compute_distance_px(mask: Mask) -> NDArray[np.float32]:
    """Return each pixel's distance to the nearest pixel of `mask`."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(distance, np.float32)


def _compute_uncertainty_px(mask: Mask) -> float:
    return float(max(_EDGE_UNCERTAINTY * max(mask.shape), 3))
