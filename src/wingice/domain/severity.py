"""The predicted ice, and the two scales that grade it."""

import bisect
from typing import Annotated, Literal

from pydantic import BaseModel, Field, WithJsonSchema

Level = Literal["none", "light", "moderate", "heavy", "severe", "unknown"]
FaaIntensity = Literal["none", "trace", "light", "moderate", "severe"]
IceType = Literal["rime", "mixed", "glaze"]
IceKind = Literal["frost", "freezing_fog", "freezing_drizzle", "freezing_rain", "rain_on_cold_soaked_wing"]
# Declared as a plain array, because many code generators cannot read the schema of a tuple.
Interval = Annotated[
    tuple[float, float],
    WithJsonSchema({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}),
]

LEVELS: tuple[Level, ...] = ("none", "light", "moderate", "heavy", "severe")
LEVEL_THRESHOLDS_MM = (0.1, 5.0, 15.0, 30.0)  # lower bound of each level after `none`
FAA_INTENSITIES: tuple[FaaIntensity, ...] = ("none", "trace", "light", "moderate", "severe")
FAA_THRESHOLDS_MM_H = (6.0, 25.0, 75.0)  # lower bound of each intensity after `trace`
ICE_TYPES: tuple[IceType, ...] = ("glaze", "mixed", "rime")
ICE_TYPE_THRESHOLDS = (0.5, 0.9)  # freezing fraction at the stagnation point


def classify_thickness(thickness_mm: float) -> Level:
    return LEVELS[bisect.bisect_right(LEVEL_THRESHOLDS_MM, thickness_mm)]


class Severity(BaseModel):
    """Ice predicted from flight conditions or an airport's weather. What is not predicted is null."""

    level: Level = Field(description="Scale of thickness: light from 0.1 mm, then 5, 15 and 30.")
    max_thickness_mm: float | None = None
    max_thickness_interval_mm: Interval | None = Field(None, description="90% interval.")
    covered_length_mm: float | None = Field(None, description="Surface under ice, per unit span.")
    cross_section_mm2: float | None = None
    ice_type: IceType | None = None
    rate_mm_h: float | None = Field(None, description="Mean rate of growth over the exposure.")
    faa_intensity: FaaIntensity | None = Field(None, description="The pilots' scale of rate.")
    time_to_next_level_s: float | None = Field(None, description="Further exposure until the next level.")
    out_of_range: list[str] = Field(default_factory=list, description="Inputs not checked against real ice.")
    assumed: dict[str, float | str] = Field(default_factory=dict, description="Values that were not given.")
    notes: list[str] = Field(default_factory=list, description="What the prediction leaves out.")
    reason: str | None = Field(None, description="Why the level is unknown.")
    thickness_over_chord: float | None = Field(None, description="In flight: the ratio of the two lengths.")
    ice_probability: float | None = Field(None, description="Parked: the probability that ice accretes.")
    ice_kind: IceKind | None = Field(None, description="Parked: the source of the ice.")
