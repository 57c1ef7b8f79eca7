"""The request and the result of a prediction over a whole flight."""

from collections.abc import Mapping
from typing import Annotated, Literal, Required, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, with_config

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Cloud
from wingice.domain.limits import MAX_BATCH_ROWS, MAX_NAME_LENGTH
from wingice.domain.severity import Level, Severity
from wingice.domain.validation import InputModel, validate_input
from wingice.errors import InvalidConditions


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class FlightLogRow(TypedDict, total=False):
    """Conditions that hold from `time_s` until the next row. Zero airspeed and warm cloud are valid."""

    time_s: Required[StrictFloat]
    lwc_g_m3: StrictFloat | None
    mvd_um: StrictFloat | None
    cloud: Literal[Cloud, "none"] | None
    airspeed_m_s: StrictFloat | None
    airspeed_kt: StrictFloat | None
    static_temperature_c: StrictFloat | None
    static_temperature_f: StrictFloat | None
    total_temperature_c: StrictFloat | None
    chord_m: StrictFloat | None
    pressure_pa: StrictFloat | None
    pressure_altitude_ft: StrictFloat | None
    aoa_deg: StrictFloat | None
    airfoil: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] | None
    parked: bool | None
    holding: bool | None


class FlightRequest(InputModel):
    rows: list[FlightLogRow] = Field(
        min_length=1, max_length=MAX_BATCH_ROWS, fail_fast=True, description="In order of time."
    )
    conditions: Conditions | None = Field(None, description="Supplies each quantity that a row lacks.")

    def with_setup(self, setups: Mapping[str, Conditions] | None = None) -> Self:
        """Return the request with the setup that `conditions` names filled in."""
        return self.model_copy(update={"conditions": self.conditions and self.conditions.with_setup(setups)})


class FlightResult(BaseModel):
    """The ice that has accumulated by each row's time. Each list has one value per row."""

    time_s: list[float]
    predicted_thickness_mm: list[float]
    predicted_low_mm: list[float] = Field(description="Lower bound of the 90% interval.")
    predicted_high_mm: list[float] = Field(description="Upper bound of the 90% interval.")
    level: list[Level]
    thickness_over_chord: list[float]
    total: Severity = Field(description="At the last row. Its rate is the highest of any row.")


def parse_flight_request(data: object) -> FlightRequest:
    if isinstance(data, FlightRequest):
        return data
    return validate_input(FlightRequest, data, InvalidConditions, FlightLogRow.__annotations__)
