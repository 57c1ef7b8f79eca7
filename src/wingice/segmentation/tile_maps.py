"""Pixels and score maps of tiles, to and from the first pass's grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from wingice.domain.flight import Point
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import Window
from wingice.segmentation.verdict import Statistics

_MAX_MERGE_ZOOM = 4  # of the merged score maps, relative to the first pass's


def locate_peak(tile: Window, scores: Pixels) -> Point:
    """Return the position of the highest local mean of `scores`, relative to the image."""
    smoothed = cv2.blur(scores.astype(np.float32), (9, 9))
    row, column = divmod(int(smoothed.argmax()), scores.shape[1])
    return (
        (tile.left + tile.width * (column + 0.5) / scores.shape[1]) / tile.image_width,
        (tile.top + tile.height * (row + 0.5) / scores.shape[0]) / tile.image_height,
    )


def read_tiles(image: SourceImage, tiles: Sequence[Window], size: tuple[int, int]) -> list[Pixels]:
    with image.get_memory_lock():
        pixels = image.decode_pixels(tiles[0].get_scale(size))
        # Copied, because a crop that needs no resizing could keep the whole decoded image alive.
        return [tile.crop_pixels(pixels, size).copy() for tile in tiles]


def crop_mask(mask: Mask, window: Window, tile: Window, size: tuple[int, int]) -> Mask:
    """Return the part of `mask`, a grid over `window`, that `tile` covers, resized to `size`."""
    part = mask[window.get_slices(tile, (mask.shape[1], mask.shape[0]))]
    return cv2.resize(part.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(np.bool_)


def merge_tiles(first: Statistics, window: Window, iced_tiles: Sequence[tuple[Window, Pixels]]) -> Statistics:
    """Return `first` with finer score maps that include each tile's ice scores."""
    tile, scores = iced_tiles[0]
    zoom = min(scores.shape[1] / tile.width * window.width / first.ice_scores.shape[1], _MAX_MERGE_ZOOM)
    grid = round(first.ice_scores.shape[1] * zoom), round(first.ice_scores.shape[0] * zoom)
    ice_scores = np.asarray(cv2.resize(first.ice_scores, grid), np.uint8)
    for tile, scores in iced_tiles:
        target = ice_scores[window.get_slices(tile, grid)]
        np.maximum(target, cv2.resize(scores, target.shape[::-1]), out=target)
    wing_scores = np.maximum(cv2.resize(first.wing_scores, grid), ice_scores)
    return first._replace(ice_scores=ice_scores, wing_scores=wing_scores, packed_ice=None)
