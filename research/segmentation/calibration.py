"""Thresholds, chosen on images that the network under them was not trained on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from research.segmentation import benchmark_sets
from research.segmentation.photos import BARE_KINDS, read_rgb
from research.segmentation.sources import Sources
from wingice.imaging.decode import ArrayImage, Pixels
from wingice.registry.manifest import SegmentationManifest, Thresholds
from wingice.segmentation.analysis import preprocess_image
from wingice.segmentation.network import Network
from wingice.segmentation.rescoring import rescore_if_uncertain
from wingice.segmentation.verdict import Statistics

_ICE_PEAKS = np.arange(-2, 5.01, 0.25)
_PRESENCE_LOGITS = np.arange(-4, 4.01, 0.25)
_SPREADS = np.arange(1, 8.01, 0.25)
_MAX_FALSE_ALARM_SHARES = {"general": 0.025, "fast": 0.06}  # of the bare validation images
_MAX_REFUSED_AIRCRAFT_SHARE = 0.1
_MAX_PRESENCE_ALLOWANCE = 3.0
# For each role of an image: the cost of an error in ice, and in presence. A positive cost applies below the
# threshold, and a negative one above it. Ice without a mask is often invisible, so missing it costs less.
_COSTS = {
    "iced": (1.25, 1.0),
    "iced_without_mask": (0.5, 0.3),
    "pasted": (0.2, 0.0),
    "clean": (-1.0, 0.2),
    "skin": (-0.7, 0.2),
    "aircraft": (-0.7, 0.2),
    "wingless": (0.0, -1.0),
}


class Case(NamedTuple):
    fold: int | None  # of the model that scored it
    role: str
    ice_peak: float
    presence_logit: float


def score_images(network: Network, images: Iterable[Pixels]) -> Iterator[Statistics]:
    """Yield the statistics of each image after rescoring, without the tiles that only add ice."""
    manifest = network.manifest
    for rgb in images:
        preprocessed = preprocess_image(ArrayImage(rgb), None, manifest)
        first_input = preprocessed.make_network_input(manifest.thresholds)
        (first,) = network.score_images([first_input])
        yield rescore_if_uncertain(network, preprocessed.image, preprocessed.window, first_input, first)


def _make_cases(network: Network, fold: int | None, role: str, images: Iterable[Pixels]) -> list[Case]:
    return [Case(fold, role, each.ice_peak, each.presence_logit) for each in score_images(network, images)]


def _collect_ice_free_cases(sources: Sources, network: Network, fold: int | None) -> list[Case]:
    share = benchmark_sets.get_fold_slice(fold)
    wingless = list(benchmark_sets.iter_wingless_images(sources, "validation"))[share]
    cases = _make_cases(network, fold, "wingless", wingless)
    for kind in BARE_KINDS:
        paths = benchmark_sets.list_bare_images(sources, kind, "validation")[share]
        cases += _make_cases(network, fold, kind, map(read_rgb, paths))
    return cases


def collect_cases(sources: Sources, model_directory: Path, fold: int) -> list[Case]:
    """Score the fold's photographs, and its share of the validation images, with the model that left it out."""
    network = Network(model_directory)
    cases = _collect_ice_free_cases(sources, network, fold)
    for photo in benchmark_sets.list_scored_photos(sources, fold):
        role = "iced_without_mask" if photo.kind == "iced" and not photo.mask_path else photo.kind
        cases += _make_cases(network, fold, role, [photo.rgb])
    for kind in BARE_KINDS:
        pasted = benchmark_sets.iter_pasted_images(sources, kind, "validation", fold)
        cases += _make_cases(network, fold, "pasted", pasted)
    return cases


def _select_threshold(
    values: NDArray[np.float64], costs: NDArray[np.float64], candidates: Iterable[float]
) -> float:
    """Errors are counted with a sigmoid, which puts the threshold in the middle of a gap, not at its edge."""

    def compute_cost(threshold: float) -> float:
        return float(np.abs(costs) @ (1 / (1 + np.exp(2 * np.sign(costs) * (values - threshold)))))

    return float(min(candidates, key=compute_cost))


def _select_presence_logit(cases: Sequence[Case]) -> float:
    """Whole aircraft are few among the cases and score lowest, so their refusals have a limit of their own."""
    logits, costs = np.array([(case.presence_logit, _COSTS[case.role][1]) for case in cases]).T
    aircraft = [case.presence_logit for case in cases if case.role == "aircraft"]
    max_logit = np.quantile(aircraft or [np.inf], _MAX_REFUSED_AIRCRAFT_SHARE, method="lower")
    return _select_threshold(logits, costs, np.unique(np.minimum(_PRESENCE_LOGITS, max_logit).round(2)))


def _set_presence_thresholds(thresholds: Thresholds, cases: Sequence[Case]) -> None:
    """Requires `thresholds.ice_peak`. The allowance admits no wingless case that the minimum refuses."""
    thresholds.min_presence_logit = minimum = _select_presence_logit(cases)
    gaps = [
        minimum - case.presence_logit
        for case in cases
        if case.role == "wingless" and case.ice_peak >= thresholds.ice_peak and case.presence_logit < minimum
    ]
    thresholds.iced_presence_allowance = min(
        [_MAX_PRESENCE_ALLOWANCE, *(math.ceil(4 * gap - 1) / 4 for gap in gaps)]
    )


def select_thresholds(cases: Sequence[Case], thresholds: Thresholds) -> Thresholds:
    peaks, ice_costs = np.array([(case.ice_peak, _COSTS[case.role][0]) for case in cases]).T
    ice_peak = _select_threshold(peaks, ice_costs, _ICE_PEAKS)
    margins = (np.sign(ice_costs) * (peaks - ice_peak))[ice_costs != 0]
    spread = min(_SPREADS, key=lambda spread: float(np.logaddexp(0, -margins / spread).sum()))
    selected = thresholds.model_copy(update={"ice_peak": ice_peak, "peak_spread": float(spread)})
    _set_presence_thresholds(selected, cases)
    return selected


def write_thresholds(model_directory: Path, cases: Sequence[Case]) -> None:
    manifest = SegmentationManifest.read(model_directory)
    manifest.thresholds = select_thresholds(cases, manifest.thresholds)
    manifest.write(model_directory)


def calibrate_continued_model(sources: Sources, model_directory: Path) -> None:
    """No iced photograph is held out, so raise `ice_peak` only as far as the false alarm limit requires."""
    network = Network(model_directory)
    cases, manifest = _collect_ice_free_cases(sources, network, None), network.manifest
    bare_peaks = np.array([case.ice_peak for case in cases if case.role in BARE_KINDS])
    max_false_alarm_share = _MAX_FALSE_ALARM_SHARES[manifest.name]
    candidates = _ICE_PEAKS[manifest.thresholds.ice_peak <= _ICE_PEAKS]
    ice_peak = next(
        (peak for peak in candidates if (bare_peaks >= peak).mean() <= max_false_alarm_share), candidates[-1]
    )
    manifest.thresholds.ice_peak = float(ice_peak)
    _set_presence_thresholds(manifest.thresholds, cases)
    manifest.write(model_directory)
