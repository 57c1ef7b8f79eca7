"""Droplet trajectories, collection efficiency and splashing."""

import math
from typing import NamedTuple

import numpy as np

from wingice.physics import properties as p
from wingice.physics.airfoil import Array
from wingice.physics.solver.flow import Flow, sample_velocity
from wingice.physics.solver.surface import intersect_segments, jit_compile

# (mass fraction, diameter / MVD) of Langmuir's distribution D.
LANGMUIR_D = ((0.05, 0.31), (0.1, 0.52), (0.2, 0.71), (0.3, 1.0), (0.2, 1.37), (0.1, 1.74), (0.05, 2.22))

_RELEASE_DISTANCE = 12.0
_TRAJECTORY_COUNT = 20
_ABOVE, _BELOW = -1.0, -2.0


class Spray(NamedTuple):
    """Droplets in air, in SI units."""

    sizes: list[tuple[float, float]]  # (mass fraction, diameter_m)
    lwc_kg_m3: float
    airspeed_m_s: float
    air_density_kg_m3: float
    air_viscosity_pa_s: float


def compute_collection_efficiency(flow: Flow, spray: Spray, chord_m: float) -> tuple[Array, Array]:
    """Return each panel's collection efficiency before and after splashing."""
    impinging, retained = np.zeros(len(flow.x)), np.zeros(len(flow.x))
    per_viscosity = spray.airspeed_m_s / spray.air_viscosity_pa_s
    for fraction, diameter_m in spray.sizes:
        inertia = p.WATER_DENSITY_KG_M3 * diameter_m**2 * per_viscosity / (18 * chord_m)
        beta, speed, sine = compute_impingement(
            flow, inertia, spray.air_density_kg_m3 * diameter_m * per_viscosity
        )
        impinging += fraction * beta
        retained += (
            fraction
            * beta
            * (1 - _compute_splash_fraction(diameter_m, speed * spray.airspeed_m_s, sine, spray.lwc_kg_m3))
        )
    return impinging, retained


def _compute_splash_fraction(diameter_m: float, speed_m_s: Array, sine: Array, lwc_kg_m3: float) -> Array:
    """Return the splashed mass fraction by Wright's LEWICE correlation."""
    viscosity, density = p.WATER_VISCOSITY_PA_S, p.WATER_DENSITY_KG_M3
    ohnesorge = viscosity / math.sqrt(density * p.SURFACE_TENSION_N_M * diameter_m)
    mundo = ohnesorge * (density * speed_m_s * sine * diameter_m / viscosity) ** 1.25
    splash_parameter = (
        0.859 * mundo**0.5 * (density / max(lwc_kg_m3, 1e-9)) ** 0.125 / np.maximum(sine, 0.01) ** 1.25
    )
    return np.asarray(0.7 * (1 - sine) * (1 - np.exp(-0.0092 * np.maximum(splash_parameter - 200, 0))))


@jit_compile
def compute_impingement(flow: Flow, inertia: float, reynolds: float) -> tuple[Array, Array, Array]:
    """Return, per panel, the collection efficiency, impact speed and sine of the impact angle.

    `inertia` is the chord-based Stokes number, and `reynolds` the droplet Reynolds number at the airspeed.
    """
    panels = len(flow.x)
    beta, speed, sine = np.zeros(panels), np.zeros(panels), np.zeros(panels)
    top, bottom = _find_impingement_limits(flow, inertia, reynolds)
    if top <= bottom:
        return beta, speed, sine
    weights = np.zeros(panels)
    height, position, velocity = top, -1.0, 0j
    for path in range(_TRAJECTORY_COUNT + 1):
        next_height = bottom + (top - bottom) * (1 + math.cos(math.pi * path / _TRAJECTORY_COUNT)) / 2
        next_position, next_velocity = _integrate_trajectory(flow, next_height, inertia, reynolds)
        if next_position < 0:
            continue
        if position >= 0:
            # Distribute the stream tube's water over the panels that it hits, by projected length.
            start, end = min(position, next_position), max(position, next_position) + 1e-9
            first, last, total = int(start), min(int(end), panels - 1), 0.0
            for k in range(first, last + 1):
                fraction = min(max((k + 0.5 - position) / (next_position - position + 1e-12), 0.0), 1.0)
                impact = velocity + fraction * (next_velocity - velocity)
                inward = (impact * (flow.nodes[k + 1] - flow.nodes[k]).conjugate()).imag / flow.lengths[k]
                speed[k] = abs(impact)
                sine[k] = min(max(inward / speed[k], 1e-3), 1.0)
                weights[k] = (min(end, k + 1) - max(start, k)) * sine[k]
                total += weights[k] * flow.lengths[k]
            for k in range(first, last + 1):
                beta[k] += (height - next_height) * weights[k] / total
        height, position, velocity = next_height, next_position, next_velocity
    return beta, speed, sine


@jit_compile
def _find_impingement_limits(flow: Flow, inertia: float, reynolds: float) -> tuple[float, float]:
    """Return the highest and lowest release heights that hit the surface, by bisection."""
    above, below, height = 4.0, -4.0, 0.0
    tolerance = 0.01 * flow.lengths.min()
    while True:
        height = (above + below) / 2
        position = _integrate_trajectory(flow, height, inertia, reynolds)[0]
        if position >= 0:
            break
        if above - below < tolerance:
            return 0.0, 0.0
        above, below = (height, below) if position == _ABOVE else (above, height)
    return _bisect_limit(flow, height, above, tolerance, inertia, reynolds), _bisect_limit(
        flow, height, below, tolerance, inertia, reynolds
    )


@jit_compile
def _bisect_limit(
    flow: Flow, hit: float, miss: float, tolerance: float, inertia: float, reynolds: float
) -> float:
    while abs(hit - miss) > tolerance:
        height = (hit + miss) / 2
        hit, miss = (
            (height, miss)
            if _integrate_trajectory(flow, height, inertia, reynolds)[0] >= 0
            else (hit, height)
        )
    return hit


@jit_compile
def _integrate_trajectory(
    flow: Flow, height: float, inertia: float, reynolds: float
) -> tuple[float, complex]:
    """Return the impact position in panels (or _ABOVE or _BELOW for a miss), and the final velocity.

    The exponential integrator is exact for linearly varying air velocity, so small droplets need no smaller
    steps.
    """
    point = complex(-_RELEASE_DISTANCE, height) * flow.wind
    air, clearance = sample_velocity(flow, point)
    velocity, change, longest = air, 0j, flow.lengths.max()
    for _ in range(600):
        step = 0.3 * clearance / max(abs(velocity), 0.15)
        slip = velocity - air
        relative = reynolds * abs(slip - change * (step * inertia / (step + 2 * inertia))) + 1e-9
        power = math.log(relative)
        relaxation_time = inertia / (
            1 + 0.197 * math.exp(0.63 * power) + 2.6e-4 * math.exp(1.38 * power)
        )  # Langmuir
        settled = -math.expm1(-step / relaxation_time)
        drift, push = (
            air * step + slip * (relaxation_time * settled),
            step * step / 2 - relaxation_time * (step - relaxation_time * settled),
        )
        move = drift + change * push
        if clearance < 3 * longest:
            for k in range(len(flow.x)):
                reach = flow.lengths[k] + 0.5 * clearance
                if abs(point.real - flow.x[k]) < reach and abs(point.imag - flow.y[k]) < reach:
                    fraction = intersect_segments(point, move, flow.nodes[k], flow.nodes[k + 1])
                    if fraction >= 0:
                        return k + fraction, velocity
        next_air, clearance = sample_velocity(flow, point + move)
        change = (next_air - air) * (1 / step)
        velocity = next_air + slip * (1 - settled) - change * (relaxation_time * settled)
        point, air = point + move, next_air
        if point.real > flow.nodes[0].real:
            break
    return (_ABOVE if point.imag > flow.nodes[0].imag else _BELOW), velocity
