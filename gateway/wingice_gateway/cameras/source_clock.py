"""What backward steps of `captured_at_s` mean: a restarted source, or two senders under one name."""

from pydantic import BaseModel

_JITTER_S = 2.0  # frames in concurrent requests may be reordered by this much
_RESTART_BELOW_S = 30.0  # a clock that steps back below this value has restarted
_DUPLICATE_WINDOW_S = 30.0


class SourceClock(BaseModel):
    captured_at_s: float | None = None
    has_restarted: bool = False  # with the newest frame
    last_step: tuple[float, float] | None = None  # our time and `captured_at_s` at the last backward step
    duplicate_seen_s: float | None = None

    def advance(self, captured_at_s: float | None, now_s: float) -> SourceClock:
        """Return the state after a frame."""
        clock = self.model_copy(update={"captured_at_s": captured_at_s, "has_restarted": False})
        if captured_at_s is None or self.captured_at_s is None:
            return clock
        if captured_at_s < self.captured_at_s - _JITTER_S:
            clock.has_restarted = abs(captured_at_s) < _RESTART_BELOW_S
            clock.last_step = now_s, captured_at_s
            if self.last_step:
                # A looping source returns to the same value. A second sender's clock has advanced meanwhile.
                elapsed_s, advanced_s = now_s - self.last_step[0], captured_at_s - self.last_step[1]
                if elapsed_s < _DUPLICATE_WINDOW_S and advanced_s > elapsed_s / 2:
                    clock.duplicate_seen_s = now_s
        return clock

    def has_duplicate_sender(self, now_s: float) -> bool:
        return self.duplicate_seen_s is not None and now_s - self.duplicate_seen_s < _DUPLICATE_WINDOW_S
