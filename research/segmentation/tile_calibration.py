"""Thresholds of the second pass, chosen on bare validation photographs that are enlarged to 4K."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from research.segmentation.benchmark_sets import list_bare_images
from research.segmentation.photos import read_rgb
from research.segmentation.sources import Sources
from wingice.imaging.decode import ArrayImage
from wingice.registry.manifest import SegmentationManifest
from wingice.segmentation.analysis import analyse_image
from wingice.segmentation.network import Network
from wingice.segmentation.scoring import NetworkInput
from wingice.segmentation.tiling import get_detail_input_size
from wingice.segmentation.verdict import Statistics

_AREA_PX = 3840 * 2160
_SKIN_INTERVAL = 3  # one in this many validation close-ups is used
_MAX_FALSE_ALARM_SHARE = 0.03  # of the images, for each size of tile
_MIN_OFFSET = 2.5  # an enlarged photograph lacks the fine detail of a real 4K frame
_OFFSET_STEP = 0.25


class _PeakRecorder:
    """A `Scorer` whose tiles never detect ice. It records the highest peak of each call, by setting."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.peaks: dict[str, list[float]] = {"ice_peak_offset": [], "detail_ice_peak_offset": []}
        refinement = network.manifest.refinement.model_copy(update=dict.fromkeys(self.peaks, math.inf))
        self.manifest = network.manifest.model_copy(update={"refinement": refinement})

    def score_images(self, inputs: Sequence[NetworkInput]) -> list[Statistics]:
        results = self._network.score_images(inputs)
        if inputs[0].mask_size is None:  # only the first pass has one
            is_detail = inputs[0].pixels.shape[1::-1] == get_detail_input_size(self.manifest)
            setting = "detail_ice_peak_offset" if is_detail else "ice_peak_offset"
            self.peaks[setting].append(max(result.ice_peak for result in results))
        return results


def select_offset(peaks: Sequence[float], ice_peak: float) -> float:
    """Return the lowest offset from `ice_peak` that at most _MAX_FALSE_ALARM_SHARE of `peaks` reach."""
    highest_excluded = sorted(peaks, reverse=True)[int(_MAX_FALSE_ALARM_SHARE * len(peaks))]
    return max((math.floor((highest_excluded - ice_peak) / _OFFSET_STEP) + 1) * _OFFSET_STEP, _MIN_OFFSET)


def calibrate_tiles(sources: Sources, model_directory: Path) -> None:
    """Requires the first pass's thresholds."""
    recorder = _PeakRecorder(Network(model_directory))
    paths = list_bare_images(sources, "aircraft", "validation")
    for rgb in map(read_rgb, paths + list_bare_images(sources, "skin", "validation")[::_SKIN_INTERVAL]):
        scale = math.sqrt(_AREA_PX / rgb[..., 0].size)
        enlarged = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        analyse_image(recorder, ArrayImage(np.asarray(enlarged, np.uint8)))
    manifest = SegmentationManifest.read(model_directory)
    offsets = {
        name: select_offset(peaks, manifest.thresholds.ice_peak) for name, peaks in recorder.peaks.items()
    }
    manifest.refinement = manifest.refinement.model_copy(update=offsets)
    manifest.write(model_directory)
