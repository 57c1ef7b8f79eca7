"""The normalised form of in-flight conditions, and its construction from validated fields."""

import functools
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from wingice.domain import units
from wingice.domain.validation import quote_value
from wingice.errors import InvalidConditions

Cloud = Literal["stratiform", "cumuliform", "freezing_drizzle", "freezing_rain"]
Point = tuple[float, float]
Coordinates = tuple[Point, ...]

# 14 CFR 25 Appendices C and O
MIN_CLOUD_TEMPERATURE_C: dict[Cloud, float] = {
    "stratiform": -30.0,
    "cumuliform": -40.0,
    "freezing_drizzle": -25.0,
    "freezing_rain": -13.0,
}
HOLDING_EXPOSURE_S = 45 * 60.0
DEFAULT_PRESSURE_PA, DEFAULT_AOA_DEG, DEFAULT_AIRFOIL = units.SEA_LEVEL_PRESSURE_PA, 4.0, "NACA 0012"

# Each tuple holds the alternative fields of one quantity.
EXPOSURE_FIELDS = ("exposure_s", "exposure_min")
AIRSPEED_FIELDS = ("airspeed_m_s", "airspeed_kt")
TEMPERATURE_FIELDS = ("static_temperature_c", "static_temperature_f", "total_temperature_c")
PRESSURE_FIELDS = ("pressure_pa", "pressure_altitude_ft")
REQUIRED_QUANTITIES = (
    ("lwc_g_m3", "cloud"),
    ("mvd_um", "cloud"),
    EXPOSURE_FIELDS,
    AIRSPEED_FIELDS,
    TEMPERATURE_FIELDS,
    ("chord_m",),
)
OPTIONAL_QUANTITIES = (PRESSURE_FIELDS, ("aoa_deg",), ("airfoil", "airfoil_coordinates"))

_NACA_NAME = re.compile(r"(?:naca)?[\s_-]*([0-9]{4,5})", re.IGNORECASE)


class Flight(NamedTuple):
    """Complete, validated conditions in one unit each. With `cloud`, LWC and MVD are None."""

    lwc_g_m3: float | None
    mvd_um: float | None
    exposure_s: float
    airspeed_m_s: float
    static_temperature_c: float
    chord_m: float
    pressure_pa: float = DEFAULT_PRESSURE_PA
    aoa_deg: float = DEFAULT_AOA_DEG
    airfoil: str | Coordinates = DEFAULT_AIRFOIL  # "NACA dddd", "NACA ddddd" or the points as given
    cloud: Cloud | None = None
    assumed: tuple[str, ...] = ()  # fields that hold a default value
    holding: bool = False  # the cloud's LWC is not scaled by the distance flown


# The input of readiness probes.
PROBE_FLIGHT = Flight(0.5, 20, exposure_s=360, airspeed_m_s=80, static_temperature_c=-10, chord_m=1)


def build_flight(fields: Mapping[str, Any]) -> Flight:
    """Convert range-checked condition fields. Raises InvalidConditions if a required quantity is missing."""
    holding = fields.get("holding", False)
    assumed = list_assumed_fields(tuple(fields), holding)
    exposure_s = get_exposure_s(fields)
    airspeed_m_s = fields.get("airspeed_m_s") or fields["airspeed_kt"] * units.KNOT_M_S
    if "airfoil_coordinates" in fields:
        airfoil: str | Coordinates = tuple(fields["airfoil_coordinates"])
    else:
        airfoil = normalise_naca_name(fields.get("airfoil", DEFAULT_AIRFOIL))
    return Flight(
        fields.get("lwc_g_m3"),
        fields.get("mvd_um"),
        HOLDING_EXPOSURE_S if exposure_s is None else exposure_s,
        airspeed_m_s,
        compute_static_temperature_c(fields, airspeed_m_s),
        fields["chord_m"],
        compute_pressure_pa(fields),
        fields.get("aoa_deg", DEFAULT_AOA_DEG),
        airfoil,
        fields.get("cloud"),
        assumed,
        holding,
    )


def get_exposure_s(fields: Mapping[str, Any]) -> float | None:
    return fields["exposure_min"] * 60 if "exposure_min" in fields else fields.get("exposure_s")


def compute_static_temperature_c(fields: Mapping[str, Any], airspeed_m_s: float) -> float:
    if "static_temperature_c" in fields:
        return float(fields["static_temperature_c"])
    if "static_temperature_f" in fields:
        return units.convert_fahrenheit_to_celsius(fields["static_temperature_f"])
    return float(fields["total_temperature_c"] - units.compute_ram_rise_k(airspeed_m_s))


def compute_pressure_pa(fields: Mapping[str, Any]) -> float:
    if "pressure_altitude_ft" in fields:
        return units.compute_standard_pressure_pa(fields["pressure_altitude_ft"])
    return float(fields.get("pressure_pa", DEFAULT_PRESSURE_PA))


@functools.lru_cache(256)  # the rows of a batch repeat the same field names
def list_assumed_fields(field_names: tuple[str, ...], holding: bool = False) -> tuple[str, ...]:
    """Return the quantities left to their defaults. Raises if a quantity without a default is missing."""
    optional = (*OPTIONAL_QUANTITIES, EXPOSURE_FIELDS) if holding else OPTIONAL_QUANTITIES
    absent = [
        names for names in (*REQUIRED_QUANTITIES, *OPTIONAL_QUANTITIES) if set(names).isdisjoint(field_names)
    ]
    if missing := [" or ".join(names) for names in absent if names not in optional]:
        raise InvalidConditions(f"The conditions lack {'; '.join(missing)}.")
    return tuple(names[0] for names in absent)


@functools.lru_cache(256)
def normalise_naca_name(text: str) -> str:
    """Return 'NACA 2412' for any spelling of it. Raises ValueError for an invalid designation."""
    match = _NACA_NAME.fullmatch(text.strip())
    if not match:
        raise ValueError(
            f"airfoil={quote_value(text)} is not a NACA 4- or 5-digit name such as 'NACA 2412'. "
            "Pass any other section as airfoil_coordinates."
        )
    digits = match[1]
    if not 3 <= int(digits[-2:]) <= 40:
        raise ValueError(f"airfoil NACA {digits} is {int(digits[-2:])}% thick, outside [3, 40].")
    if len(digits) == 4 and digits[0] != "0" and digits[1] == "0":
        raise ValueError(f"airfoil NACA {digits} has camber but no camber position (the second digit).")
    if len(digits) == 5 and digits[1:3] not in {"10", "20", "30", "40", "50", "21", "31", "41", "51"}:
        raise ValueError(f"airfoil NACA {digits} has no standard camber line. Pass airfoil_coordinates.")
    return f"NACA {digits}"
