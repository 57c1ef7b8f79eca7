"""Geometric changes to an image together with its labels."""

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.domain.assessment import BACKGROUND, ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.imaging.window import resize_image

type View = tuple[Pixels, Pixels]  # an RGB image and its labels


def choose_pixel(mask: Mask, rng: np.random.Generator, stride: int = 4) -> tuple[int, int]:
    """Return the row and column of a random pixel of `mask[::stride, ::stride]`, which must not be empty."""
    points = np.argwhere(mask[::stride, ::stride])
    row, column = stride * points[rng.integers(len(points))]
    return int(row), int(column)


def _warp_view(
    rgb: Pixels, labels: Pixels, matrix: NDArray[np.float64], size: tuple[int, int], interpolation: int
) -> View:
    warped_rgb = cv2.warpAffine(rgb, matrix, size, flags=interpolation, borderMode=cv2.BORDER_REFLECT)
    warped_labels = cv2.warpAffine(
        labels, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(warped_rgb, np.uint8), np.asarray(warped_labels, np.uint8)


def reframe_view(
    rgb: Pixels,
    labels: Pixels,
    area_px: int,
    rng: np.random.Generator,
    zoom: float | None = None,
    aspect: float | None = None,
) -> View:
    """Zoom, rotate, mirror and shear into a frame of about `area_px`. A parameter left as None is random."""
    height, width = labels.shape
    angle = rng.choice([0, 90, 180, 270, rng.uniform(0, 360)], p=[0.5, 0.1, 0.05, 0.1, 0.25])
    angle = np.radians(angle + rng.normal(0, 6))
    aspect = aspect or np.clip((width / height) ** np.cos(2 * angle) * np.exp(rng.normal(0, 0.2)), 0.5, 2.1)
    size = round((area_px * aspect) ** 0.5), round((area_px / aspect) ** 0.5)
    zoom = zoom or np.exp(rng.uniform(-0.3, 0.75) if rng.random() < 0.6 else rng.uniform(-0.05, 0.15))
    scale = zoom * (area_px / (width * height)) ** 0.5
    subject = labels == ICE if ICE in labels[::4, ::4] and rng.random() < 0.6 else labels != BACKGROUND
    image_centre = np.array([width, height]) / 2
    target = np.array(choose_pixel(subject, rng)[::-1]) if subject[::4, ::4].any() else image_centre
    centre = image_centre * (1 + rng.normal(0, 0.06, 2)) + (target - image_centre) * max(1 - 1 / zoom, 0)

    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * rotation @ (np.eye(2) + rng.normal(0, 0.08, (2, 2)))
    linear[0] *= rng.choice([-1, 1])
    if scale < 0.7:
        rgb = np.asarray(cv2.GaussianBlur(rgb, (0, 0), 0.35 / scale))
    matrix = np.column_stack([linear, np.array(size) / 2 - linear @ centre])
    return _warp_view(rgb, labels, matrix, size, cv2.INTER_LINEAR)


def jitter_view(rgb: Pixels, labels: Pixels, rng: np.random.Generator) -> View:
    """Apply the small zoom, rotation and shift of a camera that was mounted again."""
    height, width = labels.shape
    zoom = float(np.exp(rng.uniform(-0.08, 0.15)))
    matrix = np.array(cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 3), zoom), float)
    matrix[:, 2] += rng.normal(0, 0.03, 2) * (width, height)
    return _warp_view(rgb, labels, matrix, (width, height), cv2.INTER_CUBIC)


def resize_labels(labels: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def resize_view(rgb: Pixels, labels: Pixels, size: tuple[int, int]) -> View:
    return resize_image(rgb, size), resize_labels(labels, size)
