"""A camera's state. All times are seconds on the gateway's monotonic clock, and a state is never mutated."""

from typing import Literal

from pydantic import BaseModel, Field

from wingice.domain.assessment import Verdict
from wingice.domain.severity import Severity
from wingice_gateway.cameras.exposure import ExposureLog
from wingice_gateway.cameras.reading import NO_ICE_SEEN, NO_SIGNAL, Reading
from wingice_gateway.cameras.settings import SourceSettings
from wingice_gateway.cameras.source_clock import SourceClock

MIN_SIGNAL_TIMEOUT_S = 3.5
CLEARING_FRAME_COUNT = 5  # good frames without ice, after any frame with ice
_FIRST_FRAME_TIMEOUT_S = 30.0
_TIMEOUT_PERIODS = 2.5
_MAX_PERIOD_S = 600.0
_MIN_GAP_COUNT = 3
_UNCONFIRMED_ICE_S = 5.0

TransitionKind = Literal["change", "ice_resumed", "worsened", "unconfirmed_ice"]


class Episode(BaseModel):
    """Ice that has been confirmed and not yet ruled out."""

    started_s: float
    ice_seen_s: float  # this and the next two describe the newest frame with ice
    reading: Reading
    captured_at_s: float | None = None
    clear_s: float = 0  # the weighted duration of good frames without ice, since the view was last lost
    view_was_lost: bool = False


class CameraState(BaseModel):
    reading: Reading = NO_SIGNAL  # of the newest frame that agrees with the steady verdict
    since_s: float = 0  # of the steady verdict; 0 before the first
    seen_s: float  # when the newest frame was assessed, or the camera was listed
    arrived_s: float | None = None  # when that frame arrived
    recent_frames: list[tuple[float, Verdict]] = Field(default_factory=list)
    gaps_s: list[float] = Field(default_factory=list)
    episode: Episode | None = None
    ice_seen_s: float = 0  # of the newest frame with ice, confirmed or not; 0 if there was none
    clear_frame_count: int = 0  # since `ice_seen_s`, up to CLEARING_FRAME_COUNT
    cleared_ice_s: float = 0  # `ice_seen_s` of the last closed episode
    cleared_started_s: float | None = None  # and its start
    peak: tuple[int, int] = (0, 0)  # the highest `Reading.get_ranks` since `since_s`
    predicted_ice: Severity | None = None  # the last answer of the severity model, if it was ice
    stated: SourceSettings = SourceSettings()
    source_clock: SourceClock = SourceClock()
    exposure_log: ExposureLog | None = None
    expired_reset_s: float | None = None  # `at_s` of a clock reset that no longer applies
    is_removed: bool = False  # from the board, until the next frame

    @property
    def is_silent(self) -> bool:
        return "no_signal" in self.reading.reasons

    @property
    def signal_timeout_s(self) -> float:
        """How long a verdict holds without a frame."""
        if self.arrived_s is None:
            return _FIRST_FRAME_TIMEOUT_S
        period_s = self.stated.period_s or 0
        if not period_s and len(self.gaps_s) >= _MIN_GAP_COUNT:
            # Outages only lengthen gaps. The shortest of all may be a retry, or a sender's random first delay.
            period_s = sorted(self.gaps_s)[1]
        return max(MIN_SIGNAL_TIMEOUT_S, _TIMEOUT_PERIODS * min(period_s, _MAX_PERIOD_S))

    def get_displayed_reading(self, now_s: float) -> Reading:
        """Return the steady reading, unless it is `no_ice_seen` shortly after a single frame with ice."""
        if self.reading.verdict == "no_ice_seen" and self.ice_seen_s > self.cleared_ice_s:
            is_recent = now_s - self.ice_seen_s < _UNCONFIRMED_ICE_S
            if is_recent or self.clear_frame_count < CLEARING_FRAME_COUNT:
                return self.reading.withhold_verdict("unconfirmed_ice")
        return self.reading

    def replace_reading(self, reading: Reading, at_s: float) -> CameraState:
        """Return this state with `reading` as the steady one, from `at_s` if the verdict differs."""
        state = self.model_copy(update={"reading": reading, "is_removed": False})
        if reading.verdict != self.reading.verdict or not self.since_s or self.is_removed:
            state.since_s, state.peak = max(at_s, self.since_s + 1e-3), reading.get_ranks()
        if self.episode and reading.verdict == "cannot_assess":
            state.episode = self.episode.model_copy(update={"clear_s": 0, "view_was_lost": True})
        return state


class Transition(BaseModel):
    """Something to record. `change` is an alert; ice has that kind only when it opens an episode."""

    kind: TransitionKind
    at_s: float
    reading: Reading
    previous: Verdict | None = None
    repeated: bool = False  # not an alert: a further loss of view in an episode, or superseded on arrival
    state: CameraState  # after the transition

    @property
    def opens_episode(self) -> bool:
        return self.kind == "change" and self.reading.verdict == "ice_detected"


def list_transitions(before: CameraState, after: CameraState) -> list[Transition]:
    """Return the changes of verdict from `before` to `after`. A merge can make several at once."""
    steps: list[tuple[float, Reading]] = []
    was_closed = before.episode is not None and before.episode.ice_seen_s <= after.cleared_ice_s
    opened = after.episode if was_closed or not before.episode else None
    if was_closed and after.reading.verdict != "no_ice_seen":
        steps.append((min(opened.started_s, after.since_s) if opened else after.since_s, NO_ICE_SEEN))
    if opened:
        steps.append((opened.started_s, opened.reading))
    previous = before.reading.verdict if before.since_s and not before.is_removed else None
    last_verdict = steps[-1][1].verdict if steps else previous
    is_backdated = opened is not None and opened.started_s + 0.01 < before.since_s < after.since_s
    if after.since_s and not after.is_removed and (after.reading.verdict != last_verdict or is_backdated):
        steps.append((after.since_s, after.reading))

    transitions = []
    was_view_lost = before.episode is not None and before.episode.view_was_lost and not was_closed
    for at_s, reading in steps:
        is_resumed = reading.verdict == "ice_detected" and (not opened or previous == "ice_detected")
        transitions.append(
            Transition(
                kind="ice_resumed" if is_resumed else "change",
                at_s=at_s,
                reading=reading,
                previous=previous,
                repeated=reading.verdict == "cannot_assess" and was_view_lost,
                state=after,
            )
        )
        previous = reading.verdict
    return transitions
