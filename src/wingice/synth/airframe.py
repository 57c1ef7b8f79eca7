"""Wings, bodies and whole aircraft. x runs aft, y along the span, z up; lengths are in metres.

A point on a wing is (s, v), both in local chords: s is the distance along the skin from the leading
edge, positive on top, and v the distance along the span. Textures in these units are not stretched.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from wingice.physics.airfoil import compute_arc_length, resample_outline
from wingice.synth.maths import Array, Rng, choose_uniform, normalize, smoothstep, vec
from wingice.synth.raster import Mesh

SECTIONS = ("0006", "0009", "0012", "0015", "2412", "2415", "4412", "4415", "23012", "23015", "1410", "0018")
RESERVED_SECTIONS = ("0021", "6413", "43018")

_HALF_STATIONS = np.linspace(0, 1, 37) ** 2.3
_SURFACE_STATIONS = np.concatenate([-_HALF_STATIONS[:0:-1], _HALF_STATIONS])


@cache
def _get_section_table(name: str) -> Array:
    """Rows: s, x, z, and the outward normal's x and z."""
    loop = resample_outline(name, 401)[::-1]
    s = compute_arc_length(loop)
    dx, dz = np.gradient(loop, s, axis=0).T
    return np.stack([s - s[len(s) // 2], *loop.T, -dz, dx])


@dataclass(frozen=True)
class Wing:
    section: str
    root: Array
    span_m: float
    chord_m: float
    taper: float = 1
    sweep_deg: float = 0
    dihedral_deg: float = 0
    tip: str = "square"
    side: int = 1
    pitch_deg: float = 0
    s_limits: tuple[float, float] = (-math.inf, math.inf)
    v_limits: tuple[float, float] = (0, math.inf)
    """Ranges of s and v over which the surface exists and can hold ice."""

    @cached_property
    def _planform(self) -> Array:
        """Rows: v, the leading edge's x, y and z, the chord, and the local dihedral angle."""
        span_fraction = np.sin(np.linspace(0, math.pi / 2, 160))
        strides = np.diff(span_fraction, prepend=0) * self.span_m
        chord = self.chord_m * (1 + (self.taper - 1) * span_fraction)
        x = span_fraction * self.span_m * math.tan(math.radians(self.sweep_deg))
        angle = np.full_like(span_fraction, math.radians(self.dihedral_deg))
        v = np.cumsum(strides / chord)
        if self.tip == "round":
            start = max(1 - 0.6 * chord[-1] / self.span_m, 0.4)
            chord_scale = np.sqrt(1 - 0.97 * np.clip((span_fraction - start) / (1 - start), 0, 1) ** 2)
            x, chord = x + chord * (1 - chord_scale) * 0.45, chord * chord_scale
        elif self.tip == "winglet":
            beyond = np.clip((span_fraction - 0.88) / 0.12, 0, 1)
            angle += smoothstep(span_fraction, 0.86, 0.92) * 1.2
            x, chord = x + beyond * chord * 0.7, chord * (1 - 0.55 * beyond)
        y, z = np.cumsum(strides * np.cos(angle)), np.cumsum(strides * np.sin(angle))
        return np.stack([v, x, y * self.side, z, chord, angle])

    @property
    def length(self) -> float:
        """v at the tip."""
        return float(self._planform[0, -1])

    def get_chord_m(self, v: float) -> float:
        return float(np.interp(v, self._planform[0], self._planform[4]))

    def sample_profile(self, s: Array) -> Array:
        """Return x, z and the outward normal of the unit-chord section at arc lengths `s`."""
        table = _get_section_table(self.section)
        return np.stack([np.interp(s, table[0], row) for row in table[1:]]).astype(np.float32)

    def to_world(self, x: Array, z: Array, v: Array) -> Array:
        """Return world coordinates (3, stations, columns) of section points at the stations `v`."""
        nose_x, nose_y, nose_z, chord, angle = (
            np.interp(v, self._planform[0], row).astype(np.float32)[:, None] for row in self._planform[1:]
        )
        cos, sin = math.cos(math.radians(self.pitch_deg)), math.sin(math.radians(self.pitch_deg))
        x, up = x * cos + z * sin, (z * cos - x * sin) * chord
        points = [nose_x + x * chord, nose_y - up * np.sin(angle) * self.side, nose_z + up * np.cos(angle)]
        return np.asarray(np.stack(points) + self.root[:, :, None])

    def get_point(self, s: float, v: float) -> Array:
        x, z, *_ = self.sample_profile(np.array([s]))
        return self.to_world(x, z, np.array([v]))[:, 0]

    def build_mesh(self) -> Mesh:
        table = _get_section_table(self.section)
        s = _SURFACE_STATIONS * np.where(_SURFACE_STATIONS < 0, -table[0, 0], table[0, -1])
        x, z, *_ = self.sample_profile(s)
        # Duplicate the tip section for a sharp edge, then collapse it onto the camber line.
        v = np.concatenate([self._planform[0, :-1:4], [self.length] * 3])
        xs, zs = np.tile(x, (len(v), 1)), np.tile(z, (len(v), 1))
        xs[-1], zs[-1] = (x + x[::-1]) / 2, (z + z[::-1]) / 2
        coords = np.stack(np.meshgrid(s, v))
        coords[0, -2:], coords[1, -2:] = xs[-2:], zs[-2:] + self.length + 0.2
        return Mesh.from_grid(self.to_world(xs, zs, v), coords)


@dataclass(frozen=True)
class Body:
    """A non-wing mesh. Texture coordinates are azimuth in turns and fraction of length."""

    mesh: Mesh
    finish: str
    is_wing: bool = False


def build_lathe_mesh(
    start: Array, end: Array, along: Array, radii_m: Array, lift_m: Array | None = None
) -> Mesh:
    """Build a body of revolution with `radii_m` at fractions `along` of the axis from `start` to `end`."""
    axis = normalize(end - start)[:, 0]
    side = normalize(np.cross(axis, (0.01, 0.02, 1)))
    turns = np.linspace(-0.5, 0.5, 21)
    ring = np.outer(np.cross(side, axis), np.cos(turns * 2 * np.pi)) + np.outer(
        side, np.sin(turns * 2 * np.pi)
    )
    centres = start + (end - start) * along
    if lift_m is not None:
        centres[2] += lift_m
    return Mesh.from_grid(
        centres[:, :, None] + ring[:, None] * radii_m[:, None], np.stack(np.meshgrid(turns, along))
    )


def build_rod(start: Array, end: Array, radius_m: float) -> Mesh:
    along = np.array([0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1])
    return build_lathe_mesh(start, end, along, np.array([0.01, *[1] * 7, 0.01]) * radius_m)


def build_spindle(start: Array, end: Array, radius_m: float, bluntness: float = 0.5) -> Mesh:
    along = (1 - np.cos(np.linspace(0.02, np.pi - 0.02, 13))) / 2
    return build_lathe_mesh(start, end, along, radius_m * (4 * along * (1 - along)) ** bluntness)


@dataclass
class Airframe:
    wings: list[Wing] = field(default_factory=list)
    bodies: list[Body] = field(default_factory=list)
    ground_m: float = -2.0
    """z of the ground plane when parked."""
    radius_m: float = 0.0
    """Fuselage radius."""


def build_fuselage(nose_m: float, tail_m: float, radius_m: float, height_m: float, boom: float) -> Body:
    along = np.concatenate([np.linspace(0.01, 1, 9) ** 2 * 0.14, np.linspace(0.18, 1, 24), [1.002]])
    aft = smoothstep(along, 1 - boom, 1.1 - boom / 3)
    radii = radius_m * (1 - (1 - np.minimum(along / 0.14, 1)) ** 1.8) ** 0.6 * (1 - 0.8 * aft)
    radii[-1] = 0.001
    lift = radius_m * (0.5 * aft - 0.3 * smoothstep(along, 0.14, 0))
    return Body(
        build_lathe_mesh(vec(nose_m, 0, height_m), vec(tail_m, 0, height_m), along, radii, lift), "fuselage"
    )


def _build_turbofan(wing: Wing, v: float, radius_m: float) -> list[Body]:
    anchor = wing.get_point(0, v)
    front = anchor + vec(-3, 0, -1.15) * radius_m
    along = np.array([0.2, 0.2, 0.2, 0.02, 0, 0.03, 0.12, 0.35, 0.6, 0.75, 0.76, 1, 1.2])
    radii = np.array([0.01, 0.78, 0.78, 0.8, 0.85, 0.92, 0.98, 1, 0.94, 0.82, 0.6, 0.35, 0.01]) * radius_m
    pylon = build_spindle(
        front + vec(1, 0, 0.8) * radius_m, anchor + vec(2, 0, -0.4) * radius_m, radius_m * 0.3
    )
    return [
        Body(build_lathe_mesh(front, front + vec(4, 0, 0) * radius_m, along, radii), "nacelle"),
        Body(pylon, "paint"),
    ]


def _build_propeller(rng: Rng, hub: Array, radius_m: float) -> list[Body]:
    count, phase = int(rng.integers(2, 5)), rng.uniform(0, 3)
    angles = phase + np.arange(count) * 2 * np.pi / count
    tips = [hub + vec(0, math.cos(angle), math.sin(angle)) * radius_m for angle in angles]
    return [Body(build_spindle(hub, tip, radius_m * 0.06, 0.4), "rubber") for tip in tips]


def _build_wheel(top: Array, ground_m: float, radius_m: float) -> list[Body]:
    axle, across = vec(top[0, 0], top[1, 0], ground_m + radius_m), vec(0, radius_m * 0.5, 0)
    return [
        Body(build_rod(top, axle, radius_m * 0.18), "steel"),
        Body(build_spindle(axle - across, axle + across, radius_m, 0.2), "rubber"),
    ]


def build_flap(rng: Rng, wing: Wing) -> Wing:
    """Build a lowered flap behind the inner wing, or a raised spoiler (negative pitch) above it."""
    lowered = rng.random() < 0.75
    start, end = (wing.get_point(-0.92 if lowered else 0.62, wing.length * share) for share in (0.08, 0.5))
    aft, out, rise = (end - start)[:, 0].tolist()
    sweep, dihedral = (math.degrees(math.atan2(part, out)) for part in (aft, rise))
    root, pitch = (start - vec(0, 0, 0.03) * wing.chord_m, rng.uniform(12, 35)) if lowered else (start, -40)
    return Wing("0009", root, out, wing.chord_m * 0.18, 0.7, sweep, dihedral, pitch_deg=pitch)


def _build_fittings(rng: Rng, wing: Wing) -> list[Body]:
    """Build static wicks, a tip light and a pitot tube."""
    chord = wing.get_chord_m(wing.length * 0.8)
    wicks = [wing.get_point(0.98, wing.length * share) for share in (0.62, 0.72, 0.8)]
    bodies = [Body(build_rod(at, at + vec(0.13 * chord, 0, 0), chord * 0.003), "rubber") for at in wicks]
    lamp, probe = (
        wing.get_point(0.04, wing.length),
        wing.get_point(-0.06, wing.length * rng.uniform(0.4, 0.8)),
    )
    bodies.append(Body(build_spindle(lamp, lamp + vec(0.15 * chord, 0, -0.01), chord * 0.02), "paint", True))
    return [*bodies, Body(build_rod(probe - vec(0.25 * chord, 0, 0), probe, chord * 0.007), "steel")]


def build_aircraft(rng: Rng, kind: str, sections: tuple[str, ...] = SECTIONS) -> Airframe:
    """Build an aircraft of `kind` "jet", "twin", "light" or "uav". `wings[0]` is the main wing on the +y side."""
    u = rng.uniform
    high = kind != "jet" and rng.random() < 0.45
    if kind == "jet":
        chord, span, radius = u(5, 6.5), u(14, 19), u(1.5, 2)
        taper, sweep, tip = u(0.2, 0.32), u(20, 36), choose_uniform(rng, ("winglet", "winglet", "square"))
    else:
        chord = {"twin": u(2.4, 3.6), "light": u(1.4, 1.9), "uav": u(0.3, 0.8)}[kind]
        span, radius = chord * u(3.2, 6.5 if kind == "uav" else 4.6), chord * u(0.26, 0.42)
        taper, sweep, tip = (
            min(u(0.4, 1.2), 1),
            u(0, 9),
            choose_uniform(rng, ("round", "round", "square", "winglet")),
        )
    wing = Wing(
        choose_uniform(rng, sections), vec(0, 0, 0), span, chord, taper, sweep, u(0, 2 if high else 7), tip
    )
    height = radius * (-0.85 if high else 0.5)
    nose, tail = -span * u(0.7, 1.0) * (1 if kind == "jet" else 0.55), chord + span * u(0.7, 0.95)
    ground = height - radius * u(1.8, 2.2)
    fin_chord = chord * u(0.7, 0.95)
    fin_root = vec(tail - fin_chord * 1.1, 0, height + radius * 0.5)
    tail_tip = "round" if tip == "round" else "square"
    fin = Wing("0010", fin_root, fin_chord * u(1, 1.5), fin_chord, u(0.35, 0.7), sweep + 12, 90, tail_tip)
    seat = (
        fin.get_point(0, fin.length * 0.97) if rng.random() < 0.25 else fin_root + vec(fin_chord * 0.2, 0, 0)
    )
    tailplane = Wing("0010", seat, span * 0.35, chord * 0.58, max(taper, 0.4), sweep + 5, u(0, 6), tail_tip)
    frame = Airframe([wing, tailplane, fin, replace(wing, side=-1), replace(tailplane, side=-1)], [], ground)
    frame.radius_m = radius
    frame.bodies.append(build_fuselage(nose, tail, radius, height, 0.35 if kind == "jet" else u(0.5, 0.7)))
    engine_v, fairings = (
        wing.length * u(0.17, 0.24) * (1.5 if kind == "twin" else 1),
        np.linspace(0.15, 0.55, int(rng.integers(3, 5))),
    )
    for half in (wing, frame.wings[3]):
        anchor = half.get_point(0, engine_v)
        if kind == "jet":
            frame.bodies += _build_turbofan(half, engine_v, radius * 0.5)
            for v in fairings * wing.length:
                end = half.get_point(-1, v) + vec(0.9, 0, -0.25)
                frame.bodies.append(
                    Body(build_spindle(half.get_point(-0.45, v), end, 0.24, 0.8), "paint", True)
                )
        elif kind == "twin":
            hub = anchor + vec(-0.5 * chord, 0, -0.1)
            frame.bodies.append(
                Body(build_spindle(hub, half.get_point(-0.8, engine_v), radius * 0.4, 0.4), "paint")
            )
            frame.bodies += _build_propeller(rng, hub + vec(0.1, 0, 0), chord * 0.55)
        elif high:
            foot = vec(chord * 0.3, 0, height - radius * 0.8)
            frame.bodies.append(
                Body(build_rod(foot, half.get_point(-0.3, wing.length / 2), chord * 0.022), "paint")
            )
        frame.bodies += _build_wheel(vec(chord * 0.6, half.side * radius * 0.9, height), ground, radius * 0.3)
    frame.bodies += _build_wheel(vec(nose * 0.75, 0, height), ground, radius * 0.25)
    if kind == "jet" and rng.random() < 0.3:
        frame.wings.append(build_flap(rng, wing))
    if rng.random() < 0.4:
        frame.bodies += _build_fittings(rng, wing)
    if kind == "light":
        frame.bodies += _build_propeller(rng, vec(nose, 0, height - radius * 0.3), chord * 0.55)
    return frame


def build_tunnel_model(rng: Rng, straight: bool, sections: tuple[str, ...] = SECTIONS) -> Airframe:
    chord = rng.uniform(0.3, 1.5)
    sweep = 0 if straight or rng.random() < 0.5 else rng.uniform(15, 60)
    wing = Wing(choose_uniform(rng, sections), vec(0, 0, 0), chord * rng.uniform(2, 4), chord, 1, sweep)
    return Airframe([wing], [], -chord)


def build_clutter(rng: Rng, centre: Array, size_m: float, count: int) -> list[Body]:
    """Build `count` random cylinders and spindles around `centre`."""
    bodies = []
    for _ in range(count):
        start = centre + vec(*rng.normal(0, size_m * 0.5, 3))
        reach = vec(*choose_uniform(rng, [*np.eye(3), rng.normal(0, 0.6, 3)])) * size_m
        if rng.random() < 0.5:
            mesh = build_rod(start - reach, start + reach, size_m * rng.uniform(0.005, 0.05))
        else:
            mesh = build_spindle(
                start, start + reach * 0.5, size_m * rng.uniform(0.05, 0.2), rng.uniform(0.05, 0.6)
            )
        bodies.append(Body(mesh, choose_uniform(rng, ("steel", "rubber", "paint", "coarse", "coarse"))))
    return bodies
