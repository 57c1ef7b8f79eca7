"""The state machine: the next state and its transitions, after a frame or after time without one.

`no_ice_seen` needs recent, mostly good frames. Confirmed ice opens an episode, which only CLEARING_S of good
frames without ice closes. During an episode the verdict is `ice_detected`, or `cannot_assess` without a view.
"""

from collections.abc import Sequence

from wingice.domain.assessment import Verdict
from wingice.pipeline.rules import reconcile_severity
from wingice_gateway.cameras.reading import NO_SIGNAL, Reading
from wingice_gateway.cameras.state import (
    CLEARING_FRAME_COUNT,
    CameraState,
    Episode,
    Transition,
    list_transitions,
)

CLEARING_S = 30.0  # ice near the detection threshold comes and goes between frames
_LOW_CONFIDENCE_WEIGHT = 1 / 4
# A frame captured before the ice is no evidence, unless the source's clock was set back. The two look alike,
# so such frames count only after they have lasted for ten minutes.
_OLDER_FRAME_WEIGHT = 1 / 20
_SLOW_GAP_S = 5.0  # after this gap, one frame with ice opens an episode
_POOR_RUN_S = 1.5
_WINDOW_FRAME_COUNT, _WINDOW_S, _MAX_WINDOW_FRAME_COUNT = 6, 3.0, 100
_LOST_POOR_SHARE, _RECOVERED_POOR_SHARE, _RECOVERY_FRAME_COUNT = 1 / 2, 1 / 4, 3
_GAP_COUNT = 16
_STALE_PREDICTION_NOTE = "The severity model is not answering: this is its last prediction."

type Step = tuple[CameraState, list[Transition]]


def advance_time(state: CameraState, now_s: float) -> Step:
    """Return the state at `now_s` without a further frame. It is `state` itself if nothing changes."""
    if (state.is_silent and state.since_s) or abs(now_s - state.seen_s) <= state.signal_timeout_s:
        return state, []
    after = state.replace_reading(NO_SIGNAL, min(state.seen_s + state.signal_timeout_s, now_s))
    return after, list_transitions(state, after)


def remove_camera(state: CameraState, now_s: float) -> CameraState:
    """Return a state that is off the board until the next frame. An open episode stays open."""
    since_s = max(now_s, state.since_s + 1e-3)
    return state.replace_reading(NO_SIGNAL, now_s).model_copy(update={"is_removed": True, "since_s": since_s})


def apply_frame(
    state: CameraState, reading: Reading, now_s: float, captured_at_s: float | None = None, **fields: object
) -> Step:
    """Return the state after a frame that was assessed at `now_s`. `fields` are copied into the state."""
    before, transitions = advance_time(state, now_s) if state.arrived_s else (state, [])
    gap_s = max(now_s - before.seen_s, 0)
    source_clock = before.source_clock.advance(captured_at_s, now_s)
    reading = _keep_predicted_ice(before, reading)
    if reading.verdict == "no_ice_seen" and source_clock.has_duplicate_sender(now_s) and not before.episode:
        reading = reading.withhold_verdict("duplicate_sender")
    after = before.model_copy(
        update={
            "seen_s": now_s,
            "arrived_s": now_s,
            "recent_frames": _extend_window(before, reading.verdict, now_s),
            "gaps_s": [*before.gaps_s, round(gap_s, 3)][-_GAP_COUNT:] if before.arrived_s else [],
            "source_clock": source_clock,
            **fields,
        }
    )
    if "severity" not in reading.unavailable:
        after.predicted_ice = reading.severity if reading.get_ranks()[1] else None

    if reading.verdict == "ice_detected":
        after.ice_seen_s, after.clear_frame_count = now_s, 0
        if not _is_ice_confirmed(before, gap_s, now_s):
            lone = Transition(kind="unconfirmed_ice", at_s=now_s, reading=reading, state=after)
            return after, [*transitions, lone]
        episode = before.episode or Episode(started_s=now_s, ice_seen_s=now_s, reading=reading)
        after.episode = episode.model_copy(
            update={"ice_seen_s": now_s, "reading": reading, "captured_at_s": captured_at_s, "clear_s": 0}
        )
        after = after.replace_reading(reading, now_s)
    elif reading.verdict == "cannot_assess":
        if before.reading.verdict == "cannot_assess" or _is_view_lost(after, reading, gap_s):
            after = after.replace_reading(reading, now_s)
    else:
        after = _apply_clear_frame(before, after, reading, gap_s)

    transitions += list_transitions(before, after)
    extent_rank, level_rank = after.reading.get_ranks()
    if extent_rank > after.peak[0] or level_rank > after.peak[1]:
        after.peak = max(extent_rank, after.peak[0]), max(level_rank, after.peak[1])
        transitions.append(Transition(kind="worsened", at_s=now_s, reading=after.reading, state=after))
    return after, transitions


def _apply_clear_frame(
    before: CameraState, after: CameraState, reading: Reading, gap_s: float
) -> CameraState:
    """Complete `after` for a good frame without ice."""
    had_view = before.reading.verdict != "cannot_assess"
    after.clear_frame_count = min(before.clear_frame_count + 1, CLEARING_FRAME_COUNT)
    if before.episode:
        after.episode = before.episode.model_copy()
        if after.source_clock.has_restarted:
            after.episode.captured_at_s = None
    if not (had_view or before.is_silent or _is_view_recovered(after.recent_frames)):
        return after
    if episode := after.episode:
        if had_view and before.recent_frames and before.recent_frames[-1][1] != "cannot_assess":
            episode.clear_s += gap_s * _get_evidence_weight(after, episode, reading)
        if episode.clear_s < CLEARING_S or after.clear_frame_count < CLEARING_FRAME_COUNT:
            return after.replace_reading(_hold_ice(episode.reading, reading), after.seen_s)
        after.episode, after.cleared_ice_s, after.cleared_started_s = (
            None,
            after.ice_seen_s,
            episode.started_s,
        )
    return after.replace_reading(reading, after.seen_s)


def _get_evidence_weight(state: CameraState, episode: Episode, reading: Reading) -> float:
    if state.source_clock.has_duplicate_sender(state.seen_s):
        return 0
    frame_s, ice_s = state.source_clock.captured_at_s, episode.captured_at_s
    if frame_s is not None and ice_s is not None and frame_s <= ice_s:
        return _OLDER_FRAME_WEIGHT
    return _LOW_CONFIDENCE_WEIGHT if reading.low_confidence else 1


def _hold_ice(ice: Reading, current: Reading) -> Reading:
    """Return the last reading with ice, with the current frame's conditions and prediction."""
    held = ice.model_copy(update={"conditions": current.conditions, "unavailable": current.unavailable})
    if current.severity:
        held.severity, held.disagreement = reconcile_severity("ice_detected", current.severity)
    return held


def _keep_predicted_ice(state: CameraState, reading: Reading) -> Reading:
    """Predicted ice never melts, so the last prediction is a lower bound while the model is down."""
    if "severity" not in reading.unavailable or state.predicted_ice is None:
        return reading
    notes = [_STALE_PREDICTION_NOTE, *state.predicted_ice.notes]
    predicted = state.predicted_ice.model_copy(update={"notes": notes})
    severity, disagreement = reconcile_severity(reading.verdict, predicted)
    return reading.model_copy(update={"severity": severity, "disagreement": disagreement})


def _is_ice_confirmed(before: CameraState, gap_s: float, now_s: float) -> bool:
    """A frame with ice needs a second one only where it contradicts a steady `no_ice_seen`."""
    if before.reading.verdict != "no_ice_seen" or gap_s > _SLOW_GAP_S:
        return True
    is_recent = now_s - before.ice_seen_s <= CLEARING_S or before.clear_frame_count < CLEARING_FRAME_COUNT
    return bool(before.ice_seen_s) and is_recent


def _extend_window(before: CameraState, verdict: Verdict, now_s: float) -> list[tuple[float, Verdict]]:
    """The window holds _WINDOW_FRAME_COUNT frames or _WINDOW_S, whichever is more."""
    frames = [*([] if before.is_silent else before.recent_frames), (round(now_s, 3), verdict)]
    recent_count = sum(now_s - at_s < _WINDOW_S for at_s, _ in frames)
    return frames[-min(max(recent_count, _WINDOW_FRAME_COUNT), _MAX_WINDOW_FRAME_COUNT) :]


def _is_view_lost(state: CameraState, reading: Reading, gap_s: float) -> bool:
    """Decide after a poor frame, which `state.recent_frames` includes."""
    if "frozen_feed" in reading.reasons or gap_s > CLEARING_S:
        return True
    verdicts = [verdict for _, verdict in state.recent_frames]
    run_started_s = state.seen_s
    for at_s, verdict in reversed(state.recent_frames):
        if verdict != "cannot_assess":
            break
        run_started_s = at_s
    if state.seen_s - run_started_s >= _POOR_RUN_S:
        return True
    if state.episode and "ice_detected" in verdicts:
        return False
    return verdicts.count("cannot_assess") >= _LOST_POOR_SHARE * max(len(verdicts), _WINDOW_FRAME_COUNT)


def _is_view_recovered(frames: Sequence[tuple[float, Verdict]]) -> bool:
    is_poor = [verdict == "cannot_assess" for _, verdict in frames]
    return not any(is_poor[-_RECOVERY_FRAME_COUNT:]) and sum(is_poor) <= _RECOVERED_POOR_SHARE * len(is_poor)
