"""Array helpers. Vectors and colours are planar, (3, ...), which NumPy broadcasts several times faster."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.synth.labels import ByteArray

Array = NDArray[Any]
Rng = np.random.Generator


def vec(*values: float) -> Array:
    """Return a column vector that broadcasts over a (3, n) array."""
    return np.array(values, np.float32)[:, None]


def dot(a: Array, b: Array) -> Array:
    result: Array = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return result


def normalize(a: Array) -> Array:
    result: Array = a * (1 / np.sqrt(dot(a, a) + 1e-30))
    return result


def compute_direction(azimuth_deg: float, elevation_deg: float) -> Array:
    """Azimuth 0 is upstream (-x), 90 is along the span (+y); z is up."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    flat = math.cos(elevation)
    return vec(-math.cos(azimuth) * flat, math.sin(azimuth) * flat, math.sin(elevation))


def smoothstep(x: Array, start: float, end: float) -> Array:
    """Return the Hermite ramp from 0 at `start` to 1 at `end`. `end` may be less than `start`."""
    t = np.clip((x - start) * (1 / (end - start)), 0, 1)
    result: Array = t * t * (3 - 2 * t)
    return result


def gaussian(x: Array) -> Array:
    result: Array = np.exp(-np.minimum(x * x, 30))
    return result


def mix(a: Array | float, b: Array | float, weight: Array | float) -> Array:
    return np.asarray(a + (b - a) * weight, np.float32)


def distance_to_multiple(x: Array, period: float) -> Array:
    """Return the distance from `x` to the nearest multiple of `period`."""
    result: Array = np.abs(x - np.rint(x * (1 / period)) * period)
    return result


def compute_line_coverage(distance: Array, width: float, pixel: Array | float) -> Array:
    """Return the anti-aliased coverage of a line of `width` at `distance`, for a `pixel` footprint."""
    result: Array = np.clip((width / 2 - distance) / pixel + 0.5, 0, 1) * np.minimum(width / pixel, 1)
    return result


def blur(image: Array, sigma_px: float) -> Array:
    if sigma_px > 2.5:
        side = int(sigma_px * 2.45) | 1
        return cv2.blur(cv2.blur(image, (side, side)), (side, side))
    side = int(sigma_px * 5) | 1
    return cv2.GaussianBlur(image, (max(side, 3),) * 2, sigma_px)


def blur_planes(planes: Array, sigma_px: float) -> Array:
    return np.stack([blur(plane, sigma_px) for plane in planes])


def compute_gradients(image: Array) -> tuple[Array, Array]:
    """Return the x and y derivatives, per pixel."""
    return (
        cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1, scale=0.5),
        cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1, scale=0.5),
    )


def shift_image(image: Array, dx_px: float, dy_px: float) -> Array:
    """Return the image translated by (-dx_px, -dy_px), with replicated borders."""
    matrix = np.array([[1, 0, -dx_px], [0, 1, -dy_px]], np.float32)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def sample_texture(texture: Array, x: Array, y: Array) -> Array:
    """Sample `texture` bilinearly at coordinates of any shape. Channels, if any, form the first axis."""
    count, row = x.size, 1024  # cv2.remap takes only two-dimensional maps, with sides under 32767.
    maps = np.zeros((2, (count // row + 1) * row), np.float32)
    maps[0, :count], maps[1, :count] = x.ravel(), y.ravel()
    map_x, map_y = maps.reshape(2, -1, row)
    samples = cv2.remap(texture, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if texture.ndim == 2:
        return samples.ravel()[:count].reshape(x.shape)
    return np.stack([plane.ravel()[:count].reshape(x.shape) for plane in cv2.split(samples)])


def scatter(planes: Array, pixels: Array, values: Array) -> None:
    """Write (3, n) values at flat pixel indices of contiguous planes."""
    for plane, value in zip(planes, values, strict=True):
        plane.reshape(-1)[pixels] = value


def tone_map(radiance: Array) -> Array:
    """Apply a camera response curve with a toe and a shoulder; the result lies in [0, 1]."""
    level = np.sqrt(1 - np.exp(-np.clip(radiance, 0, 20)))
    result: Array = level * (0.55 + level * (1.05 - 0.6 * level))
    return result


def radiance_to_rgb(radiance: Array) -> ByteArray:
    return np.asarray(cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in tone_map(radiance)]))


def rgb_to_radiance(rgb: ByteArray) -> Array:
    radiance = np.linspace(0, 2.5, 1024) ** 2
    table = np.interp(np.linspace(0, 1, 256), tone_map(radiance), radiance).astype(np.float32)
    return np.stack([cv2.LUT(plane, table) for plane in cv2.split(rgb)])


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def choose_uniform[T](rng: Rng, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def choose_weighted(rng: Rng, weights: Mapping[str, float]) -> str:
    probabilities = np.array(list(weights.values()), float)
    return list(weights)[int(rng.choice(len(probabilities), p=probabilities / probabilities.sum()))]


def random_tint(rng: Rng, spread: float) -> Array:
    """Return a near-white RGB gain that varies mainly in colour temperature."""
    warmth, green = rng.normal(0, spread), rng.normal(0, spread / 4)
    return vec(math.exp(warmth), math.exp(green), math.exp(-warmth))


def random_livery(rng: Rng) -> Array:
    """Return a paint colour as linear reflectance."""
    colours = (
        (0.55, 0.02, 0.02), (0.02, 0.05, 0.3), (0.01, 0.02, 0.09), (0.8, 0.55, 0.02), (0.8, 0.18, 0.02),
        (0.02, 0.2, 0.07), (0.05, 0.3, 0.6), (0.02, 0.02, 0.02), (0.25, 0.02, 0.06), (0.2, 0.22, 0.25),
    )  # fmt: skip
    return vec(*choose_uniform(rng, colours)) * rng.uniform(0.7, 1.15)
