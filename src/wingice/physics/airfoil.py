"""Wing sections as unit-chord outlines, ordered from the trailing edge over the top to the nose and back."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wingice.domain.flight import Point
from wingice.errors import InvalidConditions

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MIN_POINTS = 10
_MIN_CORNER_DEG = 45.0

# Second and third digits: (r, k1, k2/k1) at a design lift of 0.3. NACA Reports 537 and 610.
_FIVE_DIGIT_CAMBER = {
    "10": (0.0580, 361.4, 0.0),
    "20": (0.1260, 51.64, 0.0),
    "30": (0.2025, 15.957, 0.0),
    "40": (0.2900, 6.643, 0.0),
    "50": (0.3910, 3.230, 0.0),
    "21": (0.1300, 51.99, 0.000764),
    "31": (0.2170, 15.793, 0.00677),
    "41": (0.3180, 6.520, 0.0303),
    "51": (0.4410, 3.191, 0.1355),
}


class NormalisedSection(NamedTuple):
    """A section with its nose at the origin, and the transform back to the axes in which it was given."""

    points: Array
    nose: Array  # in the given axes, in chords
    x_direction: int  # -1 if the given section faces +x

    def to_given_axes(self, points: Array) -> Array:
        return np.asarray(points * (self.x_direction, 1) + self.nose)


def generate_naca(name: str, points: int = 161) -> Array:
    """Return a NACA 4- or 5-digit section with a closed trailing edge and cosine spacing."""
    digits = re.sub(r"\D", "", name)
    if re.fullmatch(r"6[2-7]\d{3}", digits):  # as a 5-digit section it would have a design lift of 0.9
        raise InvalidConditions(
            f"airfoil={name!r} looks like the 6-series section NACA {digits[:2]}-{digits[2:]}, which cannot "
            "be generated from its name. Pass its coordinates (a .dat file, or airfoil_coordinates)."
        )
    if len(digits) != 4 and (len(digits) != 5 or digits[1:3] not in _FIVE_DIGIT_CAMBER):
        raise InvalidConditions(f"airfoil={name!r} is not a NACA 4- or 5-digit section.")
    angle = np.linspace(0, 2 * np.pi, points)
    x = (1 + np.cos(angle)) / 2
    profile = 0.2969 * np.sqrt(x) - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4
    half_thickness = np.sign(np.pi - angle) * int(digits[-2:]) / 20 * profile
    camber, slope = _compute_camber_line(digits, x)
    tilt = np.arctan(slope)
    return np.column_stack([x - half_thickness * np.sin(tilt), camber + half_thickness * np.cos(tilt)])


def _compute_camber_line(digits: str, x: Array) -> tuple[Array, Array]:
    """Return the height and slope of the camber line at `x`."""
    if len(digits) == 4:
        max_camber, position = int(digits[0]) / 100, max(int(digits[1]), 1) / 10
        scale = max_camber / np.where(x < position, position, 1 - position) ** 2
        return max_camber - scale * (x - position) ** 2, 2 * scale * (position - x)
    r, k1, reflex = _FIVE_DIGIT_CAMBER[digits[1:3]]
    gain = k1 / 6 * int(digits[0]) / 2
    cubic, linear = np.where(x < r, 1.0, reflex), reflex * (1 - r) ** 3 + r**3
    return gain * (cubic * (x - r) ** 3 - linear * x + r**3), gain * (3 * cubic * (x - r) ** 2 - linear)


def resample_outline(airfoil: str | Sequence[Point] | Array, points: int = 161) -> Array:
    """Return a named or listed section at unit chord, spline-resampled, with the nose as its middle point."""
    loop = generate_naca(airfoil, 401) if isinstance(airfoil, str) else normalise_section(airfoil).points
    dense = _interpolate_spline(loop, 2000)
    arc = compute_arc_length(dense)
    nose = arc[np.argmin(dense[:, 0])]
    spacing = (1 - np.cos(np.linspace(0, np.pi, points // 2 + 1))) / 2
    stations = np.concatenate([nose * spacing, nose + (arc[-1] - nose) * spacing[1:]])
    return np.column_stack([np.interp(stations, arc, dense[:, 0]), np.interp(stations, arc, dense[:, 1])])


def to_given_axes(airfoil: str | Sequence[Point] | Array, points: Array) -> Array:
    """Map unit-chord `points` from the axes of `resample_outline` to those of `airfoil`'s coordinates."""
    return points if isinstance(airfoil, str) else normalise_section(airfoil).to_given_axes(points)


def build_outline_m(airfoil: str | Sequence[Point] | Array, chord_m: float) -> Array:
    """Return the section without ice, in the axes of its coordinates and dense enough to measure ice against."""
    return to_given_axes(airfoil, resample_outline(airfoil, 801)) * chord_m


def normalise_section(coordinates: Sequence[Point] | Array) -> NormalisedSection:
    """Validate `coordinates` of any order, direction and scale, and bring them to this module's convention.

    The section is never rotated: the angle of attack is measured from the given x axis.
    """
    points = np.array(coordinates, dtype=float).reshape(-1, 2)
    if len(points) < MIN_POINTS or not (np.abs(points) < 1e12).all():
        raise _make_error(f"at least {MIN_POINTS} finite points are required")
    chord = np.ptp(points[:, 0])
    if chord < 1e-9:
        raise _make_error("every point has the same x")
    nose, x_direction = points[np.argmin(points[:, 0])] / chord, 1
    loop = _to_loop(points / chord - nose)
    if len(loop) < MIN_POINTS - 2:
        raise _make_error(f"only {len(loop)} points are distinct")
    x_steps = np.abs(np.diff(loop[:, 0], append=loop[0, 0]))
    if x_steps.sum() > 2.2:
        raise _make_error("the points are not in order along the surface")
    if x_steps.max() > 0.9:
        raise _make_error("there is only one surface")
    thickness = _sample_thickness(loop)
    if thickness.min() < -0.002:
        raise _make_error("the upper and lower surfaces cross")
    if not 0.015 <= thickness.max() <= 1.05:
        raise _make_error(f"the section is {thickness.max():.1%} thick, outside 1.5 to 100%")
    if np.ptp(loop[:, 1]) > thickness.max() + 0.4:
        raise _make_error("the chord does not lie along x")
    rear = loop[np.argmax(loop[:, 0])]
    mirrored = (loop[::-1] - rear) * (-1, 1)
    if _is_reversed(loop, mirrored, thickness):
        loop, nose, x_direction = mirrored, nose + rear, -1
    return NormalisedSection(_open_trailing_edge(loop), nose, x_direction)


def compute_arc_length(points: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def compute_signed_area(points: Array) -> float:
    """Return the polygon's area, which is positive for anticlockwise `points`."""
    x, y = points.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _make_error(cause: str) -> InvalidConditions:
    return InvalidConditions(f"airfoil_coordinates do not outline a wing section: {cause}.")


def _to_loop(points: Array) -> Array:
    """Return distinct anticlockwise points. Two surfaces listed from the same end are joined end to end."""
    split = int(np.argmax(np.abs(np.diff(points[:, 0])))) + 1
    joined = np.concatenate([points[:split][::-1], points[split:]])
    loop = min(
        points, joined, key=lambda option: compute_arc_length(np.concatenate([option, option[:1]]))[-1]
    )
    loop = loop[np.hypot(*(loop - np.roll(loop, 1, axis=0)).T) > 1e-7]
    return np.asarray(loop if compute_signed_area(loop) > 0 else loop[::-1])


def _is_reversed(loop: Array, mirrored: Array, thickness: Array) -> bool:
    """Return whether the nose is at +x. It is the thicker end, unless that end is a flat base."""
    if _find_base(loop) is not None:
        return False
    is_rear_rounded = thickness[-1] > 0.27 * thickness[-4] and thickness[-4] > 0.15 * thickness.max()
    if is_rear_rounded and _find_base(mirrored) is not None:
        return True
    return bool(thickness[:10].sum() < 0.8 * thickness[-10:].sum())


def _find_base(loop: Array) -> tuple[int, int] | None:
    """Return the indices of the upper and lower corner of a flat base at +x, if there is one."""
    edges = np.diff(loop @ (1, 1j), append=loop[0] @ (1, 1j))
    turn_deg = np.degrees(np.angle(edges * np.roll(edges, 1).conj()))
    is_rear = loop[:, 0] > 0.9
    corners = np.flatnonzero(is_rear & (turn_deg > _MIN_CORNER_DEG))
    if len(corners) != 2 or np.ptp(loop[corners, 1]) < 0.5 * np.ptp(loop[is_rear, 1]):
        return None
    lower, upper = corners[np.argsort(loop[corners, 1])].tolist()
    return upper, lower


def _open_trailing_edge(loop: Array) -> Array:
    """Open the loop across a blunt trailing edge, or repeat the point of a sharp one."""
    if base := _find_base(loop):
        upper, lower = base
        return np.roll(loop, -upper, axis=0)[: (lower - upper) % len(loop) + 1]
    loop = np.roll(loop, -int(np.argmax(loop[:, 0])), axis=0)
    before, after = np.abs(loop[-1] - loop[0]), np.abs(loop[1] - loop[0])
    is_blunt_before, is_blunt_after = before[0] < 0.5 * before[1], after[0] < 0.5 * after[1]
    if is_blunt_before == is_blunt_after:
        return np.concatenate([loop, loop[:1]])
    return loop if is_blunt_before else np.roll(loop, -1, axis=0)


def _sample_thickness(loop: Array) -> Array:
    """Return the thickness at 100 evenly spaced stations."""
    loop = _open_trailing_edge(loop)
    nose, x = int(np.argmin(loop[:, 0])), np.linspace(0.005, 0.995, 100)
    upper, lower = loop[nose::-1], loop[nose:]
    heights = [np.interp(x, np.maximum.accumulate(side[:, 0]), side[:, 1]) for side in (upper, lower)]
    return np.asarray(heights[0] - heights[1])


def _interpolate_spline(points: Array, count: int) -> Array:
    """Sample a centripetal cubic spline, which neither loops nor overshoots at a sparsely listed nose."""
    knots = np.concatenate([[0.0], np.cumsum(np.sqrt(np.diff(compute_arc_length(points))))])
    tangents = np.gradient(points, knots, axis=0)
    parameters = np.linspace(0, knots[-1], count)
    i = np.minimum(np.searchsorted(knots, parameters, side="right") - 1, len(knots) - 2)
    width = np.diff(knots)[i, None]
    t = (parameters - knots[i])[:, None] / width
    ends = points[i] + t * t * (3 - 2 * t) * (points[i + 1] - points[i])
    return np.asarray(ends + width * t * (1 - t) * ((1 - t) * tangents[i] - t * tangents[i + 1]))
