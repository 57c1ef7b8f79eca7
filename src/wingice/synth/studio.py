"""Flash, backing and print gamma of a cluttered scene, all chosen independently of the ice."""

from dataclasses import dataclass

import cv2
import numpy as np

from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    choose_weighted,
    log_uniform,
    mix,
    random_livery,
    random_tint,
    smoothstep,
)
from wingice.synth.noise import Noise

_BACKINGS = {
    "tunnel_section": {"scene": 30, "flash": 20, "card": 50},
    "tunnel_side": {"scene": 55, "flash": 15, "card": 30},
    "tunnel_oblique": {"scene": 50, "flash": 38, "plain": 9, "texture": 3},
    "tunnel_front": {"scene": 66, "flash": 27, "plain": 4, "texture": 3},
    "closeup": {"scene": 82, "flash": 8, "plain": 6, "texture": 4},
    "no_wing": {"scene": 72, "flash": 4, "texture": 24},
}


def _make_grid(size: tuple[int, int]) -> tuple[Array, Array]:
    """Return x and y from the image centre, in units of the longer side."""
    x, y = ((np.arange(side, dtype=np.float32) - side / 2) / max(size) for side in size)
    return x[None] + 0 * y[:, None], y[:, None] + 0 * x[None]


def _render_texture(rng: Rng, x: Array, y: Array) -> Array:
    """Render a fur, rock, foliage or cloth texture: colour patches with relief at two scales."""
    u, noise = rng.uniform, Noise(rng)
    x = x + noise("smooth", x, y, u(0.1, 0.5)) * u(0, 0.06)
    one, other = (mix(random_livery(rng), u(0.02, 0.9), u(0.3, 1))[:, :, None] for _ in range(2))
    colour = mix(
        one, other, smoothstep(noise("fbm", x, y, u(0.2, 1.5)) + u(-1, 1), 0, log_uniform(rng, 0.05, 2))
    )
    for size in (log_uniform(rng, 0.03, 0.2), log_uniform(rng, 0.006, 0.03)):
        name = choose_uniform(rng, ("lumps", "feathers", "drops", "cells", "needles", "rough"))
        relief = noise(name, x, y, size, size * log_uniform(rng, 0.4, 2.5)) * (0.25 if name == "rough" else 1)
        colour *= np.exp((relief - 0.5) * u(0, 1.3) + (relief - np.roll(relief, 2, 0)) * u(0, 1.5))
    return colour


@dataclass(frozen=True)
class Studio:
    backing: str = "scene"
    beam: Array | None = None
    """Illumination gain per pixel."""
    gamma: float = 1
    """Above 1 for a hard print."""

    @classmethod
    def random(cls, rng: Rng, view: str, size: tuple[int, int]) -> Studio:
        u, backing = rng.uniform, choose_weighted(rng, _BACKINGS.get(view, {"scene": 95, "plain": 5}))
        beam = None
        if backing == "flash":
            x, y = _make_grid((32, max(32 * size[1] // size[0], 2)))
            off_axis = ((x - u(-0.25, 0.25)) / u(0.25, 0.7)) ** 2 + ((y - u(-0.2, 0.2)) / u(0.25, 0.7)) ** 2
            beam = cv2.resize(np.exp(-off_axis) * log_uniform(rng, 1, 3.5) + 0.03, size)
        return cls(backing, beam, u(1.1, 1.6) if rng.random() < (0.6 if backing == "flash" else 0.25) else 1)

    def apply_backing(self, rng: Rng, background: Array, daylight: float) -> Array:
        u, size = rng.uniform, (background.shape[2], background.shape[1])
        if self.backing in ("scene", "flash"):
            return background * log_uniform(rng, 0.002, 0.08) if self.backing == "flash" else background
        x, y = _make_grid(size)
        if self.backing == "texture":
            return _render_texture(rng, x, y) * daylight
        level = u(0.5, 2.5) if self.backing == "plain" else log_uniform(rng, 0.06, 0.9)
        sheet = np.exp(x * u(-1, 1) + y * u(-1, 1)) * random_tint(rng, 0.04)[:, :, None] * (level * daylight)
        if self.backing == "plain":
            return np.asarray(sheet)
        sheet *= np.exp(Noise(rng)("rough", x, y, u(0.03, 0.2)) * u(0, 0.15))
        edges = (
            np.minimum(x * choose_uniform(rng, (-1, 1)) + u(-0.2, 0.4), 1),
            y * choose_uniform(rng, (-1, 1)) + u(-0.1, 0.3),
        )
        on_card = smoothstep(
            choose_uniform(rng, (np.maximum, np.minimum))(*edges) + 0.1, 0, log_uniform(rng, 0.004, 0.06)
        )
        return mix(background * log_uniform(rng, 0.03, 1), sheet, on_card)

    def apply_beam_and_gamma(self, exposed: Array, window: tuple[slice, slice]) -> Array:
        if self.beam is not None:
            exposed = exposed * self.beam[window]
        return exposed if self.gamma == 1 else 0.45 * (np.maximum(exposed, 1e-6) / 0.45) ** self.gamma
