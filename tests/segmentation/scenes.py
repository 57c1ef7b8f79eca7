"""Scenes and a network for the model that scores by brightness."""

import numpy as np

from wingice.imaging.decode import ArrayImage
from wingice.registry.manifest import Refinement, Thresholds
from wingice.segmentation.network import Network


class CountingNetwork(Network):
    def __init__(self, directory, **refinement):
        super().__init__(directory)
        settings = self.manifest.preprocessing.model_copy(update={"pixels": 768 * 448, "multiple": 32})
        self.manifest = self.manifest.model_copy(
            update={
                "preprocessing": settings,
                "thresholds": Thresholds(peak_share=0.0002),
                "refinement": Refinement(**{"max_detail_tiles": 0, "ice_peak_offset": 1} | refinement),
            }
        )
        self.pass_count = 0

    def score_images(self, inputs):
        self.pass_count += len(inputs)
        return super().score_images(inputs)


def make_scene(width=3840, height=2160, ice_at=None, ice_side_px=26, wing_top=0.2):
    """A grey wing with sharp dark rivets below a dark sky. 26 px of ice averages to grey in the first pass."""
    pixels = np.full((height, width, 3), 20, np.uint8)
    pixels[round(wing_top * height) :] = 130
    rivets = (np.arange(height) % 200 < 24)[:, None] & (np.arange(width) % 200 < 24)
    pixels[rivets] = 20
    if ice_at:
        x, y = ice_at
        pixels[y : y + ice_side_px, x : x + ice_side_px] = 255
    return ArrayImage(pixels)
