"""Frost, snow, slush, glaze, rime, runback and icicles, drawn on a photographed surface.

Each function changes the canvas and returns the share of each pixel that is under the deposit. `texture` is
the standardised fine detail of a photograph of snow or ice, at the canvas's size.
"""

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from research.segmentation.canvas import Canvas
from wingice.synth.maths import Array, blur, choose_uniform, log_uniform, shift_image, smoothstep
from wingice_training.views import choose_pixel

_FERN_SIDE_PX = 1024
_SHADOW_TINT = np.array([1.12, 1.0, 0.82], np.float32)  # hollows in ice lose red first


@cache
def _make_fern_texture() -> Array:
    """Return dendritic crystals, 0 to 1: curved stems with two orders of branches at 60 degrees."""
    rng, image = np.random.default_rng(0), np.zeros((_FERN_SIDE_PX, _FERN_SIDE_PX), np.uint8)

    def draw_branch(start: Array, angle: float, length_px: float, depth: int) -> None:
        step_count, curvature = max(int(length_px / 5), 1), rng.normal(0, 0.03)
        for step in range(step_count):
            angle += curvature
            end = start + np.array([math.cos(angle), math.sin(angle)]) * length_px / step_count
            level = int(rng.integers(110, 255))
            cv2.line(image, start.astype(int).tolist(), end.astype(int).tolist(), level, 1, cv2.LINE_AA)
            for side in (-1, 1) if depth else ():
                branch_px = length_px * (1 - step / step_count) * rng.uniform(0.1, 0.35)
                draw_branch(end, angle + side * rng.uniform(0.7, 1.1), branch_px, depth - 1)
            start = end

    for _ in range(260):
        draw_branch(rng.uniform(0, _FERN_SIDE_PX, 2), rng.uniform(0, 7), rng.uniform(30, 130), 2)
    return blur(image.astype(np.float32) / 255, 0.6)


def _sample_crystals(canvas: Canvas, texture: Array) -> Array:
    """Return about standard normal detail of one crystal habit."""
    habit = choose_uniform(canvas.rng, ("grain", "grain", "photo", "crystals", "needles", "lumps", "fern"))
    size_px = max(canvas.feature_px * canvas.rng.uniform(0.3, 0.9), 3)
    if habit == "grain":
        return canvas.sample_grain(log_uniform(canvas.rng, 0.6, 1.8))
    if habit == "photo":
        return texture
    if habit == "fern":
        scale = canvas.rng.uniform(0.6, 1.6)
        crystals = cv2.remap(
            _make_fern_texture(), canvas.u * scale, canvas.v * scale, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
    else:
        crystals = canvas.sample_noise(habit, size_px * (1 if habit == "lumps" else 2))
    return np.asarray((crystals - crystals.mean()) / (crystals.std() + 1e-6))


def _shade_white(canvas: Canvas, height_px: Array, contrast: float) -> Array:
    """Return opaque ice of this relief, lit from one side and darker in its hollows."""
    slope, _ = canvas.compute_slope(height_px)
    hollows = np.clip(
        (height_px - blur(height_px, canvas.feature_px * 0.7)) * (2 / canvas.feature_px), -1, 0.2
    )
    darkening = (slope * 0.5 + hollows * 0.5 - 0.05) * contrast
    return np.asarray(canvas.estimate_white() * (1 + darkening[..., None] * _SHADOW_TINT))


def draw_frost(canvas: Canvas, texture: Array) -> Array:
    uniform = canvas.rng.uniform
    crystals = _sample_crystals(canvas, texture)
    field = canvas.sample_extent() + crystals * uniform(0.01, 0.15)
    cover = canvas.threshold_cover(field, 0.08)
    density = (0.3 + 0.7 * smoothstep(field, 0, uniform(0.1, 1.2))) * uniform(0.3, 0.95)
    density *= 1 + canvas.sample_noise("rough", canvas.feature_px * 8) * uniform(0.02, 0.2)
    # Fasteners and seams cool at another rate than the panel, and collect more or less frost.
    density += blur(np.abs(canvas.grey - blur(canvas.grey, 3)), 2) * uniform(-4, 4)
    canvas.blend(blur(canvas.rgb, uniform(0.8, 3)) * uniform(0.8, 1), cover * uniform(0.3, 1))
    contrast = log_uniform(canvas.rng, 0.15, 1)
    white = _shade_white(canvas, crystals * uniform(0.15, 0.7), uniform(0.2, 0.7) * contrast)
    canvas.blend(white * uniform(1, 1.12), cover * (density + crystals * uniform(0.08, 0.25) * contrast))
    if canvas.rng.random() < 0.5:
        canvas.rgb += (smoothstep(canvas.sample_grain(0.7), 2.2, 3.4) * cover * uniform(0.1, 0.5))[..., None]
    return cover


def _sample_top_extent(canvas: Canvas) -> Array:
    """Return an extent along the upward-facing edges of the surface, where snow settles."""
    depth_px = canvas.size_px * log_uniform(canvas.rng, 0.03, 0.2)
    top = canvas.surface * (1 - shift_image(canvas.surface, 0, -depth_px))
    return np.asarray(blur(top, depth_px * 0.25) * 3 - 1.2, np.float32)


def draw_snow(canvas: Canvas, texture: Array) -> Array:
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px
    on_top = canvas.surface.mean() < 0.5 and canvas.rng.random() < 0.5
    extent = _sample_top_extent(canvas) if on_top else canvas.sample_extent()
    clumps = canvas.sample_noise("rough", feature_px * uniform(3, 10))
    grain = canvas.sample_grain(uniform(0.6, 1.5))
    is_dusting = canvas.rng.random() < 0.35
    if is_dusting:
        flakes = canvas.sample_noise("smooth", max(feature_px * uniform(0.2, 0.6), 1.6))
        field = np.minimum(extent * 3, uniform(-0.5, 0.7)) + flakes * 0.7 + clumps * 0.5 + grain * 0.2
    else:
        field = extent + clumps * log_uniform(canvas.rng, 0.03, 0.3) + grain * uniform(0, 0.06)
    cover = canvas.threshold_cover(field, 0.3 if is_dusting else 0.05)
    height_px = blur(cover, feature_px * 0.4) * feature_px * uniform(0.5, 2.5) + grain * uniform(0.05, 0.35)
    height_px += canvas.sample_noise("fbm", feature_px * 14, uniform(1, 3)) * feature_px * uniform(0.05, 0.45)
    white = _shade_white(
        canvas, blur(height_px, log_uniform(canvas.rng, 0.4, 2.5)), log_uniform(canvas.rng, 0.15, 0.8)
    )
    canvas.cast_shadow(cover, feature_px * uniform(0.1, 0.3 if is_dusting else 0.9), uniform(0.1, 0.5))
    canvas.blend(
        white * (1.03 + texture * log_uniform(canvas.rng, 0.005, 0.06))[..., None], cover * uniform(0.85, 1.1)
    )
    dusted = smoothstep(blur(cover, feature_px), 0.15, 0.35) * canvas.surface
    return np.asarray(np.maximum(cover, dusted)) if is_dusting else cover


def draw_rime(canvas: Canvas, texture: Array) -> Array:
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px
    extent = canvas.sample_extent(choose_uniform(canvas.rng, ("band", "band", "band", "half", "blob")))
    habit = choose_uniform(canvas.rng, ("lumps", "feathers"))
    lumps = canvas.noise(habit, np.abs(canvas.v), canvas.u, feature_px * uniform(0.7, 1.6))
    cover = canvas.threshold_cover(extent + (lumps - 0.6) * uniform(0.2, 1.5))
    height_px = (lumps * uniform(0.15, 0.8) + blur(cover, feature_px) * uniform(1, 4)) * feature_px
    white = _shade_white(canvas, height_px + texture * uniform(0, 0.5), log_uniform(canvas.rng, 0.15, 0.9))
    canvas.cast_shadow(cover, feature_px * uniform(0.2, 1), uniform(0.15, 0.55))
    canvas.blend(white, cover * (uniform(0.55, 1) + 0.3 * np.clip(extent, 0, 1)))
    return cover


def _draw_clear_ice(canvas: Canvas, cover: Array, height_px: Array, cloudiness: Array | float) -> None:
    uniform = canvas.rng.uniform
    slope, steepness = canvas.compute_slope(height_px)
    white, facets = canvas.estimate_white(), smoothstep(steepness, 0.15, 1.2)
    colour = blur(canvas.refract(height_px, canvas.feature_px * uniform(0.5, 3)), uniform(0.5, 1.5))
    colour *= (uniform(0.8, 1) - facets * uniform(0.1, 0.5))[..., None]
    # Internal reflection makes bright bands that follow the slope.
    bands = smoothstep(np.sin(slope * uniform(4, 12) + uniform(0, 6)), 0.3, 1) * facets * uniform(0.2, 0.8)
    colour += (white * (1 + 0.3 * slope)[..., None] - colour) * np.clip(cloudiness + bands, 0, 1)[..., None]
    colour += (canvas.compute_highlights(height_px, uniform(0.12, 0.3)) * uniform(0.2, 0.9))[..., None]
    canvas.cast_shadow(cover, canvas.feature_px * uniform(0.1, 0.4), uniform(0, 0.3))
    canvas.blend(colour, cover)


def draw_glaze(canvas: Canvas, texture: Array) -> Array:
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px
    pebbles = canvas.sample_noise("lumps", feature_px * uniform(0.8, 2.2), uniform(1, 1.8))
    cover = canvas.threshold_cover(canvas.sample_extent() + (pebbles - 0.6) * uniform(0.1, 1))
    ripples = canvas.sample_noise("smooth", feature_px * uniform(1, 2.5), uniform(1, 3))
    height_px = blur(pebbles, uniform(0.6, 1.6)) * uniform(0.15, 0.9) + ripples * uniform(0.05, 0.3)
    height_px = (height_px + blur(cover, feature_px * 0.3)) * feature_px + texture * uniform(0, 0.25)
    cloudiness = uniform(0.03, 0.4) + canvas.sample_noise("fbm", feature_px * 12) * uniform(0, 0.12)
    if canvas.rng.random() < 0.3:  # Cracks scatter light.
        plates = canvas.sample_noise("cells", feature_px * uniform(4, 12))
        cloudiness += (
            smoothstep(canvas.compute_slope(plates)[1], 0.01, 0.1) * uniform(0.3, 0.8) + plates * 0.15
        )
    _draw_clear_ice(canvas, cover, height_px, cloudiness)
    return cover


def draw_slush(canvas: Canvas, texture: Array) -> Array:
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px
    clumps = canvas.sample_noise("rough", feature_px * uniform(4, 12))
    field = np.minimum(canvas.sample_extent(), 0.6) + clumps * uniform(0.15, 0.5)
    cover, grain = canvas.threshold_cover(field), canvas.sample_grain(uniform(0.9, 2.2))
    canvas.rgb *= (1 - canvas.threshold_cover(field + 0.2, 0.1) * uniform(0.05, 0.25))[..., None]
    height_px = blur(cover, feature_px * 0.3) * feature_px + grain * uniform(0.3, 0.9)
    cloudiness = uniform(0.15, 0.45) + np.clip(field, 0, 1) * uniform(0.2, 0.6) + texture * uniform(0, 0.12)
    _draw_clear_ice(canvas, cover, height_px, cloudiness)
    return cover


def draw_runback(canvas: Canvas, texture: Array) -> Array:
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px
    length_px = canvas.size_px * uniform(0.08, 0.4)
    aft = canvas.v + canvas.noise.sample_1d("fbm", canvas.u, feature_px * 12) * feature_px * uniform(0.2, 1)
    streaks = canvas.noise("smooth", aft, canvas.u, length_px * uniform(0.3, 1), feature_px * uniform(0.4, 1))
    beads = canvas.sample_noise("lumps", feature_px * uniform(0.6, 1.2)) - 0.6
    streaks = (streaks + beads - aft / length_px + uniform(-0.3, 0.8)) * (aft > 0)
    ridge = 1 - np.abs(aft) / (feature_px * uniform(0.6, 2.5)) + beads
    field = np.maximum(streaks, ridge) - 0.05
    cover = canvas.threshold_cover(field)
    height_px = (np.sqrt(np.clip(field, 0, 1.5)) * 0.5 + beads * 0.4 * cover) * feature_px + texture * 0.2
    _draw_clear_ice(canvas, cover, blur(height_px, 0.7), uniform(0.25, 0.95))
    return cover


def draw_icicles(canvas: Canvas, texture: Array) -> Array:
    """Icicles hang from a ridge of glaze, and may leave the surface."""
    uniform, feature_px = canvas.rng.uniform, canvas.feature_px * 1.3
    row, column = choose_pixel(canvas.surface > 0.5, canvas.rng)
    drop_px = canvas.y - row - (canvas.x - column) * uniform(-0.4, 0.4)
    anchored = blur(canvas.surface * (np.abs(drop_px) < feature_px), 1).max(axis=0) > 0.5
    period_px = feature_px * uniform(1.6, 4)
    phase = (canvas.x + canvas.sample_noise("smooth", feature_px * 5) * feature_px * 0.08) / period_px
    index = phase.astype(np.int32) % 256
    lengths_px = (canvas.rng.random(256) ** 1.5 * feature_px * uniform(5, 22) + 1).astype(np.float32)
    offset_px = (phase % 1 - canvas.rng.uniform(0.35, 0.65, 256).astype(np.float32)[index]) * period_px
    rings = 1 + canvas.noise("smooth", canvas.x, canvas.y, period_px, feature_px * 0.6) * uniform(0.04, 0.15)
    radius_px = np.clip(1 - drop_px / lengths_px[index], 0, 1) ** 0.7 * feature_px * 0.55 * rings
    lumps = canvas.sample_noise("lumps", feature_px)
    ridge_px = (feature_px * uniform(0.8, 3) * (0.6 + 0.6 * lumps)) ** 2 - drop_px**2
    height_px = np.sqrt(np.maximum(np.maximum((radius_px**2 - offset_px**2) * (drop_px > 0), ridge_px), 0))
    cover = smoothstep(height_px, 0.1, 0.9) * anchored * np.maximum(canvas.surface, drop_px > 0)
    _draw_clear_ice(canvas, cover, blur(height_px * 0.6, 0.6) + texture * 0.15, uniform(0.1, 0.65))
    return np.asarray(cover, np.float32)


# Each deposit with its sampling weight.
DEPOSITS: dict[Callable[[Canvas, Array], Array], float] = {
    draw_frost: 26,
    draw_snow: 20,
    draw_rime: 13,
    draw_glaze: 16,
    draw_slush: 9,
    draw_runback: 8,
    draw_icicles: 8,
}
