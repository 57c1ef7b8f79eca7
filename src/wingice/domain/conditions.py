"""Conditions as users specify them: their validation, defaults and conversion to a model's input."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from wingice.domain import flight, units
from wingice.domain.flight import MIN_CLOUD_TEMPERATURE_C, Cloud, Flight, Point
from wingice.domain.ground import GroundConditions
from wingice.domain.limits import MAX_AIRFOIL_POINTS, MAX_NAME_LENGTH, check_batch_rows
from wingice.domain.metar import MAX_METAR_LENGTH, parse_reports
from wingice.domain.validation import InputModel, quote_value, suggest_name, validate_input
from wingice.errors import InvalidConditions, InvalidInput

type Scenario = Flight | GroundConditions

IN_FLIGHT_FIELDS = ("lwc_g_m3", "mvd_um", "cloud", *flight.AIRSPEED_FIELDS)
GROUND_FIELDS = ("metar", "skin_temperature_c", "metar_is_stale")
_GROUND_INPUTS = frozenset(("metar", "skin_temperature_c", *flight.TEMPERATURE_FIELDS))
_QUANTITIES = (*flight.REQUIRED_QUANTITIES, *flight.OPTIONAL_QUANTITIES)
# For each field, the other fields that specify the same quantity.
ALTERNATIVE_FIELDS = {
    name: frozenset(other for names in _QUANTITIES if name in names for other in names) - {name}
    for quantity in _QUANTITIES
    for name in quantity
}


class Conditions(InputModel):
    """Conditions in flight, with one field for each quantity; or `parked`, with the airport's weather."""

    lwc_g_m3: float | None = Field(None, description="Liquid water content.")
    mvd_um: float | None = Field(None, description="Median volume diameter of the droplets.")
    cloud: Cloud | None = Field(
        None, description="In place of LWC and MVD: the worst point of an Appendix C or O envelope."
    )
    exposure_s: float | None = Field(None, description="Time in the cloud, or parked outside.")
    exposure_min: float | None = Field(None, description="The exposure in minutes.")
    airspeed_m_s: float | None = Field(None, description="True airspeed.")
    airspeed_kt: float | None = Field(None, description="True airspeed, in knots.")
    static_temperature_c: float | None = Field(None, description="Outside air temperature.")
    static_temperature_f: float | None = Field(None, description="Outside air temperature, in Fahrenheit.")
    total_temperature_c: float | None = Field(None, description="Total (stagnation) temperature.")
    chord_m: float | None = Field(None, description="Wing chord. A small wing ices much faster.")
    pressure_pa: float | None = Field(None, description="Static pressure. Sea level if absent.")
    pressure_altitude_ft: float | None = Field(None, description="Pressure altitude.")
    aoa_deg: float | None = Field(None, description="Angle of attack. 4 if absent.")
    airfoil: str | None = Field(None, description="A NACA 4- or 5-digit section. NACA 0012 if absent.")
    airfoil_coordinates: (
        Annotated[list[Point], Field(min_length=10, max_length=MAX_AIRFOIL_POINTS)] | None
    ) = Field(None, description="Any section, as [x/c, y/c] points.")
    parked: bool | None = Field(None, description="On the ground. Ice is predicted from `metar`.")
    setup: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="Supplies the fixed values: `paper` or a camera's name."
    )
    holding: bool | None = Field(
        None, description="Keeps the full water content of `cloud`. The exposure is 45 minutes if absent."
    )
    metar: str | None = Field(
        None, max_length=MAX_METAR_LENGTH, description="One airport report, or several. Implies `parked`."
    )
    skin_temperature_c: float | None = Field(None, description="Of a parked wing, such as over cold fuel.")
    metar_is_stale: bool | None = Field(None, description="The report is too old to rule out ice.")

    @model_validator(mode="before")
    @classmethod
    def _preprocess_fields(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if bool in map(type, data.values()):
            for name, value in data.items():
                if isinstance(value, bool) and name in units.RANGES:
                    raise ValueError(f"{name}={str(value).lower()} is not a number.")
        reports = data.get("metar")
        if isinstance(reports, list) and all(isinstance(report, str) for report in reports):
            data = data | {"metar": "\n".join(reports)}
        if data.get("parked") is None and (reports is not None or data.get("skin_temperature_c") is not None):
            data = data | {"parked": True}
        return data

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        fields = self.get_specified()
        check_fields(fields)
        if self.parked:
            if conflicts := [
                name for name in (*IN_FLIGHT_FIELDS, "holding") if fields.get(name, False) is not False
            ]:
                raise ValueError(
                    f"parked, which metar and skin_temperature_c imply, replaces flight conditions. "
                    f"Pass either parked or {conflicts[0]}."
                )
            if self.metar is not None:
                try:
                    parse_reports(self.metar)
                except InvalidConditions as error:
                    raise ValueError(str(error)) from None
        elif self.metar is not None or self.skin_temperature_c is not None:
            raise ValueError("metar and skin_temperature_c describe a parked aircraft, but parked=false.")
        return self

    def get_specified(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if value is not None}

    def with_defaults(self, base: Conditions) -> Conditions:
        """Return these values, with `base` supplying each quantity that they do not specify in any unit."""
        return Conditions.model_construct(**merge_fields(self.get_specified(), base.get_specified()))

    def with_setup(self, setups: Mapping[str, Conditions] | None = None) -> Conditions:
        """Return these values with the named setup's filled in. `setups` extends the built-in ones."""
        if self.setup is None:
            return self
        return self.with_defaults(find_setup(self.setup, setups))

    def to_flight(self) -> Flight | None:
        """Return the complete in-flight conditions, or None if parked. Raises if a quantity is missing."""
        scenario = self.to_scenario()
        return scenario if isinstance(scenario, Flight) else None

    def to_scenario(self) -> Scenario | None:
        """Return the severity model's input, or None if parked with neither weather nor a temperature."""
        return build_scenario(self.with_setup().get_specified())


def check_fields(fields: Mapping[str, Any]) -> None:
    """Raise ValueError for a value out of range, an invalid airfoil name or a duplicated quantity."""
    for name, value in fields.items():
        if (bounds := units.RANGES.get(name)) and not bounds[0] <= value <= bounds[1]:
            units.check_range(name, value)
    _check_duplicates(tuple(fields))
    if "airfoil" in fields:
        flight.normalise_naca_name(fields["airfoil"])


@functools.lru_cache(256)  # the rows of a batch repeat the same field names
def _check_duplicates(field_names: tuple[str, ...]) -> None:
    for name in field_names:
        if duplicates := ALTERNATIVE_FIELDS.get(name, frozenset()).intersection(field_names):
            raise ValueError(f"{name} and {min(duplicates)} specify the same quantity. Pass only one.")


def merge_fields(fields: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields` without `setup`, and each default that neither duplicates nor contradicts them."""
    names = _select_defaults(tuple(fields), fields.get("parked"), fields.get("holding"), tuple(defaults))
    merged = {name: defaults[name] for name in names}
    merged.update(fields)
    if "setup" in fields:
        del merged["setup"]
    return merged


@functools.lru_cache(256)
def _select_defaults(
    field_names: tuple[str, ...], parked: bool | None, holding: bool | None, default_names: tuple[str, ...]
) -> tuple[str, ...]:
    excluded = {other for name in field_names for other in ALTERNATIVE_FIELDS.get(name, ())}
    if parked:
        excluded.add("holding")
        if not {*IN_FLIGHT_FIELDS, "setup"}.isdisjoint(default_names):  # such as a tunnel's temperature
            has_weather = not _GROUND_INPUTS.isdisjoint(field_names)
            excluded |= set(default_names).difference(flight.EXPOSURE_FIELDS if has_weather else ())
    elif parked is False or holding or not set(IN_FLIGHT_FIELDS).isdisjoint(field_names):
        excluded |= {"parked", *GROUND_FIELDS}
    if "metar" in field_names:
        excluded.add("metar_is_stale")
    return tuple(name for name in default_names if name not in excluded)


def build_scenario(fields: Mapping[str, Any]) -> Scenario | None:
    """Convert validated fields, whose setup has been applied. See `Conditions.to_scenario`."""
    if fields.get("parked"):
        if _GROUND_INPUTS.isdisjoint(fields):
            return None
        has_temperature = any(name in fields for name in flight.TEMPERATURE_FIELDS)
        return GroundConditions(
            fields.get("metar"),
            flight.get_exposure_s(fields),
            flight.compute_static_temperature_c(fields, airspeed_m_s=0) if has_temperature else None,
            fields.get("skin_temperature_c"),
            fields.get("metar_is_stale", False),
        )
    result = flight.build_flight(fields)
    if (
        result.cloud
        and not MIN_CLOUD_TEMPERATURE_C[result.cloud] <= round(result.static_temperature_c, 6) <= 0
    ):
        raise InvalidConditions(
            f"cloud={result.cloud} is defined for a static temperature from "
            f"{MIN_CLOUD_TEMPERATURE_C[result.cloud]:g} to 0 C, not {result.static_temperature_c:.1f}. "
            "Pass lwc_g_m3 and mvd_um instead."
        )
    return result


def find_setup(name: str, setups: Mapping[str, Conditions] | None = None) -> Conditions:
    all_setups = {**SETUPS, **(setups or {})}
    if name not in all_setups:
        remedy = suggest_name(name, all_setups) or " Use `paper` or a camera's name."
        raise InvalidConditions(f"There is no setup named {quote_value(name)}.{remedy}")
    return all_setups[name]


def parse_conditions(data: object) -> Conditions:
    return data if isinstance(data, Conditions) else validate_input(Conditions, data, InvalidConditions)


def parse_rows[T](rows: Sequence[object], parse_row: Callable[[object], T]) -> list[T]:
    """Apply `parse_row` to each row of a batch. An invalid row rejects the batch, and the error has its index."""
    check_batch_rows(len(rows))
    parsed: list[T] = []
    try:
        for row in rows:
            parsed.append(parse_row(row))
    except InvalidInput as error:
        raise type(error)(f"Row {len(parsed)} (counted from 0): {error}") from None
    return parsed


# The wing and flow of Li and others (2020), which follow Shin and Bond's test of a 21-inch NACA 0012.
SETUPS = {
    "paper": Conditions(
        airfoil="NACA 0012",
        chord_m=0.5334,
        aoa_deg=4,
        airspeed_m_s=67.05,
        static_temperature_c=-28.45,
        pressure_pa=101_300,
    )
}
