"""Partial labels, which allow more than one class, in addition to those of `wingice.domain.assessment`."""

import numpy as np

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING

NOT_ICE = 3  # background or wing: an ice-free image without a mask, or labels of ice alone
WING_OR_ICE = 4
OCCLUDED = 5  # behind something on the lens, which counts as background
AIRFRAME = 6  # NOT_ICE, on an aircraft: some of these pixels are wing

# For each label, the classes that a pixel may have.
ALLOWED_CLASSES = np.ones((UNLABELLED + 1, 3), np.bool_)
ALLOWED_CLASSES[[BACKGROUND, WING, ICE]] = np.eye(3, dtype=np.bool_)
ALLOWED_CLASSES[[NOT_ICE, AIRFRAME], ICE] = ALLOWED_CLASSES[WING_OR_ICE, BACKGROUND] = False
ALLOWED_CLASSES[OCCLUDED] = ALLOWED_CLASSES[BACKGROUND]
