"""The types that the record stores."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from wingice.camera.config import AlertKind
from wingice.domain.assessment import Extent, Verdict
from wingice_gateway.cameras.reading import CameraReason, Reading
from wingice_gateway.cameras.state import Transition
from wingice_gateway.storage.frame import Frame

EventKind = Literal[
    "change",
    "ice_resumed",
    "unconfirmed_ice",
    "worsened",
    "holdover_expired",
    "treatment",
    "acknowledged",
    "settings",
    "removed",
    "pruned",
    "lost",
]
Outcome = Literal["confirmed", "false_alarm"]


def to_datetime(timestamp_s: float) -> datetime:
    return datetime.fromtimestamp(timestamp_s, UTC)


def _generate_uid() -> str:
    return uuid.uuid4().hex


class Entry(BaseModel):
    """The immutable part of an event."""

    uid: str = Field(default_factory=_generate_uid, description="Also a webhook's id.")
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: EventKind
    camera: str | None = None
    previous: Verdict | None = Field(None, description="The verdict before a change.")
    reading: Reading | None = None
    repeated: bool = Field(
        False, description="Not an alert: a further loss of view in an episode, or superseded on arrival."
    )
    by: str | None = Field(None, description="The name that the person gave.")
    key: str | None = Field(None, description="The name of the API key that they used.")
    alert_id: int | None = Field(None, description="The event that an acknowledgement answers.")
    outcome: Outcome | None = Field(None, description="What a person found. An alert shows the latest.")
    note: str | None = None
    simulated: bool = False

    @property
    def alert_kind(self) -> AlertKind | None:
        """None unless the event is sent to webhooks."""
        if self.kind == "holdover_expired":
            return self.kind
        if self.kind != "change" or self.reading is None or self.repeated:
            return None
        is_new_camera = self.previous is None and self.reading.verdict == "no_ice_seen"
        return None if is_new_camera else self.reading.verdict

    @property
    def is_urgent(self) -> bool:
        return self.alert_kind in {"ice_detected", "holdover_expired"}

    @property
    def needs_acknowledgement(self) -> bool:
        return self.alert_kind not in {None, "no_ice_seen"}


class Event(Entry):
    id: int
    has_frame: bool
    open: bool = Field(description="An alert that nobody has acknowledged.")
    acknowledged_by: str | None = Field(description="The first person to acknowledge the alert.")
    acknowledged_at: datetime | None


class OpenAlert(BaseModel):
    id: int
    at: datetime
    kind: EventKind
    camera: str
    verdict: Verdict | None = None
    reasons: list[CameraReason] = Field(default_factory=list)
    coverage: float | None = None
    extent: Extent | None = None
    note: str | None = None


class Alerts(BaseModel):
    newest_event_id: int | None = Field(None, description="Changes whenever the record does.")
    open_count: int = 0
    open: list[OpenAlert] = Field(
        default_factory=list, description="At most 100: ice first, then the newest."
    )


class Sample(NamedTuple):
    """The frame with the highest coverage in an interval. Coverage is None if no frame could be assessed."""

    at_s: float
    coverage: float | None


@dataclass
class PendingEvent:
    """A camera's transition that the database does not have yet."""

    camera: str
    transition: Transition
    at: datetime
    frame: Frame | None = None
    note: str | None = None
    uid: str = field(default_factory=_generate_uid)

    @property
    def frame_bytes(self) -> int:
        return len(self.frame.image) if self.frame else 0

    def to_entry(self) -> Entry:
        transition = self.transition
        return Entry(
            uid=self.uid,
            at=self.at,
            kind=transition.kind,
            camera=self.camera,
            previous=transition.previous,
            reading=transition.reading,
            repeated=transition.repeated,
            note=self.note,
            simulated=transition.state.stated.simulated,
        )
