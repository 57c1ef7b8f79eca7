"""Generated images without an aircraft that a camera may send: test cards, pavement, walls and sky."""

from collections.abc import Callable

import cv2
import numpy as np

from wingice.imaging.decode import Pixels
from wingice.synth.maths import Array, Rng, blur, choose_uniform, log_uniform, smoothstep
from wingice.synth.noise import Noise, random_text

Size = tuple[int, int]

_BAR_COLOURS = np.array(
    [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)], np.float32
)


def _to_pixels(image: Array) -> Pixels:
    return np.asarray(np.clip(image * 255, 0, 255), np.uint8)


def _draw_card_panel(size: Size, rng: Rng) -> Array:
    y, x = np.indices(size[::-1], np.float32)
    pattern = choose_uniform(
        rng, ("bars", "bars", "steps", "checks", "grid", "rings", "flat", "noise", "hues")
    )
    period_px = log_uniform(rng, 8, 120)
    if pattern == "bars":
        colours = _BAR_COLOURS if rng.random() < 0.6 else rng.permutation(_BAR_COLOURS)
        return np.asarray(colours[(x * rng.integers(7, 9) / size[0]).astype(int)] * rng.choice([0.75, 1]))
    if pattern == "hues":
        return np.dstack([x / size[0], y / size[1], np.full_like(x, rng.random())])[..., rng.permutation(3)]
    step_count = rng.choice([6, 11, 256])
    grey = {
        "steps": lambda: np.floor(x / size[0] * step_count) / (step_count - 1),
        "checks": lambda: (x // period_px + y // period_px) % 2,
        "grid": lambda: np.minimum(x % period_px, y % period_px) < rng.integers(1, 5),
        "rings": lambda: np.sin(np.hypot(x - size[0] / 2, y - size[1] / 2) ** 2 / period_px**2) / 2 + 0.5,
        "flat": lambda: np.full_like(x, rng.random()),
        "noise": lambda: rng.random(x.shape),
    }[pattern]()
    dark, light = rng.uniform(0, 0.5) * rng.integers(2), rng.uniform(0.7, 1)
    tint = 1 if rng.random() < 0.7 else rng.random(3)
    return np.asarray(np.dstack([dark + (light - dark) * grey] * 3) * tint)


def draw_test_card(size: Size, rng: Rng) -> Pixels:
    width, height = size
    card = _to_pixels(_draw_card_panel(size, rng)).copy()
    for _ in range(rng.integers(4)):
        top, left = int(rng.integers(height - 16)), int(rng.integers(width // 3) * rng.integers(2))
        panel = card[top : top + int(rng.integers(16, height // 2)), left : width - left]
        panel[:] = _to_pixels(_draw_card_panel((panel.shape[1], panel.shape[0]), rng))
    colour = [int(rng.integers(2)) * 255] * 3
    if rng.random() < 0.3:
        cv2.circle(
            card, (width // 2, height // 2), int(height * rng.uniform(0.2, 0.48)), colour, 3, cv2.LINE_AA
        )
    for _ in range(rng.choice([0, 0, 1, 2, 25])):
        origin = int(rng.integers(width * 2 // 3)), int(rng.integers(height))
        cv2.putText(card, random_text(rng), origin, int(rng.integers(4)), rng.uniform(0.6, 2), colour, 2)
    return card


def draw_pavement(size: Size, rng: Rng) -> Pixels:
    """Asphalt, concrete or a wall in perspective, with aggregate, stains, joints and painted lines."""
    uniform, noise = rng.uniform, Noise(rng)
    y, x = np.indices(size[::-1], np.float32)
    depth = 1 / (1 - uniform(0, 0.85) * (1 - y / size[1]))
    x, y, angle = (x - size[0] / 2) * depth, (size[1] - y) * depth, uniform(0, np.pi)
    u, v = (
        x * float(np.cos(angle)) + y * float(np.sin(angle)),
        y * float(np.cos(angle)) - x * float(np.sin(angle)),
    )
    aggregate = noise(
        choose_uniform(rng, ("smooth", "rough", "lumps", "cells")), u, v, log_uniform(rng, 1.5, 9)
    )
    shade = 1 + (aggregate - aggregate.mean()) / aggregate.std() * log_uniform(rng, 0.04, 0.35)
    shade += noise("fbm", u, v, uniform(100, 700), uniform(100, 300)) * uniform(0.01, 0.15)
    if rng.random() < 0.5:
        period_px = log_uniform(rng, 70, 700)
        shade *= 1 - uniform(0.2, 0.7) * (np.minimum(u % period_px, v % period_px) < uniform(2, 7))
    if rng.random() < 0.3:
        shade *= 1 - 0.6 * (np.abs(noise("fbm", u, v, 900)) < 0.015)
    image = shade[..., None] * (uniform(0.15, 0.75) * (1 + np.array([1, 0.2, -1]) * rng.normal(0.02, 0.04)))
    for _ in range(rng.integers(3)):
        paint = choose_uniform(rng, ((0.9, 0.75, 0.15), (0.9, 0.9, 0.9), (0.75, 0.15, 0.1)))
        line = np.abs(choose_uniform(rng, (u, v)) - uniform(-300, 300)) < uniform(5, 40)
        image[line] = np.sqrt(np.abs(shade[line, None])) * paint
    return _to_pixels(image)


def draw_sky(size: Size, rng: Rng) -> Pixels:
    uniform, noise = rng.uniform, Noise(rng)
    y, x = np.indices(size[::-1], np.float32)
    zenith = choose_uniform(rng, ((0.2, 0.4, 0.8), (0.35, 0.55, 0.9), (0.55, 0.58, 0.63), (0.1, 0.12, 0.3)))
    horizon = choose_uniform(rng, ((0.75, 0.85, 0.95), (0.85, 0.85, 0.87), (0.95, 0.7, 0.45)))
    image = zenith + np.subtract(horizon, zenith) * (y / size[1] * uniform(0.2, 1))[..., None]
    clouds = noise("fbm", x, y, uniform(200, 900), uniform(120, 400))
    cover = smoothstep(clouds + uniform(-2, 1), 0, uniform(0.4, 2))[..., None]
    cloud_grey = uniform(0.7, 1) - blur(np.maximum(clouds, 0), 4)[..., None] * uniform(0, 0.15)
    return _to_pixels(image + (cloud_grey - image) * cover)


WINGLESS_GENERATORS: tuple[Callable[[Size, Rng], Pixels], ...] = (draw_test_card, draw_pavement, draw_sky)
