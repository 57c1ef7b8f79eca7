"""Geometric parameters of a wing section that determine its icing."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Coordinates
from wingice.physics.airfoil import Array, generate_naca, resample_outline

_NOSE_STATIONS = np.array([0.005, 0.01, 0.02, 0.03])
_ANGLES = np.linspace(0.15, np.pi - 0.15, 20)
_STATIONS = (1 - np.cos(_ANGLES)) / 2


class SectionGeometry(NamedTuple):
    """Lengths are fractions of the chord."""

    nose_radius: float  # of the parabola through the first 3% of the chord, where the ice sits
    ideal_aoa_deg: float  # at which the flow meets the nose head on
    depth: float


def measure_section(airfoil: str | Coordinates) -> SectionGeometry:
    return _measure_named(airfoil) if isinstance(airfoil, str) else _measure_listed(airfoil)


@lru_cache(maxsize=8192)
def _measure_named(name: str) -> SectionGeometry:
    return _measure_outline(generate_naca(name, 401))


@lru_cache(maxsize=64)
def _measure_listed(coordinates: Coordinates) -> SectionGeometry:
    return _measure_outline(resample_outline(coordinates, 401))


def _measure_outline(points: Array) -> SectionGeometry:
    nose = int(np.argmin(points[:, 0]))
    points = points - points[nose]

    def sample_heights(x: Array) -> list[Array]:
        sides = points[nose::-1], points[nose:]
        return [np.interp(x**0.5, np.maximum.accumulate(side[:, 0]) ** 0.5, side[:, 1]) for side in sides]

    upper, lower = sample_heights(_NOSE_STATIONS)
    radius = np.mean((upper - lower) ** 2 / (8 * _NOSE_STATIONS))
    upper, lower = sample_heights(_STATIONS)
    camber_slope = np.diff(upper + lower) / (2 * np.diff(_STATIONS))  # thin-airfoil theory takes its mean
    return SectionGeometry(
        max(float(radius), 5e-4), float(np.degrees(camber_slope.mean())), float(np.ptp(points[:, 1]))
    )
