"""Validates the rows of a flight log, which unlike steady conditions include the ground and warm or clear air."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, get_args

from wingice.domain import flight as flight_fields
from wingice.domain import units
from wingice.domain.conditions import GROUND_FIELDS, Conditions, check_fields, merge_fields
from wingice.domain.flight import MIN_CLOUD_TEMPERATURE_C, Cloud, Flight
from wingice.domain.validation import quote_value, suggest_name
from wingice.errors import InvalidConditions
from wingice.severity.encounter import TEMPERATURE_ERROR_K

_CLOUDS = get_args(Cloud)
_LWC_NOISE_G_M3, _AIRSPEED_NOISE_M_S = 0.05, 10.0  # how far below zero an idle sensor may read
_MIN_LWC_G_M3 = units.RANGES["lwc_g_m3"].low
_MIN_SUPERCOOLED_C = -40.0  # droplets freeze homogeneously below this
_GROUND_NOTE = "Rows on the ground add no ice. For frost or freezing rain there, pass parked with metar."
_NO_AIRSPEED_NOTE = (
    "Rows with water but no airspeed add no ice. If the airspeed sensor iced, the result is too thin."
)
_COLD_CLOUD_NOTE = (
    "Some rows are colder than their cloud's envelope. Its coldest water is kept down to -40 C."
)


class MissingWater(InvalidConditions):
    """A row that could ice specifies neither `lwc_g_m3` nor `cloud`."""


class FlightLog(NamedTuple):
    times_s: list[float]  # not decreasing
    flights: list[Flight | None]  # None where no water can freeze on the wing; `exposure_s` is not used
    notes: list[str]


def build_flight_log(
    rows: Iterable[Mapping[str, Any]],
    defaults: Conditions | None,
    locate_row: Callable[[int], str] = "Row {} (counted from 0)".format,
    is_open_ended: bool = False,
) -> FlightLog:
    """Convert rows of `time_s` and condition fields. An error names its row through `locate_row`.

    `is_open_ended` allows a log with no duration, for a caller that samples beyond the last row.
    """
    default_fields = defaults.with_setup().get_specified() if defaults else {}
    if unused := [
        name for name in (*flight_fields.EXPOSURE_FIELDS, *GROUND_FIELDS) if name in default_fields
    ]:
        raise InvalidConditions(
            f"{unused[0]} does not apply to a flight log, whose times give the exposure. Omit it."
        )
    default_fields["exposure_s"] = 0.0
    times_s: list[float] = []
    flights: list[Flight | None] = []
    notes: dict[str, None] = {}
    previous_fields, flight, max_lwc_g_m3 = None, None, 0.0
    for index, row in enumerate(rows):
        fields = dict(row)
        if None in fields.values():
            fields = {name: value for name, value in fields.items() if value is not None}
        time_s = fields.pop("time_s")
        try:
            _check_time(time_s, times_s)
            if fields != previous_fields:
                flight = _build_segment(merge_fields(fields, default_fields), notes)
        except (ValueError, InvalidConditions) as error:
            error_type = MissingWater if isinstance(error, MissingWater) else InvalidConditions
            raise error_type(f"{locate_row(index)}: {error}") from None
        previous_fields, max_lwc_g_m3 = fields, max(max_lwc_g_m3, fields.get("lwc_g_m3", 0))
        times_s.append(time_s)
        flights.append(flight)
    if 0 < max_lwc_g_m3 < _MIN_LWC_G_M3:
        raise InvalidConditions(
            f"The highest lwc_g_m3 is {max_lwc_g_m3:g}, under {_MIN_LWC_G_M3:g}. If the values are in kg/m3, "
            "multiply them by 1000. For clear air, pass 0."
        )
    if times_s[-1] == times_s[0] and not is_open_ended:
        raise InvalidConditions(
            "The log spans no time. Each row holds until the next, so add a row for its end."
        )
    return FlightLog(times_s, flights, list(notes))


def _check_time(time_s: float, earlier_s: list[float]) -> None:
    if earlier_s and time_s < earlier_s[-1]:
        raise ValueError(
            f"time_s={time_s:g} is before the previous row's {earlier_s[-1]:g}. "
            "Sort the rows by time, or split the log where its clock restarts."
        )
    if earlier_s and not time_s - earlier_s[0] <= units.MAX_EXPOSURE_S:
        raise ValueError(
            f"time_s={time_s:g} is over 24 hours after the first row. Check its unit, or split the log."
        )


def _build_segment(fields: dict[str, Any], notes: dict[str, None]) -> Flight | None:
    """Return None if no water can freeze. Such a row needs no further fields."""
    airspeed_m_s = (
        fields["airspeed_kt"] * units.KNOT_M_S
        if "airspeed_kt" in fields
        else fields.get("airspeed_m_s", math.nan)
    )
    if fields.get("parked") or -_AIRSPEED_NOISE_M_S < airspeed_m_s < 2 * units.KNOT_M_S:
        is_wet = not fields.get("parked") and fields.get("lwc_g_m3", 0) > _LWC_NOISE_G_M3
        notes[_NO_AIRSPEED_NOTE if is_wet else _GROUND_NOTE] = None
        return None
    cloud, lwc_g_m3 = fields.get("cloud"), fields.get("lwc_g_m3")
    if cloud == "none" and lwc_g_m3:
        del fields["cloud"]
    elif cloud == "none" or (not cloud and lwc_g_m3 is not None and -_LWC_NOISE_G_M3 <= lwc_g_m3 <= 0):
        return None
    elif cloud and cloud not in _CLOUDS:
        remedy = suggest_name(cloud, _CLOUDS) or f" Use none, {', '.join(_CLOUDS)}."
        raise ValueError(f"cloud={quote_value(cloud)} is not a cloud type.{remedy}")
    if (
        lwc_g_m3 is not None
        and 0 < lwc_g_m3 < _LWC_NOISE_G_M3
        and (lwc_g_m3 < _MIN_LWC_G_M3 or fields.get("mvd_um") == 0)
    ):
        return None  # sensor noise in clear air
    check_fields(fields)
    try:
        flight = flight_fields.build_flight(fields)
    except InvalidConditions:  # a quantity is missing, which does not matter in warm air
        has_temperature = not fields.keys().isdisjoint(flight_fields.TEMPERATURE_FIELDS)
        if (
            has_temperature
            and flight_fields.compute_static_temperature_c(fields, airspeed_m_s) >= TEMPERATURE_ERROR_K
        ):
            return None
        if not cloud and lwc_g_m3 is None:
            raise MissingWater(
                "The row lacks lwc_g_m3 or cloud. For clear air, pass lwc_g_m3=0 or cloud=none."
            ) from None
        raise
    if flight.static_temperature_c >= TEMPERATURE_ERROR_K or (
        flight.cloud and flight.static_temperature_c < _MIN_SUPERCOOLED_C
    ):
        return None
    if flight.cloud and flight.static_temperature_c < MIN_CLOUD_TEMPERATURE_C[flight.cloud]:
        notes[_COLD_CLOUD_NOTE] = None
    return flight
