"""Heat transfer through a rough-wall boundary layer, and Messinger's balance with runback."""

import math
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Flight
from wingice.domain.units import AIR_HEAT_CAPACITY_J_KG_K, ZERO_C_K, compute_ram_rise_k
from wingice.physics import properties as p
from wingice.physics.airfoil import Array
from wingice.physics.solver.surface import jit_compile

_TRANSITION_REYNOLDS = 600.0  # Reynolds number of the roughness, after von Doenhoff and Horton


class MassBalance(NamedTuple):
    """Mass flow rates, in kg/s per metre of span."""

    frozen: Array  # on each panel
    evaporated: float
    shed: float


def compute_roughness_m(freezing_fraction: float) -> float:
    """Return LEWICE's equivalent sand-grain roughness, which rises as `freezing_fraction` falls."""
    return 0.5e-3 * math.sqrt(0.15 + 0.3 / min(max(freezing_fraction, 0.05), 1))


def compute_heat_transfer_w_m2_k(
    lengths_m: Array, speed_m_s: Array, density_kg_m3: float, viscosity_pa_s: float, grain_m: float
) -> Array:
    """Return the heat transfer coefficient on panels ordered from the stagnation point.

    Laminar after Smith and Spalding, then fully rough turbulent after Kays and Crawford.
    """
    kinematic = viscosity_pa_s / density_kg_m3
    capacity = density_kg_m3 * AIR_HEAT_CAPACITY_J_KG_K

    def integrate_speed_m(power: float) -> Array:
        """Integrate speed**power along the surface and divide by its local value."""
        values = speed_m_s**power
        distance, mean = np.cumsum(lengths_m) - lengths_m / 2, (values[1:] + values[:-1]) / 2
        gains = np.concatenate([[values[0] * distance[0] / (power + 1)], mean * np.diff(distance)])
        return np.asarray(np.cumsum(gains) / values)

    conduction_m = np.sqrt(11.68 * kinematic * integrate_speed_m(1.87) / speed_m_s)
    laminar = capacity * kinematic / p.PRANDTL / conduction_m

    height = np.minimum(grain_m / (8.5 * np.sqrt(0.45 * kinematic * integrate_speed_m(5) / speed_m_s)), 1)
    at_grain_m_s = speed_m_s * (2 * height - 2 * height**3 + height**4)  # Pohlhausen's profile
    tripping = np.maximum.accumulate(at_grain_m_s * grain_m / kinematic) / _TRANSITION_REYNOLDS
    intermittency = tripping**4 / (1 + tripping**4)

    momentum_m = 0.036 * (kinematic / speed_m_s) ** 0.2 * integrate_speed_m(3.86) ** 0.8
    friction = 0.41 / np.log(864 * momentum_m / grain_m + 2.568)  # friction velocity over speed
    grain_stanton = 1.92 * (friction * speed_m_s * grain_m / kinematic) ** -0.45 * p.PRANDTL**-0.8
    turbulent = capacity * speed_m_s * friction**2 / (0.9 + friction / grain_stanton)
    return np.asarray(laminar + intermittency * np.maximum(turbulent - laminar, 0))


def solve_messinger_balance(
    flight: Flight, lengths_m: Array, speed_m_s: Array, transfer: Array, caught: Array
) -> MassBalance:
    """Balance heat and the mass flow `caught` on each panel, ordered from the stagnation point."""
    static_k = flight.static_temperature_c + ZERO_C_K
    edge_k = (
        static_k + compute_ram_rise_k(flight.airspeed_m_s) - speed_m_s**2 / (2 * AIR_HEAT_CAPACITY_J_KG_K)
    )
    recovery_k = edge_k + p.PRANDTL ** (1 / 3) * speed_m_s**2 / (2 * AIR_HEAT_CAPACITY_J_KG_K)
    edge_pa = flight.pressure_pa * (edge_k / static_k) ** 3.5
    cloud_vapour = p.compute_vapour_pressure_pa(flight.static_temperature_c) / flight.pressure_pa
    vapour_deficit = np.maximum(p.MELTING_VAPOUR_PA / edge_pa - cloud_vapour, 0)
    evaporation_capacity = transfer * lengths_m * p.EVAPORATION_KG_K_J * vapour_deficit
    warming_j_kg = -p.WATER_HEAT_CAPACITY_J_KG_K * flight.static_temperature_c - flight.airspeed_m_s**2 / 2
    cooling_w = transfer * lengths_m * (ZERO_C_K - recovery_k)
    cooling_w += evaporation_capacity * p.VAPORISATION_J_KG + caught * warming_j_kg
    return MassBalance(
        *_propagate_runback(caught, np.maximum(cooling_w, 0) / p.FUSION_J_KG, evaporation_capacity)
    )


@jit_compile
def _propagate_runback(
    caught: Array, freezing_capacity: Array, evaporation_capacity: Array
) -> tuple[Array, float, float]:
    """March runback downstream. Below capacity, freezing and evaporation scale in proportion."""
    frozen, evaporated, runback = np.zeros(len(caught)), 0.0, 0.0
    for k in range(len(caught)):
        runback += caught[k]
        used = min(runback / (freezing_capacity[k] + evaporation_capacity[k] + 1e-30), 1.0)
        frozen[k] = used * freezing_capacity[k]
        evaporated += used * evaporation_capacity[k]
        runback = max(runback - frozen[k] - used * evaporation_capacity[k], 0.0)
    return frozen, evaporated, runback
