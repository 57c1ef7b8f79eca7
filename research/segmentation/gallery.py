"""A contact sheet of predictions on the real photographs, worst first."""

from collections.abc import Sequence

import cv2
import numpy as np

from research.segmentation.photos import Photo
from research.segmentation.scoring import Prediction, ScoredPhoto
from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.draw import draw_overlay
from wingice.imaging.window import resize_image
from wingice_training.metrics import ConfusionCounts

_TILE_SIZE = (320, 240)
_CAPTION_PX = 34
_COLUMN_COUNT = 6


def draw_gallery(scored: Sequence[ScoredPhoto]) -> Pixels:
    tiles = [_draw_tile(*pair) for pair in sorted(scored, key=lambda pair: _compute_score(*pair))]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMN_COUNT)
    return np.vstack(
        [np.hstack(tiles[first : first + _COLUMN_COUNT]) for first in range(0, len(tiles), _COLUMN_COUNT)]
    )


def _compute_score(photo: Photo, prediction: Prediction) -> float:
    if photo.kind == "iced" and photo.mask is not None:
        return ConfusionCounts.from_mask(prediction.ice, photo.mask, ICE).iou
    return float(prediction.is_ice_detected == (photo.kind == "iced"))


def _draw_tile(photo: Photo, prediction: Prediction) -> Pixels:
    height, width = photo.rgb.shape[:2]
    scale = min(_TILE_SIZE[0] / width, _TILE_SIZE[1] / height)
    size = int(width * scale), int(height * scale)
    ice, wing = (cv2.resize(mask.view(np.uint8), size) > 0 for mask in (prediction.ice, prediction.wing))
    tile = np.zeros((_TILE_SIZE[1] + _CAPTION_PX, _TILE_SIZE[0], 3), np.uint8)
    tile[_CAPTION_PX : _CAPTION_PX + size[1], : size[0]] = draw_overlay(
        resize_image(photo.rgb, size), ice, wing
    )
    caption = " ".join([prediction.result.verdict, *prediction.result.reasons])
    if photo.kind == "iced" and photo.mask is not None:
        caption += f", IoU {_compute_score(photo, prediction):.2f}"
    for row, text in enumerate((f"{photo.kind}/{photo.path.stem}", caption), 1):
        cv2.putText(tile, text, (3, 15 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
    return tile
