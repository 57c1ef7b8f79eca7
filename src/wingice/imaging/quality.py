"""Image quality rules: whether an image is good enough to report that no ice was seen."""

import cv2
import numpy as np
from cv2.typing import MatLike

from wingice.domain.assessment import Reason
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask

# Grey levels. The flattest of 106 real photographs spans 106, and half that with a stop less light.
_MIN_HIGHLIGHT = 40
_MAX_SHADOW = 215
_MIN_RANGE = 48
_MIN_RANGE_TO_SHADOW_RATIO = 0.5  # fog lifts the darkest greys
# On the wing alone, which may well be black or white: only a silhouette or a burnt-out surface fails.
_MIN_WING_HIGHLIGHT = 20
_MAX_WING_SHADOW = 252
# Blurring divides a real photograph's gradients by over 1.6, and by under 1.45 if it had 1% blur already.
_MIN_GRADIENT_RATIO = 1.45
_ANALYSIS_PIXEL_COUNT = 224 * 128


def find_quality_defects(pixels: Pixels, inside: Mask, wing: Mask | None = None) -> list[Reason]:
    """Return the defects of the region `inside`, or of the `wing` in it. The masks may have any size."""
    height, width = pixels.shape[:2]
    scale = min((_ANALYSIS_PIXEL_COUNT / (width * height)) ** 0.5, 1)
    size = max(round(width * scale), 2), max(round(height * scale), 2)
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    region = _resize_mask(size, inside)
    shadow, highlight = _compute_quantiles(grey, region, 0.005, 0.995)
    if highlight < _MIN_HIGHLIGHT:
        return ["too_dark"]
    if shadow > _MAX_SHADOW:
        return ["overexposed"]
    if highlight - shadow < max(_MIN_RANGE, _MIN_RANGE_TO_SHADOW_RATIO * shadow):
        return ["low_contrast"]
    if wing is not None and cv2.countNonZero(surface := _resize_mask(size, wing)):
        shadow, highlight = _compute_quantiles(grey, surface, 0.1, 0.9)
        if highlight < _MIN_WING_HIGHLIGHT:
            return ["too_dark"]
        if shadow > _MAX_WING_SHADOW:
            return ["overexposed"]
        # A sharp caption or window frame must not hide that the wing is blurred.
        region = cv2.bitwise_and(cv2.dilate(surface, np.ones((15, 15), np.uint8)), region)
    return ["blurred"] if _is_blurred(grey, region) else []


def _is_blurred(grey: MatLike, region: MatLike) -> bool:
    """Blurring flattens sharp edges and leaves blurred ones much as they were (Crete et al., 2007).

    Each direction is tried, since shake leaves the edges along it sharp. One with no edges is ignored.
    """
    blurred = cv2.GaussianBlur(grey, (0, 0), 1.5)
    whole, first, second = slice(None), slice(None, -1), slice(1, None)
    neighbours = [
        ((whole, first), (whole, second)),
        ((first, whole), (second, whole)),
        ((first, first), (second, second)),
        ((first, second), (second, first)),
    ]
    gradients = np.array(
        [
            [
                _compute_quantiles(cv2.absdiff(image[a], image[b]), region[a], 0.995)[0]
                for image in (grey, blurred)
            ]
            for a, b in neighbours
        ]
    )
    before, after = gradients[gradients[:, 1] >= 0.18 * gradients[:, 1].max()].T
    return bool((before < _MIN_GRADIENT_RATIO * after).any())


def _resize_mask(size: tuple[int, int], mask: Mask) -> MatLike:
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)


def _compute_quantiles(values: MatLike, inside: MatLike, *quantiles: float) -> list[int]:
    counts = np.cumsum(cv2.calcHist([values], [0], inside, [256], [0, 256]))
    return [int(np.searchsorted(counts, quantile * counts[-1])) for quantile in quantiles]
