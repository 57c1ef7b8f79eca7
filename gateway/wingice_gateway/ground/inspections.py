"""An inspection: photographs by surface, their worst finding, and a person's sign-off. No I/O."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, computed_field

from wingice.camera.config import PlainName, Site
from wingice.domain.assessment import Extent, Reason, Verdict
from wingice.domain.validation import InputModel
from wingice.errors import InvalidInput, TooLarge
from wingice_gateway.ground.tail_numbers import TailNumber
from wingice_gateway.ground.treatments import Treatment
from wingice_gateway.ground.weather import SiteWeather

Surface = Literal[
    "left_wing", "right_wing", "left_stabilizer", "right_stabilizer", "fin", "fuselage", "engine", "other"
]
Decision = Literal["contamination_found", "no_contamination_found"]

MAX_PHOTO_COUNT = 40
DEFAULT_SURFACES: tuple[Surface, ...] = ("left_wing", "right_wing", "left_stabilizer", "right_stabilizer")
_WORST_FIRST: tuple[Verdict, ...] = ("ice_detected", "cannot_assess", "no_ice_seen")


class InspectionRequest(InputModel):
    tail_number: TailNumber
    flight: PlainName | None = None
    stand: PlainName | None = None
    site: Site | None = Field(None, description="If absent: the stand's site, then the server's.")
    required_surfaces: list[Surface] = Field(list(DEFAULT_SURFACES), min_length=1, max_length=8)


class SignOffRequest(InputModel):
    by: PlainName
    decision: Decision = Field(description="What the person found. wingice makes no such decision.")
    remarks: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    photo_count: int | None = Field(
        None, description="If given, the sign-off fails once others add photographs."
    )


class SignOff(BaseModel):
    by: str
    decision: Decision
    remarks: str
    key_name: str | None = Field(description="The API key with which it was signed.")
    signed_at: datetime


class Photo(BaseModel):
    number: int = 0
    surface: Surface
    added_at: datetime
    sha256: str
    verdict: Verdict
    reasons: list[Reason]
    confidence: float | None
    low_confidence: bool
    coverage: float | None
    extent: Extent | None
    model_hash: str | None


class Inspection(BaseModel):
    """`weather` and `treatment` are current until the sign-off, which fixes them."""

    id: int = 0
    tail_number: str
    flight: str | None
    stand: str | None
    site: str | None
    required_surfaces: list[Surface]
    started_at: datetime
    photos: list[Photo] = Field(default_factory=list)
    weather: SiteWeather | None = None
    treatment: Treatment | None = Field(None, description="This tail number's newest of the last 24 hours.")
    sign_off: SignOff | None = None

    @computed_field(description="Required surfaces with no confidently assessed photograph.")  # type: ignore[prop-decorator]
    @property
    def uncovered_surfaces(self) -> list[Surface]:
        covered = {
            photo.surface
            for photo in self.photos
            if photo.verdict != "cannot_assess" and not photo.low_confidence
        }
        return [surface for surface in dict.fromkeys(self.required_surfaces) if surface not in covered]

    @computed_field(description="The worst verdict. An uncovered surface counts as `cannot_assess`.")  # type: ignore[prop-decorator]
    @property
    def finding(self) -> Verdict:
        verdicts: set[Verdict] = {photo.verdict for photo in self.photos}
        if self.uncovered_surfaces:
            verdicts.add("cannot_assess")
        return min(verdicts, key=_WORST_FIRST.index)

    def check_unsigned(self) -> None:
        if self.sign_off:
            raise InvalidInput(
                f"Inspection {self.id} was signed by {self.sign_off.by} and cannot change. Start another."
            )

    def add_photo(self, photo: Photo) -> bool:
        """Number and append `photo`. Return False if it is a repeated upload."""
        self.check_unsigned()
        for existing in self.photos:
            if existing.sha256 == photo.sha256 and existing.surface != photo.surface:
                raise InvalidInput(
                    f"This file is already photograph {existing.number}, of the {existing.surface.replace('_', ' ')}. "
                    "Take a photograph of each surface."
                )
            if existing.sha256 == photo.sha256:
                return False
        if len(self.photos) >= MAX_PHOTO_COUNT:
            raise TooLarge(f"An inspection holds at most {MAX_PHOTO_COUNT} photographs.")
        photo.number = len(self.photos) + 1
        self.photos.append(photo)
        return True

    def sign(self, request: SignOffRequest, key_name: str | None, now: datetime) -> None:
        self.check_unsigned()
        if request.photo_count not in {None, len(self.photos)}:
            raise InvalidInput(
                f"There are now {len(self.photos)} photographs, not {request.photo_count}. Review them, then sign."
            )
        if (
            request.decision == "no_contamination_found"
            and not request.remarks
            and (concern := self._find_concern())
        ):
            raise InvalidInput(f"remarks must say how the aircraft was checked, because {concern}.")
        self.sign_off = SignOff(
            by=request.by,
            decision=request.decision,
            remarks=request.remarks,
            key_name=key_name,
            signed_at=now,
        )

    def _find_concern(self) -> str | None:
        if self.finding == "ice_detected":
            return "a photograph shows ice"
        if self.finding == "cannot_assess":
            return "a surface is not covered or could not be assessed"
        if self.treatment and self.treatment.expires_at and self.treatment.state != "running":
            return "the holdover time has ended"
        return None
