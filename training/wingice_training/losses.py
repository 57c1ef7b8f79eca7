"""The segmentation loss. Logits are [N,C,h,w] and labels [N,h,w]."""

import functools

import torch
from torch import Tensor

from wingice.domain.assessment import ICE
from wingice.segmentation.torch_models.deeplab import CLASS_COUNT
from wingice_training.labels import ALLOWED_CLASSES

_CROSS_ENTROPY_WEIGHT = 1.5
_UNION_OFFSET = 0.004  # share of the image added to the union, so that a small false positive costs little


@functools.cache
def _get_allowed_table(device: torch.device) -> Tensor:
    return torch.from_numpy(ALLOWED_CLASSES.T).float().contiguous().to(device)


def get_allowed_classes(labels: Tensor) -> Tensor:
    """Return [N,3,h,w]: 1 for each class that a pixel may have."""
    return _get_allowed_table(labels.device)[:, labels.int()].transpose(0, 1)


def compute_iou_loss(probability: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Return the mean over images of 1 - soft IoU. Pixels that are neither positive nor negative are ignored."""
    false_negative = ((1 - probability) * positive).mean((1, 2))
    false_positive = (probability * negative).mean((1, 2))
    union = positive.mean((1, 2)) + false_positive + _UNION_OFFSET
    return ((false_negative + false_positive) / union).mean()


def compute_segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return cross-entropy over the classes that each label allows, plus each image's own ice IoU loss.

    The second term gives a thin ridge in one image the same weight as heavy ice in another.
    """
    allowed = get_allowed_classes(labels)
    probabilities = logits[:, :CLASS_COUNT].float().contiguous().softmax(1)
    cross_entropy = -((probabilities * allowed).sum(1) + 1e-6).log().mean()
    iou_loss = compute_iou_loss(probabilities[:, ICE], (labels == ICE).float(), 1 - allowed[:, ICE])
    return _CROSS_ENTROPY_WEIGHT * cross_entropy + iou_loss
