"""Overlays of masks on an image."""

import cv2
import numpy as np

from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask

ICE_RGB = (255, 0, 200)  # no wing, sky or ice has this colour
_WING_RGB = (0, 230, 255)
_TINT = 0.4


def draw_overlay(pixels: Pixels, ice: Mask, wing: Mask | None = None) -> Pixels:
    """Return the image with ice tinted and outlined, and the wing outlined. Masks have the image's size."""
    tint = np.hstack([np.eye(3) * (1 - _TINT), np.array(ICE_RGB)[:, None] * _TINT])
    overlay = pixels.copy()
    cv2.copyTo(cv2.transform(pixels, tint), ice.view(np.uint8), overlay)
    for mask, colour in ((wing, _WING_RGB), (ice, ICE_RGB)):
        if mask is not None:
            contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(overlay, contours, -1, colour, max(1, max(pixels.shape) // 900))
    return overlay
