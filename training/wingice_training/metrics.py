"""Pixel counts, which are summed first and reduced to ratios last."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice_training.labels import ALLOWED_CLASSES


@dataclass(frozen=True)
class ConfusionCounts:
    """Counts of one class against the rest. A ratio with a denominator of 0 is 1."""

    true_positive: int = 0
    false_positive: int = 0
    false_negative: int = 0
    true_negative: int = 0

    @classmethod
    def from_mask(cls, predicted: Mask, labels: Pixels, *classes: int) -> Self:
        """Count only the pixels whose label decides whether they belong to `classes`."""
        is_member = np.isin(np.arange(3), classes)
        positive, negative = ~(ALLOWED_CLASSES @ ~is_member)[labels], ~(ALLOWED_CLASSES @ is_member)[labels]
        pairs = ((predicted, positive), (predicted, negative), (~predicted, positive), (~predicted, negative))
        return cls(*(int(np.count_nonzero(first & second)) for first, second in pairs))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def positive_count(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def iou(self) -> float:
        return _compute_ratio(self.true_positive, self.false_positive + self.false_negative)

    def compute_paper_metrics(self) -> dict[str, float]:
        """Return equations 3 to 7 of the WID-DeepLabV3+ paper."""
        error_count = self.false_positive + self.false_negative
        return {
            "accuracy": _compute_ratio(self.true_positive + self.true_negative, error_count),
            "iou": self.iou,
            "precision": _compute_ratio(self.true_positive, self.false_positive),
            "recall": _compute_ratio(self.true_positive, self.false_negative),
            "dice": _compute_ratio(2 * self.true_positive, error_count),
        }


def _compute_ratio(correct_count: int, error_count: int) -> float:
    return correct_count / (correct_count + error_count) if correct_count + error_count else 1.0
