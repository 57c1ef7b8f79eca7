"""Change detection between frames of a fixed camera, with thresholds that follow its sensor noise."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import Window

_THUMBNAIL_PIXELS = 448 * 256  # libjpeg decodes 1080p at 1/4 scale and 4K at 1/8
_CELL_PX = 4  # thumbnail pixels per cell side: 17 pixels of a 1080p frame
_BLOCK_CELLS = 4  # cells per block side; a block's mean has little noise, so it shows faint drift

# One value per measure (texture, colour, drift), in 8-bit levels. A threshold is its floor plus a multiple of
# the noise level. The ceiling keeps continuous motion from being learnt as noise.
_THRESHOLD_FLOORS = np.array([1.5, 2.5, 0.6])
_NOISE_MULTIPLES = np.array([1.7, 2.5, 2.2])
_THRESHOLD_CEILINGS = np.array([14.0, 12.0, 4.0])
_NOISE_QUANTILE = 0.9
_NOISE_HISTORY_LENGTH = 5

type Levels = NDArray[np.floating]


class Signature(NamedTuple):
    """What is kept of a frame to compare it with later ones."""

    grey: Pixels  # the thumbnail
    cell_colours: Levels  # mean RGB per cell, [3, rows, columns]

    @property
    def grid_size(self) -> tuple[int, int]:
        return self.cell_colours.shape[2], self.cell_colours.shape[1]


class Changes(NamedTuple):
    """Masks of cells."""

    local: Mask  # the cell's own texture or colour has changed
    local_or_drift: Mask  # that, or the mean colour of its block


def compute_signature(image: SourceImage, window: Window) -> Signature:
    pixels = window.read_pixels(image, window.compute_input_size(_THUMBNAIL_PIXELS, _CELL_PX * _BLOCK_CELLS))
    cell_colours = np.ascontiguousarray(_average_pool(pixels, _CELL_PX).transpose(2, 0, 1))
    return Signature(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)), cell_colours)


def compute_differences(first: Signature, second: Signature) -> Levels:
    """Return [3, rows, columns]: each cell's change in texture and in colour, and its block's change in colour."""
    texture = _average_pool(cv2.absdiff(first.grey, second.grey), _CELL_PX)
    shift = first.cell_colours - second.cell_colours
    drift = np.abs([_average_pool(channel, _BLOCK_CELLS) for channel in shift]).max(axis=0)
    return np.stack(
        [texture, np.abs(shift).max(axis=0), drift.repeat(_BLOCK_CELLS, 0).repeat(_BLOCK_CELLS, 1)]
    )


class ChangeDetector:
    """Estimates one camera's noise from consecutive frames. Signatures must all have the same size."""

    def __init__(self) -> None:
        self._previous: Signature | None = None
        self._noise_levels: deque[Levels] = deque(maxlen=_NOISE_HISTORY_LENGTH)

    def find_changes(self, signature: Signature, reference: Signature) -> Changes:
        """Call this before `add_frame(signature)`, so that a change cannot raise its own threshold."""
        # The lower median, which one step change among two samples does not move.
        history = np.sort(self._noise_levels or np.zeros((1, 3)), axis=0)
        noise = history[(len(history) - 1) // 2]
        thresholds = np.minimum(_THRESHOLD_FLOORS + _NOISE_MULTIPLES * noise, _THRESHOLD_CEILINGS)
        texture, colour, drift = compute_differences(signature, reference) > thresholds[:, None, None]
        return Changes(texture | colour, texture | colour | drift)

    def add_frame(self, signature: Signature) -> None:
        if self._previous is not None:
            differences = compute_differences(signature, self._previous).reshape(3, -1)
            rank = int(_NOISE_QUANTILE * differences.shape[1])
            self._noise_levels.append(np.partition(differences, rank)[:, rank].copy())
        self._previous = signature


def _average_pool(values: NDArray[np.generic], factor: int) -> Levels:
    size = values.shape[1] // factor, values.shape[0] // factor
    return np.asarray(cv2.resize(values.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA))
