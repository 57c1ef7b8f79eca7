"""Rasterises the shapes that supervision's readers omit. As in supervision, a shape includes its boundary."""

import cv2
import numpy as np
import supervision
from numpy.typing import ArrayLike

from wingice.errors import InvalidInput
from wingice.imaging.encode import Mask
from wingice_training.finetuning.formats.common import Size


def draw_polygon(points: ArrayLike, size: Size) -> Mask:
    corners = np.asarray(points, float).reshape(-1, 2)
    if len(corners) < 3 or not np.isfinite(corners).all():
        raise InvalidInput("A polygon has fewer than three usable points.")
    return supervision.polygon_to_mask(np.round(corners), size) > 0


def draw_ellipse(centre: ArrayLike, radii: tuple[float, float], rotation_deg: float, size: Size) -> Mask:
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return draw_rotated_polygon(
        np.column_stack([np.cos(angles), np.sin(angles)]) * radii, centre, rotation_deg, size
    )


def draw_rotated_polygon(offsets: ArrayLike, centre: ArrayLike, rotation_deg: float, size: Size) -> Mask:
    """Draw the polygon of `offsets` from `centre`, rotated clockwise."""
    return draw_polygon(
        np.asarray(offsets) @ cv2.getRotationMatrix2D((0, 0), rotation_deg, 1)[:, :2] + centre, size
    )


def paste_patch(patch: Mask, left: int, top: int, size: Size) -> Mask:
    move = np.array([[1.0, 0, left], [0, 1, top]])
    return np.asarray(cv2.warpAffine(patch.astype(np.uint8), move, size, flags=cv2.INTER_NEAREST)) > 0


def make_no_area_error(name: str, kind: str) -> InvalidInput:
    return InvalidInput(
        f"{name!r} is drawn as a {kind}, which has no area. Draw it as a polygon, or remove it."
    )
