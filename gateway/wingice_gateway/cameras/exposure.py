"""The conditions over the time that an exposure clock has run. Each value holds until the next."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

from wingice.severity.accumulation import Accumulation

MAX_SEGMENTS = 64


class Segment(BaseModel):
    started_s: float
    conditions: dict[str, Any]  # without an exposure


class ExposureLog(BaseModel):
    clock_started_s: float
    updated_s: float
    earlier: Accumulation = Field(default_factory=Accumulation)  # the ice up to the first segment
    segments: list[Segment]  # the last is current; others await the severity model


def append_segment(segments: Sequence[Segment], segment: Segment) -> list[Segment]:
    """Append `segment` if its conditions differ. Past MAX_SEGMENTS, the shortest joins its predecessor."""
    if segments and segments[-1].conditions == segment.conditions:
        return [*segments]
    extended = [*segments, segment]
    if len(extended) > MAX_SEGMENTS:
        durations_s = [end.started_s - start.started_s for start, end in pairwise(extended[1:])]
        del extended[1 + durations_s.index(min(durations_s))]
    return extended


def extend_log(
    log: ExposureLog | None, clock_started_s: float, operator_changes: Sequence[Segment], frame: Segment
) -> ExposureLog:
    """Return the log with the operator's changes since the previous frame, and then `frame`."""
    if log is None or log.clock_started_s != clock_started_s:
        log = ExposureLog(clock_started_s=clock_started_s, updated_s=clock_started_s, segments=[])
    segments = log.segments
    for segment in (*(each for each in operator_changes if each.started_s >= log.updated_s), frame):
        started_s = max(segment.started_s, segments[-1].started_s) if segments else clock_started_s
        segments = append_segment(segments, Segment(started_s=started_s, conditions=segment.conditions))
    return log.model_copy(update={"segments": segments, "updated_s": max(frame.started_s, log.updated_s)})
