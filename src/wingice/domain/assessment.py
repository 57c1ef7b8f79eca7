"""The result of segmentation, and the full response to a request."""

import base64
from typing import Literal

from pydantic import BaseModel, Field

from wingice.domain.severity import Severity

BACKGROUND, WING, ICE, UNLABELLED = 0, 1, 2, 255

LOW_CONFIDENCE = 0.8  # a no_ice_seen below this needs an inspection

Verdict = Literal["ice_detected", "no_ice_seen", "cannot_assess"]
Reason = Literal[
    "too_dark",
    "overexposed",
    "low_contrast",
    "blurred",
    "obstructed",
    "no_wing",
    "wing_too_small",
    "frozen_feed",
    "unknown_bit_depth",
    "multiple_pages",
]
Extent = Literal["small", "partial", "widespread"]
BackendName = Literal["segmentation", "severity"]


class Raster(BaseModel):
    """A PNG. Masks have the size of the upright image; an overlay is at most 2048 pixels a side."""

    width: int
    height: int
    png_base64: str = Field(repr=False)

    @property
    def png(self) -> bytes:
        return base64.b64decode(self.png_base64)


class Segmentation(BaseModel):
    """The verdict and masks for one image. No verdict states that a wing is clean."""

    verdict: Verdict
    reasons: list[Reason] = Field(default_factory=list, description="Why the image cannot be assessed.")
    confidence: float | None = Field(None, description="In the verdict, from 0 to 1.")
    coverage: float | None = Field(None, description="Ice over wing plus ice, inside the region.")
    extent: Extent | None = None
    mask: Raster | None = Field(
        None, description="Non-zero for ice. Null only if no model analysed the image."
    )
    wing_mask: Raster | None = Field(None, description="Non-zero for wing, iced or not. On request.")
    overlay: Raster | None = Field(None, description="The image with its ice marked. On request.")

    @property
    def is_low_confidence(self) -> bool:
        """Whether the verdict is no_ice_seen with a confidence below LOW_CONFIDENCE."""
        return self.verdict == "no_ice_seen" and (self.confidence or 0) < LOW_CONFIDENCE


class Assessment(Segmentation):
    """The image's verdict beside the severity that the conditions predict."""

    severity: Severity
    disagreement: bool = Field(False, description="The image and the conditions contradict each other.")
    unavailable: list[BackendName] = Field(default_factory=list, description="Models that did not respond.")
    models: dict[BackendName, str] = Field(
        default_factory=dict, description="Hash of each model that responded."
    )
    cached: bool = False
    reused: bool = Field(
        False, description="The camera's scene is unchanged, so its last analysis was reused."
    )
    analysis_age_s: float | None = Field(None, description="Age of the reused analysis; null if not reused.")


def classify_extent(coverage: float) -> Extent:
    return "small" if coverage < 0.05 else "partial" if coverage <= 0.25 else "widespread"
