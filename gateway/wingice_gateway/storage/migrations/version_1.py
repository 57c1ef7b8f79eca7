"""Conversion of the JSON that wingice 0.2.0 stored: camera states, and events that await the database."""

from datetime import datetime
from typing import Any

type Json = dict[str, Any]


def upgrade_state(state: Json, ice_reading: Json | None, ice_started_s: float) -> Json:
    """`ice_reading` is the last reading with ice, unless `no_ice_seen` has followed it."""
    state = {name: value for name, value in state.items() if name not in {"recent", "poor_since_s", "pulse"}}
    ice_seen_s = state.get("ice_seen_s", 0)
    if ice_reading:
        state["ice_seen_s"] = ice_seen_s = max(ice_seen_s, ice_started_s)
        state["episode"] = {
            "started_s": ice_started_s,
            "ice_seen_s": ice_seen_s,
            "reading": ice_reading,
            "view_was_lost": state["reading"]["verdict"] == "cannot_assess",
        }
    else:
        state["cleared_ice_s"] = ice_seen_s
    if exposure := state.pop("exposure", None):
        state["exposure_log"] = {
            "clock_started_s": exposure["clock_started_s"],
            "updated_s": exposure["counted_to_s"],
            "earlier": {"total": exposure.get("earlier")},
            "segments": [{"started_s": exposure["stretch_started_s"], "conditions": exposure["conditions"]}],
        }
    return state


def upgrade_waiting_event(event: Json) -> Json:
    entry, before = event["entry"], event["before"]
    reading, at_s = entry["reading"], datetime.fromisoformat(entry["at"]).timestamp()
    after = before | {"reading": reading, "stated": before["stated"] | {"simulated": entry["simulated"]}}
    if entry["kind"] == "change":
        after["since_s"] = at_s
    if "no_signal" not in reading["reasons"]:
        after |= {"seen_s": at_s, "arrived_s": at_s}
    if reading["verdict"] == "ice_detected":
        state = upgrade_state(after | {"ice_seen_s": at_s}, reading, after["since_s"])
    elif reading["verdict"] == "cannot_assess" and before["reading"]["verdict"] == "ice_detected":
        state = upgrade_state(after, before["reading"], before["since_s"])
    else:
        state = upgrade_state(after, None, 0)
        if reading["verdict"] == "cannot_assess":
            del state["cleared_ice_s"]  # this event does not say whether earlier ice has gone
    transition = {"kind": entry["kind"], "at_s": at_s, "reading": reading, "previous": entry["previous"]}
    return {
        **{name: entry[name] for name in ("camera", "at", "note", "uid")},
        "transition": transition | {"state": state},
        "frame": event["frame"],
    }
