"""What an ice-free surface shows that resembles ice: liquids, light and paint."""

from collections.abc import Callable

import numpy as np

from research.segmentation.canvas import Canvas
from wingice.synth.maths import blur, choose_uniform, log_uniform, smoothstep

_FLUID_COLOURS = ((0.45, 0.95, 0.35), (0.6, 0.9, 0.3), (1.0, 0.55, 0.2), (1.0, 0.65, 0.5), (0.95, 0.85, 0.4))
_LAMP_COLOURS = ((1.0, 0.72, 0.4), (1.0, 0.88, 0.7), (0.85, 0.95, 1.0), (0.9, 1.0, 0.9))


def draw_rain(canvas: Canvas) -> None:
    """Separate, clear, smooth beads, each with a dark rim and one highlight."""
    uniform, size_px = canvas.rng.uniform, max(canvas.feature_px * canvas.rng.uniform(1, 2.2), 5)
    domes = canvas.sample_noise("drops", size_px, log_uniform(canvas.rng, 1, 1.7)) * canvas.surface
    height_px = blur(domes, 0.6) * size_px * uniform(0.3, 0.55)
    slope, steepness = canvas.compute_slope(height_px)
    gain = 1 - slope * uniform(0.1, 0.45) - smoothstep(steepness, 0.3, 1.5) * uniform(0.1, 0.4)
    colour = canvas.refract(height_px, size_px * uniform(0.3, 1)) * gain[..., None]
    colour += (canvas.compute_highlights(height_px, uniform(0.15, 0.3)) * uniform(0.1, 0.8))[..., None]
    canvas.blend(colour, smoothstep(domes, 0.02, 0.15))


def draw_fluid(canvas: Canvas) -> None:
    """A dyed, glossy film of de-icing fluid that runs in streaks."""
    uniform = canvas.rng.uniform
    streaks = canvas.sample_noise("smooth", canvas.feature_px * uniform(1.5, 6), uniform(4, 20))
    field = canvas.sample_extent() + streaks * uniform(0.1, 0.6)
    depth = smoothstep(field, 0, uniform(0.1, 1.5)) * (1 + streaks * 0.15) * canvas.surface
    height_px = blur(depth, 2) * canvas.feature_px * uniform(0.1, 0.6)
    dye = np.array(choose_uniform(canvas.rng, _FLUID_COLOURS), np.float32)
    colour = canvas.refract(height_px, 4) * dye + dye * uniform(0, 0.2)
    canvas.blend(colour, depth * uniform(0.3, 1))
    canvas.rgb += (canvas.compute_highlights(height_px, 0.2) * depth * uniform(0, 0.6))[..., None]


def draw_glare(canvas: Canvas) -> None:
    """A reflection of the sun or a lamp, which brings out the dents and scratches under it."""
    uniform, width_px = canvas.rng.uniform, canvas.size_px * log_uniform(canvas.rng, 0.015, 0.2)
    waviness = canvas.sample_noise("smooth", canvas.size_px * uniform(0.05, 0.4)) * uniform(0, 0.4)
    distance = np.hypot(canvas.u / log_uniform(canvas.rng, 1, 25), canvas.v) / width_px + waviness
    detail = 1 + (canvas.grey - blur(canvas.grey, 4)) * uniform(0, 8)
    glare = np.exp(-np.minimum(distance**2, 20)) * detail * canvas.surface * uniform(0.25, 1.3)
    canvas.rgb += glare[..., None]


def draw_floodlight(canvas: Canvas) -> None:
    uniform = canvas.rng.uniform
    distance = np.hypot(canvas.u, canvas.v) / (canvas.size_px * uniform(0.3, 1))
    lamp = np.array(choose_uniform(canvas.rng, _LAMP_COLOURS), np.float32)
    canvas.rgb *= (uniform(0.1, 0.35) + uniform(0.7, 1.3) / (1 + distance**2) ** 2)[..., None] * lamp
    draw_glare(canvas)


def draw_paint(canvas: Canvas) -> None:
    """Flat white paint as a stripe, lettering or a repair, which the panel's own detail shows through."""
    uniform = canvas.rng.uniform
    shape = choose_uniform(canvas.rng, ("stripe", "stripe", "repair", "text"))
    if shape == "text":
        cover = canvas.sample_noise("text", canvas.size_px * uniform(0.04, 0.15)) * canvas.surface
    else:
        field = canvas.size_px * log_uniform(canvas.rng, 0.01, 0.15) - np.abs(canvas.v)
        if shape == "repair":
            field = np.minimum(field, canvas.size_px * uniform(0.03, 0.3) - np.abs(canvas.u))
        cover = canvas.threshold_cover(field, 0.7)
    detail = (canvas.grey + 0.1) / (blur(canvas.grey, 6) + 0.1)
    canvas.blend(canvas.estimate_white() * detail[..., None], cover * uniform(0.8, 1))


def draw_dirt(canvas: Canvas) -> None:
    """Soot, oil or dappled shade: irregular like ice, but darker than the surface."""
    uniform = canvas.rng.uniform
    mottle = canvas.sample_noise("rough", canvas.feature_px * uniform(4, 20), log_uniform(canvas.rng, 1, 10))
    cover = canvas.threshold_cover(canvas.sample_extent() + mottle * uniform(0.1, 0.7), uniform(0.1, 1))
    canvas.blend(canvas.rgb * np.array([0.5, 0.45, uniform(0.3, 0.55)], np.float32), cover * uniform(0.3, 1))


# Each distractor with its sampling weight. Real peeling paint and rivets come from the skin photographs.
DISTRACTORS: dict[Callable[[Canvas], None], float] = {
    draw_rain: 22,
    draw_fluid: 22,
    draw_glare: 18,
    draw_floodlight: 14,
    draw_paint: 14,
    draw_dirt: 10,
}
