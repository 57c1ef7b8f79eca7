"""A camera's inputs besides its images: those from its source, and those from an operator."""

from pydantic import BaseModel, Field

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Point
from wingice_gateway.cameras.exposure import Segment


class SourceSettings(BaseModel):
    """Values from the camera's frames, over those from the cameras file."""

    model: str | None = None
    region: list[Point] | None = None
    conditions: Conditions | None = None
    period_s: float | None = None
    site: str | None = None
    simulated: bool = False


class ClockReset(BaseModel):
    at_s: float
    source_exposure_s: float  # the exposure that the source stated at `at_s`, or 0


class OperatorSettings(BaseModel):
    """Only the values that an operator has set. Each overrides the source's value."""

    region: list[Point] | None = None
    conditions: Conditions | None = None
    clock_started_s: float | None = None
    clock_reset: ClockReset | None = None
    # The effective conditions after each change while the clock runs. Frames may not be arriving meanwhile.
    condition_changes: list[Segment] = Field(default_factory=list)

    def merge_conditions(self, source_conditions: Conditions | None) -> Conditions | None:
        if self.conditions and source_conditions:
            return self.conditions.with_defaults(source_conditions)
        return self.conditions or source_conditions
