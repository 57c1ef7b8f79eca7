"""Ice, and liquids that resemble it, as fields over a wing's (s, v) surface coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    distance_to_multiple,
    gaussian,
    log_uniform,
    mix,
    smoothstep,
    vec,
)
from wingice.synth.noise import Noise

ICE_KINDS = {
    "rime": 20, "glaze": 11, "mixed": 9, "horns": 10, "feathers": 6, "runback": 9, "residual": 5, "frost": 14,
    "snow": 12, "sheet": 4,
}  # fmt: skip
RESERVED_ICE_KINDS = ("beaded", "hoar")
GROUND_ICE_KINDS = ("frost", "snow", "sheet", "hoar")
LIQUIDS = ("rain", "fluid")


@dataclass(frozen=True)
class Layer:
    height: Array
    """Bulk thickness, in chords."""
    cover: Array
    """0 on bare skin, 1 under ice."""
    opacity: Array
    """0 for clear ice, 1 for opaque."""
    relief: Array
    """Detail too fine for the mesh, in chords."""


@dataclass(frozen=True)
class Deposit:
    """Parameters of one ice deposit. Lengths are in chords."""

    kind: str
    seed: int
    thickness: float
    width: float
    grain: float
    centre: float
    opacity: float
    roughness: float
    upstream: float
    """Growth direction: 0 is along the surface normal, 1 is directly upstream."""
    colour: Array
    pixel_size: float
    relief_contrast: float
    """Fraction of relief shading that remains after subsurface scattering."""
    progress: float = 1.0
    shape: Callable[[Deposit, Rng, Array, Array], Layer] | None = None
    s_limit: float | None = None
    """Overrides of the kind's default shape function and of its maximum |s|."""
    fine_grain_gain: float = 1.0
    """Amplitude of the pixel-scale grain."""
    v_limits: tuple[float, float] | None = None
    """Range of v outside which the deposit is removed."""

    @classmethod
    def random(cls, rng: Rng, kind: str, pixel: float) -> Deposit:
        """Draw random parameters, with features no smaller than `pixel` so that distant ice stays visible."""
        u = rng.uniform
        thickness = log_uniform(
            rng, *{"horns": (0.015, 0.09), "feathers": (0.01, 0.05)}.get(kind, (0.002, 0.045))
        )
        thickness = max(thickness, min(pixel * 1.5, 0.04))
        width = max(log_uniform(rng, 0.01, 0.06) + thickness * 0.3, min(pixel * 4, 0.12))
        grain = max(log_uniform(rng, 0.003, 0.011) + thickness * 0.1, pixel * u(2, 4))
        opacity = {"glaze": u(0.02, 0.3), "sheet": u(0, 0.15), "mixed": u(0.35, 0.8), "beaded": u(0.6, 0.9)}
        opacity |= {"horns": u(0.2, 1), "runback": u(0.25, 1), "rain": 0, "fluid": 0}
        colour = mix(vec(0.9, 0.9, 0.88), vec(0.76, 0.85, 0.93), u(0, 1) ** 2)
        if (
            kind not in GROUND_ICE_KINDS and rng.random() < 0.3
        ):  # Thin or wet ice transmits light and appears grey.
            colour = colour * u(0.4, 0.85)
        if kind == "fluid":
            colour = choose_uniform(rng, (vec(0.45, 0.9, 0.3), vec(1, 0.55, 0.25), vec(0.95, 0.85, 0.4)))
        roughness = {
            "rime": u(0.2, 0.8) ** 2,
            "sheet": u(0.05, 0.3),
            "snow": u(0.15, 0.55) ** 2,
            "frost": u(0.03, 0.2),
            "rain": 0,
            "fluid": 0,
        }
        return cls(
            kind, int(rng.integers(2**31)), thickness, width, grain, rng.normal(-0.1, 0.25) * min(width, 0.03),
            opacity.get(kind, u(0.85, 1)), roughness.get(kind, u(0.3, 0.8)),
            u(0.4, 0.85) if kind in ("rime", "feathers") else u(0.1, 0.45), colour, pixel, u(0.3, 1),
        )  # fmt: skip

    def with_progress(self, progress: float) -> Deposit:
        return replace(self, progress=progress)

    @property
    def s_range(self) -> tuple[float, float]:
        """The range of s outside which the skin is bare."""
        if self.kind in (*GROUND_ICE_KINDS, *LIQUIDS):
            return -0.1, 1.0
        limit = self.s_limit or (0.7 if self.kind == "runback" else min(self.width * 4.5, 0.7))
        return -limit, limit

    def sample_layer(self, s: Array, v: Array) -> Layer:
        layer = (self.shape or SHAPES[self.kind])(self, np.random.default_rng(self.seed), s, v)
        low, high = self.s_range
        inside = smoothstep(s, low, low * 0.9) * smoothstep(s, high + 0.02, high * 0.97)
        if self.v_limits:
            inside *= (v > self.v_limits[0]) & (v < self.v_limits[1])
        film = min(0.25 + 3 * self.progress, 1)  # The first ice is thin enough to see through.
        return Layer(layer.height * inside, layer.cover * inside, layer.opacity * film, layer.relief * film)

    def sample_roughness(self, along: Array, v: Array) -> Array:
        """Return zero-mean roughness in chords. `along` is arc length on the ice surface, not on the skin."""
        rng = np.random.default_rng([self.seed, 1])
        noise = Noise(rng)
        if self.kind == "beaded":
            return noise("drops", along, v, self.grain * 0.8) * self.grain * 0.5
        stretch = rng.uniform(1, 2.2) if self.kind in ("rime", "feathers") else 1
        size = self.grain * rng.uniform(0.9, 1.8)
        texture = noise("lumps", along, v, size * stretch, size) - 0.65
        texture *= np.clip(0.9 + noise("smooth", along, v, size * 5) * rng.uniform(0, 0.5), 0.1, 2)
        if self.kind not in GROUND_ICE_KINDS:  # The stagnation line stays smoothest.
            texture *= 1 - gaussian((along - self.centre) * (2.5 / self.width)) * rng.uniform(0, 1)
        if self.opacity > 0.6:
            texture += noise("fbm", along, v, size * 7) * rng.uniform(0.1, 0.4)
            texture += noise("rough", along, v, size * 3) * rng.uniform(0, 0.1)
        else:
            texture += noise("smooth", along, v, size * 1.6) * rng.uniform(0.1, 0.35)
        texture *= self.grain * self.roughness * (0.25 + 0.75 * self.progress)
        if self.opacity > 0.45:  # Crystal texture at the resolution limit.
            fine = self.pixel_size * rng.uniform(1.5, 3.5)
            texture += noise("smooth", along, v, fine) * fine * rng.uniform(0.02, 0.1) * self.fine_grain_gain
        return texture


def _sample_cap(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample ice in the impingement zone, with feathers downstream and, for wet ice, frozen rivulets."""
    u, noise, grain = rng.uniform, Noise(rng), ice.grain
    offset = s - ice.centre
    width = ice.width * (0.6 + 0.4 * math.sqrt(ice.progress))
    swell = noise.sample_1d("fbm", v, u(0.2, 1))
    aft = (
        np.abs(offset)
        * (1 + np.clip(swell, -2, 2) * u(0.01, 0.1))
        / np.where(offset < 0, np.float32(1.3), 1)
        / width
    )
    ragged = aft + noise("rough", s, v, grain * u(4, 14), grain * 4) * u(0.02, 0.16)
    profile = np.maximum(1 - aft * aft, 0) ** u(1, 2.2)
    if ice.kind == "horns" or (ice.kind in ("glaze", "mixed") and rng.random() < 0.5):
        at, breadth = min(u(0.25, 0.6), 0.02 / width), u(0.14, 0.3)
        horns = gaussian((aft - at) / breadth) * np.where(offset > 0, np.float32(1), np.float32(u(0.4, 1)))
        profile = np.maximum(profile * u(0.25, 0.6), horns * smoothstep(aft, 1.05, 0.8))
    apron = np.zeros_like(s)
    if rng.random() < 0.3:  # At a high angle of attack, droplets strike far back on the lower side.
        teeth = noise("feathers", -offset, v, grain * 2.5) + 0.3 * noise("smooth", s, v, grain * 5)
        apron = (
            smoothstep(-offset / width, 0, 0.4)
            * smoothstep(-offset / width, 4.3, 1.5)
            * np.maximum(0.7 + 0.5 * teeth, 0)
        )
        profile = np.maximum(profile, apron * u(0.15, 0.45))
    relief = np.zeros_like(s)
    if ice.kind == "feathers" or rng.random() < 0.15:  # The scallops of a swept wing.
        period = max(ice.thickness * u(0.5, 1.1), grain * 2)
        phase = v + np.abs(offset) * u(0.2, 1) + noise("smooth", s, v, period * 2.5) * period * 0.25
        scallops = np.sqrt(distance_to_multiple(phase, period) * (2 / period))
        relief = scallops * np.minimum(profile * 3, 1) * period * 0.4 * ice.progress
        profile = profile * (0.45 + 0.55 * scallops)
    height = profile * (1 + np.clip(swell, -2, 2) * u(0.02, 0.14)) * ice.thickness * ice.progress
    cover = np.maximum(smoothstep(ragged, 1, 1 - log_uniform(rng, 0.04, 0.3)), smoothstep(apron, 0.1, 0.2))
    opacity = ice.opacity * (1 - u(0, 0.5) * smoothstep(aft, 0.5, 1.1) * (ice.opacity > 0.8))
    if ice.kind in (
        "mixed",
        "horns",
        "glaze",
    ):  # Ice is clearest near the stagnation line, where the freezing fraction is lowest.
        opacity = opacity * (1 - u(0.2, 0.8) * gaussian(aft * 2.5)) + noise("fbm", s, v, grain * 8) * 0.1
    if rng.random() < 0.6:
        texture = choose_uniform(rng, ("feathers", "feathers", "lumps"))
        tufts = noise(texture, np.abs(offset), v, grain * u(0.6, 1.2), grain * u(0.6, 1.1))
        sparse = np.maximum(aft - 0.75, 0) / (u(0.4, 2.4) * (0.3 + 0.7 * ice.progress))
        tufts = np.maximum(tufts - sparse - (0.4 if texture == "lumps" else 0.05), 0) * smoothstep(
            aft, 0.4, 0.9
        )
        tufted = smoothstep(tufts, 0, 0.12)
        cover, opacity = (
            np.maximum(cover, tufted),
            mix(opacity, min(ice.opacity + u(0, 0.5), 1), tufted * 0.8),
        )
        relief = relief + tufts * grain * 0.8
        height = height + tufts * min(ice.thickness * 0.35, grain) * ice.progress
    if ice.opacity < 0.6 and rng.random() < 0.6:
        runs = noise("smooth", s, v, grain * u(8, 25), grain * u(0.4, 0.8)) - (aft - 0.9) * u(0.7, 1.6) - 0.3
        runs = np.clip(runs, 0, 1) * smoothstep(aft, 0.6, 1) * ice.progress
        cover, relief = np.maximum(cover, smoothstep(runs, 0, 0.15)), relief + np.sqrt(runs) * grain * 0.3
    if ice.kind == "residual" or rng.random() < 0.12:  # Pieces shed, by a boot or by the wind.
        size = width * u(0.6, 3)
        kept = noise("cells", s, v, size, size * u(1, 3)) - (u(0.3, 0.6) if ice.kind == "residual" else 0.2)
        kept = smoothstep(kept, 0, 0.03)
        cover, height = cover * kept, height * kept * (0.4 if ice.kind == "residual" else 1)
        relief = relief + kept * grain * 0.3
    return Layer(height, cover, opacity, relief)


def _sample_runback(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample runback ice behind a heated leading edge: a ridge and streaks."""
    u, noise, grain = rng.uniform, Noise(rng), ice.grain
    start = log_uniform(rng, 0.03, 0.22) * (1 + noise.sample_1d("smooth", v, u(0.15, 0.6)) * u(0.01, 0.15))
    aft = np.abs(s) - start + noise.sample_1d("rough", v, grain * 5) * grain * u(0.1, 0.6)
    breadth = max(ice.width * u(0.15, 0.6), grain)
    ridge = np.sqrt(np.maximum(1 - (aft / breadth - 1) ** 2, 0))
    ridge *= smoothstep(
        noise.sample_1d("fbm", v, u(0.1, 0.6)) + choose_uniform(rng, (4, 4, 1, 0, -0.5)), 0, 0.4
    )
    length = log_uniform(rng, 0.015, 0.25) * (0.3 + 0.7 * ice.progress)
    runs = (
        noise("smooth", s, v, length * u(0.7, 2), grain * u(0.35, 0.9)) + noise("fbm", s, v, 0.6, 0.25) * 0.5
    )
    runs += noise("smooth", s, v, grain * 2, grain) * u(0, 0.5)
    runs = np.clip(runs - aft / length + u(-1, 0.7), 0, 1.5) * smoothstep(aft, 0, grain)
    height = ridge * min(ice.thickness, breadth * 1.3) * ice.progress
    relief = (np.sqrt(runs) * 0.3 + ridge * 0.5) * grain
    cover = np.maximum(smoothstep(ridge, 0.05, 0.3), smoothstep(runs, 0, 0.2))
    return Layer(height, cover, ice.opacity * (0.75 + 0.3 * ridge), relief)


def sample_patches(ice: Deposit, rng: Rng, s: Array, v: Array) -> Array:
    """Return a field that is positive where the upper surface is covered. It grows with `ice.progress`."""
    u, noise = rng.uniform, Noise(rng)
    size = log_uniform(rng, 0.5, 2.5)
    field = noise("fbm", s, v, size * u(1, 2), size) * u(0.3, 0.8) + noise("rough", s, v, ice.grain * 8) * u(
        0.02, 0.2
    )
    pattern = choose_uniform(rng, ("whole", "whole", "patchy", "patchy", "tank", "swept"))
    if pattern == "tank":  # Over cold fuel, between the spars and interrupted by the ribs.
        field = field * 0.4 + np.minimum(1.2, (0.25 - np.abs(s - u(0.35, 0.45))) * 14)
        field -= gaussian(distance_to_multiple(v, u(0.15, 0.5)) * 50) * u(0, 1.6)
    elif pattern == "swept":  # Part cleared by a broom or a jet of fluid.
        strokes = noise("smooth", s, v + s * u(-1, 1), u(0.6, 2), u(0.06, 0.5))
        field = field * 0.5 + np.minimum(strokes * 2 + 1.2, 1.3)
    else:
        field += u(1.2, 2.2) if pattern == "whole" else u(-0.1, 0.7)
    front = choose_uniform(rng, (-0.03, 0.0, 0.02, u(0.03, 0.15)))
    return np.asarray(field - 4 * smoothstep(s, front + 0.03, front - 0.04) - 2.2 * (1 - ice.progress) ** 2)


def _sample_frost(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    u, noise = rng.uniform, Noise(rng)
    field = sample_patches(ice, rng, s, v)
    crystals = noise(
        "needles" if ice.kind == "hoar" else choose_uniform(rng, ("crystals", "lumps")), s, v, ice.grain * 0.6
    )
    depth = (0.15 + 0.85 * smoothstep(field, -0.2, u(0.4, 2.2))) * u(0.35, 1) * (0.45 + 0.55 * ice.progress)
    opacity = depth * (
        0.85 + (crystals - 0.4) * u(0.2, 0.9) + noise("rough", s, v, ice.grain * 6) * u(0.03, 0.12)
    )
    return Layer(
        np.zeros_like(s), smoothstep(field, -0.08, 0.08), opacity, crystals * ice.grain * u(0.04, 0.2)
    )


def _sample_snow(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    u, noise = rng.uniform, Noise(rng)
    lying = sample_patches(ice, rng, s, v)
    clumps = noise("lumps", s, v, ice.grain * u(0.7, 2)) - 0.65
    field = lying + clumps * u(0.1, 1) ** 2
    bank = np.sqrt(smoothstep(field, 0, u(0.4, 1.2)) + 1e-6)
    drifts = noise("smooth", s, v, u(0.08, 0.4), u(0.05, 0.2))
    depth = ice.thickness * ice.progress
    height = smoothstep(lying, 0, 1.6) * depth * (0.8 + 0.08 * drifts) * smoothstep(s, 1.01, 0.97)
    relief = (
        bank * min(depth, ice.grain * 1.5) * 0.6 + drifts * u(0.0005, 0.004) + clumps * ice.grain * u(0, 0.25)
    )
    return Layer(height, smoothstep(field, -0.03, 0.07), u(0.4, 0.9) + 0.6 * bank, relief)


def _sample_sheet(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    """Sample freezing rain: a rippled glaze, with icicles under the leading edge."""
    u, noise = rng.uniform, Noise(rng)
    field = sample_patches(ice, rng, np.abs(s) + 0.15, v) + 0.6
    icicles = np.maximum(noise.sample_1d("smooth", v, ice.grain * 1.5) - 0.4, 0) * gaussian((s + 0.035) * 70)
    height = (icicles * u(0, 0.05) + 0.003) * smoothstep(field, 0, 0.3) * ice.progress
    opacity = ice.opacity + np.maximum(noise("fbm", s, v, 0.2), 0) * 0.07 + np.minimum(icicles, 0.25)
    relief = (
        noise("smooth", s, v, ice.grain * u(2, 5), ice.grain * 2) * 0.15 + smoothstep(field, 0, 0.15) * 0.4
    )
    return Layer(
        height,
        smoothstep(field, -0.03, 0.05) * smoothstep(s + icicles * 0.02, -0.08, -0.05),
        opacity,
        relief * ice.grain,
    )


def _sample_liquid(ice: Deposit, rng: Rng, s: Array, v: Array) -> Layer:
    u, noise, zeros = rng.uniform, Noise(rng), np.zeros_like(s)
    if ice.kind == "rain":
        size = ice.grain * u(0.8, 2.4)
        drops = noise("drops", s, v, size * u(1, 2), size)
        return Layer(zeros, smoothstep(drops, 0.02, 0.15), zeros, drops * size * 0.4)
    film = noise("fbm", s, v, u(1, 4), u(0.15, 0.6)) + u(0, 1.5)
    return Layer(
        zeros, smoothstep(film, 0, u(0.3, 2)) * u(0.4, 1), zeros, smoothstep(film, 0, 1) * ice.grain * 0.15
    )


SHAPES: dict[str, Callable[[Deposit, Rng, Array, Array], Layer]] = {
    **dict.fromkeys(("rime", "glaze", "mixed", "horns", "feathers", "residual", "beaded"), _sample_cap),
    **dict.fromkeys(("frost", "hoar"), _sample_frost),
    **dict.fromkeys(LIQUIDS, _sample_liquid),
    "runback": _sample_runback,
    "snow": _sample_snow,
    "sheet": _sample_sheet,
}
