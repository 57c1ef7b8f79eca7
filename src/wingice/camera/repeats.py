"""Detection of a repeated image: the noise of a live sensor changes blocks all over a frame."""

import io
import math
import statistics
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wingice.imaging.decode import SourceImage

_BLOCK_PX = 16  # an H.264 macroblock
_WEIGHTS = np.random.default_rng(0).integers(2**63, size=(_BLOCK_PX, 1, 2), dtype=np.uint64) * 2 + 1
_MIN_DECODED_SIDE_PX = 640
_TEXTURED_QUANTILE = 0.6  # quantisation removes the noise from smooth blocks, so they are no evidence
_MAX_OVERLAY_ROW_SHARE, _MIN_REPEAT_SHARE = 0.25, 0.8

# Rate control requantises a stuck image, so few of its blocks repeat at first. Shares of textured blocks:
_LIVE_SHARE, _SUSPECT_SHARE, _CONFIRMED_SHARE = 0.03, 0.15, 0.6
_BASELINE_KEYFRAMES, _RELEASE_KEYFRAMES, _CONFIRMATION_KEYFRAMES = 12, 4, 40


class Comparison(NamedTuple):
    equal_share: float  # of the textured blocks
    is_repeat: bool  # equal, apart from a few rows such as those of a clock overlay


class Fingerprint(NamedTuple):
    checksums: NDArray[np.uint64]  # one for each block
    is_textured: NDArray[np.bool_]
    encoding: Hashable = None  # fingerprints are comparable only if this is equal

    def compare(self, other: Fingerprint) -> Comparison:
        if self.checksums.shape != other.checksums.shape:
            return Comparison(0, False)
        is_equal = self.checksums == other.checksums
        share = float(is_equal[self.is_textured].mean() if self.is_textured.any() else is_equal.all())
        changed_row_share = 1 - float(is_equal.all(axis=1).mean())
        return Comparison(share, share >= _MIN_REPEAT_SHARE and changed_row_share <= _MAX_OVERLAY_ROW_SHARE)


def fingerprint_luma(luma: NDArray[np.uint8], encoding: Hashable = None) -> Fingerprint:
    row_count, column_count = (math.ceil(side / _BLOCK_PX) for side in luma.shape)
    padded = np.zeros((row_count * _BLOCK_PX, column_count * _BLOCK_PX), np.uint8)
    padded[: luma.shape[0], : luma.shape[1]] = luma
    words = padded.view(np.uint64).reshape(row_count, _BLOCK_PX, column_count, 2)
    gradient = cv2.absdiff(padded[0::4], padded[1::4]).astype(np.float32)
    texture = np.asarray(cv2.resize(gradient, (column_count, row_count), interpolation=cv2.INTER_AREA))
    is_textured = texture > np.quantile(texture, _TEXTURED_QUANTILE)
    return Fingerprint((words * _WEIGHTS).sum(axis=1).sum(axis=2), is_textured, encoding)


def fingerprint_image(data: bytes) -> Fingerprint:
    """Raise InvalidImage if `data` cannot be decoded."""
    image = SourceImage(data)
    pixels = image.decode_pixels(min(_MIN_DECODED_SIDE_PX / max(image.width, image.height), 1))
    encoding = None
    if image.format == "JPEG":  # a motion JPEG camera controls its bit rate through the quantisation tables
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as header:
            encoding = tuple(getattr(header, "quantization", {}).get(0, ()))
    return fingerprint_luma(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), encoding)


class KeyframeMonitor:
    """Finds a stuck sensor behind a working video encoder.

    A codec may copy a live, static scene exactly, but each keyframe is coded afresh with the sensor's noise.
    """

    def __init__(self) -> None:
        self._previous: Fingerprint | None = None
        self._live_shares: deque[float] = deque(maxlen=_BASELINE_KEYFRAMES)
        self._stuck_shares: deque[float] = deque(maxlen=_CONFIRMATION_KEYFRAMES)  # since it was found stuck

    def add_keyframe(self, luma: NDArray[np.uint8]) -> bool:
        """Return whether the image is stuck."""
        previous, self._previous = self._previous, fingerprint_luma(luma)
        if previous is None:
            return False
        share, is_repeat = self._previous.compare(previous)
        if is_repeat or (self._is_still_stuck(share) if self._stuck_shares else self._has_risen(share)):
            self._stuck_shares.append(share)
        else:
            self._live_shares.extend([*self._stuck_shares, share] if self._is_unconfirmed() else [share])
            self._stuck_shares.clear()
        return bool(self._stuck_shares)

    def _has_risen(self, share: float) -> bool:
        """A sensor with very little noise repeats many blocks too, but always. Only a rise is evidence."""
        baseline = self._live_shares
        return (
            share >= _SUSPECT_SHARE and len(baseline) > 1 and statistics.median_low(baseline) <= _LIVE_SHARE
        )

    def _is_unconfirmed(self) -> bool:
        """Rate control has settled by now on a stuck image, so the rise was a drop in the sensor's noise."""
        shares = self._stuck_shares
        return len(shares) == _CONFIRMATION_KEYFRAMES and max(shares) < _CONFIRMED_SHARE

    def _is_still_stuck(self, share: float) -> bool:
        recent = [*self._stuck_shares][-_RELEASE_KEYFRAMES:]
        if min(recent) >= _CONFIRMED_SHARE:  # the encoder had settled, so a large change is the sensor's
            return share >= _SUSPECT_SHARE
        return max(*recent[-_RELEASE_KEYFRAMES + 1 :], share) > _LIVE_SHARE and not self._is_unconfirmed()
