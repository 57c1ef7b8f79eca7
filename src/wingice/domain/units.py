"""Unit conversions, and the valid range of each quantity."""

from collections.abc import Callable
from typing import NamedTuple

KNOT_M_S = 1852 / 3600
FOOT_M = 0.3048
ZERO_C_K = 273.15
AIR_HEAT_CAPACITY_J_KG_K = 1005.0
SEA_LEVEL_PRESSURE_PA = 101_325.0
MAX_EXPOSURE_S = 86_400.0
_SOUND_SPEED_M_S_PER_ROOT_K = (1.4 * 287.05) ** 0.5


def convert_fahrenheit_to_celsius(fahrenheit: float) -> float:
    return (fahrenheit - 32) / 1.8


def compute_ram_rise_k(airspeed_m_s: float) -> float:
    """Return total temperature minus static temperature."""
    return airspeed_m_s**2 / (2 * AIR_HEAT_CAPACITY_J_KG_K)


def compute_standard_pressure_pa(altitude_ft: float) -> float:
    """Apply the ICAO standard atmosphere: a constant lapse rate to 11 km, isothermal above."""
    altitude_m = altitude_ft * FOOT_M
    troposphere_pa = SEA_LEVEL_PRESSURE_PA * (1 - 2.25577e-5 * min(altitude_m, 11_000)) ** 5.25588
    return float(troposphere_pa * 0.5 ** (max(altitude_m - 11_000, 0) / 4395.7))


def compute_sound_speed_m_s(static_temperature_k: float) -> float:
    return float(_SOUND_SPEED_M_S_PER_ROOT_K * static_temperature_k**0.5)


def compute_mach(calibrated_airspeed_m_s: float, pressure_pa: float) -> float:
    """Apply the subsonic pitot equation."""
    sea_level_mach = calibrated_airspeed_m_s / compute_sound_speed_m_s(ZERO_C_K + 15)
    impact_pressure_pa = SEA_LEVEL_PRESSURE_PA * ((1 + 0.2 * sea_level_mach**2) ** 3.5 - 1)
    return float((5 * ((impact_pressure_pa / pressure_pa + 1) ** (2 / 7) - 1)) ** 0.5)


class Range(NamedTuple):
    low: float
    high: float
    mistakes: tuple[tuple[str, Callable[[float], float]], ...] = ()  # a likely wrong unit, and its conversion
    allows_zero: bool = False  # for a range that starts above zero


_CELSIUS_RANGE = Range(
    -60, 50, (("kelvin", lambda k: k - ZERO_C_K), ("Fahrenheit", convert_fahrenheit_to_celsius))
)

RANGES = {
    # No icing cloud holds under 0.005 g/m3, and every icing value expressed in kg/m3 falls below that.
    "lwc_g_m3": Range(0.005, 10, (("kg/m3", lambda v: v * 1e3), ("mg/m3", lambda v: v / 1e3)), True),
    "mvd_um": Range(1, 2000, (("metres", lambda v: v * 1e6), ("millimetres", lambda v: v * 1e3))),
    "exposure_s": Range(0, MAX_EXPOSURE_S, (("milliseconds", lambda v: v / 1e3),)),
    "exposure_min": Range(0, MAX_EXPOSURE_S / 60, (("seconds", lambda v: v / 60),)),
    "airspeed_m_s": Range(1, 280, (("knots", lambda v: v * KNOT_M_S), ("km/h", lambda v: v / 3.6))),
    "airspeed_kt": Range(2, 544, (("km/h", lambda v: v / 1.852),)),
    "static_temperature_c": _CELSIUS_RANGE,
    "static_temperature_f": Range(-76, 122, (("kelvin", lambda k: (k - ZERO_C_K) * 1.8 + 32),)),
    "total_temperature_c": _CELSIUS_RANGE,
    "skin_temperature_c": _CELSIUS_RANGE,
    "chord_m": Range(0.01, 15, (("millimetres", lambda v: v / 1e3),)),
    "pressure_pa": Range(
        10_000,
        120_000,
        (("hPa", lambda v: v * 100), ("kPa", lambda v: v * 1e3), ("bar", lambda v: v * 1e5)),
    ),
    "pressure_altitude_ft": Range(-2000, 52_000),
    "aoa_deg": Range(-25, 25),
}


def check_range(name: str, value: float) -> None:
    """Raise ValueError, with the likely unit conversion, if `value` is outside the range of field `name`."""
    low, high, mistakes, allows_zero = RANGES[name]
    if low <= value <= high or (allows_zero and value == 0):
        return
    if value < 0 <= low:
        raise ValueError(f"{name}={value:g} cannot be negative.")
    remedies = [
        f" If the value is in {unit}, pass {convert(value):g}."
        for unit, convert in mistakes
        if low <= convert(value) <= high
    ]
    if name.startswith("airspeed") and value == 0:
        remedies = [" For a wing at rest, pass parked=true."]
    raise ValueError(f"{name}={value:g} is outside [{low:g}, {high:g}].{''.join(remedies[:1])}")
