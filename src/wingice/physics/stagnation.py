"""Ice at the stagnation point in closed form, and the dimensionless groups on which models correct it."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from wingice.domain.flight import Flight
from wingice.domain.units import AIR_HEAT_CAPACITY_J_KG_K, compute_ram_rise_k
from wingice.physics import properties as p
from wingice.physics.airfoil import Array, Indices
from wingice.physics.section import measure_section

GROUPS = ("inertia", "freezing", "accumulation", "loading", "reynolds", "weber", "heating")
INERTIA, FREEZING, ACCUMULATION, LOADING, REYNOLDS, WEBER, HEATING = range(len(GROUPS))

RECOVERY = p.PRANDTL**0.5
# Bounds on `heating`, the ratio of frictional heating to convective and evaporative cooling, between which
# the freezing rate falls to zero.
HEATING_FADE_START, HEATING_LIMIT = 1.25, 1.3
_EPSILON = 1e-30


class FlightColumns(NamedTuple):
    """Flights as one array per field. LWC and MVD are NaN where a flight names a cloud instead."""

    lwc_g_m3: Array
    mvd_um: Array
    exposure_s: Array
    airspeed_m_s: Array
    static_temperature_c: Array
    chord_m: Array
    pressure_pa: Array
    aoa_deg: Array
    nose_radius: Array
    ideal_aoa_deg: Array
    depth: Array

    @classmethod
    def from_flights(cls, flights: Sequence[Flight]) -> Self:
        rows = [flight[:8] + measure_section(flight.airfoil) for flight in flights]
        return cls(*np.array(rows, dtype=float).reshape(-1, len(cls._fields)).T.copy())

    def select_rows(self, indices: Indices) -> Self:
        return type(self)(*[column[indices] for column in self])


class StagnationPoint:
    """Droplet inertia and the heat balance at the leading edge: the terms that do not depend on exposure."""

    def __init__(self, flights: FlightColumns) -> None:
        self.airspeed_m_s = speed = flights.airspeed_m_s
        self.radius_m = flights.nose_radius * flights.chord_m
        density = p.compute_air_density_kg_m3(flights.static_temperature_c, flights.pressure_pa)
        viscosity = p.compute_air_viscosity_pa_s(flights.static_temperature_c)
        droplet_m, reynolds_per_m = flights.mvd_um * 1e-6, density * speed / viscosity

        # The flow divides over a longer distance ahead of a wing than ahead of a cylinder of its nose radius.
        root_radius = flights.nose_radius**0.5
        obstacle_m = self.radius_m * (1 + 0.1 / root_radius)
        inertia = p.WATER_DENSITY_KG_M3 / 18 * droplet_m**2 * speed / (viscosity * obstacle_m)
        droplet_reynolds = reynolds_per_m * droplet_m
        inertia /= 0.8388 + 0.001483 * droplet_reynolds + 0.1847 * droplet_reynolds**0.5  # Langmuir's K0
        # Follows Langmuir and Blodgett's curve, with a tail for the large droplets of a fine cloud.
        inertia_squared = inertia**2
        self.efficiency = inertia_squared / (inertia_squared + 0.8 * inertia**1.15 + 0.04)

        diameter_m = 2 * self.radius_m
        reynolds = diameter_m * reynolds_per_m
        conductivity = AIR_HEAT_CAPACITY_J_KG_K / p.PRANDTL * viscosity
        transfer_w_m2_k = 1.14 * p.PRANDTL**0.4 * reynolds**0.5 * conductivity / diameter_m
        supercooling_k = np.maximum(-flights.static_temperature_c, 0)
        vapour_pa = p.MELTING_VAPOUR_PA - p.compute_vapour_pressure_pa(-supercooling_k)
        evaporation_k = p.VAPORISATION_J_KG * p.EVAPORATION_KG_K_J * vapour_pa / flights.pressure_pa
        cooling_k, speed_squared = supercooling_k + evaporation_k, speed**2
        friction_k = RECOVERY * compute_ram_rise_k(1.0) * speed_squared
        self.heating = friction_k / np.maximum(cooling_k, 1e-9)
        self.net_cooling_k = cooling_k - friction_k
        self._is_freezing = self.heating < HEATING_LIMIT
        frozen_kg_j = _compute_net_cooling_fraction(self.heating) / p.FUSION_J_KG
        self._convective_freezing_kg_m2_s = frozen_kg_j * transfer_w_m2_k * cooling_k
        self._sensible_freezing_fraction = p.WATER_HEAT_CAPACITY_J_KG_K * frozen_kg_j * supercooling_k

        self._groups = np.empty((len(speed), len(GROUPS)))
        self._groups[:, INERTIA] = np.log(inertia)
        self._groups[:, LOADING] = (
            np.radians(np.abs(flights.aoa_deg - flights.ideal_aoa_deg)) * 2**0.5 / root_radius
        )
        self._groups[:, REYNOLDS] = np.log(reynolds)
        self._groups[:, WEBER] = np.log(
            p.WATER_DENSITY_KG_M3 / p.SURFACE_TENSION_N_M * speed_squared * droplet_m
        )
        self._groups[:, HEATING] = np.minimum(self.heating, HEATING_LIMIT)

    def select_rows(self, indices: Indices) -> Self:
        selected = copy.copy(self)
        vars(selected).update({name: column[indices] for name, column in vars(self).items()})
        return selected

    def compute_groups(self, lwc_g_m3: Array, exposure_s: Array) -> tuple[Array, Array]:
        """Return the rime thickness in metres (a freezing fraction of 1), and the groups.

        `freezing` is the logarithm of Messinger's freezing fraction, not clipped at 1.
        """
        collected_g_m3 = lwc_g_m3 * self.efficiency
        rime_m = p.compute_accumulation_m(collected_g_m3, self.airspeed_m_s, exposure_s) * self._is_freezing
        collected_kg_m2_s = collected_g_m3 * self.airspeed_m_s / 1000 + _EPSILON
        freezing = self._convective_freezing_kg_m2_s / collected_kg_m2_s + self._sensible_freezing_fraction
        groups = self._groups.copy()
        groups[:, FREEZING] = np.log(freezing + _EPSILON)
        groups[:, ACCUMULATION] = np.log(rime_m / self.radius_m + _EPSILON)
        return rime_m, groups


def _compute_net_cooling_fraction(heating: Array) -> Array:
    """Return the fraction of the cooling that friction does not cancel.

    It is 1 - `heating` at the stagnation point. Water still freezes beside that point, where the air
    accelerates and cools, so the fraction has a tail.
    """
    tail = 4 / 27 / np.maximum(heating, 2 / 3) ** 2  # tangent to the line at 2/3
    fade = np.minimum(np.maximum((HEATING_LIMIT - heating) / (HEATING_LIMIT - HEATING_FADE_START), 0), 1)
    return np.asarray(np.where(heating < 2 / 3, 1 - heating, tail) * fade)


def compute_closed_form(groups: Array) -> Array:
    """Return three logarithms per row: thickness over rime thickness, and two widths over the nose radius.

    The widths give the covered length and the cross-section: see `wingice.severity.growth`.
    """
    freezing = np.exp(groups[:, FREEZING])
    # Horns keep growing on runback water, though less on a small, slow nose whose flow is laminar.
    knee = 0.3 * np.exp(0.2 * np.minimum(np.maximum(11 - groups[:, REYNOLDS], 0), 3))
    thickness = np.log(freezing / np.hypot(freezing, knee))
    width = np.log(3 / (1 + np.exp(-groups[:, INERTIA] / 2))) - thickness / 2
    return np.array([thickness, width, width]).T
