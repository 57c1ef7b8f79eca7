"""Ice, and things that resemble it, added to a labelled image of an aircraft surface."""

import math
from collections.abc import Callable, Mapping

import cv2
import numpy as np

from research.segmentation.canvas import Canvas
from research.segmentation.deposits import DEPOSITS
from research.segmentation.distractors import DISTRACTORS
from wingice.domain.assessment import ICE, UNLABELLED, WING
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.synth.maths import Array, Rng, blur
from wingice.synth.paste import match_saturation
from wingice_training.labels import AIRFRAME
from wingice_training.views import View, choose_pixel

MIN_SURFACE_SHARE = 0.01
# Mean change in grey levels, with texture counted three times, below which added ice is left unlabelled.
_MIN_VISIBLE_CHANGE = 14


def get_surface(labels: Pixels) -> Mask:
    surface: Mask = (labels == WING) | (labels == AIRFRAME)
    return surface


def has_surface(labels: Pixels) -> bool:
    return bool(get_surface(labels[::4, ::4]).mean() >= MIN_SURFACE_SHARE)


def _choose_function[F: Callable[..., object]](weights: Mapping[F, float], rng: Rng) -> F:
    probabilities = np.array(list(weights.values())) / sum(weights.values())
    return list(weights)[rng.choice(len(weights), p=probabilities)]


def _label_ice(labels: Pixels, cover: Array, before: Pixels, after: Pixels) -> Pixels:
    """Return `labels` with ICE where the cover is visible, and UNLABELLED where it is not."""
    difference = cv2.subtract(after[..., 1], before[..., 1], dtype=cv2.CV_32F)
    change = np.abs(difference) + 2 * np.abs(difference - blur(difference, 2.4))
    solid = (cover > 0.5).astype(np.float32)
    is_visible = blur(change * solid, 8) > _MIN_VISIBLE_CHANGE * blur(solid, 8)
    labels = np.where(cover > 0.3, np.uint8(UNLABELLED), labels)
    return np.where((solid > 0) & is_visible, np.uint8(ICE), labels)


def add_deposit(rgb: Pixels, labels: Pixels, texture_rgb: Pixels, rng: Rng) -> View:
    """Draw one of `DEPOSITS` on the surface. `texture_rgb`, of the same size, supplies its fine detail."""
    grey = texture_rgb[..., 1].astype(np.float32)
    texture = grey - blur(grey, rng.uniform(3, 12))
    canvas = Canvas(rgb, get_surface(labels), rng)
    cover = _choose_function(DEPOSITS, rng)(canvas, np.clip(texture / (texture.std() + 1e-3), -3, 3))
    iced = match_saturation(canvas.to_pixels(), rgb)
    return iced, _label_ice(labels, cover, rgb, iced)


def add_distractor(rgb: Pixels, labels: Pixels, rng: Rng) -> Pixels:
    canvas = Canvas(rgb, get_surface(labels), rng)
    _choose_function(DISTRACTORS, rng)(canvas)
    return match_saturation(canvas.to_pixels(), rgb)


def cut_patch(mask: Mask, rng: Rng) -> Mask:
    """Return the whole of `mask`, or its intersection with an ellipse or a box around one of its pixels."""
    if rng.random() < 0.5:
        return mask
    points = np.argwhere(mask[::2, ::2]) * 2
    row, column = choose_pixel(mask, rng, stride=2)
    width, height = (int(np.ptp(points, axis=0).max() * rng.uniform(0.1, 0.4)) + 8 for _ in range(2))
    window = np.zeros(mask.shape, np.uint8)
    if rng.random() < 0.7:
        cv2.ellipse(window, (column, row), (width, height), rng.uniform(0, 180), 0, 360, 1, -1)
    else:
        cv2.rectangle(window, (column - width, row - height), (column + width, row + height), 1, -1)
    return mask & (window > 0)


def paste_patch(
    rgb: Pixels, patch_rgb: Pixels, patch_mask: Mask, centre: tuple[float, float], width_px: float,
    angle_deg: float = 0, feather_px: float = 0.6,
) -> tuple[Pixels, Array]:  # fmt: skip
    """Paste the masked pixels with their longer side scaled to `width_px`; return the image and the alpha."""
    left, top, width, height = cv2.boundingRect(patch_mask.astype(np.uint8))
    box = slice(top, top + height), slice(left, left + width)
    scale = width_px / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    patch = cv2.resize(patch_rgb[box], size, interpolation=interpolation)
    alpha = cv2.resize(patch_mask[box].astype(np.float32), size, interpolation=interpolation)
    matrix = np.array(cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle_deg, 1))
    matrix[:, 2] += np.rint(np.subtract(centre, np.divide(size, 2)))
    patch = cv2.warpAffine(patch, matrix, rgb.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    alpha = np.clip(blur(cv2.warpAffine(alpha, matrix, rgb.shape[1::-1]), feather_px), 0, 1)
    return np.asarray(cv2.blendLinear(patch, rgb, alpha, 1 - alpha), np.uint8), alpha


def _relight_patch(patch_rgb: Pixels, patch_mask: Mask, host_rgb: Pixels, rng: Rng) -> Pixels:
    """Return the patch unchanged, or in the brightness and colour of the host's light."""
    if rng.random() < 0.35:
        return patch_rgb
    small = host_rgb[::8, ::8]
    cast = small.mean(axis=(0, 1)) + 10
    tint = (cast / cast.mean()) ** rng.uniform(0, 0.5) * (1 + np.array([-1, 0, 1]) * rng.uniform(-0.02, 0.08))
    level = np.clip(np.percentile(small, 90) * rng.uniform(0.8, 1.15), 90, 230)
    gain = (level / (patch_rgb[patch_mask].mean() + 1)) ** rng.uniform(0.4, 1)
    return np.asarray(cv2.transform(patch_rgb, np.diag(tint * gain)), np.uint8)


def transplant_patch(
    rgb: Pixels, labels: Pixels, patch_rgb: Pixels, patch_mask: Mask, width_px: float, rng: Rng, is_ice: bool
) -> View:
    """Paste a patch at a random point of the surface.

    Patches that are not ice go through the same steps, so that a seam or a scan's grain predicts nothing.
    """
    row, column = choose_pixel(get_surface(labels), rng)
    angle_deg = 0 if rng.random() < 0.3 else rng.uniform(0, 360)
    feather_px = 0.5 + math.sqrt(width_px) * rng.uniform(0, 0.4) ** 2
    patch_rgb = _relight_patch(patch_rgb, patch_mask, rgb, rng)
    pasted, alpha = paste_patch(rgb, patch_rgb, patch_mask, (column, row), width_px, angle_deg, feather_px)
    pasted = match_saturation(pasted, rgb)
    if is_ice:
        return pasted, _label_ice(labels, alpha, rgb, pasted)
    return pasted, labels
