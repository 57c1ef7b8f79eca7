"""Loss terms that need whole images. Logits are [N,C,h,w] and labels [N,h,w]."""

import torch
from torch import Tensor
from torch.nn import functional as F

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING
from wingice.segmentation.torch_models.deeplab import CLASS_COUNT, OCCLUSION_CHANNEL, PRESENCE_CHANNEL
from wingice.segmentation.verdict import compute_ice_margin
from wingice_training.labels import AIRFRAME, NOT_ICE, OCCLUDED
from wingice_training.losses import compute_iou_loss, get_allowed_classes

PEAK_SHARE = 0.0002  # of an image, over which the verdict averages the ice margin
_WING_PEAK_SHARE = 0.008
_MIN_PRESENT_SHARE = 0.004


def _compute_peak_loss(margin: Tensor, positive: Tensor, negative: Tensor, share: float) -> Tensor:
    """The highest margins must be positive on the positive pixels or, if there are none, negative elsewhere."""
    top_count = max(round(share * margin[0].numel()), 1)
    positive_count = positive.sum((1, 2))
    is_positive = positive_count > 0
    is_scored = torch.where(is_positive[:, None, None], positive, negative) > 0
    peak = margin.masked_fill(~is_scored, -30).flatten(1).topk(top_count, sorted=False).values.mean(1)
    loss = F.softplus(torch.where(is_positive, 3 - peak, peak + 2))
    return (loss * (~is_positive | (positive_count >= top_count))).mean()


def _get_aircraft_mask(labels: Tensor) -> Tensor:
    return 1 - get_allowed_classes(labels)[:, BACKGROUND] + (labels == AIRFRAME)


def compute_presence_loss(logits: Tensor, labels: Tensor) -> Tensor:
    aircraft = _get_aircraft_mask(labels)
    is_present = aircraft.mean((1, 2)) >= _MIN_PRESENT_SHARE
    possible = aircraft + ((labels == NOT_ICE) | (labels == UNLABELLED))
    is_absent = possible.sum((1, 2)) == 0
    presence = logits[:, PRESENCE_CHANNEL, 0, 0]
    return (F.softplus(-presence) * is_present + 3 * F.softplus(presence) * is_absent).mean()


def compute_verdict_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the loss on what the verdict rules read: ice, wing, a covered lens and an aircraft's presence."""
    allowed, logits = get_allowed_classes(labels), logits.float().contiguous()
    ice_margin = compute_ice_margin(logits, torch)
    ice_loss = _compute_peak_loss(ice_margin, (labels == ICE).float(), 1 - allowed[:, ICE], PEAK_SHARE)

    wing_margin = torch.logaddexp(logits[:, WING], logits[:, ICE]) - logits[:, BACKGROUND]
    wing, background = 1 - allowed[:, BACKGROUND], 1 - torch.maximum(allowed[:, WING], allowed[:, ICE])
    aircraft = _get_aircraft_mask(labels)
    wing_loss = 0.3 * compute_iou_loss(wing_margin.sigmoid(), wing, background)
    wing_loss = wing_loss + 0.08 * _compute_peak_loss(wing_margin, aircraft, background, _WING_PEAK_SHARE)

    occluded = (labels == OCCLUDED).float()
    occlusion_loss = F.binary_cross_entropy_with_logits(logits[:, OCCLUSION_CHANNEL], occluded)
    return 0.25 * ice_loss + wing_loss + occlusion_loss + 0.25 * compute_presence_loss(logits, labels)


def compute_consistency_loss(logits: Tensor) -> Tensor:
    """An image and its mirrored, recoloured copy must get the same scores, even far from any threshold."""
    scores = logits[:, :CLASS_COUNT].float()
    first, second = (scores - scores.mean(1, keepdim=True)).chunk(2)
    return 0.1 * F.smooth_l1_loss(first, second.flip(3))
