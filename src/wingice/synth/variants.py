"""Low-visibility ice shapes, and partly melted or swept frost and snow."""

from dataclasses import replace

import numpy as np

from wingice.synth.ice import SHAPES, Deposit, Layer, sample_patches
from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    distance_to_multiple,
    gaussian,
    log_uniform,
    smoothstep,
    vec,
)
from wingice.synth.noise import Noise


def _sample_broken(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample a mostly shed deposit: isolated lumps and jagged segments on the leading edge."""
    u, noise, whole = rng.uniform, Noise(rng), SHAPES[ice.kind](ice, rng, s, v)
    long = ice.pixel_size * log_uniform(rng, 12, 150)
    kept = (
        noise.sample_1d("smooth", v, long) + noise("rough", s, v, ice.grain * 8) * u(0.1, 0.4) + u(-0.7, 0.4)
    )
    teeth = np.clip(1 + noise.sample_1d("smooth", v, ice.pixel_size * u(5, 16)) * u(0.1, 0.5), 0.2, 2)
    height = whole.height * smoothstep(kept, 0, u(0.1, 0.8)) * teeth
    return replace(whole, height=height, cover=whole.cover * smoothstep(kept, -0.03, 0.05))


def _sample_streaks(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample frozen rivulets a few pixels wide, which taper aft from a granular line."""
    u, noise, px = rng.uniform, Noise(rng), ice.pixel_size
    aft = (
        np.abs(s)
        - choose_uniform(rng, (0, u(0, 0.06), u(0.03, 0.2)))
        + noise.sample_1d("fbm", v, px * 120) * px * u(0, 5)
    )
    long, wide = min(px * log_uniform(rng, 15, 140), 0.3), px * u(2, 6)
    crumbs = noise("rough", s, v, px * u(12, 30))
    wander = v + noise("smooth", s, v, px * 20) * px * u(0, 1)
    runs = noise("smooth", s, wander, long * u(1, 3), wide) + noise.sample_1d("smooth", v, px * 70) * u(
        0.1, 0.6
    )
    runs = (runs + crumbs * u(0.05, 0.35) - aft / long - u(0, 1.1)) * smoothstep(aft, -px * 2, px * 2)
    line = (
        gaussian(aft / (px * u(1.5, 7))) * (noise.sample_1d("fbm", v, px * 60) + crumbs * 0.7 + u(-0.3, 1.5))
        - 0.3
    )
    depth = np.clip(np.maximum(runs, line), 0, 1) * ice.progress**0.5
    return Layer(
        depth * px, smoothstep(depth, 0, 0.16), ice.opacity * (0.6 + 0.6 * depth), np.sqrt(depth) * px * 1.5
    )


def _sample_shingles(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample a cap followed by overlapping feathers or nodules of decreasing density."""
    u, noise, cap = rng.uniform, Noise(rng), SHAPES[ice.kind](ice, rng, s, v)
    aft = np.abs(s) / np.where(s < 0, np.float32(u(0.15, 0.6)), np.float32(log_uniform(rng, 0.02, 0.4)))
    size = ice.grain * u(0.8, 2.5)
    tufts = noise(
        choose_uniform(rng, ("feathers", "feathers", "lumps")), np.abs(s), v, size, size * u(0.7, 2)
    )
    depth = np.maximum(tufts + u(0.2, 0.7) - aft * 1.4 + noise("fbm", s, v, 0.3) * 0.12, 0)
    height = np.maximum(cap.height, depth * ice.thickness * u(0.1, 0.4) * ice.progress)
    white = np.maximum(cap.opacity * cap.cover, smoothstep(depth, 0, 0.4) * max(ice.opacity, 0.5))
    return Layer(
        height, np.maximum(cap.cover, smoothstep(depth, 0, 0.1)), white, cap.relief + depth * size * 0.5
    )


def _sample_wipe_mask(ice: Deposit, rng: Rng, s: Array, v: Array) -> Array:
    """Return a mask that is 0 along wiped or swept strokes and 1 elsewhere."""
    u, noise, left = rng.uniform, Noise(rng), np.ones_like(s)
    for _ in range(choose_uniform(rng, (0, 0, 0, 1, 1, 2))):
        width = max(log_uniform(rng, 0.02, 0.15), ice.pixel_size * 5)
        across = v + s * u(-1.5, 1.5) + s * s * u(-1, 1) + u(0, 1)
        bristles = noise("rough", s, across, 3, width) * 0.2
        ends = smoothstep(np.abs(s) + noise.sample_1d("smooth", v, width * 3) * 0.1 - u(0.2, 1), 0, 0.1)
        left *= smoothstep(
            distance_to_multiple(across, width * log_uniform(rng, 5, 40)) / width + bristles + ends, 0.35, 0.6
        )
    return left


def _sample_frost_film(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample a matt, mottled frost film with soft edges, melted over ribs and spars."""
    u, noise, px = rng.uniform, Noise(rng), ice.pixel_size
    field = sample_patches(ice, rng, s, v) + noise("fbm", s, v, px * u(30, 120)) * u(0.1, 0.4)
    if rng.random() < 0.35:
        frame = np.minimum(distance_to_multiple(v, u(0.1, 0.35)), distance_to_multiple(s - 0.15, u(0.2, 0.5)))
        field -= gaussian(frame / max(u(0.008, 0.03), px * 2)) * u(0.5, 2)
    grains = (
        noise("smooth", s, v, px * u(0.6, 1.6)) * ice.fine_grain_gain + noise("rough", s, v, px * 25) * 0.7
    )
    depth = smoothstep(field + grains * u(0.03, 0.2), -0.3, u(0.8, 2.5)) * _sample_wipe_mask(ice, rng, s, v)
    white = depth * u(0.45, 1) * (0.5 + 0.5 * ice.progress) * (1 + grains * u(0.02, 0.15))
    return Layer(np.zeros_like(s), smoothstep(depth, 0, 0.16), white, grains * depth * px * u(0.05, 0.3))


def _sample_snowfall(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample snow that thins to single flakes, or grey slush."""
    u, noise, px = rng.uniform, Noise(rng), ice.pixel_size
    lying = (sample_patches(ice, rng, s, v) * u(1, 2.5) + 1) * _sample_wipe_mask(ice, rng, s, v) - 1
    flakes = (
        noise("smooth", s, v, px * u(0.8, 2)) * 0.7 * ice.fine_grain_gain
        + noise("rough", s, v, px * u(15, 50)) * 0.7
    )
    depth = smoothstep(lying + flakes * log_uniform(rng, 0.08, 0.5), -0.3, u(0.5, 2))
    drifts = noise("fbm", s, v, u(0.2, 1), u(0.1, 0.5)) * u(0.0005, 0.004)
    height = smoothstep(lying, 0, 1.6) * ice.thickness * ice.progress * smoothstep(s, 1.01, 0.97)
    relief = (drifts + px * u(1, 5) + flakes * px * (u(0.1, 0.55) ** 2 if ice.opacity > 0.8 else 0.7)) * depth
    return Layer(
        height, smoothstep(depth, 0, 0.14), np.minimum(0.2 + depth * 1.3, 1) * ice.opacity * 1.1, relief
    )


def choose_variant(rng: Rng, ice: Deposit, in_section: bool = False) -> Deposit:
    """Return `ice`, about half the time replaced by a low-visibility variant of the same kind."""
    u, px, draw = rng.uniform, ice.pixel_size, rng.random()
    ice = replace(ice, fine_grain_gain=u(0, 1.2), relief_contrast=ice.relief_contrast * u(0.5, 1))
    if ice.kind == "frost" and draw < 0.75:
        return replace(ice, shape=_sample_frost_film)
    if ice.kind == "snow" and draw < 0.7:
        slush = replace(ice, opacity=u(0.35, 0.75), thickness=ice.thickness * 0.3)
        return replace(
            slush if draw < 0.15 else ice, shape=_sample_snowfall, roughness=ice.roughness * u(0, 0.6)
        )
    if ice.kind in ("runback", "residual") and draw < 0.5:
        return replace(
            ice, shape=_sample_streaks, s_limit=0.7, opacity=u(0.6, 1), roughness=ice.roughness * 0.4
        )
    if ice.kind not in ("rime", "glaze", "mixed", "horns", "feathers"):
        return ice
    if draw < (0.55 if in_section else 0.11):
        ice = replace(ice, shape=_sample_shingles, s_limit=0.7)
    elif in_section:
        return ice
    elif draw < 0.32:
        ice = replace(ice, shape=_sample_broken, thickness=max(ice.thickness, min(px * u(3, 12), 0.06)))
    elif draw < 0.46 and ice.kind != "horns":  # A thin line along the leading edge.
        ice = replace(
            ice, thickness=min(px * u(1, 4), 0.04), width=min(px * u(2.5, 8), 0.1), grain=px * u(2, 3)
        )
    if ice.kind != "rime" and rng.random() < 0.2:  # Wet, and darker than a pale wing.
        ice = replace(ice, colour=vec(0.95, 1, 1.03) * u(0.18, 0.45), opacity=u(0.4, 0.8))
    return ice
