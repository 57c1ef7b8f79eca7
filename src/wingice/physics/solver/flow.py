"""Potential flow about an outline, from a sheet of linearly varying vorticity on its panels."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from wingice.physics.airfoil import Array
from wingice.physics.solver.surface import Points, jit_compile

_MAX_SURFACE_SPEED = 2.5  # real flow separates from a horn tip before it reaches the potential-flow speed
_NEAR_FIELD_PANELS = 2.5  # panel lengths, beyond which a panel acts as a point vortex


class Flow(NamedTuple):
    nodes: Points
    speed: Array  # at each node, positive along the outline
    wind: complex
    x: Array  # of each panel's middle
    y: Array
    lengths: Array
    circulation: Array

    @property
    def lift_coefficient(self) -> float:
        return -2 * float(self.circulation.sum())


def solve_flow(nodes: Points, aoa_deg: float) -> Flow:
    """Solve for a constant stream function on `nodes`, with the Kutta condition at the trailing edge."""
    wind = cmath.rect(1, math.radians(aoa_deg))
    matrix = _build_influence_matrix(nodes)[:, :-1]
    matrix[:, 0] = -1  # the trailing edge's speed is known, so its column carries the stream function
    speed = np.append(lu_solve(lu_factor(matrix), -(nodes[:-1] / wind).imag), 0.0)
    speed[0] = 0
    middle, lengths = (nodes[1:] + nodes[:-1]) / 2, np.abs(np.diff(nodes))
    circulation = lengths * (speed[1:] + speed[:-1]) / 2
    return Flow(nodes, speed, wind, middle.real.copy(), middle.imag.copy(), lengths, circulation)


def correct_compressibility(speed: Array, mach: float) -> Array:
    """Apply the Karman-Tsien correction to the surface speed, limited to Mach 0.95."""
    speed = np.minimum(speed, _MAX_SURFACE_SPEED)
    factor = mach**2 / (1 + math.sqrt(1 - mach**2)) ** 2
    return np.asarray(np.minimum(speed * (1 - factor) / np.maximum(1 - factor * speed**2, 0.1), 0.95 / mach))


@jit_compile
def _build_influence_matrix(nodes: Points) -> Array:
    matrix = np.zeros((len(nodes) - 1, len(nodes)))
    for k in range(len(nodes) - 1):
        length = abs(nodes[k + 1] - nodes[k])
        to_local = (nodes[k + 1] - nodes[k]).conjugate() / length
        for i in range(len(nodes) - 1):
            z = (nodes[i] - nodes[k]) * to_local
            x, y = z.real, z.imag
            near, far = x * x + y * y + 1e-30, (x - length) ** 2 + y * y + 1e-30
            log_near, log_far = math.log(near) / 2, math.log(far) / 2
            subtended_angle = math.atan2(y * length, x * (x - length) + y * y)
            even = x * log_near - (x - length) * log_far - length + y * subtended_angle
            rising = (x * even + (far * log_far - near * log_near) / 2 - (far - near) / 4) / length
            matrix[i, k] -= (even - rising) / (2 * math.pi)
            matrix[i, k + 1] -= rising / (2 * math.pi)
    return matrix


@jit_compile
def sample_velocity(flow: Flow, point: complex) -> tuple[complex, float]:
    """Return the air velocity at `point`, and its approximate wall distance (at least one panel length)."""
    x, y, lengths, circulation = flow.x, flow.y, flow.lengths, flow.circulation
    u, v, closeness, near = 0.0, 0.0, 0.0, 0
    for k in range(len(x)):  # no branch, so that it vectorises
        dx, dy = point.real - x[k], point.imag - y[k]
        square = dx * dx + dy * dy + 1e-30
        u -= circulation[k] * dy / square
        v += circulation[k] * dx / square
        closeness += 1 / (square + lengths[k] ** 2) ** 4
        near += square < (_NEAR_FIELD_PANELS * lengths[k]) ** 2
    induced = complex(u, v)
    for k in range(len(x) if near else 0):
        offset = point - complex(x[k], y[k])
        square = offset.real**2 + offset.imag**2 + 1e-30
        if square < (_NEAR_FIELD_PANELS * lengths[k]) ** 2:
            to_local = (flow.nodes[k + 1] - flow.nodes[k]).conjugate() * (1 / lengths[k])
            z = offset * to_local * (1 / lengths[k]) + 0.5
            rise, ratio = flow.speed[k + 1] - flow.speed[k], z * (z - 1).conjugate()
            stretch = (z.real**2 + z.imag**2 + 1e-30) / ((z.real - 1) ** 2 + z.imag**2 + 1e-30)
            logarithm = complex(math.log(stretch) / 2, math.atan2(ratio.imag, ratio.real))
            exact = ((flow.speed[k] + rise * z) * logarithm - rise) * to_local
            induced += 1j * (exact.conjugate() - offset * (circulation[k] / square))
    return flow.wind + induced * (0.5 / math.pi), 1 / math.sqrt(math.sqrt(math.sqrt(closeness)))
