"""The second pass: the same network on magnified tiles, for ice that is too small for the first pass.

Tiles can only add ice, and only on the wing that the first pass found. `Refinement` bounds their number.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from wingice.domain.flight import Point
from wingice.imaging.decode import SourceImage
from wingice.imaging.window import ZERO_STEP, Window
from wingice.segmentation.scoring import OUTPUT_STRIDE, NetworkInput, Scorer
from wingice.segmentation.tile_maps import crop_mask, locate_peak, merge_tiles, read_tiles
from wingice.segmentation.tiling import get_detail_input_size, plan_detail_tiles, plan_tiles
from wingice.segmentation.verdict import Statistics, get_peak_count, is_wing_visible

_WING_MARGIN = 0.02  # of the longer side: ice protrudes from the wing's outline


def refine_statistics(
    scorer: Scorer,
    image: SourceImage,
    window: Window,
    first_input: NetworkInput,
    first: Statistics,
    focus: Sequence[Point] = (),
) -> Statistics:
    """Return `first` merged with the second pass, or `first` itself if no second pass applies."""
    manifest, result = scorer.manifest, first
    thresholds, settings = manifest.thresholds, manifest.get_refinement()
    if not first.ice_peak < thresholds.ice_peak or not is_wing_visible(first, thresholds):
        return first
    side = 2 * round(_WING_MARGIN * max(first.wing_scores.shape)) + 1
    dilated = cv2.dilate((first.wing_scores >= ZERO_STEP).view(np.uint8), np.ones((side, side), np.uint8))
    wing = (dilated > 0) & first_input.inside
    input_size = first_input.pixels.shape[1], first_input.pixels.shape[0]

    def score_tiles(tiles: Sequence[Window], size: tuple[int, int], peak_offset: float) -> list[Point]:
        """Merge the tiles into `result`, and return the positions of their uncertain peaks, highest first."""
        nonlocal result
        if not tiles:
            return []
        grid = size[0] // OUTPUT_STRIDE, size[1] // OUTPUT_STRIDE
        peak_count = get_peak_count(grid[0] * grid[1], thresholds.peak_share)
        inputs = [
            NetworkInput(pixels, crop_mask(wing, window, tile, grid), peak_count)
            for tile, pixels in zip(tiles, read_tiles(image, tiles, size), strict=True)
        ]
        scored = scorer.score_images(inputs)
        peaks = np.array([statistics.ice_peak for statistics in scored])
        maps = [(tile, scored[index].ice_scores * inputs[index].inside) for index, tile in enumerate(tiles)]
        result = result._replace(
            ice_peak=float((peaks - peak_offset).max(initial=result.ice_peak))
        )  # keeps NaN
        if result.ice_peak >= thresholds.ice_peak:
            indices = np.flatnonzero(peaks - peak_offset >= thresholds.ice_peak)
            result = merge_tiles(result, window, [maps[index] for index in indices])
        min_peak = thresholds.ice_peak - settings.uncertain_margin
        return [locate_peak(*maps[index]) for index in np.argsort(-peaks) if peaks[index] >= min_peak]

    covering_tiles = plan_tiles(window, input_size, first, first_input.inside, manifest)
    candidates = score_tiles(covering_tiles, input_size, settings.ice_peak_offset)
    if result.ice_peak < thresholds.ice_peak:
        detail_tiles = plan_detail_tiles(window, first_input.pixels, wing, [*focus, *candidates], manifest)
        score_tiles(detail_tiles, get_detail_input_size(manifest), settings.detail_ice_peak_offset)
    return result
