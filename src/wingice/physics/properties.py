"""Air, water and ice near the freezing point, in SI units."""

import numpy as np

from wingice.domain.units import AIR_HEAT_CAPACITY_J_KG_K, ZERO_C_K
from wingice.physics.airfoil import Array

ICE_DENSITY_KG_M3 = 917.0
WATER_DENSITY_KG_M3 = 1000.0
WATER_HEAT_CAPACITY_J_KG_K = 4218.0
WATER_VISCOSITY_PA_S = 1.79e-3
SURFACE_TENSION_N_M = 0.0756
FUSION_J_KG = 3.34e5
VAPORISATION_J_KG = 2.50e6
AIR_GAS_CONSTANT_J_KG_K = 287.05
PRANDTL = 0.72
MELTING_VAPOUR_PA = 611.2
# Chilton and Colburn's analogy, at a Lewis number of 0.87: evaporation in kg/(m2 s) is this, times the
# heat transfer coefficient, times the difference of vapour pressures over the air's pressure.
EVAPORATION_KG_K_J = 0.622 / (AIR_HEAT_CAPACITY_J_KG_K * 0.87 ** (2 / 3))


def compute_air_density_kg_m3[Number: (float, Array)](temperature_c: Number, pressure_pa: Number) -> Number:
    return pressure_pa / (AIR_GAS_CONSTANT_J_KG_K * (temperature_c + ZERO_C_K))


def compute_air_viscosity_pa_s[Number: (float, Array)](temperature_c: Number) -> Number:
    """Apply Sutherland's law."""
    kelvin = temperature_c + ZERO_C_K
    viscosity: Number = 1.458e-6 * kelvin**1.5 / (kelvin + 110.4)
    return viscosity


def compute_vapour_pressure_pa[Number: (float, Array)](temperature_c: Number) -> Number:
    """Return the saturation pressure over liquid water, by Magnus's formula."""
    pressure: Number = MELTING_VAPOUR_PA * np.e ** (17.62 * temperature_c / (243.12 + temperature_c))
    return pressure


def compute_accumulation_m[Number: (float, Array)](
    lwc_g_m3: Number, airspeed_m_s: Number, exposure_s: Number
) -> Number:
    """Return the ice thickness for a collection efficiency and freezing fraction of 1."""
    return lwc_g_m3 * airspeed_m_s * exposure_s / (1000 * ICE_DENSITY_KG_M3)
