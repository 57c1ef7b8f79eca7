"""Wing labels, predicted by a model, for images whose labels have none."""

import cv2
import numpy as np

from wingice.domain.assessment import BACKGROUND, WING
from wingice.imaging.decode import ArrayImage, Pixels
from wingice.imaging.encode import Mask
from wingice.video.observer import Observer
from wingice.video.thickness import snap_mask_to_edges
from wingice_training.labels import NOT_ICE

_MIN_COMPONENT_SHARE = 0.1  # of the largest component's area; smaller ones are discarded


def find_wing(observer: Observer, rgb: Pixels) -> Mask:
    """Return the majority of three predictions: unchanged, mirrored and white-balanced. It may be empty."""
    balanced = np.asarray(cv2.transform(rgb, np.diag(120 / (rgb[::4, ::4].mean(axis=(0, 1)) + 10))), np.uint8)
    masks = []
    for pixels, step in ((rgb, 1), (rgb[:, ::-1].copy(), -1), (balanced, 1)):
        observation = observer(ArrayImage(pixels))
        if set(observation.result.reasons) <= {"blurred"}:  # a soft image may hide ice, but not a wing
            masks.append(observation.wing[:, ::step])
    if not masks:
        return np.zeros(rgb.shape[:2], np.bool_)
    majority = cv2.medianBlur((np.mean(masks, axis=0) >= 0.5).astype(np.uint8), 5)
    contours, _ = cv2.findContours(majority, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(map(cv2.contourArea, contours), default=0)
    components = [
        contour for contour in contours if cv2.contourArea(contour) > _MIN_COMPONENT_SHARE * largest
    ]
    return snap_mask_to_edges(
        rgb, cv2.drawContours(np.zeros_like(majority), components, -1, 1, cv2.FILLED) > 0
    )


def fill_wing_labels(labels: Pixels, observer: Observer, rgb: Pixels) -> Pixels:
    """Replace NOT_ICE with the predicted class, or training on ice alone would let wing and coverage drift."""
    is_ambiguous = labels == NOT_ICE
    if not is_ambiguous.any():
        return labels
    observation, filled = observer(ArrayImage(rgb)), labels.copy()
    if observation.result.verdict != "cannot_assess":
        filled[is_ambiguous & observation.wing & ~observation.ice] = WING
        filled[is_ambiguous & ~observation.wing] = BACKGROUND
    return filled
