"""The timeline of camera states, which a step of the wall clock does not affect."""

import time
from collections.abc import Callable
from datetime import datetime

from wingice_gateway.storage.entries import to_datetime


class MonotonicClock:
    """Seconds since 1970 at start-up, and monotonic from then on.

    States outlive the process and are shared, so a restart restores `offset_s`, and a stored time that lies
    ahead moves this clock forward.
    """

    def __init__(
        self,
        offset_s: float = 0,
        get_wall_time_s: Callable[[], float] = time.time,
        get_monotonic_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._get_wall_time_s, self._get_monotonic_s = get_wall_time_s, get_monotonic_s
        self._origin_s = get_wall_time_s() + offset_s - get_monotonic_s()

    def get_time_s(self) -> float:
        return self._origin_s + self._get_monotonic_s()

    def get_offset_s(self) -> int:
        """Return this clock less the wall clock. It is 0 unless the wall clock has been set."""
        return round(self.get_time_s() - self._get_wall_time_s())

    def advance_to(self, time_s: float) -> None:
        self._origin_s += max(time_s - self.get_time_s(), 0)

    def to_datetime(self, time_s: float) -> datetime:
        return to_datetime(time_s - self.get_offset_s())
