"""A single-slot buffer between a source and its sender, in which a newer frame replaces the older."""

import math
import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

_MAX_FRAME_AGE_S = 1.0
_JITTER_FRACTION = 0.25  # of a period, so that a source at exactly the requested rate loses no frame


class CapturedFrame(NamedTuple):
    encode: Callable[[], bytes]  # called only for a frame that is sent
    captured_at_s: float | None  # None if the source has no clock


class LatestFrameBuffer:
    """Returns each frame at most once, at a limited rate, and never a stale frame."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._frame: CapturedFrame | None = None
        self._received_at_s = self._due_at_s = -math.inf
        self.is_closed = False

    def put(self, frame: CapturedFrame) -> None:
        with self._condition:
            self._frame, self._received_at_s = frame, time.monotonic()
            if self._received_at_s >= self._due_at_s:
                self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self.is_closed = True
            self._condition.notify_all()

    def take(self, period_s: float, cancelled: threading.Event) -> CapturedFrame | None:
        """Wait for the next due frame. Return None once the buffer is closed or `cancelled` is set."""
        with self._condition:
            while not cancelled.is_set():
                earliest_s = max(self._due_at_s, time.monotonic() - _MAX_FRAME_AGE_S)
                if self._frame and self._received_at_s >= earliest_s:
                    frame, self._frame = self._frame, None
                    self._due_at_s = self._compute_next_due_s(period_s)
                    return frame
                if self.is_closed:
                    break
                self._condition.wait(0.5)
        return None

    def _compute_next_due_s(self, period_s: float) -> float:
        if self._received_at_s - self._due_at_s > period_s:
            # All cameras start and reconnect together. A random phase keeps their frames from queueing.
            return self._received_at_s + random.uniform(0.05, 0.95) * period_s
        return max(self._due_at_s + period_s, self._received_at_s + (1 - _JITTER_FRACTION) * period_s)
