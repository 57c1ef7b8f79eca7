"""Horns, icing limits and area of an ice outline, measured in the same way for predicted and real ice.

The definitions follow NASA's LEWICE validation (Wright and Rutkowski, NASA/CR-1999-208690).
"""

from typing import NamedTuple

import numpy as np

from wingice.physics.airfoil import Array, compute_arc_length, compute_signed_area

MIN_ICE_THICKNESS_M = 5e-4
"""Thinner ice is within the error of a tracing, and does not count towards the icing limits."""

# A second horn's height and prominence, over the maximum thickness. Smaller peaks are feathers.
_MIN_HORN_HEIGHT, _MIN_HORN_PROMINENCE = 0.4, 0.1
_MIN_HORN_SEPARATION_DEG = 30.0
_MAX_HORN_OFFSET_DEG = 120.0  # from upstream; peaks further aft are feathers or runback
_SAMPLE_COUNT = 600


class Horn(NamedTuple):
    height_mm: float  # distance from the tip to the clean section
    angle_deg: float  # of the tip about the leading-edge circle's centre: 90 is up, 180 upstream, 270 down
    tip_m: tuple[float, float]


class IceMeasurements(NamedTuple):
    """A shape with one peak, such as rime, has the same upper and lower horn. Without ice, both are None."""

    upper_horn: Horn | None
    lower_horn: Horn | None
    upper_limit_mm: float | None  # surface distance from the leading edge, positive on the upper surface
    lower_limit_mm: float | None
    area_mm2: float

    def to_dict(self) -> dict[str, float | None]:
        """Return flat, rounded figures for a report."""
        figures: dict[str, float | None] = {}
        for side, horn in (("upper", self.upper_horn), ("lower", self.lower_horn)):
            figures[f"{side}_horn_height_mm"] = horn.height_mm if horn else None
            figures[f"{side}_horn_angle_deg"] = horn.angle_deg if horn else None
        figures |= {name: getattr(self, name) for name in ("upper_limit_mm", "lower_limit_mm", "area_mm2")}
        return {name: None if value is None else round(value, 2) for name, value in figures.items()}


def measure_ice(
    clean_m: Array, iced_m: Array, min_thickness_m: float = MIN_ICE_THICKNESS_M
) -> IceMeasurements:
    """Measure the outline `iced_m` against the clean section `clean_m`.

    Both are (n, 2) polylines in the same axes, with y up. Each runs around
    the nose, in either direction, and may cover only the front of the section.
    """
    x_direction = 1 if clean_m[0, 0] > clean_m[:, 0].mean() else -1
    clean, iced = (_order_upper_first(outline * (x_direction, 1)) for outline in (clean_m, iced_m))
    iced = _resample_front(clean, iced, min_thickness_m)
    thickness_m, feet = project_points(iced, clean)
    arc_m = compute_arc_length(clean)
    surface_m = arc_m[np.argmin(clean[:, 0])] - np.interp(feet, np.arange(len(clean)), arc_m)
    is_ice = thickness_m > min_thickness_m
    if not is_ice.any():
        return IceMeasurements(None, None, None, None, 0.0)
    offsets = iced - _find_nose_centre(clean)
    angles_deg = np.degrees(np.arctan2(offsets[:, 1], offsets[:, 0])) % 360
    upper_horn, lower_horn = (
        Horn(
            1000 * float(thickness_m[i]),
            float(angles_deg[i]),
            (x_direction * float(iced[i, 0]), float(iced[i, 1])),
        )
        for i in _find_horns(thickness_m, angles_deg)
    )
    limits_mm = 1000 * surface_m[is_ice]
    area_mm2 = 1e6 * _compute_area_m2(clean, iced, thickness_m, feet)
    return IceMeasurements(upper_horn, lower_horn, float(limits_mm.max()), float(limits_mm.min()), area_mm2)


def project_points(points: Array, outline: Array) -> tuple[Array, Array]:
    """Return each point's distance to `outline` (negative inside) and its nearest position.

    The position is a fractional index into `outline`.
    """
    vertices, targets = outline @ (1, 1j), points @ (1, 1j)
    edges = np.diff(vertices) + 1e-30
    distances, positions = [], []
    for chunk in np.array_split(targets, len(targets) // 256 + 1):  # bounds memory
        local = (chunk[:, None] - vertices[:-1]) / edges
        fractions = np.clip(local.real, 0, 1)
        gaps = np.abs(local - fractions) * np.abs(edges)
        rows, nearest = np.arange(len(chunk)), gaps.argmin(axis=1)
        distances.append(gaps[rows, nearest] * -np.sign(local.imag[rows, nearest]))
        positions.append(nearest + fractions[rows, nearest])
    return np.concatenate(distances) * np.sign(compute_signed_area(outline)), np.concatenate(positions)


def _order_upper_first(outline: Array) -> Array:
    return outline if compute_signed_area(outline) > 0 else outline[::-1]


def _interpolate_points(outline: Array, positions: Array) -> Array:
    return np.column_stack([np.interp(positions, np.arange(len(outline)), column) for column in outline.T])


def _resample_front(clean: Array, iced: Array, min_thickness_m: float) -> Array:
    """Resample the iced part of `iced` evenly, so that results do not depend on its point density."""
    is_front = iced[:, 0] < clean[:, 0].min() + 0.95 * np.ptp(clean[:, 0])  # solvers close a blunt tail
    indices = np.flatnonzero(is_front & (project_points(iced, clean)[0] > 0.1 * min_thickness_m))
    iced = (
        iced[max(indices[0] - 1, 0) : indices[-1] + 2] if indices.size else iced[is_front | ~is_front.any()]
    )
    arc = compute_arc_length(iced)
    return _interpolate_points(
        iced, np.interp(np.linspace(0, arc[-1], _SAMPLE_COUNT), arc, np.arange(len(arc)))
    )


def _find_nose_centre(clean: Array) -> Array:
    """Return the centre of the circle fitted to the clean section's nose."""
    nose = int(np.argmin(clean[:, 0]))
    arc = compute_arc_length(clean)
    stations = arc[nose] + np.linspace(-0.1, 0.1, 21) * np.ptp(clean[:, 1])
    points = _interpolate_points(clean, np.interp(stations, arc, np.arange(len(arc))))
    design = np.column_stack([2 * points, np.ones(len(points))])
    return np.asarray(np.linalg.lstsq(design, (points**2).sum(axis=1))[0][:2])


def _find_horns(thickness: Array, angles_deg: Array) -> list[int]:
    """Return the indices of the upper and lower horn: the highest peak, and the highest other prominent one."""
    main = int(np.argmax(thickness))
    saddles = np.concatenate(
        [np.minimum.accumulate(thickness[main::-1])[:0:-1], np.minimum.accumulate(thickness[main:])]
    )
    prominence = (thickness - saddles) * (np.abs(angles_deg - angles_deg[main]) >= _MIN_HORN_SEPARATION_DEG)
    is_candidate = prominence >= _MIN_HORN_PROMINENCE * thickness[main]
    is_candidate &= thickness >= _MIN_HORN_HEIGHT * thickness[main]
    is_candidate &= np.abs(angles_deg - 180) <= _MAX_HORN_OFFSET_DEG
    second = int(np.argmax(thickness * is_candidate)) if is_candidate.any() else main
    return sorted((main, second))


def _compute_area_m2(clean: Array, iced: Array, thickness: Array, feet: Array) -> float:
    """Return the area between the outlines. Points traced inside the section are moved onto it."""
    outer = np.where(thickness[:, None] > 0, iced, _interpolate_points(clean, feet))
    inner = np.concatenate([[feet[0]], np.arange(np.ceil(feet[0]), feet[-1]), [feet[-1]]])
    return max(compute_signed_area(np.concatenate([outer, _interpolate_points(clean, inner)[::-1]])), 0.0)
