"""A tiny model and images that it learns in a few steps."""

import numpy as np

from wingice.domain.assessment import ICE, WING
from wingice.registry.manifest import Architecture, Preprocessing, SegmentationManifest

SMALL_MANIFEST = SegmentationManifest(
    name="small",
    files={},
    data=[],
    command="pytest",
    seed=0,
    architecture=Architecture(backbone="mobilenet_small"),
    preprocessing=Preprocessing(pixels=64 * 48, multiple=16),
)


def draw_stripes(row):
    """Return a grey wing with a white band of ice under a black sky, and its labels."""
    labels = np.zeros((48, 64), np.uint8)
    labels[row:], labels[row : row + 12] = WING, ICE
    return np.repeat(labels[..., None] * 120, 3, 2), labels
