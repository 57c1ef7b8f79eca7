"""Screen-space tools for drawing a deposit on a photographed surface. Colours are display-referred, 0 to 1."""

import math

import cv2
import numpy as np

from wingice.imaging.decode import Pixels
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    choose_weighted,
    compute_gradients,
    log_uniform,
    shift_image,
    smoothstep,
)
from wingice.synth.noise import Noise
from wingice_training.views import choose_pixel

_EXTENT_WEIGHTS = {"whole": 2, "patches": 3, "half": 3, "band": 2.5, "blob": 1.5, "wiped": 1.5}


class Canvas:
    """An image, the surface in it that may be covered, and one random light and texture orientation.

    `feature_px` is the size of a lump or droplet; `u` and `v` are pixel coordinates along and across the
    texture direction, from a random point of the surface.
    """

    def __init__(self, rgb: Pixels, surface: Array, rng: Rng) -> None:
        self.rng, self.noise = rng, Noise(rng)
        self.rgb: Array = rgb.astype(np.float32) * np.float32(1 / 255)
        self.surface: Array = surface.astype(np.float32)
        self.size_px = math.sqrt(np.count_nonzero(surface))
        self.feature_px = max(self.size_px * log_uniform(rng, 0.006, 0.055), 2.2)
        coordinates = np.indices(surface.shape, np.float32)
        self.y: Array = coordinates[0]
        self.x: Array = coordinates[1]
        row, column = choose_pixel(surface, rng)
        angle = rng.uniform(0, 2 * math.pi)
        self.u: Array = (self.x - column) * math.cos(angle) + (self.y - row) * math.sin(angle)
        self.v: Array = (self.y - row) * math.cos(angle) - (self.x - column) * math.sin(angle)
        azimuth = rng.normal(-math.pi / 2, 1.0)
        self.light_x, self.light_y = math.cos(azimuth), math.sin(azimuth)
        self.grey: Array = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    def sample_noise(self, name: str, size_px: float, stretch: float = 1) -> Array:
        return self.noise(name, self.u, self.v, size_px * stretch, size_px)

    def sample_grain(self, sigma_px: float) -> Array:
        """Return standard normal noise with a correlation length of `sigma_px`."""
        grain = blur(self.rng.standard_normal(self.grey.shape, np.float32), sigma_px)
        return np.asarray(grain / grain[::7, ::7].std())

    def sample_extent(self, kind: str | None = None) -> Array:
        """Return a field that is positive where a deposit lies, and about 1 well inside it."""
        uniform, size_px = self.rng.uniform, self.size_px
        kind = kind or choose_weighted(self.rng, _EXTENT_WEIGHTS)
        clouds = self.sample_noise("fbm", size_px * uniform(0.3, 1.2), log_uniform(self.rng, 1, 3))
        if kind == "whole":
            field = clouds * uniform(0.2, 0.6) + uniform(0.6, 1.2)
        elif kind == "patches":
            field = clouds * uniform(0.6, 1.2) + uniform(-0.5, 0.6)
        elif kind == "half":
            field = self.v / (size_px * uniform(0.06, 0.3)) + clouds * uniform(0.05, 0.6) + 0.3
        elif kind == "band":
            half_width_px = size_px * log_uniform(self.rng, 0.03, 0.22)
            field = 1.3 - np.abs(self.v) * (1.3 / half_width_px) + clouds * uniform(0.05, 0.35)
        elif kind == "blob":
            radius_px = size_px * log_uniform(self.rng, 0.06, 0.3)
            field = 1.5 - np.hypot(self.u / uniform(1, 2.5), self.v) * (1.5 / radius_px) + clouds * 0.3
        else:  # Partly cleared by a glove or a broom.
            strokes = self.sample_noise("smooth", size_px * uniform(0.04, 0.25), uniform(3, 12))
            field = strokes * 2.5 + uniform(1, 3) + clouds * 0.4
        return np.asarray(np.minimum(field, 1.5), np.float32)

    def estimate_white(self) -> Array:
        """Return [H,W,3]: the colour of a white matt surface under this image's light and shade."""
        uniform, small = self.rng.uniform, self.rgb[::8, ::8]
        level = np.clip(np.percentile(small.max(axis=2), 92) * uniform(0.92, 1.35), uniform(0.4, 0.8), 0.97)
        cast = small.mean(axis=(0, 1)) + 0.05
        colour = (cast / cast.mean()) ** uniform(0, 0.3)
        if np.ptp(small, axis=2).mean() > 0.008:  # Ice in shade is lit by the sky.
            colour = colour * (1 + np.array([-1, -0.25, 0.8]) * uniform(-0.03, 0.07))
        shade = blur(self.grey, max(self.size_px * uniform(0.02, 0.1), 3)) + 0.08
        shade = (shade / float(np.percentile(shade[::8, ::8], 70))) ** uniform(0.1, 0.55)
        return np.asarray(np.minimum(shade, 1.1)[..., None] * (colour * level).astype(np.float32))

    def compute_slope(self, height_px: Array) -> tuple[Array, Array]:
        """Return the slope towards the light, from -1 to 1, and the steepness."""
        slope_x, slope_y = compute_gradients(height_px)
        steepness = cv2.magnitude(slope_x, slope_y)
        return -(slope_x * self.light_x + slope_y * self.light_y) / np.sqrt(1 + steepness**2), steepness

    def compute_highlights(self, height_px: Array, roughness: float) -> Array:
        """Return 0 to 1: where a glossy surface of this height reflects the light into the camera."""
        slope_x, slope_y = compute_gradients(height_px)
        tilt = self.rng.uniform(0.3, 0.8)
        error = (slope_x + tilt * self.light_x) ** 2 + (slope_y + tilt * self.light_y) ** 2
        return np.asarray(np.exp(-np.minimum(error / roughness**2, 20)), np.float32)

    def refract(self, height_px: Array, distance_px: float) -> Array:
        slope_x, slope_y = compute_gradients(height_px)
        map_x, map_y = self.x + slope_x * distance_px, self.y + slope_y * distance_px
        return cv2.remap(self.rgb, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def cast_shadow(self, cover: Array, distance_px: float, strength: float) -> None:
        shadow = shift_image(cover, self.light_x * distance_px, self.light_y * distance_px)
        self.rgb *= (1 - strength * blur(shadow, max(distance_px * 0.6, 0.6)) * self.surface)[..., None]

    def blend(self, colour: Array, alpha: Array) -> None:
        alpha = np.clip(alpha, 0, 1).astype(np.float32)
        colour = np.ascontiguousarray(np.broadcast_to(colour, self.rgb.shape), np.float32)
        self.rgb = cv2.blendLinear(colour, self.rgb, alpha, 1 - alpha)

    def threshold_cover(self, field: Array, softness: float = 0.04) -> Array:
        return smoothstep(field, -softness, softness) * self.surface

    def to_pixels(self) -> Pixels:
        return np.asarray(cv2.convertScaleAbs(np.maximum(self.rgb, 0), alpha=255), np.uint8)
