"""The interface between the analysis and the runtime that executes a network."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.registry.manifest import SegmentationManifest
from wingice.segmentation.verdict import Statistics

OUTPUT_STRIDE = 2  # input pixels per logit, along each axis


class NetworkInput(NamedTuple):
    pixels: Pixels  # uint8 RGB [H, W, 3]
    inside: Mask  # the logits to judge, [H / OUTPUT_STRIDE, W / OUTPUT_STRIDE]
    peak_count: int  # how many of them the ice peak averages
    mask_size: tuple[int, int] | None = None  # if set, the runtime may also return the ice mask at this size


class Scorer(Protocol):
    """Implemented by `Network` (ONNX, on a CPU) and `DeviceNetwork` (torch). Calls are thread-safe."""

    manifest: SegmentationManifest

    def score_images(self, inputs: Sequence[NetworkInput]) -> list[Statistics]: ...
