"""The conditions of a parked aircraft, and the request and answer for a holdover time."""

from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from wingice.domain.limits import MAX_NAME_LENGTH
from wingice.domain.metar import MAX_METAR_LENGTH
from wingice.domain.validation import InputModel

HoldoverWeather = Literal[
    "active_frost",
    "freezing_fog",
    "snow_with_freezing_fog",
    "very_light_snow",
    "light_snow",
    "moderate_snow",
    "freezing_drizzle",
    "light_freezing_rain",
    "moderate_snow_with_rain",
    "rain_on_cold_soaked_wing",
]
SnowIntensity = Literal["very_light", "light", "moderate", "heavy"]


class GroundConditions(NamedTuple):
    """Validated conditions of a parked aircraft."""

    metar: str | None = None  # one station's reports
    exposure_s: float | None = None  # ends at the newest report
    air_temperature_c: float | None = None  # measured at the stand; replaces the newest report's
    skin_temperature_c: float | None = None
    metar_is_stale: bool = False


class FluidApplication(InputModel):
    """A fluid on a wing."""

    fluid: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, description="As the tables name it.")
    concentration_pct: float = Field(gt=0, le=100, description="Fluid in the mixture, by volume.")
    daylight: bool | None = Field(None, description="Affects snow intensity. Night if absent.")


class HoldoverRequest(FluidApplication):
    metar: str = Field(max_length=MAX_METAR_LENGTH, description="Of several reports, the newest is used.")


class Holdover(BaseModel):
    """The range of holdover time. Both ends are null, with a `reason`, where no time exists."""

    min_minutes: float | None = None
    max_minutes: float | None = None
    reason: str | None = None
    weather: HoldoverWeather | None = Field(None, description="The column of the table.")
    snow_intensity: SnowIntensity | None = Field(None, description="From visibility, by the FAA's table.")
    temperature_c: float | None = None
    valid_until: date | None = Field(None, description="Of the table's row.")
    notes: list[str] = Field(default_factory=list)
