"""The verdict rules: class logits to statistics, on NumPy or torch, and statistics to a verdict."""

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from wingice.domain.assessment import BACKGROUND, ICE, WING, Reason, Verdict
from wingice.errors import WingiceError
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask, PackedMask
from wingice.imaging.quality import find_quality_defects
from wingice.imaging.window import Scores, quantise_scores
from wingice.registry.manifest import Thresholds

type Tensor = Any  # a NumPy array or a torch tensor

_MAX_CONFIDENCE = 0.99  # calibration on about 100 photographs cannot support more
_MASK_DEPTH_LOGITS = 1.5  # the mask of faint ice extends this far below its peak, so it is never empty
_OBSTRUCTION = 3  # index of the optional channel that scores a covered lens
_PRESENCE = 4  # index of the optional constant channel that scores any aircraft surface in the image
_MAX_OBSTRUCTED_SHARE = 0.15


class Statistics(NamedTuple):
    """Everything that the verdict and the masks need from one network pass over one image."""

    ice_peak: float  # NaN if any logit is not finite
    wing_share: float  # of the region
    obstructed_share: float
    presence_logit: float  # infinite if the network has no such channel
    ice_scores: Pixels  # quantised logits; ZERO_STEP and above is ice
    wing_scores: Pixels  # the same for the wing, iced or not
    confident_wing: Mask
    packed_ice: PackedMask | None = None  # the full-size ice mask, if a device has already computed it


class Decision(NamedTuple):
    verdict: Verdict
    reasons: list[Reason]
    confidence: float | None


def compute_ice_margin(logits: Tensor, xp: ModuleType = np) -> Tensor:
    """Return the ice logit minus the larger of the other classes', for logits [..., C, h, w]."""
    return logits[..., ICE, :, :] - xp.maximum(logits[..., BACKGROUND, :, :], logits[..., WING, :, :])


def get_peak_count(cell_count: int, peak_share: float) -> int:
    """Return how many cells the peak averages, so that a small confident patch scores like a large one."""
    return max(round(peak_share * cell_count), 1)


def compute_ice_peak(margin: Scores, peak_share: float) -> float:
    """Return the mean of the largest `peak_share` of the values in `margin`."""
    if not margin.size:
        return -math.inf
    return float(_select_largest(margin.reshape(1, -1), get_peak_count(margin.size, peak_share)).mean())


def compute_batch_statistics(
    logits: Tensor,
    inside: Tensor,
    peak_counts: Tensor,
    thresholds: Thresholds,
    xp: ModuleType,
    select_largest: Callable[[Tensor, int], Tensor],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the four scalar fields of `Statistics` as [N, 4], followed by its three maps as [N, h, w].

    `logits` is [N, C, h, w], `inside` is the [N, h, w] mask of cells to judge, and `peak_counts` is [N].
    `xp` is numpy or torch; `select_largest(rows, k)` returns each row's k largest values in descending order.
    No operation reads a value on the host, so a CUDA graph can capture this function.
    """
    margin = compute_ice_margin(logits, xp)
    candidates = xp.where(inside, margin, xp.full_like(margin, -math.inf)).reshape(len(logits), -1)
    largest = select_largest(candidates, get_peak_count(candidates.shape[1], thresholds.peak_share))
    is_counted = xp.arange(largest.shape[1], device=largest.device) < peak_counts[:, None]
    peak = xp.where(is_counted, largest, xp.zeros_like(largest)).sum(1) / is_counted.sum(
        1, dtype=largest.dtype
    )

    bias = xp.clip(_MASK_DEPTH_LOGITS - peak, thresholds.ice_bias, None)
    bias = xp.where(peak >= thresholds.ice_peak, bias, xp.zeros_like(bias))[:, None, None]
    wing = xp.maximum(logits[:, ICE] + bias, logits[:, WING]) - logits[:, BACKGROUND]
    confident_wing = (wing > thresholds.sure_wing_logit) & inside

    def count_cells(mask: Tensor) -> Tensor:
        return mask.sum((1, 2), dtype=xp.int32)

    area = xp.clip(count_cells(inside), 1, None)
    has_obstruction_channel = logits.shape[1] > _OBSTRUCTION
    obstructed = count_cells((logits[:, _OBSTRUCTION] > 0) & inside) if has_obstruction_channel else 0 * area
    presence = logits[:, _PRESENCE, 0, 0] if logits.shape[1] > _PRESENCE else xp.full_like(peak, math.inf)
    # An overflow must not read as an image without ice.
    peak = xp.where(xp.isfinite(logits.sum((1, 2, 3))), peak, xp.full_like(peak, math.nan))
    scalars = xp.stack([peak, count_cells(confident_wing) / area, obstructed / area, presence], 1)
    return scalars, quantise_scores(margin + bias, xp), quantise_scores(wing, xp), confident_wing


def compute_statistics(logits: Scores, inside: Mask, peak_count: int, thresholds: Thresholds) -> Statistics:
    """Return the statistics of one image's logits [C, h, w] on the host."""
    with np.errstate(invalid="ignore", over="ignore"):
        scalars, *maps = compute_batch_statistics(
            logits[None], inside[None], np.array([peak_count], np.float32), thresholds, np, _select_largest
        )
    return select_statistics(scalars, maps, 0)


def select_statistics(scalars: Tensor, maps: Sequence[Tensor], index: int) -> Statistics:
    """Return row `index` of the outputs of `compute_batch_statistics`, given as NumPy arrays."""
    return Statistics(*scalars[index].tolist(), *(batch[index] for batch in maps))


def is_wing_visible(statistics: Statistics, thresholds: Thresholds) -> bool:
    """Return whether the image shows any wing, even one too small to assess."""
    minimum = thresholds.min_presence_logit
    allowance = thresholds.iced_presence_allowance if statistics.ice_peak >= thresholds.ice_peak else 0
    is_present = minimum is None or statistics.presence_logit >= minimum - allowance
    return is_present and statistics.wing_share >= thresholds.no_wing_share


def decide_verdict(statistics: Statistics, pixels: Pixels, inside: Mask, thresholds: Thresholds) -> Decision:
    """`pixels` is the network's input, and `inside` the mask of its region at any size."""
    peak = statistics.ice_peak
    if math.isnan(peak):
        raise WingiceError("The segmentation network returned logits that are not finite numbers.")
    is_detected = peak >= thresholds.ice_peak
    is_obvious = peak >= thresholds.plain_ice_peak and is_wing_visible(statistics, thresholds)
    if not (is_detected and is_obvious) and (
        reasons := _find_rejection_reasons(statistics, pixels, inside, thresholds, is_detected)
    ):
        return Decision("cannot_assess", reasons, None)
    confidence = 1 / (1 + math.exp(-abs(peak - thresholds.ice_peak) / thresholds.peak_spread))
    verdict: Verdict = "ice_detected" if is_detected else "no_ice_seen"
    return Decision(verdict, [], round(min(confidence, _MAX_CONFIDENCE), 3))


def _find_rejection_reasons(
    statistics: Statistics, pixels: Pixels, inside: Mask, thresholds: Thresholds, is_detected: bool
) -> list[Reason]:
    is_visible = is_wing_visible(statistics, thresholds)
    has_wing = is_visible and statistics.wing_share >= thresholds.min_wing_share
    if reasons := find_quality_defects(pixels, inside, statistics.confident_wing if has_wing else None):
        return reasons
    # Ice on the visible part is reported; the absence of ice cannot be reported for a hidden part.
    if statistics.obstructed_share >= _MAX_OBSTRUCTED_SHARE and not (is_detected and has_wing):
        return ["obstructed"]
    if has_wing:
        return []
    return ["wing_too_small" if is_visible else "no_wing"]


def _select_largest(rows: Scores, count: int) -> Scores:
    return np.sort(np.partition(rows, -count)[:, -count:])[:, ::-1]
