"""The figures of the model cards on altered photographs and on generated images."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
import simplejpeg

from research.segmentation import views
from research.segmentation.photos import Photo
from research.segmentation.scoring import count_verdicts, predict_image
from wingice import synth
from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.window import resize_image
from wingice.segmentation.network import Network
from wingice_training.labels import OCCLUDED
from wingice_training.metrics import ConfusionCounts

type Figures = dict[str, Any]
type Alteration = Callable[[Pixels], Pixels | bytes]

_FRAME_SIZE = (960, 540)


def _change_exposure(rgb: Pixels, stops: float) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(rgb, alpha=2 ** (stops / 2.2)), np.uint8)


HARMLESS_ALTERATIONS: dict[str, Alteration] = {
    "greyed": views.convert_to_grey,
    "mirrored": lambda rgb: rgb[:, ::-1].copy(),
    "jpeg_60": lambda rgb: bytes(simplejpeg.encode_jpeg(rgb.copy(), 60, colorsubsampling="420")),
    "stop_more": lambda rgb: _change_exposure(rgb, 1),
    "stop_less": lambda rgb: _change_exposure(rgb, -1),
    "half_size": lambda rgb: resize_image(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2)),
}
DEGRADATIONS: dict[str, Alteration] = {
    "fogged": lambda rgb: np.asarray(cv2.convertScaleAbs(rgb, alpha=0.12, beta=175), np.uint8),
    "blurred": lambda rgb: np.asarray(cv2.GaussianBlur(rgb, (0, 0), max(rgb.shape) / 70), np.uint8),
}


def count_verdict_changes(network: Network, photos: Iterable[Photo]) -> Counter[str]:
    """Count the verdicts that each harmless alteration changes, and the degraded images that still get one."""
    counts: Counter[str] = Counter()
    for photo in photos:
        original = predict_image(network, photo.rgb).result.verdict
        for name, alter in HARMLESS_ALTERATIONS.items():
            counts[name] += predict_image(network, alter(photo.rgb)).result.verdict != original
        for name, alter in DEGRADATIONS.items():
            if (verdict := predict_image(network, alter(photo.rgb)).result.verdict) != "cannot_assess":
                counts[f"{name}_{verdict}"] += 1
    return counts


def count_occluded_verdicts(network: Network, photos: Iterable[Photo]) -> Counter[str]:
    """Count the results for photographs with a drawn occluder over a quarter of the frame or more."""
    counts: Counter[str] = Counter()
    for index, photo in enumerate(photos):
        rgb, labels = views.occlude_lens(photo.rgb, photo.labels, np.random.default_rng(index))
        if (labels == OCCLUDED).mean() >= 0.25:
            result = predict_image(network, rgb).result
            counts[f"{photo.kind}_{(*result.reasons, result.verdict)[0]}"] += 1
    return counts


def score_tunnel_runs(network: Network, view: str, run_count: int = 20) -> Figures:
    """Score generated runs that were never trained on: an ice-free frame, then five of growing ice."""
    counts, ice_free_frames = ConfusionCounts(), []
    for seed in range(run_count):
        run = synth.Sequence(seed, _FRAME_SIZE, view)
        ice_free_frames.append(run.frame(0).rgb)
        for index in range(1, 6):
            frame = run.frame(index / 5, index)
            counts += ConfusionCounts.from_mask(predict_image(network, frame.rgb).ice, frame.labels, ICE)
    return {"ice_iou": round(counts.iou, 3), "ice_free": count_verdicts(network, ice_free_frames)}


def score_generated_stills(network: Network, count_per_kind: int = 20) -> Figures:
    """Return detections and pooled ice IoU by kind of ice, on generated images that were never trained on."""
    figures: Figures = {}
    for kind in synth.ICE_KINDS:
        images = (synth.picture(seed, (640, 480), ice=kind) for seed in range(count_per_kind))
        scored = [(image, predict_image(network, image.rgb)) for image in images if ICE in image.labels]
        counts = (
            ConfusionCounts.from_mask(prediction.ice, image.labels, ICE) for image, prediction in scored
        )
        found_count = sum(prediction.is_ice_detected for _, prediction in scored)
        figures[kind] = {
            "ice_iou": round(sum(counts, ConfusionCounts()).iou, 2),
            "found": f"{found_count}/{len(scored)}",
        }
    ice_free = (synth.picture(seed, ice="none").rgb for seed in range(5 * count_per_kind))
    return figures | {"none": count_verdicts(network, ice_free)}
