"""Lighting model: one shadow-mapped key light, plus ambient light and reflections from the backdrop."""

from functools import cache, cached_property

import cv2
import numpy as np

from wingice.synth.backdrop import Backdrop, Weather
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    choose_uniform,
    compute_direction,
    dot,
    log_uniform,
    normalize,
    random_tint,
    sample_texture,
    smoothstep,
    vec,
)
from wingice.synth.noise import Noise
from wingice.synth.raster import Camera, Mesh, render_depth_map

LIGHTS = {"day": 30, "overcast": 28, "dusk": 13, "floodlight": 17, "glare": 12}
RESERVED_LIGHTS = ("green_lamp", "violet_lamp")

_MAP_SIDE, _SHARP_MAP_SIDE = 96, 200


def random_weather(rng: Rng, light: str, camera: Camera, indoors: bool) -> Weather:
    u = rng.uniform
    forward = camera.axes[2][:, None]
    beside_camera = normalize(vec(*rng.normal(0, 0.45, 3)) - forward + vec(0, 0, 0.35))
    anywhere = compute_direction(u(0, 360), u(15, 65))
    towards = beside_camera if indoors or rng.random() < 0.3 else anywhere
    if not indoors:
        towards[2] = np.maximum(towards[2], 0.2)
        towards = normalize(towards)
    if light in ("floodlight", *RESERVED_LIGHTS):
        lamp = choose_uniform(
            rng, (vec(1.2, 0.8, 0.42), random_tint(rng, 0.18), random_tint(rng, 0.1), random_tint(rng, 0.05))
        )
        lamp = {"green_lamp": vec(0.5, 1.1, 0.6), "violet_lamp": vec(0.85, 0.55, 1.25)}.get(light, lamp)
        glow = (lamp + vec(0.3, 0.5, 1)) * log_uniform(rng, 0.002, 0.025)
        return Weather(glow * 0.4, glow, -2, towards, lamp * 1.3, True)
    if light == "overcast":
        grey = random_tint(rng, 0.06) * vec(0.93, 1, 1.1)
        return Weather(
            grey, grey * u(0.7, 1), u(0.5, 2), towards, random_tint(rng, 0.05) * u(0.15, 0.45), False
        )
    if light == "dusk":
        horizon = choose_uniform(rng, (vec(0.9, 0.5, 0.25), vec(0.7, 0.45, 0.45), vec(0.25, 0.35, 0.6)))
        low = towards if indoors else compute_direction(u(0, 360), u(3, 14))
        return Weather(
            vec(0.13, 0.2, 0.42), horizon, u(-2, 0.5), low, vec(1.2, 0.65, 0.3) * u(0.2, 1.3), False
        )
    if light == "glare" and not indoors:
        towards = normalize(
            forward * vec(1, 1, 0) + vec(*rng.normal(0, 0.2, 2), abs(forward[2, 0]) + u(0.1, 0.3))
        )
    zenith = vec(0.3, 0.3, 0.3) if indoors else vec(0.05, 0.19, 0.6) * u(0.6, 1.5) + u(0, 0.1)
    key = vec(1.05, 1, 0.9) * (u(1.8, 2.6) if light == "glare" else u(1, 1.7))
    return Weather(
        zenith, vec(0.6, 0.6, 0.6) if indoors else vec(0.5, 0.67, 0.92), u(-2, 0.4), towards, key, False
    )


@cache
def _get_map_directions(side: int = _MAP_SIDE) -> Array:
    """Return the direction of each texel of a zenith-centred Lambert equal-area environment map."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2)
    radius2 = np.minimum(x * x + y * y, 0.999)
    spread = 2 * np.sqrt(1 - radius2)
    return normalize(np.stack([x * spread, y * spread, 1 - 2 * radius2]).reshape(3, -1))


class Lighting:
    def __init__(
        self, backdrop: Backdrop, weather: Weather, target: Array, field_m: float, near: bool
    ) -> None:
        """With `near`, the key light is a lamp that attenuates away from `target`; otherwise it is the sun."""
        self.weather, self._target, self._field_m, self._near = weather, target, field_m, near
        self._position = target + weather.towards_key * field_m * (1.6 if near else 30)
        rays = _get_map_directions()
        radiance = np.minimum(backdrop(rays), 8)
        self._map = cv2.merge(list(radiance.reshape(3, _MAP_SIDE, _MAP_SIDE)))
        on_disc = rays[2] > -0.99
        rays, radiance = rays[:, on_disc], radiance[:, on_disc]
        # First-order spherical harmonics, part greyed as a camera's white balance would.
        radiance = 0.55 * radiance + 0.45 * radiance.mean(0)
        self._ambient = radiance.mean(1, keepdims=True) + weather.key * 0.05
        self._ambient_slope = 1.6 * radiance @ rays.T / rays.shape[1]
        self._shadow: tuple[Camera, Array, Array] | None = None
        self._backdrop = backdrop
        self.dapple_seed: int | None = None
        """If set, seeds the shadows of off-screen trees, gantries and window bars."""

    @cached_property
    def _sharp_map(self) -> Array:
        radiance = np.minimum(self._backdrop(_get_map_directions(_SHARP_MAP_SIDE)), 8)
        return cv2.merge(list(radiance.reshape(3, _SHARP_MAP_SIDE, _SHARP_MAP_SIDE)))

    def _sample_dapple(self, points: Array) -> Array:
        rng = np.random.default_rng(self.dapple_seed)
        axes = Camera.look_at(self._position, self._target, 30, (2, 2), rng.uniform(0, 360)).axes
        x, y = axes[:2] @ (points - self._target) / self._field_m
        name, size = choose_uniform(rng, ("fbm", "smooth", "blocks")), log_uniform(rng, 0.15, 1)
        size *= 0.25 if name == "smooth" else 1
        gaps = Noise(rng)(name, x, y, size, size * log_uniform(rng, 1, 5))
        gaps = gaps * 4 - 2 if name == "blocks" else gaps
        return smoothstep(gaps + rng.uniform(-0.3, 1), 0, log_uniform(rng, 0.15, 1.2))

    def cast_shadows(self, meshes: list[Mesh]) -> None:
        position = self._target + self.weather.towards_key * self._field_m * 30
        camera = Camera.look_at(position, self._target, 4.5, (200, 200))
        depth = render_depth_map(meshes, camera)
        depth[:3] = depth[-3:] = depth[:, :3] = depth[:, -3:] = 1e6
        # The blurred outline gives a soft edge; the depth says which side of the caster a point is on.
        outline = blur((depth < 1e5).astype(np.float32), 1.0)
        nearest = np.where(depth < 1e5, depth, cv2.erode(depth, np.ones((5, 5))))
        self._shadow = camera, blur(np.minimum(nearest, self._field_m * 34), 0.7), outline

    def compute_visibility(self, points: Array) -> Array:
        if self._shadow is None:
            return np.ones(points.shape[1], np.float32)
        camera, nearest, outline = self._shadow
        x, y, depth = camera.project(points)
        behind = np.minimum(depth, self._field_m * 33.9) - sample_texture(nearest, x, y)
        return np.asarray(
            1 - smoothstep(behind, self._field_m * 0.04, self._field_m * 0.1) * sample_texture(outline, x, y)
        )

    def sample_key_light(self, points: Array) -> tuple[Array, Array]:
        """Return the direction to the key light and its attenuation at `points`."""
        strength = self.compute_visibility(points)
        if self.dapple_seed is not None:
            strength = strength * self._sample_dapple(points)
        if not self._near:
            return self.weather.towards_key, strength
        offset = points - self._target
        falloff = 1.15 / (1 + dot(offset, offset) * (1.5 / self._field_m**2))
        return normalize(self._position - points), strength * falloff

    def sample_ambient(self, normals: Array) -> Array:
        return np.asarray(np.maximum(self._ambient + self._ambient_slope @ normals, 0.002))

    def sample_reflection(self, rays: Array, roughness: float, sharp: bool = False) -> Array:
        surroundings = self._sharp_map if sharp else blur(self._map, 0.4 + roughness * 14)
        middle = (len(surroundings) - 1) / 2
        scale = middle / np.sqrt(2.002 + 2 * np.maximum(rays[2], -1))
        return sample_texture(surroundings, rays[0] * scale + middle, rays[1] * scale + middle)

    def compute_specular(
        self, rays: Array, normals: Array, key: tuple[Array, Array], roughness: float, sharp: bool = False
    ) -> tuple[Array, Array]:
        """Return specular radiance at `roughness`, including the key light, and Schlick's Fresnel term."""
        facing = dot(rays, normals)
        reflected = rays - normals * (2 * facing)
        width = roughness**2 * 0.5 + 0.002
        lobe = width / (1 + width - np.minimum(dot(reflected, key[0]), 1))
        highlight = lobe * lobe * key[1] * (0.5 / width)
        grazing = 1 - np.minimum(np.abs(facing), 1)
        squared = grazing * grazing
        return self.sample_reflection(
            reflected, roughness, sharp
        ) + self.weather.key * highlight, squared * squared * grazing
