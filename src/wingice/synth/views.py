"""Camera pose and subject for each view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from wingice.synth import airframe as shapes
from wingice.synth.airframe import Airframe
from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    choose_weighted,
    compute_direction,
    log_uniform,
    vec,
)
from wingice.synth.raster import Camera


@dataclass(frozen=True)
class Shot:
    airframe: Airframe
    camera: Camera
    target: Array
    setting: str
    """"ground", "air" or "indoors"."""

    @property
    def field_m(self) -> float:
        """The extent of the image's longer side at the target's distance."""
        camera = self.camera
        return float(np.linalg.norm(self.target - camera.position)) * max(camera.size) / camera.focal_px


def make_orbit_shot(
    rng: Rng, size: tuple[int, int], frame: Airframe, target: Array, towards: Array, field_m: float,
    setting: str, roll_deg: float,
) -> Shot:  # fmt: skip
    """View `target` from direction `towards` with a random focal length, at a distance that spans `field_m`."""
    fov_deg = rng.uniform(30, 68)
    position = target + towards * float(field_m / 2 / np.tan(np.radians(fov_deg / 2)))
    if setting == "ground":
        position[2] = np.maximum(position[2], frame.ground_m + frame.radius_m * 0.6)
    return Shot(frame, Camera.look_at(position, target, fov_deg, size, roll_deg), target, setting)


class _ShotFactory:
    def __init__(self, rng: Rng, size: tuple[int, int], sections: tuple[str, ...]) -> None:
        self.rng, self.size, self.sections = rng, size, sections
        self._orbit = partial(make_orbit_shot, rng, size)

    def _build_aircraft(self, **kinds: float) -> Airframe:
        return shapes.build_aircraft(self.rng, choose_weighted(self.rng, kinds), self.sections)

    def _choose_setting(self, **settings: float) -> str:
        return choose_weighted(self.rng, settings)

    def _build_model(self, straight: bool = False) -> Airframe:
        return shapes.build_tunnel_model(self.rng, straight, self.sections)

    def _random_mounting_deg(self) -> float:
        """Return a camera roll: tunnel models are usually horizontal or vertical."""
        return choose_uniform(self.rng, (0, 0, 90, -90, self.rng.uniform(-180, 180))) + self.rng.normal(0, 2)

    def make_cabin(self) -> Shot:
        u = self.rng.uniform
        frame = self._build_aircraft(jet=6, twin=2, light=2)
        wing = frame.wings[0]
        above = frame.ground_m > -frame.radius_m * 2.2
        height = wing.chord_m * (u(0.22, 0.45) if above else -u(0.2, 0.35))
        position = vec(
            wing.chord_m * u(-0.8, 1.5 if above and self.rng.random() < 0.6 else 0.1),
            frame.radius_m * 1.08,
            height,
        )
        target = wing.get_point(u(0, 0.6), wing.length * u(0.3, 0.65))
        camera = Camera.look_at(position, target, u(42, 80), self.size, self.rng.normal(0, 5))
        return Shot(frame, camera, target, self._choose_setting(air=6, ground=4))

    def make_uav(self) -> Shot:
        u = self.rng.uniform
        frame = self._build_aircraft(uav=3, light=1)
        wing = frame.wings[choose_uniform(self.rng, (0, 0, 0, 1))]
        position = wing.root + vec(u(-0.9, 0.1), 0, u(-0.15, 0.45)) * wing.chord_m
        position[1] = frame.radius_m * 1.1
        target = wing.get_point(0.05, wing.length * u(0.25, 0.6))
        camera = Camera.look_at(position, target, u(45, 95), self.size, self.rng.normal(0, 10))
        return Shot(frame, camera, target, self._choose_setting(air=3, ground=1))

    def make_ramp(self) -> Shot:
        """View from beside the wing, or from a de-icing basket above it."""
        u = self.rng.uniform
        frame = self._build_aircraft(jet=3, twin=2, light=4)
        wing = frame.wings[0]
        v = wing.length * u(0.3, 0.72)
        towards = compute_direction(u(-25, 190), u(6, 45))
        field_m = wing.get_chord_m(v) * log_uniform(self.rng, 0.8, 3.5)
        setting = self._choose_setting(ground=8, indoors=1)
        return self._orbit(frame, wing.get_point(u(0.05, 0.5), v), towards, field_m, setting, u(-5, 5))

    def make_stand(self) -> Shot:
        """A camera on a mast, with most of one wing in view."""
        u = self.rng.uniform
        frame = self._build_aircraft(jet=3, twin=1, light=1)
        wing = frame.wings[0]
        target, towards = (
            wing.get_point(0.4, wing.length * u(0.35, 0.5)),
            compute_direction(u(10, 160), u(24, 48)),
        )
        return self._orbit(frame, target, towards, wing.span_m * u(0.6, 1), "ground", 0)

    def make_closeup(self) -> Shot:
        """Hand-held view along a leading edge."""
        u = self.rng.uniform
        frame = self._build_aircraft(jet=1, twin=2, light=3, uav=1)
        wing = frame.wings[0]
        v = wing.length * u(0.4, 0.75)
        towards = compute_direction(choose_uniform(self.rng, (u(-65, -10), u(10, 78), u(40, 78))), u(-12, 35))
        field_m = wing.get_chord_m(v) * log_uniform(self.rng, 0.22, 1.2)
        setting = self._choose_setting(ground=6, air=1, indoors=2)
        return self._orbit(frame, wing.get_point(u(0, 0.08), v), towards, field_m, setting, u(-15, 15))

    def make_tail(self) -> Shot:
        u = self.rng.uniform
        frame = self._build_aircraft(jet=1, twin=2, light=2)
        wing = frame.wings[choose_uniform(self.rng, (1, 1, 2))]
        target, towards = wing.get_point(0.15, wing.length / 2), compute_direction(u(15, 100), u(-15, 30))
        setting = self._choose_setting(ground=2, air=1)
        return self._orbit(frame, target, towards, wing.span_m * u(0.7, 2), setting, u(-8, 8))

    def make_aircraft(self) -> Shot:
        u = self.rng.uniform
        frame = self._build_aircraft(jet=4, twin=3, light=3, uav=1)
        wing, setting = frame.wings[0], self._choose_setting(ground=3, air=2)
        towards = compute_direction(u(-5, 150), u(-35, 35) if setting == "air" else u(0, 5) ** 2)
        target = vec(wing.chord_m, wing.span_m * u(0, 0.2), 0)
        return self._orbit(frame, target, towards, wing.span_m * u(1.3, 2.7), setting, u(-4, 4))

    def make_tunnel_front(self) -> Shot:
        u = self.rng.uniform
        frame = self._build_model()
        wing = frame.wings[0]
        target, towards = (
            wing.get_point(u(0, 0.04), wing.length / 2),
            compute_direction(u(-30, 30), u(-20, 35)),
        )
        field_m = wing.chord_m * log_uniform(self.rng, 0.22, 1.0)
        return self._orbit(frame, target, towards, field_m, "indoors", self._random_mounting_deg())

    def make_tunnel_oblique(self) -> Shot:
        """Through a window in the wall or roof, at one face of the model."""
        u = self.rng.uniform
        frame = self._build_model()
        wing, face = frame.wings[0], choose_uniform(self.rng, (1, 1, -1))
        target = wing.get_point(face * u(0.02, 0.25), wing.length * u(0.4, 0.85))
        towards = compute_direction(u(-70, 70), face * u(20, 85))
        field_m = wing.chord_m * log_uniform(self.rng, 0.35, 2)
        return self._orbit(frame, target, towards, field_m, "indoors", self._random_mounting_deg())

    def make_tunnel_section(self) -> Shot:
        """The cut end of a model, as photographed to record the shape of its ice."""
        u = self.rng.uniform
        frame = self._build_model(straight=True)
        wing = frame.wings[0]
        target, towards = (
            wing.get_point(0, wing.length) + vec(0.05, 0, 0) * wing.chord_m,
            compute_direction(u(60, 115), u(-12, 28)),
        )
        return self._orbit(frame, target, towards, wing.chord_m * u(0.2, 0.6), "indoors", u(-15, 15))

    def make_tunnel_side(self) -> Shot:
        """Straight along the span through a long lens, so that the outline is the section."""
        u = self.rng.uniform
        frame = self._build_model(straight=True)
        wing = frame.wings[0]
        field_m = wing.chord_m * u(0.35, 0.8) * max(self.size) / self.size[0]
        target = wing.get_point(0, wing.length) + vec(u(0.05, 0.2), 0, u(-0.04, 0.04)) * field_m
        position = target + vec(0, field_m / 2 / np.tan(np.radians(0.25)), 0)
        return Shot(frame, Camera.look_at(position, target, 0.5, self.size, u(-8, 8)), target, "indoors")

    def make_no_wing(self) -> Shot:
        u = self.rng.uniform
        setting, target = self._choose_setting(ground=5, air=2, indoors=3), vec(0, 0, 0)
        count = 0 if setting == "air" or self.rng.random() < 0.5 else int(self.rng.integers(1, 9))
        frame = Airframe([], shapes.build_clutter(self.rng, target, 1.5, count), -2.0)
        position = (
            compute_direction(u(0, 360), choose_uniform(self.rng, (u(-40, 0), u(0, 15), u(10, 60)))) * 2.5
        )
        return Shot(frame, Camera.look_at(position, target, u(40, 75), self.size, u(-4, 4)), target, setting)


VIEWS = {
    "cabin": 15, "ramp": 14, "stand": 5, "closeup": 15, "uav": 6, "tail": 4, "aircraft": 8, "tunnel_front": 8,
    "tunnel_oblique": 12, "tunnel_side": 3, "tunnel_section": 5, "no_wing": 7,
}  # fmt: skip


def make_shot(rng: Rng, view: str, size: tuple[int, int], reserved: bool) -> Shot:
    factory = _ShotFactory(rng, size, shapes.RESERVED_SECTIONS if reserved else shapes.SECTIONS)
    make_view: Callable[[], Shot] = getattr(factory, f"make_{view}")
    shot = make_view()
    if shot.airframe.wings and shot.setting != "air" and view != "tunnel_side" and rng.random() < 0.45:
        behind = shot.target + shot.camera.axes[2][:, None] * shot.field_m * 1.3
        shot.airframe.bodies += shapes.build_clutter(rng, behind, shot.field_m * 0.7, int(rng.integers(1, 5)))
    return shot
