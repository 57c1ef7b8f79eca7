"""The analysed part of an image, and the mapping between it and a network's grid."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.domain.flight import Point
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask, PackedMask

type Scores = NDArray[np.float32]

# Logits are quantised to bytes, which upsample several times faster than floats.
STEPS_PER_LOGIT, ZERO_STEP = 16, 128

_CONTEXT_SHARE = (
    0.12  # margin around a region, relative to its longer side: the network needs the wing's edges
)


@dataclass(frozen=True)
class Window:
    """A box in the upright image: all of it, the caller's region with a margin, or a tile."""

    image_width: int
    image_height: int
    left: int
    top: int
    width: int
    height: int
    region: list[Point] | None = None

    @classmethod
    def from_region(cls, width: int, height: int, region: list[Point] | None = None) -> Self:
        if region is None:
            return cls(width, height, 0, 0, width, height)
        points = np.array(region) * (width, height)
        low, high = points.min(axis=0), points.max(axis=0)
        margin = max(_CONTEXT_SHARE * float((high - low).max()), 1)
        left, top = (max(math.floor(value - margin), 0) for value in low)
        right, bottom = min(math.ceil(high[0] + margin), width), min(math.ceil(high[1] + margin), height)
        return cls(width, height, left, top, right - left, bottom - top, region)

    def compute_input_size(self, pixels: int, multiple: int) -> tuple[int, int]:
        """Return the width and height in this aspect ratio, in steps of `multiple`, with about `pixels` of area."""
        cell_count = pixels / multiple**2
        aspect = min(max(self.width / self.height, 4 / cell_count), cell_count / 4)
        column_count, row_count = round(math.sqrt(cell_count * aspect)), round(math.sqrt(cell_count / aspect))
        return column_count * multiple, row_count * multiple

    def get_scale(self, size: tuple[int, int]) -> float:
        """Return output pixels per image pixel when this box is resized to `size`."""
        return max(size[0] / self.width, size[1] / self.height)

    def read_pixels(self, image: SourceImage, size: tuple[int, int]) -> Pixels:
        """Return this box at `size`, decoding at the lowest sufficient resolution."""
        with image.get_memory_lock():
            return self.crop_pixels(image.decode_pixels(self.get_scale(size)), size)

    def crop_pixels(self, pixels: Pixels, size: tuple[int, int]) -> Pixels:
        """Return this box at `size`, from the whole image decoded at any scale."""
        whole = Window.from_region(self.image_width, self.image_height)
        return resize_image(pixels[whole.get_slices(self, (pixels.shape[1], pixels.shape[0]))], size)

    def get_slices(self, part: Window, size: tuple[int, int]) -> tuple[slice, slice]:
        """Return the rows and columns that `part` occupies in an array of this box at `size`."""
        scale_x, scale_y = size[0] / self.width, size[1] / self.height
        left, top = part.left - self.left, part.top - self.top
        return (
            slice(int(top * scale_y), math.ceil((top + part.height) * scale_y)),
            slice(int(left * scale_x), math.ceil((left + part.width) * scale_x)),
        )

    def get_region_mask(self, size: tuple[int, int]) -> Mask:
        """Return which pixels of this box at `size` lie in the region."""
        if self.region is None:
            return np.ones(size[::-1], np.bool_)
        points = np.array(self.region) * (self.image_width, self.image_height) - (self.left, self.top)
        points = points * (size[0] / self.width, size[1] / self.height) - 0.5
        canvas = np.zeros(size[::-1], np.uint8)
        cv2.fillPoly(canvas, [np.round(points * 16).astype(np.int32)], 1, shift=4)
        return canvas.view(np.bool_)

    def upsample_mask(self, scores: Scores | Pixels) -> Mask:
        """Return where `scores`, a coarse grid over this box, is positive: at full size and inside the region."""
        scores = scores if scores.dtype == np.uint8 else quantise_scores(scores)
        upsampled = cv2.resize(scores, (self.width, self.height), interpolation=cv2.INTER_LINEAR)
        cv2.threshold(upsampled, ZERO_STEP - 1, 1, cv2.THRESH_BINARY, dst=upsampled)
        mask: Mask = upsampled.view(np.bool_)
        if self.region is not None:
            mask &= self.get_region_mask((self.width, self.height))
        return mask

    def pack_mask(self, mask: Mask) -> PackedMask:
        """Return a full-size mask of this box as a mask of the whole image."""
        return PackedMask.from_patch(mask, self.left, self.top, self.image_width, self.image_height)

    def project_mask(self, mask: Mask, size: tuple[int, int]) -> Mask:
        """Return a full-size mask of this box as a mask of the whole image at `size`."""
        scale_x, scale_y = size[0] / self.image_width, size[1] / self.image_height
        transform = np.array(
            [[scale_x, 0, (self.left + 0.5) * scale_x - 0.5], [0, scale_y, (self.top + 0.5) * scale_y - 0.5]]
        )
        return cv2.warpAffine(mask.view(np.uint8), transform, size, flags=cv2.INTER_NEAREST).view(np.bool_)


def quantise_scores(scores: Any, xp: ModuleType = np) -> Any:
    """Return logits as uint8, with zero at ZERO_STEP. `xp` is numpy or torch, to match `scores`."""
    return xp.asarray(xp.clip(scores * STEPS_PER_LOGIT + ZERO_STEP, 0, 255), dtype=xp.uint8)


def compute_fitted_size(width: int, height: int, longest_px: int) -> tuple[int, int]:
    """Return the size in the same aspect ratio whose longer side is at most `longest_px`."""
    scale = min(longest_px / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def decode_thumbnail(image: SourceImage, longest_px: int) -> Pixels:
    """Return the whole image at its fitted size, decoding at the lowest sufficient resolution."""
    pixels = image.decode_pixels(min(longest_px / max(image.width, image.height), 1))
    return resize_image(pixels, compute_fitted_size(image.width, image.height, longest_px))


def resize_image(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize without aliasing: halve by averaging while the result is at least `size`, then interpolate."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half_size = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = np.asarray(cv2.resize(pixels, half_size, interpolation=cv2.INTER_LINEAR))
    if pixels.shape[1::-1] == size:
        return np.ascontiguousarray(pixels)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))
