"""Environment radiance by direction: sky and ground, a room, or an HDR panorama."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wingice.errors import InvalidInput
from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    choose_weighted,
    compute_line_coverage,
    distance_to_multiple,
    dot,
    gaussian,
    log_uniform,
    mix,
    random_livery,
    random_tint,
    sample_texture,
    scatter,
    smoothstep,
    vec,
)  # fmt: skip
from wingice.synth.noise import Noise

Backdrop = Callable[[Array], Array]
"""Unit directions (3, n) to radiance (3, n)."""


@dataclass(frozen=True)
class Weather:
    zenith: Array
    horizon: Array
    cloud: float
    """From -2, a clear sky, to 2, overcast."""
    towards_key: Array
    key: Array
    night: bool

    @property
    def daylight(self) -> Array:
        """Radiance reflected by a horizontal white surface."""
        return mix(self.zenith, self.horizon, 0.5) + self.key * max(float(self.towards_key[2, 0]), 0.15)


def _render_sky(rng: Rng, rays: Array, weather: Weather) -> Array:
    noise, height = Noise(rng), np.maximum(rays[2], 0)
    colour = mix(weather.zenith, weather.horizon, np.exp(height * -rng.uniform(4, 9)))
    x, y, size = rays[0] / (height + 0.25), rays[1] / (height + 0.25), log_uniform(rng, 0.9, 4)
    density = noise("fbm", x, y, size, size * rng.uniform(0.5, 1.5)) + weather.cloud
    lit = mix(weather.horizon, weather.horizon.mean(), 0.5) + weather.key * 0.45
    shade = 1 - smoothstep(density + noise("fbm", x, y, size / 2) * 0.5, 0.6, 3.5) * rng.uniform(0.2, 0.7)
    colour = mix(
        colour, lit * shade, smoothstep(density, 0, rng.uniform(0.5, 2)) * smoothstep(height, -0.03, 0.08)
    )
    off_sun = 1.0004 - dot(rays, weather.towards_key)
    return colour if weather.night else colour + weather.key * (0.006 / off_sun + 0.3 * gaussian(off_sun * 4))


def _sample_paving(rng: Rng, noise: Noise, x: Array, y: Array, pixel: Array) -> Array:
    stains = noise("fbm", x, y, 4) * 0.13 + noise("rough", x, y, 0.6) * rng.uniform(0.02, 0.12)
    albedo = random_tint(rng, 0.06) * log_uniform(rng, 0.05, 0.4) * np.exp(stains)
    if rng.random() < 0.6:
        albedo *= 1 - 0.6 * compute_line_coverage(
            np.minimum(distance_to_multiple(x + 1, 5), distance_to_multiple(y + 2, 5)), 0.06, pixel
        )
    for colour in (vec(0.7, 0.5, 0.03), vec(0.75, 0.75, 0.75), vec(0.5, 0.04, 0.03))[: rng.integers(4)]:
        across = x * rng.normal() + y * rng.normal() + rng.uniform(0, 20)
        albedo = mix(albedo, colour, compute_line_coverage(distance_to_multiple(across, 24), 0.25, pixel))
    return albedo


def _sample_snowfield(rng: Rng, noise: Noise, x: Array, y: Array) -> Array:
    drifts = noise("fbm", x, y, rng.uniform(3, 12), rng.uniform(2, 6)) * rng.uniform(0.2, 0.8)
    drifts += noise("rough", x, y, log_uniform(rng, 0.3, 2), log_uniform(rng, 0.3, 1)) * rng.uniform(0.1, 0.6)
    if rng.random() < 0.25:  # Ploughed or trodden.
        drifts += (noise("lumps", x, y, log_uniform(rng, 0.08, 0.4)) - 0.6) * 2.5
    tracks = gaussian(
        distance_to_multiple(x + noise("smooth", x, y, 12) * 0.4, rng.uniform(1.5, 6)) * 6
    ) * rng.uniform(0, 2)
    return mix(vec(0.45, 0.54, 0.7), vec(0.88, 0.89, 0.9), smoothstep(drifts - tracks, -2.2, 1))


def _sample_ground_albedo(rng: Rng, kind: str, x: Array, y: Array, pixel: Array) -> Array:
    noise, u = Noise(rng), rng.uniform
    if kind == "paving":
        return _sample_paving(rng, noise, x, y, pixel)
    if kind == "snow":
        return _sample_snowfield(rng, noise, x, y)
    if kind == "slush":
        patches = noise("fbm", x, y, u(5, 25), u(2, 9)) + noise("rough", x, y, 0.7) * 0.4 + u(-1, 1)
        return mix(
            _sample_paving(rng, noise, x, y, pixel),
            _sample_snowfield(rng, noise, x, y),
            smoothstep(patches, 0, u(0.2, 1.5)),
        )
    if kind == "grass":
        green = mix(
            vec(0.05, 0.11, 0.02), vec(0.22, 0.19, 0.07), smoothstep(noise("fbm", x, y, 5) + u(-2, 2), -2, 2)
        )
        return np.asarray(green * np.exp(noise("rough", x, y, 0.5) * 0.3))
    if kind == "gravel":
        stones = noise("lumps", x, y, log_uniform(rng, 0.04, 0.3)) ** 2
        return np.asarray(random_tint(rng, 0.1) * u(0.3, 1) * stones * np.exp(noise("fbm", x, y, 2) * 0.2))
    if kind == "sea":
        return vec(0.02, 0.07, 0.13) * np.exp(noise("rough", x, y, 1, 0.4) * 0.2)
    if kind == "mountains":
        ridges = np.abs(noise("fbm", x, y, u(5, 14))) + noise("rough", x, y, 1.5) * 0.3
        return mix(
            _sample_snowfield(rng, noise, x, y), vec(0.05, 0.06, 0.06), smoothstep(ridges, u(0.3, 1), 1.4)
        )
    plots = noise(choose_uniform(rng, ("blocks", "cells")), x, y, u(0.4, 1.5))
    crop = vec(0.8, 0.82, 0.86) if rng.random() < 0.3 else vec(0.26, 0.22, 0.1)
    return np.asarray(mix(vec(0.02, 0.06, 0.02), crop, plots) * np.exp(noise("rough", x, y, 1) * 0.2))


def _render_ground(rng: Rng, rays: Array, weather: Weather, height_m: float | None) -> Array:
    dip = 0.035 - np.minimum(rays[2], 0)
    distance = (height_m or 3.0) / dip
    x, y = rays[0] * distance, rays[1] * distance
    if height_m:
        kind = choose_weighted(rng, {"paving": 8, "snow": 4, "slush": 5, "grass": 3, "gravel": 1.5})
    else:
        kind = choose_weighted(rng, {"fields": 5, "sea": 2, "mountains": 3})
    albedo = _sample_ground_albedo(rng, kind, x, y, distance * 0.002 / np.sqrt(dip))
    haze = rng.uniform(0.3, 1) * np.exp((0.035 - dip) * (40 if height_m else rng.uniform(2, 8)))
    if not height_m and rng.random() < 0.75:
        noise, size = Noise(rng), log_uniform(rng, 2, 12)
        x, y = (
            rays[axis] * (3 / (dip + 0.14)) for axis in (0, 1)
        )  # Clouds foreshorten less than the ground.
        puffs = noise("lumps", x, y, size * 0.3) - 0.6
        density = noise("fbm", x, y, size) + puffs * 2 + rng.uniform(-0.7, 3)
        tops = smoothstep(puffs * rng.uniform(0, 4) + noise("fbm", x, y, size / 2) * 0.7, -2.8, 1.2)
        albedo = mix(
            albedo, mix(vec(0.35, 0.43, 0.58), vec(0.9, 0.9, 0.9), tops), smoothstep(density, 0, 0.9)
        )
    light = weather.daylight * (0.8 / (1 + (distance * 0.07) ** 2) if weather.night else 1)
    return mix(albedo * light, weather.horizon, haze)


def _render_skyline(rng: Rng, rays: Array, behind: Array, weather: Weather) -> Array:
    """Composite hills, buildings and trees, back to front."""
    noise, bearing, height = Noise(rng), np.arctan2(rays[1], rays[0]), rays[2]
    for kind in ("hills", "buildings", "trees"):
        if rng.random() < 0.45:
            continue
        tall = log_uniform(rng, 0.015, 0.11)
        if kind == "buildings":
            top = (noise("blocks", bearing, bearing * 0, tall * 9) - 0.35) * tall * 2.5
            albedo = mix(random_livery(rng), 0.55, 0.7) * noise("blocks", bearing, height, tall * 2, tall)
        elif kind == "hills":
            top = tall * (1 + 0.35 * noise.sample_1d("fbm", bearing, 0.6))
            snow = smoothstep(noise("fbm", bearing, height, 0.08) + rng.uniform(-4, 1.5), 0, 0.8)
            albedo = mix(vec(0.1, 0.14, 0.19), 0.8, snow)
        else:
            leaves = noise("rough", bearing, height, tall)
            top = tall * (0.6 + 0.4 * noise.sample_1d("fbm", bearing, tall * 4) + 0.15 * leaves)
            foliage = choose_uniform(
                rng, (vec(0.02, 0.045, 0.015), vec(0.06, 0.05, 0.04), vec(0.25, 0.27, 0.3))
            )
            albedo = foliage * np.exp(leaves * 0.5)
        colour = mix(albedo * weather.daylight * (0.1 if weather.night else 0.8), weather.horizon, 0.08)
        behind = mix(behind, colour, smoothstep(top - height, 0, 0.003) * smoothstep(height, -0.008, -0.004))
    if weather.night:
        lamps = noise("drops", bearing, height, 0.012) ** 5 * gaussian(height * 30)
        behind = behind + lamps * random_tint(rng, 0.4) * 4
    return behind


def make_outdoor_backdrop(seed: int, weather: Weather, height_m: float | None) -> Backdrop:
    """Return sky and ground as seen from `height_m` above the ground, or from flight if it is None."""

    def radiance(rays: Array) -> Array:
        result = np.empty_like(rays)
        up, down = np.flatnonzero(rays[2] >= 0), np.flatnonzero(rays[2] < 0)
        scatter(result, up, _render_sky(np.random.default_rng([seed, 0]), rays.take(up, 1), weather))
        scatter(
            result,
            down,
            _render_ground(np.random.default_rng([seed, 1]), rays.take(down, 1), weather, height_m),
        )
        if height_m:
            band = np.flatnonzero(np.abs(rays[2] - 0.1) < 0.14)
            rng = np.random.default_rng([seed, 2])
            scatter(result, band, _render_skyline(rng, rays.take(band, 1), result.take(band, 1), weather))
        return result

    return radiance


def make_indoor_backdrop(seed: int, weather: Weather) -> Backdrop:
    """Return the interior of a tunnel, hangar or room, with panels, equipment and lamps."""

    def radiance(rays: Array) -> Array:
        rng = np.random.default_rng(seed)
        noise, u = Noise(rng), rng.uniform
        walls = np.abs(rays) / vec(u(1, 3), u(0.8, 1.6), u(0.6, 1))
        distance = 1 / walls.max(0)
        points = rays * distance
        level, end = walls[2] * distance > 0.9999, walls[0] * distance > 0.9999
        a, b = np.where(end, points[1], points[0]), np.where(level, points[1] + 5, points[2])
        paint = random_tint(rng, 0.12) * log_uniform(rng, 0.1, 0.85) ** u(0.6, 2)
        albedo = paint * np.exp(noise("fbm", a, b, u(0.5, 3), u(0.5, 3)) * u(0.03, 0.3))
        if rng.random() < 0.65:
            equipment = noise("blocks", a, b, log_uniform(rng, 0.25, 1.2))
            albedo = mix(albedo, random_livery(rng), smoothstep(equipment, 0.7, 0.9) * u(0, 1))
            albedo *= np.exp((equipment - 0.55) * u(0.5, 4))
        if rng.random() < 0.3:
            grain = noise(
                choose_uniform(rng, ("lumps", "crystals", "drops")), a, b, log_uniform(rng, 0.01, 0.08)
            )
            albedo *= 0.6 + grain * u(0.3, 1)
        if rng.random() < 0.4:
            period = log_uniform(rng, 0.06, 1)
            joints = compute_line_coverage(
                np.minimum(distance_to_multiple(a, period), distance_to_multiple(b, period)),
                0.008,
                distance * 0.003,
            )
            albedo = mix(albedo, choose_uniform(rng, (0.01, 0.01, 0.5)), joints * 0.8)
        light = (0.55 + 0.3 * level - 0.2 * end) * (1.3 - 0.5 * np.abs(rays).max(0))
        pool = 0.4 + gaussian((1 - dot(rays, -weather.towards_key)) * 2)
        lamps = smoothstep(distance_to_multiple(a + u(0, 1), u(1, 2)), 0.3, 0.27) * smoothstep(
            distance_to_multiple(b + u(0, 1), 0.9), 0.07, 0.05
        )
        lit = albedo * (light.astype(np.float32) * pool) + lamps * (rays[2] > 0.35) * u(0, 6)
        return np.asarray(
            lit * weather.daylight * (log_uniform(rng, 0.02, 0.4) if weather.night else 1), np.float32
        )

    return radiance


def make_panorama_backdrop(seed: int, panoramas: Sequence[Array], weather: Weather) -> Backdrop:
    rng = np.random.default_rng(seed)
    image, turn = choose_uniform(rng, panoramas), rng.random()
    gain = mix(weather.daylight, weather.daylight.mean(), 0.5) * (0.08 if weather.night else 0.35)

    def radiance(rays: Array) -> Array:
        x = np.arctan2(rays[1], rays[0]) / (2 * math.pi) + turn
        y = np.arccos(np.clip(rays[2], -1, 1)) / math.pi
        return np.asarray(
            sample_texture(image, (x - np.floor(x)) * image.shape[1], y * image.shape[0]) * gain
        )

    return radiance


def load_panoramas(directory: Path | str) -> list[Array]:
    """Load every equirectangular Radiance `.hdr` file in `directory`, normalised in brightness."""
    paths = sorted(path for path in Path(directory).glob("*") if path.suffix.lower() == ".hdr")
    if not paths:
        raise InvalidInput(f"{directory} contains no .hdr panoramas.")
    images = []
    for path in paths:
        try:
            image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        except cv2.error:
            image = None
        if image is None or image.dtype != np.float32 or image.shape[2:] != (3,):
            raise InvalidInput(f"{path} is not a readable Radiance HDR image.")
        typical = max(float(np.percentile(image[::8, ::8], 65)), 1e-6)
        images.append(np.ascontiguousarray(np.minimum(image[..., ::-1] / typical, 30)))
    return images
