"""The interface that video files and frame directories share."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from wingice.imaging.decode import SourceImage

TIMESTAMP_TOLERANCE_S = 0.0006  # Matroska stores whole milliseconds


class Sample(NamedTuple):
    time_s: float  # the frame's own time, not the requested time
    image: SourceImage
    file: str = ""  # the file name, in a frame directory


class FrameSource(Protocol):
    has_timestamps: bool  # if False, every frame is a sample and its `time_s` is its index
    duration_s: float | None
    warnings: list[str]  # appended to during iteration

    def compute_fingerprint(self) -> str:
        """Return a digest that depends on the content, but not on its location."""

    def iter_samples(self, every_s: float, after_s: float | None = None) -> Iterator[Sample]:
        """Yield the first frame at or after each multiple of `every_s`, and no frame twice."""


def compute_next_due_s(previous_s: float | None, every_s: float) -> float:
    """Return the earliest time of the sample that follows one at `previous_s`."""
    if previous_s is None:
        return -math.inf
    tolerance_s = min(TIMESTAMP_TOLERANCE_S, every_s / 4)
    return (math.floor((previous_s + tolerance_s) / every_s) + 1) * every_s - tolerance_s
