"""Detection of a frozen feed, from its source's timestamps and its pixels."""

from collections.abc import Hashable

from wingice.camera.repeats import Fingerprint
from wingice.domain.assessment import Verdict

_STOPPED_CLOCK_TIMEOUT_S = 1.5
_REPEAT_TIMEOUT_S = 3.0
# Codecs repeat static frames until the next keyframe, so use a 60 s timeout while `captured_at_s` advances.
_REPEAT_TIMEOUT_WITH_CLOCK_S = 60.0
_MIN_REPEAT_COUNT = 2  # a single repeat may be a retried request
_FINGERPRINT_INTERVAL_S = 0.5
_MAX_ENCODINGS = 16


class FreezeDetector:
    """Follows the frames of one camera that reach this gateway."""

    def __init__(self) -> None:
        self._fingerprints: dict[Hashable, Fingerprint] = {}  # the newest of each encoding
        self._captured_at_s: float | None = None
        self._verdict: Verdict | None = None
        self._fingerprinted_s = self._image_changed_s = self._clock_advanced_s = -float("inf")
        self._image_repeat_count = self._clock_repeat_count = 0

    def needs_fingerprint(self, now_s: float) -> bool:
        """A fingerprint costs a decode, which a fast camera need not pay for each frame."""
        return now_s - self._fingerprinted_s >= _FINGERPRINT_INTERVAL_S

    def add_frame(
        self, fingerprint: Fingerprint | None, verdict: Verdict, captured_at_s: float | None, now_s: float
    ) -> bool:
        """Return whether the feed is frozen."""
        if captured_at_s is not None and captured_at_s == self._captured_at_s:
            self._clock_repeat_count += 1
        else:
            self._clock_repeat_count, self._clock_advanced_s = 0, now_s
        # A patch of ice may be no larger than a clock overlay, so a new verdict always counts as a change.
        has_changed = verdict != self._verdict
        self._captured_at_s, self._verdict = captured_at_s, verdict
        if fingerprint is not None:
            self._fingerprinted_s = now_s
            if previous := self._fingerprints.pop(fingerprint.encoding, None):
                has_changed |= not fingerprint.compare(previous).is_repeat
                self._image_repeat_count += 1
            self._fingerprints[fingerprint.encoding] = fingerprint
            if len(self._fingerprints) > _MAX_ENCODINGS:
                del self._fingerprints[next(iter(self._fingerprints))]
        if has_changed:
            self._image_repeat_count, self._image_changed_s = 0, now_s

        timeout_s = _REPEAT_TIMEOUT_S if captured_at_s is None else _REPEAT_TIMEOUT_WITH_CLOCK_S
        return (
            self._clock_repeat_count >= _MIN_REPEAT_COUNT
            and now_s - self._clock_advanced_s >= _STOPPED_CLOCK_TIMEOUT_S
        ) or (
            self._image_repeat_count >= _MIN_REPEAT_COUNT
            and self._fingerprinted_s - self._image_changed_s >= timeout_s
        )
