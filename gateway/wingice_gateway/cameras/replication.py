"""Merging the states that several gateways, or successive runs of one, hold for the same camera."""

import math
from collections.abc import Sequence

from wingice_gateway.cameras.machine import CLEARING_S, advance_time
from wingice_gateway.cameras.reading import NO_ICE_SEEN
from wingice_gateway.cameras.state import (
    MIN_SIGNAL_TIMEOUT_S,
    CameraState,
    Episode,
    Transition,
    list_transitions,
)


def merge_states(first: CameraState, second: CameraState) -> CameraState:
    """Return the more recent state, with any ice of the other. A state closes only the ice that it has seen."""
    newer, older = (second, first) if _supersedes(second, first) else (first, second)
    last_iced = older if older.ice_seen_s > newer.ice_seen_s else newer
    last_cleared = older if older.cleared_ice_s > newer.cleared_ice_s else newer
    cleared_ice_s = last_cleared.cleared_ice_s
    merged = newer.model_copy(
        update={
            "episode": _merge_episodes([newer.episode, older.episode], cleared_ice_s),
            "ice_seen_s": last_iced.ice_seen_s,
            "clear_frame_count": last_iced.clear_frame_count,
            "cleared_ice_s": cleared_ice_s,
            "cleared_started_s": last_cleared.cleared_started_s,
            "exposure_log": newer.exposure_log or older.exposure_log,
        }
    )
    if merged.reading.verdict != older.reading.verdict and merged.since_s <= older.since_s:
        merged.since_s = (
            max(older.seen_s, older.since_s) + 1e-3
        )  # in the record, it follows the other verdict
    if merged.episode and merged.ice_seen_s > merged.episode.ice_seen_s:  # unconfirmed on the other gateway
        merged.episode = merged.episode.model_copy(update={"ice_seen_s": merged.ice_seen_s, "clear_s": 0})
    if merged.episode and merged.reading.verdict == "no_ice_seen":
        return merged.replace_reading(merged.episode.reading, merged.seen_s)
    if not merged.episode and merged.reading.verdict == "ice_detected":  # it was holding ice, now closed
        return merged.replace_reading(NO_ICE_SEEN, merged.seen_s)
    return merged


def _supersedes(state: CameraState, other: CameraState) -> bool:
    if (state.arrived_s is None) != (other.arrived_s is None):
        return other.arrived_s is None
    lead_s = state.seen_s - other.seen_s
    if (
        state.arrived_s
        and lead_s
        and (state.is_silent or other.is_silent or abs(lead_s) > MIN_SIGNAL_TIMEOUT_S)
    ):
        return lead_s > 0
    # Of concurrent states, the one that has made a transition wins. Silence may follow without one.
    return (state.since_s, state.seen_s, state.is_silent) > (other.since_s, other.seen_s, other.is_silent)


def _merge_episodes(candidates: Sequence[Episode | None], cleared_ice_s: float) -> Episode | None:
    episodes = [each for each in candidates if each and each.ice_seen_s > cleared_ice_s]
    if not episodes:
        return None
    return max(episodes, key=lambda each: each.ice_seen_s).model_copy(
        update={
            "started_s": min(
                it.started_s if it.started_s > cleared_ice_s else it.ice_seen_s for it in episodes
            ),
            "view_was_lost": any(each.view_was_lost for each in episodes),
        }
    )


def reconcile_transitions(
    stored: CameraState, transitions: Sequence[Transition], state: CameraState
) -> tuple[CameraState, list[tuple[int | None, Transition]]]:
    """Apply a gateway's `transitions` and final `state` to a `stored` state that it may not have seen.

    Returns the state to store and the transitions to record, each with the index of the gateway's transition
    that it stands for, if any. What another gateway has recorded is left out, so an episode has one alert.
    """
    accepted: list[tuple[int | None, Transition]] = []
    for index, transition in enumerate(transitions):
        if transition.kind in {"worsened", "unconfirmed_ice"}:
            accepted.append((index, transition))
        elif _is_history(transition, stored, state):
            if not _is_covered(transition, stored):
                is_silenced = (
                    transition.repeated or transition.reading.verdict == "no_ice_seen"
                )  # out of date
                accepted.append((index, transition.model_copy(update={"repeated": is_silenced})))
        else:
            stored, derived = _merge_into(stored, transition.state)
            matches = [each for each in derived if each.reading.verdict == transition.reading.verdict]
            accepted += [(index if matches and each is matches[0] else None, each) for each in derived]
    stored, derived = _merge_into(stored, state)
    return stored, [*accepted, *((None, each) for each in derived)]


def _merge_into(stored: CameraState, state: CameraState) -> tuple[CameraState, list[Transition]]:
    # A gateway that started without the record has not recorded the silence before its first frame.
    is_first_frame = bool(stored.arrived_s and state.arrived_s) and not state.gaps_s and not state.is_silent
    stored, silence = (
        advance_time(stored, max(state.seen_s, stored.seen_s)) if is_first_frame else (stored, [])
    )
    merged = merge_states(state, stored)
    return merged, [*silence, *list_transitions(stored, merged)]


def _is_history(transition: Transition, stored: CameraState, final: CameraState) -> bool:
    """Whether `stored` has moved on since `transition`, which neither opens nor closes its episode."""
    state = transition.state
    if stored.seen_s <= state.seen_s + MIN_SIGNAL_TIMEOUT_S:
        return False
    if transition.opens_episode:
        was_closed = state.ice_seen_s <= final.cleared_ice_s
        return state.ice_seen_s <= stored.cleared_ice_s or (was_closed and stored.episode is not None)
    return not (stored.episode and stored.episode.ice_seen_s <= state.cleared_ice_s)


def _is_covered(transition: Transition, stored: CameraState) -> bool:
    """Whether the record already accounts for the time of `transition`."""
    if transition.state.is_silent:  # the frames went to another gateway
        return True
    verdict = transition.reading.verdict
    spans_s = [(stored.episode.started_s, math.inf)] if stored.episode else []
    if stored.cleared_started_s is not None:
        spans_s.append((stored.cleared_started_s, stored.cleared_ice_s + CLEARING_S))
    margin_s = CLEARING_S if verdict == "ice_detected" else 0  # ice this soon before an episode belongs to it
    if verdict != "cannot_assess" and any(
        start - margin_s <= transition.at_s <= end for start, end in spans_s
    ):
        return True
    return verdict == stored.reading.verdict and stored.since_s <= transition.at_s + MIN_SIGNAL_TIMEOUT_S
