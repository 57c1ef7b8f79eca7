"""The ice front as a polyline of markers, with remeshing and measurement."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import numba
import numpy as np
from numpy.typing import NDArray

from wingice.physics.airfoil import Array

Points = NDArray[np.complex128]


def jit_compile[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(cache=True, fastmath=True, error_model="numpy")(function))


def to_complex(xy: Array) -> Points:
    return np.asarray(xy[:, 0] + 1j * xy[:, 1], dtype=complex)


def to_xy(points: Points) -> Array:
    return np.column_stack([points.real, points.imag])


def compute_arc_length(points: Points) -> Array:
    return np.concatenate([[0.0], np.cumsum(np.abs(np.diff(points)))])


def compute_area(points: Points) -> float:
    return float((points[:-1].conj() * points[1:]).imag.sum()) / 2


def close_trailing_edge(points: Points) -> Points:
    """Taper a blunt trailing edge to a point, as the Kutta condition requires."""
    side = np.where(np.arange(len(points)) < np.argmin(points.real), 1, -1)
    tapered = points - side * np.clip(points.real, 0, 1) ** 4 * (points[0] - points[-1]) / 2
    tapered[0] = tapered[-1]
    return np.asarray(tapered)


def compute_spacing(x: Array, finest: float, nose_radius: float, stretch: float) -> Array:
    """Return the target panel length at each x: smallest at the nose and ahead of it."""
    return np.asarray(finest + stretch * np.clip(x - nose_radius, 0, 0.5))


def distribute_stations(points: Points, spacing: Array) -> Array:
    """Return arc lengths along the outline that are `spacing` apart."""
    distance = compute_arc_length(points)
    count = np.concatenate([[0.0], np.cumsum(np.diff(distance) * 2 / (spacing[1:] + spacing[:-1]))])
    return np.asarray(np.interp(np.linspace(0, count[-1], int(count[-1]) + 2), count, distance))


def build_smoothing_matrix(distance: Array, lengths: Array, width: Array) -> Array:
    """Return the matrix that smooths per-panel values with a Gaussian of arc length `width`."""
    gap = (distance[:, None] - distance) ** 2 / (width[:, None] ** 2 + width**2)
    weights = np.exp(-np.minimum(gap, 40)) * lengths
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Front(NamedTuple):
    points: Points
    origin: Array  # each marker's initial arc length on the clean section
    velocity: Points  # of the last step, in chords a second

    def remesh(self, spacing: Array) -> Self:
        """Remove loops, and insert or drop markers to keep them about `spacing` apart."""
        index = _select_markers(self.points, spacing)
        kept: list[Any] = [np.interp(index, np.arange(len(spacing)), each) for each in self]
        return type(self)(*kept)


@jit_compile
def intersect_segments(start: complex, move: complex, a: complex, b: complex) -> float:
    """Return the fraction of segment `a`-`b` at which `move` from `start` crosses it, or -1."""
    turn = (move.conjugate() * (b - a)).imag
    if turn == 0:
        return -1.0
    on_move = ((a - start).conjugate() * (b - a)).imag / turn
    on_segment = ((a - start).conjugate() * move).imag / turn
    return on_segment if 0 <= on_move <= 1 and 0 <= on_segment <= 1 else -1.0


@jit_compile
def _select_markers(points: Points, spacing: Array) -> Array:
    last = len(points) - 1
    index = np.zeros(8 * len(points))
    count, i = 1, 0
    while i < last:
        j = i + 1
        while j < last and abs(points[j] - points[i]) < 0.4 * spacing[i]:
            j += 1
        looped = False
        for k in range(min(i + last // 4, last - 1), j, -1):
            fraction = intersect_segments(points[i], points[j] - points[i], points[k], points[k + 1])
            if fraction >= 0:
                index[count], j, looped = k + fraction, k + 1, True
                count += 1
                break
        if not looped and j == i + 1:
            pieces = min(int(abs(points[j] - points[i]) / spacing[i] + 0.4), 6)
            for piece in range(1, pieces):
                index[count] = i + piece / pieces
                count += 1
        index[count], i = j, j
        count += 1
    return index[:count]


@jit_compile
def compute_distances(points: Points, outline: Points) -> Array:
    """Return the distance from each point to the nearest segment of `outline`."""
    distances = np.empty(len(points))
    for i in range(len(points)):
        minimum = 1e30
        for k in range(len(outline) - 1):
            side, offset = outline[k + 1] - outline[k], points[i] - outline[k]
            fraction = (offset * side.conjugate()).real / (side.real**2 + side.imag**2 + 1e-30)
            gap = offset - min(max(fraction, 0.0), 1.0) * side
            minimum = min(minimum, gap.real**2 + gap.imag**2)
        distances[i] = minimum**0.5
    return distances
