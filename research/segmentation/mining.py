"""Hard-example mining, for training on a CPU: scoring an image costs a fraction of training on it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from research.segmentation.dataset import compute_model_size
from research.segmentation.losses import compute_verdict_loss
from wingice.domain.assessment import BACKGROUND, ICE
from wingice.imaging.window import resize_image
from wingice.segmentation.network import Network
from wingice.segmentation.scoring import OUTPUT_STRIDE
from wingice.segmentation.verdict import compute_ice_margin
from wingice_training.examples import Batch, BatchSampler
from wingice_training.losses import get_allowed_classes
from wingice_training.views import View, resize_labels

CROP_SIDE_PX = 320  # of a stored image
_WHOLE_IMAGE_SHARE = 0.2  # of the batches; the presence logit and the wing's outline need the whole scene
_LOSS_RANGE = (
    0.1,
    1.0,
)  # of a candidate's weight: easy images still occur, and mislabelled ones do not dominate
_FALSE_PEAK_MARGIN = -3.0  # most ice-free images peak near -5
_ICE_CENTRED_SHARE = 0.7  # of the crops of iced images without a false peak


class _Candidate(NamedTuple):
    view: View
    weight: float
    false_margins: Tensor  # the ice margin where the labels exclude ice, on the grid of the logits


def _score_candidate(network: Network, view: View) -> _Candidate:
    rgb, labels = view
    height, width = compute_model_size(labels.shape[0], labels.shape[1], network.manifest.preprocessing)
    logits = torch.from_numpy(network.run(resize_image(rgb, (width, height))[None]))
    grid_labels = torch.from_numpy(resize_labels(labels, (width // OUTPUT_STRIDE, height // OUTPUT_STRIDE)))[
        None
    ]
    weight = float(compute_verdict_loss(logits, grid_labels).clamp(*_LOSS_RANGE))
    may_be_ice = F.max_pool2d(get_allowed_classes(grid_labels)[:, ICE], (1, 9), 1, (0, 4))
    may_be_ice = F.max_pool2d(may_be_ice, (9, 1), 1, (4, 0))
    return _Candidate(view, weight, compute_ice_margin(logits, torch).masked_fill(may_be_ice > 0, -30)[0])


def _choose_centre(candidate: _Candidate, rng: np.random.Generator) -> tuple[int, int]:
    """Return a pixel of a false peak, else of ice, else preferably a rough one of the aircraft."""
    margins = candidate.false_margins.numpy()
    height, width = margins.shape
    rgb, labels = (
        resize_image(candidate.view[0], (width, height)),
        resize_labels(candidate.view[1], (width, height)),
    )
    is_iced = ICE in labels
    if margins.max() > _FALSE_PEAK_MARGIN and (not is_iced or rng.random() < 0.4):
        weights = np.exp(margins - margins.max(), dtype=np.float64) ** 2
    elif is_iced and rng.random() < _ICE_CENTRED_SHARE:
        weights = (labels == ICE).astype(np.float64)
    else:
        roughness = np.sqrt(np.maximum(cv2.cornerMinEigenVal(rgb[..., 1], 5), 0), dtype=np.float64)
        weights = (roughness + 1e-3) * np.where(labels == BACKGROUND, 0.05, 1)
    row, column = divmod(int(rng.choice(weights.size, p=weights.ravel() / weights.sum())), width)
    scale = len(candidate.view[1]) / height
    return round(row * scale), round(column * scale)


def _crop_randomly(candidate: _Candidate, rng: np.random.Generator) -> View:
    rgb, labels = candidate.view
    corner = np.add(_choose_centre(candidate, rng), CROP_SIDE_PX * (rng.uniform(-0.3, 0.3, 2) - 0.5))
    top, left = np.clip(corner, 0, np.subtract(labels.shape, CROP_SIDE_PX)).astype(int)
    box = np.s_[top : top + CROP_SIDE_PX, left : left + CROP_SIDE_PX]
    return (rgb[box].swapaxes(0, 1), labels[box].T) if rng.random() < 0.15 else (rgb[box], labels[box])


@dataclass(frozen=True)
class HardExampleSampler:
    """A BatchSampler that keeps `batch_size` of each batch of stored images, by the loss of `network` on them.

    Most batches are square crops. A batch of whole images is half as long.
    """

    sample_candidates: BatchSampler
    network: Network
    batch_size: int

    def __call__(self, rng: np.random.Generator) -> Batch:
        stored, is_whole = self.sample_candidates(rng), rng.random() < _WHOLE_IMAGE_SHARE
        step = 2 if is_whole else 1
        views = zip(stored.pixels.numpy()[::step], stored.labels.numpy()[::step], strict=True)
        candidates = [_score_candidate(self.network, view) for view in views]
        weights = np.array([candidate.weight for candidate in candidates])
        indices = rng.choice(len(candidates), self.batch_size // step, False, weights / weights.sum())
        chosen = [candidates[index] for index in indices]
        pixels, labels = zip(
            *(each.view if is_whole else _crop_randomly(each, rng) for each in chosen), strict=True
        )
        return Batch(torch.from_numpy(np.stack(pixels)), torch.from_numpy(np.stack(labels)), None)
