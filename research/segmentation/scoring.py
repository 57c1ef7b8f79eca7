"""Scores as served: through the product's own decoding, both passes and the verdict rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from research.segmentation import benchmark_sets
from research.segmentation.photos import BARE_KINDS, Photo
from research.segmentation.sources import Sources
from wingice.domain.assessment import ICE, WING, Segmentation
from wingice.imaging.decode import ArrayImage, Pixels
from wingice.imaging.encode import Mask
from wingice.segmentation.analysis import analyse_image
from wingice.segmentation.network import Network
from wingice_training.metrics import ConfusionCounts


class Prediction(NamedTuple):
    result: Segmentation
    ice: Mask
    wing: Mask  # iced or not

    @property
    def is_ice_detected(self) -> bool:
        return self.result.verdict == "ice_detected"


type ScoredPhoto = tuple[Photo, Prediction]


def predict_image(network: Network, image: bytes | Pixels) -> Prediction:
    analysis = analyse_image(network, image if isinstance(image, bytes) else ArrayImage(image))
    return Prediction(analysis.result, analysis.get_ice_mask(), analysis.get_wing_mask())


def count_verdicts(network: Network, images: Iterable[bytes | Pixels]) -> Counter[str]:
    return Counter(predict_image(network, image).result.verdict for image in images)


def score_fold(sources: Sources, model_directory: Path, fold: int) -> list[ScoredPhoto]:
    network, photos = Network(model_directory), benchmark_sets.list_scored_photos(sources, fold)
    return [(photo, predict_image(network, photo.path.read_bytes())) for photo in photos]


def score_ice_free_tests(sources: Sources, model_directory: Path) -> dict[str, Counter[str]]:
    network = Network(model_directory)
    paths = {kind: benchmark_sets.list_bare_images(sources, kind, "test") for kind in BARE_KINDS}
    counts = {kind: count_verdicts(network, map(Path.read_bytes, paths[kind])) for kind in BARE_KINDS}
    counts["wingless"] = count_verdicts(network, benchmark_sets.iter_wingless_images(sources, "test"))
    return counts


def score_pasted_tests(sources: Sources, model_directory: Path, fold: int | None) -> dict[str, Counter[str]]:
    network = Network(model_directory)
    images = {kind: benchmark_sets.iter_pasted_images(sources, kind, "test", fold) for kind in BARE_KINDS}
    donors = "reserved" if fold is None else "pasted"
    return {f"{kind}_with_{donors}_ice": count_verdicts(network, images[kind]) for kind in BARE_KINDS}


def summarise_scores(scored: Sequence[ScoredPhoto]) -> dict[str, float]:
    """Return means over images and counts of images. `cannot_assess` has a blank mask, so its ice IoU is 0."""
    masked = [(photo.mask, photo.kind, prediction) for photo, prediction in scored if photo.mask is not None]
    iced = [(mask, prediction) for mask, kind, prediction in masked if kind == "iced"]
    unmasked = [prediction for photo, prediction in scored if photo.kind == "iced" and photo.mask is None]
    clean = [prediction for photo, prediction in scored if photo.kind == "clean"]
    count = ConfusionCounts.from_mask
    ious = {
        "ice_iou": [count(prediction.ice, mask, ICE).iou for mask, prediction in iced],
        "wing_iou": [count(prediction.wing, mask, WING, ICE).iou for mask, _, prediction in masked],
    }
    return {name: round(fmean(values), 3) for name, values in ious.items() if values} | {
        "found": sum(prediction.is_ice_detected for _, prediction in iced),
        "iced": len(iced),
        "false_alarms": sum(prediction.is_ice_detected for prediction in clean),
        "ice_free_not_assessed": sum(prediction.result.verdict == "cannot_assess" for prediction in clean),
        "ice_free": len(clean),
        "found_without_mask": sum(prediction.is_ice_detected for prediction in unmasked),
        "iced_without_mask": len(unmasked),
    }
