"""One camera as a gateway holds it, and as the board shows it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from wingice.domain.assessment import Verdict
from wingice.domain.conditions import Conditions
from wingice.domain.flight import Point
from wingice.domain.severity import Level
from wingice.imaging.files import natural_sort_key
from wingice.pipeline.rules import reconcile_severity
from wingice_gateway.cameras.freeze import FreezeDetector
from wingice_gateway.cameras.machine import CLEARING_S, advance_time
from wingice_gateway.cameras.reading import Reading
from wingice_gateway.cameras.settings import OperatorSettings, SourceSettings
from wingice_gateway.cameras.state import CameraState
from wingice_gateway.monitoring.clock import MonotonicClock
from wingice_gateway.monitoring.prediction import ZERO_EXPOSURE_SEVERITY
from wingice_gateway.storage.entries import Sample
from wingice_gateway.storage.frame import Frame

_VERDICT_ORDER = ("ice_detected", "cannot_assess", "no_ice_seen")


class CameraView(Reading):
    """A camera's steady verdict, with the figures of the newest frame that agrees with it."""

    name: str
    level: Level
    since: datetime | None = Field(description="When the verdict last changed.")
    icing_since: datetime | None = Field(description="The start of the open icing episode, if there is one.")
    ice_last_seen_at: datetime | None = Field(description="The newest frame with ice, confirmed or not.")
    frame_at: datetime | None = Field(description="When the newest frame arrived.")
    age_s: float | None = Field(description="Since the newest frame arrived.")
    captured_at_s: float | None = Field(description="The newest frame's time on its source's clock.")
    unconfirmed: Verdict | None = Field(description="The newest frame's verdict, if it is another one.")
    exposure_s: float | None = Field(description="The exposure clock; null unless it is running.")
    set_on_board: list[Literal["region", "conditions"]]
    board_conditions: dict[str, Any] | None = Field(description="The values that an operator has set.")
    source_conditions: dict[str, Any] | None = Field(description="The values from the file and the frames.")
    site: str | None
    holdover: dict[str, Any] | None = Field(description="The stand's current anti-icing treatment.")
    simulated: bool

    def get_sort_key(self) -> tuple[Any, ...]:
        """Worst first. Coverage counts by its extent, so that the order does not change with every frame."""
        extent_rank, level_rank = self.get_ranks()
        verdict_rank = 0 if self.icing_since else _VERDICT_ORDER.index(self.verdict)
        is_certain = not (self.low_confidence or self.unavailable)
        return verdict_rank, -extent_rank, -level_rank, is_certain, natural_sort_key(self.name), self.name


@dataclass
class Camera:
    name: str
    state: CameraState
    settings: OperatorSettings = field(default_factory=OperatorSettings)
    listed: SourceSettings | None = None  # from the gateway's cameras file
    frame: Frame | None = None  # the newest, if it came through this gateway
    freeze_detector: FreezeDetector = field(default_factory=FreezeDetector)

    # These belong to the recorder.
    version: str = ""  # of the camera's row; empty until it has been read or written
    is_dirty: bool = True
    samples: list[Sample] = field(default_factory=list)
    shared_frame_s: float | None = None  # `arrived_s` of the last frame whose preview went to the database

    @property
    def is_on_board(self) -> bool:
        return self.listed is not None or not self.state.is_removed

    @property
    def source(self) -> SourceSettings:
        """Without frames, the cameras file is more recent than the last frame's values."""
        if self.listed and self.state.is_silent:
            return self.state.stated.model_copy(update={name: value for name, value in self.listed if value})
        return self.state.stated

    @property
    def site(self) -> str | None:
        return self.listed.site if self.listed else None

    @property
    def region(self) -> list[Point] | None:
        return self.settings.region or self.source.region

    @property
    def conditions(self) -> Conditions | None:
        return self.settings.merge_conditions(self.source.conditions)

    def build_view(
        self, clock: MonotonicClock, is_record_read: bool, holdover: dict[str, Any] | None
    ) -> CameraView:
        settings, source, now_s = self.settings, self.source, clock.get_time_s()
        state = advance_time(self.state, now_s)[0]  # even where the recorder cannot tell that it is silent
        reading = self._get_reading(state, now_s, is_record_read)
        newest_verdict = state.recent_frames[-1][1] if state.recent_frames and not state.is_silent else None
        times_s = {
            "since": state.since_s,
            "icing_since": state.episode and state.episode.started_s,
            "ice_last_seen_at": state.ice_seen_s,
            "frame_at": state.arrived_s,
        }
        conditions = {
            "conditions": self.conditions,
            "board_conditions": settings.conditions,
            "source_conditions": source.conditions,
        }
        started_s = settings.clock_started_s
        return CameraView(
            **reading.__dict__
            | {"region": self.region, "model": reading.model or source.model}
            | {name: clock.to_datetime(at_s) if at_s else None for name, at_s in times_s.items()}
            | {name: each.get_specified() if each else None for name, each in conditions.items()},
            name=self.name,
            level=reading.severity.level if reading.severity else "unknown",
            age_s=round(max(now_s - state.arrived_s, 0), 2) if state.arrived_s else None,
            captured_at_s=state.source_clock.captured_at_s,
            unconfirmed=None if newest_verdict == reading.verdict else newest_verdict,
            exposure_s=round(max(now_s - started_s, 0), 1) if started_s else None,
            set_on_board=[name for name in ("region", "conditions") if getattr(settings, name)],
            site=self.site,
            holdover=holdover,
            simulated=state.stated.simulated,
        )

    def _get_reading(self, state: CameraState, now_s: float, is_record_read: bool) -> Reading:
        reading, reset = state.get_displayed_reading(now_s), self.settings.clock_reset
        if reading.verdict == "no_ice_seen" and not is_record_read and now_s - state.since_s < CLEARING_S:
            reading = reading.withhold_verdict("record_unavailable")  # the record may hold an open episode
        if reading.verdict == "ice_detected" and state.source_clock.has_duplicate_sender(now_s):
            reading = reading.model_copy(update={"reasons": [*reading.reasons, "duplicate_sender"]})
        is_in_flight = reading.conditions is not None and not reading.conditions.get("parked")
        if reset and is_in_flight and (state.arrived_s or 0) <= reset.at_s:
            severity, disagreement = reconcile_severity(reading.verdict, ZERO_EXPOSURE_SEVERITY)
            reading = reading.model_copy(update={"severity": severity, "disagreement": disagreement})
        return reading
