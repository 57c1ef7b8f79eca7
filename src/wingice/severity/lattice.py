"""Continuous interpolation between the vertices of a regular lattice over the dimensionless groups.

A tree ensemble is a step function, so its raw output would jump and could fall with exposure. The model is
therefore evaluated only at lattice vertices, between which its slopes are bounded, and interpolated.
"""

from typing import NamedTuple, Protocol

import numpy as np

from wingice.physics.airfoil import Array, Indices
from wingice.physics.stagnation import FREEZING, GROUPS

OUTPUTS = ("thickness", "covered_length", "cross_section")


class Axis(NamedTuple):
    start: float
    stop: float
    vertex_count: int
    min_slope: float
    max_slope: float


# The slopes bound those of log thickness. Added to the closed form's, they keep the response to a 0.5% change
# of any input under 3%, and thickness rising with exposure even where a longer cloud holds less water.
AXES = {
    "inertia": Axis(-3.0, 4.5, 7, -0.3, 0.3),
    "freezing": Axis(-3.6, 0.8, 12, -0.3, 1.05),
    "accumulation": Axis(-3.5, 3.1, 7, -0.28, 0.15),
    "loading": Axis(0.0, 2.0, 5, -1.0, 1.0),
    "reynolds": Axis(8.6, 13.6, 6, -0.25, 0.2),
    "weber": Axis(5.5, 10.5, 6, -0.3, 0.05),
    "heating": Axis(0.0, 1.0, 3, -0.2, 0.1),
}
SHAPE = tuple(AXES[name].vertex_count for name in GROUPS)
VERTEX_COUNT = int(np.prod(SHAPE))
_ORIGIN = np.array([AXES[name].start for name in GROUPS])
_SIZES = np.array(SHAPE)
_MAX_POSITION = _SIZES - 1 - 1e-9
STEPS = (np.array([AXES[name].stop for name in GROUPS]) - _ORIGIN) / (_SIZES - 1)
STRIDES = np.cumprod((1, *SHAPE[:0:-1]))[::-1]


class VertexFunction(Protocol):
    """Values at the vertices, by flat index: a NumPy table during training, a booster at request time."""

    def __getitem__(self, indices: Indices, /) -> Array: ...


def compute_vertex_groups(indices: Indices | None = None) -> Array:
    """Return the groups at the vertices with these flat `indices` (default: all), one row each."""
    indices = np.arange(VERTEX_COUNT) if indices is None else indices
    return np.asarray(_ORIGIN + indices[:, None] // STRIDES % _SIZES * STEPS)


class Simplex:
    """The simplex that contains each row of `groups`: 8 vertices, where a hypercube would have 128."""

    def __init__(self, groups: Array) -> None:
        position = np.minimum(np.maximum((groups - _ORIGIN) / STEPS, 0), _MAX_POSITION)
        cell = position.astype(np.intp)
        negative_fraction = cell - position
        offsets = np.empty((len(groups), len(SHAPE) + 1), np.intp)
        offsets[:, 0], offsets[:, 1:] = cell @ STRIDES, STRIDES[negative_fraction.argsort(axis=1)]
        self.vertices = offsets.cumsum(axis=1)
        negative_fraction.sort(axis=1)
        self._weights = np.ones(offsets.shape)
        self._weights[:, 1:] = -negative_fraction
        self._weights[:, :-1] += negative_fraction
        self._freezing_below_lattice = np.minimum(groups[:, FREEZING] - _ORIGIN[FREEZING], 0)

    def interpolate(self, function: VertexFunction) -> Array:
        """Interpolate a function that has one column per output."""
        return np.asarray((self._weights[:, None] @ function[self.vertices])[:, 0])

    def interpolate_thickness(self, function: VertexFunction) -> Array:
        """Interpolate column 0. Below the lattice, thickness is proportional to the freezing fraction."""
        return np.asarray(self.interpolate(function)[:, 0] + self._freezing_below_lattice)
