"""The result of one frame, as the board and the record keep it."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from wingice.domain.assessment import LOW_CONFIDENCE, BackendName, Extent, Reason, Verdict
from wingice.domain.flight import Point
from wingice.domain.severity import LEVELS, Severity

CameraReason = (
    Reason
    | Literal["no_signal", "model_unavailable", "duplicate_sender", "unconfirmed_ice", "record_unavailable"]
)

_EXTENTS = (None, *get_args(Extent))


class Reading(BaseModel):
    """What one frame showed, and the inputs and models that assessed it."""

    verdict: Verdict
    reasons: list[CameraReason] = Field(default_factory=list)
    confidence: float | None = None
    low_confidence: bool = Field(False, description=f"The confidence is below {LOW_CONFIDENCE}.")
    coverage: float | None = None
    extent: Extent | None = None
    severity: Severity | None = None
    disagreement: bool = False
    unavailable: list[BackendName] = Field(
        default_factory=list, description="Models that did not answer. Predicted ice keeps its last value."
    )
    conditions: dict[str, Any] | None = None
    region: list[Point] | None = None
    model: str | None = None
    models: dict[BackendName, str] = Field(default_factory=dict)

    def get_ranks(self) -> tuple[int, int]:
        """Return the ranks of the extent and the level, from 0 for none or unknown."""
        level = self.severity.level if self.severity else "unknown"
        return _EXTENTS.index(self.extent), LEVELS.index(level) if level in LEVELS else 0

    def withhold_verdict(self, reason: CameraReason) -> Reading:
        """Return this reading as `cannot_assess`. Predicted ice stays; level `none` does not."""
        return Reading(
            verdict="cannot_assess",
            reasons=[reason],
            severity=self.severity if self.get_ranks()[1] else None,
            **self.model_dump(include={"unavailable", "conditions", "region", "model", "models"}),
        )


NO_SIGNAL = Reading(verdict="cannot_assess", reasons=["no_signal"])
NO_ICE_SEEN = Reading(verdict="no_ice_seen", coverage=0)  # stands for frames that another gateway assessed
