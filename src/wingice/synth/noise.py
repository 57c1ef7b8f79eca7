"""Tileable procedural textures, cached per process and sampled at arbitrary coordinates."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from wingice.synth.maths import Array, Rng, choose_uniform, sample_texture

TEXTURE_SIDE_PX = 512


def _make_spectral_noise(rng: Rng, gain: Callable[[Array], Array]) -> Array:
    cycles = (
        np.hypot(np.fft.fftfreq(TEXTURE_SIDE_PX)[:, None], np.fft.rfftfreq(TEXTURE_SIDE_PX)) * TEXTURE_SIDE_PX
    )
    spectrum = (
        np.fft.rfft2(rng.standard_normal((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX))) * gain(cycles) * (cycles > 0)
    )
    field: Array = np.fft.irfft2(spectrum)
    return np.asarray(field / field.std())


def _stamp_shapes(rng: Rng, count: int, shape: Callable[[Array, Array], Array], radius: int) -> Array:
    """Return the pointwise maximum of `count` shapes at random positions, with periodic boundaries."""
    y, x = np.mgrid[-radius:radius, -radius:radius].astype(np.float32)
    stamps = [shape(x, y) for _ in range(48)]
    side = 2 * radius
    canvas = np.zeros((TEXTURE_SIDE_PX + side, TEXTURE_SIDE_PX + side), np.float32)
    for index, (row, column) in enumerate(rng.integers(TEXTURE_SIDE_PX, size=(count, 2))):
        patch = canvas[row : row + side, column : column + side]
        np.maximum(patch, stamps[index % len(stamps)], out=patch)
    canvas[:side] = np.maximum(canvas[:side], canvas[TEXTURE_SIDE_PX:])
    canvas[:, :side] = np.maximum(canvas[:, :side], canvas[:, TEXTURE_SIDE_PX:])
    return canvas[:TEXTURE_SIDE_PX, :TEXTURE_SIDE_PX]


def _make_domes(rng: Rng, count: int, smallest: float, largest: float, power: float = 1) -> Array:
    def dome(x: Array, y: Array) -> Array:
        radius = smallest + (largest - smallest) * rng.random() ** power
        return np.asarray(np.sqrt(np.maximum(radius**2 - x * x - y * y, 0)) / largest)

    return _stamp_shapes(rng, count, dome, int(largest) + 1)


def _warp_texture(rng: Rng, texture: Array, texels: float) -> Array:
    y, x = np.mgrid[:TEXTURE_SIDE_PX, :TEXTURE_SIDE_PX].astype(np.float32)
    displacement = (
        np.roll(
            _get_texture("fbm")[:TEXTURE_SIDE_PX, :TEXTURE_SIDE_PX], int(rng.integers(TEXTURE_SIDE_PX)), 0
        )
        * texels
    )
    return cv2.remap(
        np.float32(1) * texture, x + displacement, y + displacement.T, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )


def _make_lumps(rng: Rng) -> Array:
    """Superimpose domes at two scales."""
    height = _make_domes(rng, 1100, 6, 17) + 0.33 * _make_domes(rng, 5000, 2.5, 6.5)
    return _warp_texture(rng, height, 2.0) / 1.33


def _make_feathers(rng: Rng) -> Array:
    """Stamp wedges that widen and rise towards -x (upstream)."""

    def feather(x: Array, y: Array) -> Array:
        size = rng.uniform(0.3, 1)
        along = (22 * size - x) / (44 * size)
        profile = np.clip(along, 0, 1) ** 0.8 * np.sqrt(np.clip((1 - along) * 5, 0, 1))
        return np.asarray(np.sqrt(np.maximum(profile**2 - (y / (10 * size)) ** 2, 0)) * size * 1.2)

    return _warp_texture(rng, _stamp_shapes(rng, 1500, feather, 23), 1.2)


def _make_cells(rng: Rng) -> Array:
    """Return warped Voronoi cells, each with a uniform value in [0, 1]."""
    seeds = np.ones((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX), np.uint8)
    seeds[tuple(rng.integers(TEXTURE_SIDE_PX, size=(2, 260)))] = 0
    values = np.pad(rng.random((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX), np.float32), 64, "wrap")
    seeds = np.pad(seeds, 64, "wrap")
    _, nearest = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return _warp_texture(rng, values[seeds == 0][nearest - 1][64:-64, 64:-64], 2.5)


def _make_strokes(rng: Rng, count: int, length: float) -> Array:
    canvas = np.zeros((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX), np.uint8)
    starts = rng.uniform(0, TEXTURE_SIDE_PX, (count, 2))
    ends = starts + rng.normal(0, length, (count, 2))
    for start, end in zip(starts.astype(int).tolist(), ends.astype(int).tolist(), strict=True):
        cv2.line(canvas, start, end, int(rng.integers(70, 255)), 1, cv2.LINE_AA)
    return canvas / 255


def random_text(rng: Rng) -> str:
    """Return a stencil word or registration-like code."""
    words = ("NO STEP", "FUEL", "DO NOT WALK", "STA", "RUN", "Figure", "TEST", "Heater", "Slat", "EXIT")
    code = "".join(chr(letter) for letter in rng.integers(65, 91, 2))
    return choose_uniform(rng, (choose_uniform(rng, words), f"{code}-{rng.integers(10, 99999)}"))


def _make_text(rng: Rng) -> Array:
    canvas = np.zeros((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX), np.uint8)
    for row in range(40, TEXTURE_SIDE_PX, 64):
        corner = (int(rng.integers(300)), row)
        cv2.putText(canvas, random_text(rng), corner, cv2.FONT_HERSHEY_DUPLEX, 0.9, 255, 2, cv2.LINE_AA)
    return canvas / 255


def _make_blocks(rng: Rng) -> Array:
    """Draw overlapping rectangles and discs, used for equipment, buildings and fields."""
    canvas = np.full((TEXTURE_SIDE_PX, TEXTURE_SIDE_PX), 0.5, np.float32)
    for size in np.geomspace(150, 7, 420):
        x, y, width, height = (int(v) for v in rng.random(4) * (TEXTURE_SIDE_PX, TEXTURE_SIDE_PX, size, size))
        if rng.random() < 0.1:
            cv2.circle(canvas, (x, y), width // 4, rng.random(), -1)
        else:
            cv2.rectangle(canvas, (x - width, y - height // 2), (x, y + height // 2), rng.random(), -1)
    return canvas


# name: (builder, texels per feature). "smooth" and "fbm" are standard normal; the rest run from 0 to 1.
_TEXTURES: dict[str, tuple[Callable[[Rng], Array], float]] = {
    "smooth": (lambda rng: _make_spectral_noise(rng, lambda f: np.exp(-((f / 36) ** 2))), 8),
    "fbm": (lambda rng: _make_spectral_noise(rng, lambda f: (f * f + 16) ** -0.72), 64),
    "rough": (lambda rng: _make_spectral_noise(rng, lambda f: (f * f + 64) ** -0.45), 32),
    "lumps": (_make_lumps, 22),
    "feathers": (_make_feathers, 14),
    "drops": (lambda rng: _warp_texture(rng, _make_domes(rng, 650, 2, 10, 3), 1.0), 14),
    "cells": (_make_cells, 32),
    "scratches": (lambda rng: _make_strokes(rng, 160, 35), 64),
    "crystals": (lambda rng: _make_strokes(rng, 9000, 4), 8),
    "needles": (lambda rng: cv2.GaussianBlur(_make_strokes(rng, 2200, 16), (5, 5), 1.1) * 1.6, 12),
    "text": (_make_text, 24),
    "blocks": (_make_blocks, 64),
}


@cache
def _get_texture(name: str) -> Array:
    built = _TEXTURES[name][0](np.random.default_rng(list(name.encode())))
    return np.pad(built.astype(np.float32), (0, 2), "wrap")


class Noise:
    """Samples textures, each time at a new random offset. Equal generator states give equal fields."""

    def __init__(self, rng: Rng) -> None:
        self._rng = rng

    def __call__(self, name: str, x: Array, y: Array, size: float, size_y: float | None = None) -> Array:
        """Sample texture `name` with feature size `size` in x and `size_y` (default `size`) in y."""
        tiles = _TEXTURES[name][1] / TEXTURE_SIDE_PX
        x = x * (tiles / size) + self._rng.random()
        y = y * (tiles / (size_y or size)) + self._rng.random()
        return sample_texture(
            _get_texture(name), (x - np.floor(x)) * TEXTURE_SIDE_PX, (y - np.floor(y)) * TEXTURE_SIDE_PX
        )

    def sample_1d(self, name: str, y: Array, size: float) -> Array:
        """Sample texture `name` along one axis."""
        return self(name, y * 0.07, y, size)
