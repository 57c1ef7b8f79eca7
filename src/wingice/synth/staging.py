"""3D clutter: wing hardware, vehicles, wingless objects and alternative framing."""

from dataclasses import dataclass, fields, replace

import numpy as np

from wingice.synth import airframe as shapes
from wingice.synth.airframe import Airframe, Body, Wing, build_rod
from wingice.synth.maths import Array, Rng, choose_uniform, compute_direction, log_uniform, vec
from wingice.synth.raster import Camera, Mesh
from wingice.synth.views import Shot, make_orbit_shot


@dataclass(frozen=True)
class Slat(Wing):
    """A leading-edge slat, extended by `travel` chords and drooped."""

    travel: float = 0.1

    def sample_profile(self, s: Array) -> Array:
        x, z, normal_x, normal_z = super().sample_profile(s)
        turn = np.exp(3j * self.travel)
        point, normal = (x - 0.15 + 1j * z) * turn + 0.15 - self.travel, (normal_x + 1j * normal_z) * turn
        return np.stack([point.real, point.imag, normal.real, normal.imag]).astype(np.float32)

    def build_mesh(self) -> Mesh:
        (low, high), (first, last) = self.s_limits, self.v_limits
        s = np.concatenate([np.linspace(low, 0, 8)[:-1], np.linspace(0, 1, 14) ** 2 * high, [high, low]])
        v = np.concatenate([[first] * 2, np.linspace(first, last, 14), [last] * 2])
        x, z = (np.tile(row, (len(v), 1)) for row in self.sample_profile(s)[:2])
        x[[0, -1]], z[[0, -1]] = x.mean(), z.mean()
        return Mesh.from_grid(self.to_world(x, z, v), np.stack(np.meshgrid(s, v)))


def build_block(centre: Array, half_m: Array, rounding: float = 0.1) -> Mesh:
    """Build a superellipsoid: a box at `rounding` 0, an ellipsoid at 1."""
    turns, along = np.meshgrid(np.linspace(-0.5, 0.5, 25) + 1e-3, np.linspace(0.001, 0.999, 13))
    round_ = np.stack([-np.cos(along * np.pi), np.sin(turns * 2 * np.pi), np.cos(turns * 2 * np.pi)])
    round_[1:] *= np.sin(along * np.pi)
    power = 2 / max(rounding, 0.04)
    points = round_ / (np.abs(round_) ** power).sum(0) ** (1 / power)
    return Mesh.from_grid(centre[:, :, None] + points * half_m[:, :, None], np.stack([turns, along]))


def _add_hardware(rng: Rng, frame: Airframe, v: float, field: float) -> None:
    """Add hardware near station `v` of the main wing, for a field of view of `field` chords."""
    u, wing = rng.uniform, frame.wings[0]
    chord = wing.get_chord_m(v)

    def choose_stations(pitch: float, most: int) -> list[float]:
        stations = v + (np.arange(most) - most / 2 + u(0, 1)) * pitch
        return [each for each in stations.tolist() if 0.05 < each < wing.length * 0.85]

    def attach_fitting(mesh: Mesh, finish: str) -> None:
        frame.bodies.append(Body(mesh, finish, True))

    finish = choose_uniform(rng, ("paint", "paint", "steel", "steel", "rubber"))
    if len(frame.wings) == 5 and rng.random() < 0.15:  # An aircraft with nothing yet deployed.
        frame.wings.append(flap := shapes.build_flap(rng, wing))
        for share in (0.1, 0.5, 0.9):
            hinge = wing.get_point(-0.75, wing.length * (0.08 + 0.42 * share))
            attach_fitting(build_rod(hinge, flap.get_point(0.3, flap.length * share), chord * 0.012), finish)
    if rng.random() < 0.22:
        start = choose_uniform(rng, (0.12 * wing.length, max(v - u(0, 0.4) * min(field, 2), 0.1)))
        slat = Slat(**{each.name: getattr(wing, each.name) for each in fields(wing)}, travel=u(0.06, 0.17))
        slat = replace(slat, s_limits=(-u(0.03, 0.07), u(0.12, 0.24)), v_limits=(start, wing.length * 0.85))
        frame.wings.append(slat)
        for at in choose_stations(u(0.12, 0.45), 9):
            if at > start:
                attach_fitting(
                    build_rod(slat.get_point(-0.03, at), wing.get_point(-0.06, at), chord * 0.009), finish
                )
                attach_fitting(
                    build_rod(slat.get_point(0.1, at), wing.get_point(0.01, at), chord * 0.006), finish
                )
    if rng.random() < 0.2:  # Vortex generators, hinges, brackets, or fences.
        s, long = (
            choose_uniform(rng, (u(0.03, 0.3), u(0.03, 0.3), -u(0.03, 0.8), 0.75)),
            log_uniform(rng, 0.008, 0.12),
        )
        half = vec(long, u(0.001, 0.005), min(long * u(0.3, 0.8), 0.035)) * chord
        for at in choose_stations(long * u(3, 8), 14 if long < 0.04 else 3):
            attach_fitting(build_block(wing.get_point(s, at), half, u(0.1, 0.6)), finish)
    if rng.random() < 0.1:  # A stall strip, or a cable.
        s, long = choose_uniform(rng, (0, u(-0.2, 0.2))), u(0.05, 0.3)
        ends = (wing.get_point(s, float(np.clip(v + side * long, 0, wing.length))) for side in (-1, 1))
        attach_fitting(build_rod(next(ends), next(ends), chord * u(0.002, 0.007)), finish)
    if rng.random() < 0.15:  # Probes and masts.
        for at in choose_stations(field * u(0.2, 0.6), 2):
            foot = wing.get_point(u(-0.1, 0.1), at)
            knee = foot + vec(-u(0, 0.1), 0, u(-0.15, 0.15)) * chord
            radius_m = chord * u(0.003, 0.012)
            frame.bodies.append(Body(build_rod(foot, knee, radius_m), finish))
            frame.bodies.append(
                Body(build_rod(knee, knee - vec(u(0.05, 0.3) * chord, 0, 0), radius_m / 2), "steel")
            )


def _add_second_wing(rng: Rng, frame: Airframe) -> None:
    finish = choose_uniform(rng, ("paint", "rubber", "steel"))
    for wing in (frame.wings[0], frame.wings[3]):
        gap = 1 if frame.ground_m > -frame.radius_m * 2.2 else -0.65
        other = replace(wing, root=wing.root + vec(-0.2, 0, 1) * gap * wing.chord_m)
        frame.wings.append(other)
        for s in (0.2, 0.65):
            inner, outer = wing.length * 0.15, wing.length * 0.65
            for low, high in ((inner, inner), (outer, outer), (inner, outer), (outer, inner)):
                radius_m = wing.chord_m * (0.018 if low == high else 0.005)
                frame.bodies.append(
                    Body(build_rod(wing.get_point(s, low), other.get_point(s, high), radius_m), finish)
                )


def _build_vehicle(rng: Rng, ground: Array) -> list[Body]:
    """Build a car, or a lorry with a boom."""
    u, lorry = rng.uniform, rng.random() < 0.3
    half = vec(u(1.8, 2.5), 0.9, u(0.8, 1.2) if lorry else u(0.3, 0.45))
    centre, rounding = ground + vec(0, 0, half[2, 0] + 0.25), u(0.15, 0.3) if lorry else u(0.35, 0.7)
    roof = centre + half * vec(u(-0.3, 0.3), 0, 1.1)
    bodies = [Body(build_block(centre, half, rounding), "paint")]
    bodies.append(Body(build_block(roof, vec(1.1, 0.75, 0.45), 0.5), "rubber"))
    bodies.append(Body(build_block(roof + vec(0, 0, 0.4), vec(0.85, 0.66, 0.08), 0.5), "paint"))
    for x, y in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        hub = ground + half * vec(0.62 * x, 0.9 * y, 0) + vec(0, 0, 0.33)
        bodies.append(Body(build_block(hub, vec(0.33, 0.13, 0.33), 0.8), "rubber"))
    return bodies + [Body(build_rod(roof, roof + vec(*rng.normal(0, 2, 2), 4), 0.15), "paint")] * lorry


def _stage_wingless_objects(rng: Rng, shot: Shot) -> Shot:
    """Return a shot of smooth, long or flat objects that are not wings."""
    u, floor = rng.uniform, vec(0, 0, -1)
    kind = choose_uniform(rng, ("vehicle", "table", "table", "roof", "pipes", "fuselage", "field", "field"))
    finish, field_m = choose_uniform(rng, ("paint", "paint", "steel", "coarse")), log_uniform(rng, 2, 6)
    if kind == "vehicle":
        bodies = _build_vehicle(rng, floor)
    elif kind == "table":
        half = vec(u(0.8, 1.8), u(0.4, 0.9), u(0.02, 0.08))
        bodies = [Body(build_block(vec(0, 0, 0), half), finish)]
        for corner in (half * vec(x, y, 0) for x in (-0.9, 0.9) for y in (-0.85, 0.85)):
            bodies.append(Body(build_rod(corner, corner + floor, 0.035), "steel"))
        for _ in range(int(rng.integers(7))):
            size = vec(*np.exp(u(-4, -1.2, 3)))
            mesh = build_block(
                half * vec(u(-0.8, 0.8), u(-0.7, 0.7), 1) + size * vec(0, 0, 1), size, u(0, 1) ** 2
            )
            bodies.append(Body(mesh, choose_uniform(rng, ("paint", "rubber", "coarse"))))
    elif kind == "roof":
        roof = build_block(vec(0, 0, 0), vec(1.7, 1.1, 0.05))
        pitched = roof.points - vec(0, 0, u(0.1, 0.7))[:, :, None] * (np.abs(roof.points[1]) - 1)
        walls = build_block(vec(0, 0, -0.5), vec(1.5, 0.95, 0.5))
        bodies = [Body(Mesh.from_grid(pitched, roof.coords), finish), Body(walls, "coarse")]
    elif kind == "pipes":
        radius_m = log_uniform(rng, 0.04, 0.5)
        offsets = [vec(0, index * radius_m * 2.8, 0) for index in range(int(rng.integers(1, 5)))]
        bodies = [
            Body(build_rod(at - vec(u(1, 4), 0, 0), at + vec(4, 0, 0), radius_m), finish) for at in offsets
        ]
    elif kind == "fuselage":
        nose_m = -u(1, 6)
        bodies, field_m = [shapes.build_fuselage(nose_m, nose_m + 14, 0.8, 0, 0.35)], u(1.5, 4)
    else:
        bodies = [Body(build_block(floor, vec(9, 9, u(0.2, 1)), 1), "coarse")]
    setting = "indoors" if kind in ("table", "pipes") and rng.random() < 0.6 else "ground"
    frame, towards = Airframe([], bodies, -1), compute_direction(u(0, 360), u(5, 45))
    return make_orbit_shot(rng, shot.camera.size, frame, shot.target, towards, field_m, setting, u(-8, 8))


def _reframe_shot(rng: Rng, shot: Shot, view: str) -> Shot:
    u, frame, wing = rng.uniform, shot.airframe, shot.airframe.wings[0]
    if (
        view == "aircraft" and rng.random() < 0.55
    ):  # Head-on, side-on or from a quarter, at eye level or aloft.
        bearing = choose_uniform(rng, (rng.normal(0, 4), rng.normal(90, 12), u(15, 60)))
        towards = compute_direction(bearing, u(-40, 0) if shot.setting == "air" else u(-2, 3))
        target, field_m = vec(wing.chord_m, 0, 0), wing.span_m * u(1.8, 3.2)
        camera = Camera.look_at(target + towards * field_m * 2, target, 28, shot.camera.size, u(-3, 3))
        if shot.setting == "ground":
            camera.position[2] = np.maximum(camera.position[2], frame.ground_m + frame.radius_m)
        return replace(shot, camera=camera, target=target)
    if view == "tunnel_oblique" and rng.random() < 0.4:  # A short model, with its outline in view.
        wing = frame.wings[0] = replace(wing, span_m=wing.chord_m * u(0.7, 2), taper=min(u(0.5, 1.3), 1))
        face = choose_uniform(rng, (1, 1, -1))
        target = wing.get_point(face * u(0.05, 0.3), wing.length * u(0.45, 0.75))
        towards, field_m = compute_direction(u(-100, 100), face * u(25, 85)), wing.chord_m * u(0.8, 2.2)
        return make_orbit_shot(
            rng, shot.camera.size, frame, target, towards, field_m, "indoors", u(-180, 180)
        )
    if view == "tunnel_section" and rng.random() < 0.5:  # Along a thin model, at a cut in mid-span.
        wing = frame.wings[0] = replace(wing, section=choose_uniform(rng, ("0004", "0006", "0009", "0012")))
        target, towards = wing.get_point(0, wing.length / 2), compute_direction(u(62, 86), u(-22, 22))
        field_m = wing.chord_m * u(0.15, 0.45)
        return make_orbit_shot(rng, shot.camera.size, frame, target, towards, field_m, "indoors", u(-15, 15))
    return shot


def find_focus_station(shot: Shot) -> tuple[float, float]:
    """Return the main wing's station nearest the target, and the field of view there in chords."""
    wing = shot.airframe.wings[0]
    v = np.linspace(0, wing.length, 60)
    edge = wing.to_world(np.array([0.15]), np.array([0.0]), v)[:, :, 0]
    nearest = float(v[np.argmin(np.abs(edge[1] - shot.target[1]))])
    return nearest, shot.field_m / wing.get_chord_m(nearest)


def restage_shot(rng: Rng, shot: Shot, view: str) -> Shot:
    if view == "no_wing":
        return _stage_wingless_objects(rng, shot) if rng.random() < 0.55 else shot
    shot = _reframe_shot(rng, shot, view)
    frame = shot.airframe
    if view in ("aircraft", "ramp", "closeup") and frame.wings[0].sweep_deg < 10 and rng.random() < 0.15:
        _add_second_wing(rng, frame)
    if view not in ("tunnel_side", "tunnel_section"):
        _add_hardware(rng, frame, *find_focus_station(shot))
    if shot.setting == "ground" and frame.radius_m > 0.5 and rng.random() < 0.3:
        beyond = shot.target + shot.camera.axes[2][:, None] * (shot.field_m * 0.5 + 7)
        x, y = (beyond[:2, 0] + rng.normal(0, 2, 2)).tolist()
        frame.bodies += _build_vehicle(rng, vec(x, y, frame.ground_m))
    return shot
