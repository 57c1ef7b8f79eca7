"""Where the second pass looks: tiles that cover the wing, and small detail tiles at high magnification."""

import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np

from wingice.domain.flight import Point
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.imaging.window import ZERO_STEP, Window
from wingice.registry.manifest import Refinement, SegmentationManifest
from wingice.segmentation.verdict import Statistics

_MIN_LARGE_PIXELS = 3_000_000  # smaller images, up to 1080p, normally take a single pass
_MIN_ZOOM = 1.25  # a smaller gain in resolution is not worth a pass
_UNCERTAIN_ZOOM = 2.0
_ZOOM_STEP = 0.95
_MIN_OVERLAP = 0.1  # of a tile's side, so that small ice on a boundary is whole in one tile

# The encoder recognises ice that spans about nine tokens, which 160 px does in a tile of this side.
_MIN_DETAIL_SIDE_PX = 210
_DETAIL_SIDE_DIVISOR = 18  # beyond 4K, the side is this fraction of the image's longer side
_DETAIL_AREA_SHARE = 0.43  # of the first pass's input, and so of its cost
_ROUGHNESS_WINDOW, _SURROUND_WINDOW, _SUPPRESSION_RADIUS = 0.5, 2.1, 0.55  # relative to the tile's side
_ROUGHNESS_FLOOR = 1e-3  # keeps noise on a flat surface from giving a large ratio


def get_detail_input_size(manifest: SegmentationManifest) -> tuple[int, int]:
    settings = manifest.preprocessing
    side = (
        max(round(math.sqrt(_DETAIL_AREA_SHARE * settings.pixels) / settings.multiple), 2) * settings.multiple
    )
    return side, side


def plan_detail_tiles(
    window: Window, pixels: Pixels, wing: Mask, focus: Sequence[Point], manifest: SegmentationManifest
) -> list[Window]:
    """Return square tiles on each point of `focus` and, in a large image, on the roughest spots of `wing`.

    `pixels` is the first pass's input. Points are relative to the image, from 0 to 1.
    """
    side = max(_MIN_DETAIL_SIDE_PX, max(window.image_width, window.image_height) // _DETAIL_SIDE_DIVISOR)
    zoom = get_detail_input_size(manifest)[0] / side / window.get_scale((pixels.shape[1], pixels.shape[0]))
    if zoom < _MIN_ZOOM or side > min(window.width, window.height):
        return []
    max_count = manifest.get_refinement().max_detail_tiles
    centres = [
        (
            (x * window.image_width - window.left) / window.width,
            (y * window.image_height - window.top) / window.height,
        )
        for x, y in focus[:max_count]
    ]
    if window.width * window.height >= _MIN_LARGE_PIXELS:
        centres += _find_rough_spots(
            pixels, wing, side * wing.shape[1] / window.width, max_count - len(centres)
        )
    return [_place_tile(window, x, y, side, side) for x, y in centres]


def _find_rough_spots(pixels: Pixels, wing: Mask, tile_side: float, count: int) -> list[Point]:
    """Return the `count` places where the wing is roughest relative to its surroundings, from 0 to 1.

    Roughness is the smaller eigenvalue of the structure tensor, which ignores panel lines and outlines.
    `tile_side` is in cells of `wing`.
    """
    height, width = wing.shape
    eigenvalues = cv2.cornerMinEigenVal(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 3)
    roughness = cv2.resize(np.sqrt(np.maximum(eigenvalues, 0)), (width, height), interpolation=cv2.INTER_AREA)
    centre, surround = (
        cv2.blur(roughness, (2 * int(share * tile_side / 2) + 1,) * 2) + _ROUGHNESS_FLOOR
        for share in (_ROUGHNESS_WINDOW, _SURROUND_WINDOW)
    )
    ratio, radius = np.where(wing, centre / surround, 0), int(_SUPPRESSION_RADIUS * tile_side)
    spots: list[Point] = []
    while len(spots) < count and ratio.max() > 1:
        row, column = divmod(int(ratio.argmax()), width)
        spots.append(((column + 0.5) / width, (row + 0.5) / height))
        ratio[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1] = 0
    return spots


def plan_tiles(
    window: Window,
    input_size: tuple[int, int],
    first: Statistics,
    inside: Mask,
    manifest: SegmentationManifest,
) -> list[Window]:
    """Return tiles over the whole wing of a large image, or one tile around an uncertain peak, or none."""
    settings, scale = manifest.get_refinement(), window.get_scale(input_size)
    if window.width * window.height >= _MIN_LARGE_PIXELS and (
        tiles := _cover_wing(window, (first.wing_scores >= ZERO_STEP) & inside, scale, settings)
    ):
        return tiles
    zoom = min(_UNCERTAIN_ZOOM, 1 / scale)
    is_uncertain = first.ice_peak >= manifest.thresholds.ice_peak - settings.uncertain_margin
    if manifest.rescoring or not is_uncertain or zoom < _MIN_ZOOM or not settings.max_tiles:
        return []
    row, column = np.unravel_index(np.argmax(first.ice_scores * inside), inside.shape)
    return [make_tile(window, (column + 0.5) / inside.shape[1], (row + 0.5) / inside.shape[0], zoom)]


def _cover_wing(window: Window, wing: Mask, scale: float, settings: Refinement) -> list[Window]:
    """Return at most `settings.max_tiles` tiles that cover `wing`, at the largest zoom that allows."""
    left, top, width, height = cv2.boundingRect(wing.view(np.uint8))
    grid = wing.shape[1], wing.shape[0]
    zoom = settings.scale / scale
    while zoom >= _MIN_ZOOM:
        tiles = [
            make_tile(window, x, y, zoom)
            for y in _space_centres(top / grid[1], height / grid[1], 1 / zoom)
            for x in _space_centres(left / grid[0], width / grid[0], 1 / zoom)
        ]
        tiles = [tile for tile in tiles if wing[window.get_slices(tile, grid)].any()]
        if len(tiles) <= settings.max_tiles:
            return tiles
        zoom *= _ZOOM_STEP
    return []


def _space_centres(start: float, length: float, side: float) -> list[float]:
    """Return the centres of overlapping intervals of size `side` that cover [start, start + length]."""
    if length <= side:
        return [start + length / 2]
    step_count = math.ceil((length - side) / (side * (1 - _MIN_OVERLAP)))
    return [start + side / 2 + (length - side) * index / step_count for index in range(step_count + 1)]


def make_tile(window: Window, x: float, y: float, zoom: float) -> Window:
    """Return the part of `window` with 1/`zoom` of its sides, centred near the relative position (x, y)."""
    return _place_tile(window, x, y, math.ceil(window.width / zoom), math.ceil(window.height / zoom))


def _place_tile(window: Window, x: float, y: float, width: int, height: int) -> Window:
    left = min(max(round(x * window.width - width / 2), 0), window.width - width)
    top = min(max(round(y * window.height - height / 2), 0), window.height - height)
    return dataclasses.replace(
        window, left=window.left + left, top=window.top + top, width=width, height=height
    )
