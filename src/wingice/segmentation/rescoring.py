"""A second score, at a higher resolution, for an image whose first peak is near the threshold.

Ice keeps its score across resolutions, whereas most false peaks, on rivets or peeling paint, do not.
"""

import cv2
import numpy as np

from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import ZERO_STEP, Window
from wingice.segmentation.scoring import OUTPUT_STRIDE, NetworkInput, Scorer
from wingice.segmentation.tile_maps import crop_mask, merge_tiles
from wingice.segmentation.tiling import make_tile
from wingice.segmentation.verdict import Statistics, is_wing_visible

_TILES_PER_SIDE = 2
_RESCORED_WEIGHT = 2 / 3  # in the mean of the two peaks


def rescore_if_uncertain(
    scorer: Scorer, image: SourceImage, window: Window, first_input: NetworkInput, first: Statistics
) -> Statistics:
    """Return `first` with the mean of both peaks, or `first` itself if `manifest.rescoring` does not apply."""
    manifest = scorer.manifest
    settings, thresholds, preprocessing = manifest.rescoring, manifest.thresholds, manifest.preprocessing
    if (
        settings is None
        or not -settings.margin_below < first.ice_peak - thresholds.ice_peak < settings.margin_above
        or not is_wing_visible(first, thresholds)
    ):
        return first

    def score_tile(tile: Window) -> tuple[float, Pixels]:
        relative_side = settings.zoom / (1 if tile is window else _TILES_PER_SIDE)
        size = window.compute_input_size(
            round(preprocessing.pixels * relative_side**2), preprocessing.multiple
        )
        grid = size[0] // OUTPUT_STRIDE, size[1] // OUTPUT_STRIDE
        inside = crop_mask(first_input.inside, window, tile, grid)
        peak_count = round(first_input.peak_count * settings.zoom**2)
        (scored,) = scorer.score_images([NetworkInput(tile.read_pixels(image, size), inside, peak_count)])
        return scored.ice_peak, scored.ice_scores * inside

    tile = _select_tile(window, first, first_input.inside)
    peak, scores = score_tile(tile)
    result = first._replace(ice_peak=first.ice_peak + _RESCORED_WEIGHT * (peak - first.ice_peak))
    if not (result.ice_peak >= thresholds.ice_peak and peak > first.ice_peak):
        return result
    maps = [(tile, scores)]
    if tile is not window and max(scores[[0, -1]].max(), scores[:, [0, -1]].max()) >= ZERO_STEP:
        maps.append((window, score_tile(window)[1]))  # otherwise the mask and coverage end at the tile's edge
    return merge_tiles(result, window, maps)


def _select_tile(window: Window, first: Statistics, inside: Mask) -> Window:
    """Return a tile around the peak or, so that no ice is dismissed unseen, the whole window if ice lies outside it."""
    scores = first.ice_scores * inside
    height, width = scores.shape
    row, column = divmod(int(cv2.blur(scores.astype(np.float32), (5, 5)).argmax()), width)
    tile = make_tile(window, (column + 0.5) / width, (row + 0.5) / height, _TILES_PER_SIDE)
    scores[window.get_slices(tile, (width, height))] = 0
    return window if scores.max() >= ZERO_STEP else tile
