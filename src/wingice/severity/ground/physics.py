"""Ice that the airport's sensor cannot teach: on a cold-soaked skin, and in rain heavier than the data's.

These are heat and mass balances with typical constants. No measured ice calibrates them.
"""

import math

from wingice.domain.metar import WeatherReport
from wingice.domain.severity import IceKind
from wingice.physics.properties import EVAPORATION_KG_K_J, compute_vapour_pressure_pa
from wingice.severity.ground.boosters import HourlyIce
from wingice.severity.ground.features import compute_frost_point_c

_FROST_DENSITY_KG_M3 = 150.0
_DEW_POINT_ERROR_K = 0.6  # logistic scale: reports round to a degree, and the stand is not at the sensor
_DEFAULT_WIND_M_S = 4.0
_UNCERTAINTY_FACTOR = 3.0
_WATER_MM_H = {"DZ": (0.15, 0.4, 1.0), "RA": (1.2, 5.0, 10.0)}  # light, moderate, heavy
_HEAVY_RAIN_MM_H = 7.6
_FROZEN_FRACTION = 0.5  # of rain on a surface below 0 C; the rest runs off


def _with_uncertainty(probability: float, rate_mm_h: float) -> HourlyIce:
    low_mm_h = rate_mm_h / _UNCERTAINTY_FACTOR if probability > 0.95 else 0
    return HourlyIce(probability, rate_mm_h, low_mm_h, rate_mm_h * _UNCERTAINTY_FACTOR)


def _compute_ice_vapour_pressure_pa(temperature_c: float) -> float:
    return 611.2 * math.exp(22.46 * temperature_c / (272.62 + temperature_c))


def estimate_cold_soak(report: WeatherReport, skin_temperature_c: float) -> tuple[HourlyIce, IceKind] | None:
    """Return the ice on a skin held at `skin_temperature_c`. Without a dew point, the air is saturated."""
    if skin_temperature_c > 0:
        return None
    water_mm_h = [
        rates[report.weather[code] - 1] for code, rates in _WATER_MM_H.items() if code in report.weather
    ]
    if water_mm_h:
        return _with_uncertainty(0.99, max(water_mm_h) * _FROZEN_FRACTION), "rain_on_cold_soaked_wing"
    dew_point_c = report.temperature_c if report.dew_point_c is None else report.dew_point_c
    if dew_point_c is None:
        return None
    frost_point_c = compute_frost_point_c(dew_point_c)
    probability = 1 / (1 + math.exp(min((skin_temperature_c - frost_point_c) / _DEW_POINT_ERROR_K, 50)))
    air_vapour_pa = compute_vapour_pressure_pa(dew_point_c)
    excess_pa = max(air_vapour_pa - _compute_ice_vapour_pressure_pa(skin_temperature_c), 0)
    # A flat plate's heat transfer coefficient (McAdams), and mass transfer by the Lewis analogy.
    heat_transfer_w_m2_k = 5.7 + 3.8 * (_DEFAULT_WIND_M_S if report.wind_m_s is None else report.wind_m_s)
    flux_kg_m2_s = heat_transfer_w_m2_k * EVAPORATION_KG_K_J * excess_pa / 100_000
    return _with_uncertainty(min(probability, 0.99), flux_kg_m2_s * 3.6e6 / _FROST_DENSITY_KG_M3), "frost"


def estimate_heavy_freezing_rain(report: WeatherReport) -> HourlyIce | None:
    """Return a lower bound for heavy freezing rain, since trees do not extrapolate."""
    if report.weather.get("FZRA") != 3:
        return None
    return _with_uncertainty(0.99, max(_HEAVY_RAIN_MM_H, report.precipitation_mm or 0) * _FROZEN_FRACTION)


def allows_radiation_frost(report: WeatherReport) -> bool:
    """Return whether a wing that radiates to a clear sky may cool below the frost point, unlike the sensor."""
    if report.temperature_c is None or report.dew_point_c is None:
        return False
    is_clear_and_calm = (report.ceiling_m or math.inf) > 3000 and (report.wind_m_s or 0) <= 2.6
    skin_temperature_c = report.temperature_c - 3
    return is_clear_and_calm and skin_temperature_c <= min(compute_frost_point_c(report.dew_point_c), -1)
