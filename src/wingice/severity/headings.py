"""The headings under which sheets and data loggers record a condition."""

import difflib
import re
from typing import NamedTuple

from wingice.domain import flight
from wingice.domain.units import FOOT_M, KNOT_M_S, ZERO_C_K

# These are converted to a true airspeed once the row's temperature and pressure are known.
MACH, CALIBRATED_AIRSPEED = "mach", "calibrated_airspeed_m_s"

type _Units = dict[str, tuple[float, float]]  # by spelling: the scale and the offset to the field's unit


class Alias(NamedTuple):
    quantity: tuple[str, ...]  # the fields of `Conditions` that it stands for
    field: str
    scale: float = 1
    offset: float = 0


def _define_units(*definitions: tuple[str, float], offset: float = 0) -> _Units:
    return {spelling: (scale, offset) for spellings, scale in definitions for spelling in spellings.split()}


DURATION_UNITS = _define_units(
    ("s sec secs second seconds", 1), ("min mins minutes", 60), ("h hr hrs hours", 3600)
)
_SPEED_UNITS = _define_units(
    ("m_s mps m_s_1 ms_1 m_sec ms", 1),
    ("kt kts kn knot knots", KNOT_M_S),
    ("mph mi_h", 0.44704),
    ("km_h kmh kph km_hr", 1 / 3.6),
    ("ft_s fps ft_sec", FOOT_M),
)
_TEMPERATURE_UNITS = (
    _define_units(("c degc deg_c celsius", 1))
    | _define_units(("f degf deg_f fahrenheit", 1 / 1.8), offset=-32 / 1.8)
    | _define_units(("k kelvin deg_k", 1), offset=-ZERO_C_K)
)
_PRESSURE_UNITS = _define_units(
    ("pa", 1),
    ("hpa mbar mb", 100),
    ("kpa", 1e3),
    ("bar", 1e5),
    ("psi psia", 6894.757),
    ("inhg in_hg", 3386.389),
)
_ALTITUDE_UNITS = _define_units(("ft feet ft_msl", 1), ("m", 1 / FOOT_M), ("km", 1000 / FOOT_M))
_LENGTH_UNITS = _define_units(
    ("m", 1), ("cm", 0.01), ("mm", 0.001), ("in inch inches", 0.0254), ("ft", FOOT_M)
)
_LWC, _MVD = ("lwc_g_m3", "cloud"), ("mvd_um", "cloud")

# Quantity, field, heading stems and units. If a sheet has several headings of one quantity, the first is read.
_DEFINITIONS: tuple[tuple[tuple[str, ...], str, str, _Units], ...] = (
    (
        _LWC,
        "lwc_g_m3",
        "lwc liquid_water_content",
        _define_units(("g_m3 g_m_3 gm3 gm_3 g_per_m3", 1), ("kg_m3", 1e3)),
    ),
    (_MVD, "mvd_um", "mvd median_volume_diameter", _define_units(("um micron microns", 1), ("mm", 1e3))),
    (
        flight.EXPOSURE_FIELDS,
        "exposure_s",
        "exposure exposure_time spray_time icing_time duration",
        DURATION_UNITS,
    ),
    (flight.AIRSPEED_FIELDS, "airspeed_m_s", "tas true_airspeed true_air_speed", _SPEED_UNITS),
    (flight.AIRSPEED_FIELDS, "airspeed_m_s", "ktas", {"": (KNOT_M_S, 0)}),
    (flight.AIRSPEED_FIELDS, "airspeed_m_s", "airspeed air_speed v_inf u_inf velocity v", _SPEED_UNITS),
    (flight.AIRSPEED_FIELDS, MACH, "mach mach_number mach_no", {"": (1, 0)}),
    (
        flight.AIRSPEED_FIELDS,
        CALIBRATED_AIRSPEED,
        "cas calibrated_airspeed ias indicated_airspeed",
        _SPEED_UNITS,
    ),
    (flight.AIRSPEED_FIELDS, CALIBRATED_AIRSPEED, "kcas kias", {"": (KNOT_M_S, 0)}),
    (
        flight.TEMPERATURE_FIELDS,
        "static_temperature_c",
        "static_temperature static_temp static_air_temperature static_air_temp sat t_static tstatic "
        "oat outside_air_temperature outside_air_temp",
        _TEMPERATURE_UNITS,
    ),
    (
        flight.TEMPERATURE_FIELDS,
        "total_temperature_c",
        "total_temperature total_temp total_air_temperature total_air_temp tat t_total ttotal",
        _TEMPERATURE_UNITS,
    ),
    (flight.PRESSURE_FIELDS, "pressure_pa", "static_pressure p_static pressure", _PRESSURE_UNITS),
    (
        flight.PRESSURE_FIELDS,
        "pressure_altitude_ft",
        "pressure_altitude press_alt palt altitude alt altmsl",
        _ALTITUDE_UNITS,
    ),
    (flight.PRESSURE_FIELDS, "pressure_altitude_ft", "flight_level", {"": (100, 0)}),
    (("chord_m",), "chord_m", "chord chord_length", _LENGTH_UNITS),
    (
        ("aoa_deg",),
        "aoa_deg",
        "aoa alpha \u03b1 angle_of_attack",
        _define_units(("deg degrees", 1), ("rad", 57.29578)),
    ),
)
ALIASES = {
    f"{stem}_{unit}".rstrip("_"): Alias(quantity, field, *conversion)
    for quantity, field, stems, units in _DEFINITIONS
    for stem in stems.split()
    for unit, conversion in units.items()
}


def _match_any_unit(units: _Units) -> str:
    return rf".+_(?:{'|'.join(unit for unit in units if unit != 'ms')})$"


# Headings that may hold a quantity but cannot be read, because their unit or their exact meaning is unknown.
_QUALIFIERS = (
    "(?:(?:static|total|true|air|outside|ambient|free|stream|freestream"
    "|tunnel|wind|wing|mean|avg|set|test)_?)*"
)
_SUSPECT_HEADINGS = {
    flight.PRESSURE_FIELDS: "press[a-z]*|alt(?:itude|msl|b)?|palt|fl|baro[a-z]*"
    "|p_?(?:s|0|inf|amb|stat[a-z]*)|p(?=_[hk]?pa|_m?bar)",
    ("aoa_deg",): "aoa|alpha|\u03b1|angle_of_attack|incidence|angle(?=$|_deg)",
    ("airfoil", "airfoil_coordinates"): "aerofoil|naca",
    flight.AIRSPEED_FIELDS: "a?spd|speed|vel[a-z]*|k?[tice]as|mach|[uvm]|ma|[uv](?:0|inf|tas)|"
    + _match_any_unit(_SPEED_UNITS),
    flight.TEMPERATURE_FIELDS: "te?mp[a-zé]*|[osrt]at"
    "|t(?:s|t|0|inf|amb|air|stat[a-z]*|tot[a-z]*)?|" + _match_any_unit(_TEMPERATURE_UNITS),
    ("chord_m",): "chord|mac|c(?=_(?:m|mm|cm|in|ft)$)",
}
_OTHER_SUBJECT = re.compile(
    r"(?:^|_)(?:water|wall|surface|skin|dew|dewpoint|room|lab|spray|nozzle|heater|fan|motor|engine|battery|fuel|oil"
    r"|ground|gnd|gps|vertical|climb|ice|measured|predicted)(?:_|$)|^[xyzkh]_c$|^t_(?:s|sec|ms|min|h)$"
)


def find_suspect_headings(names: list[str]) -> dict[tuple[str, ...], str]:
    """Return, by quantity, the first of the unread normalised `names` that may hold it."""
    names = [name for name in names if not _OTHER_SUBJECT.search(name)]
    suspects = {}
    for quantity, pattern in _SUSPECT_HEADINGS.items():
        matches = [name for name in names if re.match(f"{_QUALIFIERS}(?:{pattern})(?:_|$)", name)]
        matches += [match for field in quantity for match in difflib.get_close_matches(field, names, 1, 0.8)]
        if matches:
            suspects[quantity] = matches[0]
    return suspects
