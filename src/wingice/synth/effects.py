"""Photometric effects of cameras, codecs and scanners. None is geometric, so labels remain valid."""

from functools import cache

import cv2
import numpy as np

from wingice.synth.labels import ByteArray
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    choose_uniform,
    choose_weighted,
    log_uniform,
    radiance_to_rgb,
    random_tint,
    rgb_to_radiance,
)

LOOKS = {"sharp": 50, "video": 22, "grey": 8, "scan": 20}


@cache
def _get_white_noise() -> Array:
    return np.random.default_rng(0).standard_normal((640, 640), np.float32)


def _sample_grain(rng: Rng, height: int, width: int) -> Array:
    top, left = rng.integers(128, size=2)
    tile = _get_white_noise()[top : top + 512, left : left + 512]
    return cv2.copyMakeBorder(tile, 0, max(height - 512, 0), 0, max(width - 512, 0), cv2.BORDER_WRAP)[
        :height, :width
    ]


def _sample_low_frequency_noise(rng: Rng, height: int, width: int) -> Array:
    """Return low-frequency noise, approximately standard normal."""
    coarse = rng.standard_normal(tuple(rng.integers(2, 6, 2)), np.float32)
    return cv2.resize(cv2.resize(coarse, (32, 32), interpolation=cv2.INTER_CUBIC), (width, height))


def _add_field(image: Array, field: Array) -> ByteArray:
    planes = cv2.merge([field] * 3) if image.ndim == 3 else field
    return np.asarray(cv2.add(image, planes, dtype=cv2.CV_8U))


def add_sensor_noise(rgb: Array, rng: Rng, sigma: float) -> ByteArray:
    """Add Gaussian noise with standard deviation `sigma`, in grey levels."""
    return _add_field(rgb, _sample_grain(rng, *rgb.shape[:2]) * sigma)


def relight(rgb: ByteArray, rng: Rng) -> ByteArray:
    """Apply a random exposure, colour cast and shading pattern."""
    height, width = rgb.shape[:2]
    shade = _sample_low_frequency_noise(rng, height, width)
    if rng.random() < 0.3:  # The edge of a shadow.
        shade = np.tanh(shade * 8)
    gain = random_tint(rng, 0.13)[:, :, None] * log_uniform(rng, 0.4, 1.9)
    return radiance_to_rgb(rgb_to_radiance(rgb) * np.exp(shade * rng.uniform(0, 0.4)) * gain)


def _apply_tone_curve(image: ByteArray, rng: Rng, spread: float, black: float, white: float) -> ByteArray:
    levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, spread))
    levels += (levels * levels * (3 - 2 * levels) - levels) * rng.uniform(-0.1, 0.7)
    cast = random_tint(rng, 0.025)[:, 0] if image.ndim == 3 else np.ones(1)
    table = np.clip((black + levels[:, None] * (white - black)) * cast, 0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(image, table[None]))


def _apply_motion_blur(image: ByteArray, rng: Rng) -> ByteArray:
    kernel = np.zeros((5, 5), np.float32)
    x, y = (int(part) for part in rng.integers(-2, 3, 2))
    cv2.line(kernel, (2 - x, 2 - y), (2 + x, 2 + y), 1.0)
    return np.asarray(cv2.filter2D(image, -1, kernel / kernel.sum()))


def _apply_jpeg_compression(image: ByteArray, quality: float) -> ByteArray:
    _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))


def _simulate_old_scan(grey: ByteArray, rng: Rng) -> ByteArray:
    """Simulate a scanned report print: blur, low contrast, uneven lighting, grain and scan lines."""
    u, (height, width) = rng.uniform, grey.shape
    grey = _apply_tone_curve(blur(grey, u(0.4, 1.3)), rng, 0.25, u(0, 65), u(185, 270))
    marks = blur(_sample_grain(rng, height, width), u(0.4, 1)) * u(2, 14) + _sample_low_frequency_noise(
        rng, height, width
    ) * u(0, 9)
    marks += rng.standard_normal((height, 1) if rng.random() < 0.5 else (1, width), np.float32) * u(0, 2.5)
    for x, y in rng.integers((width, height), size=(int(rng.integers(12)), 2)).tolist():
        cv2.circle(marks, (x, y), int(rng.integers(2)), u(-70, 90), -1)
    return _add_field(grey, marks)


def simulate_clean_scan(rgb: ByteArray, rng: Rng) -> ByteArray:
    """Simulate a low-resolution scan of a good print: little grain, clipped blacks and faint banding."""
    u, (height, width) = rng.uniform, rgb.shape[:2]
    grey = blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), u(0.4, 1.1))
    grey = _apply_tone_curve(grey, rng, 0.15, -u(0, 30), u(250, 290))
    black = choose_uniform(rng, (0, u(0, 70), u(40, 70)))
    grey = np.asarray(cv2.convertScaleAbs(grey, alpha=(u(210, 255) - black) / 255, beta=black))
    bands = np.cumsum(rng.standard_normal(height, np.float32) * (rng.random(height) < 0.02))[:, None] * u(
        0, 3
    )
    marks = blur(_sample_grain(rng, height, width), u(0.4, 0.9)) * u(0.5, 6) + bands.astype(np.float32)
    return np.asarray(cv2.cvtColor(_add_field(grey, marks), cv2.COLOR_GRAY2RGB), np.uint8)


def camera_effects(rgb: ByteArray, rng: Rng, look: str | None = None) -> ByteArray:
    """Apply the effects of `look`, a key of LOOKS (random by default)."""
    look, u = look or choose_weighted(rng, LOOKS), rng.uniform
    image: Array = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if look in ("grey", "scan") else rgb
    if look == "scan":
        image = _simulate_old_scan(image, rng)
    else:
        image = _apply_tone_curve(image, rng, 0.13, u(-6, 10), u(240, 272))
        if look == "video":
            image = _apply_motion_blur(image, rng) if rng.random() < 0.25 else blur(image, u(0.4, 1.1))
        elif rng.random() < 0.5:
            amount = u(0.1, 0.7)
            image = np.asarray(cv2.addWeighted(image, 1 + amount, blur(image, 1), -amount, 0))
        image = add_sensor_noise(image, rng, log_uniform(rng, 0.4, 7 if look == "video" else 2.5))
    if look == "video" or rng.random() < 0.3:
        image = _apply_jpeg_compression(image, u(30, 80) if look == "video" else u(60, 95))
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)) if image.ndim == 2 else image
