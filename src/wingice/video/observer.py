"""Applies a model directory to images in process, under the same rules as the server."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from wingice.domain.assessment import Segmentation
from wingice.domain.flight import Point
from wingice.imaging import draw
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import Window, compute_fitted_size, resize_image
from wingice.registry.manifest import Precision
from wingice.runtime import get_cpu_limit, map_ordered
from wingice.segmentation.analysis import Analysis, analyse_image
from wingice.segmentation.network import Network

_MAX_WORKERS = 4


class Observation(NamedTuple):
    result: Segmentation  # without rasters
    ice: Mask
    wing: Mask  # iced or not

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> Self:
        return cls(analysis.result, analysis.get_ice_mask(), analysis.get_wing_mask())

    @property
    def is_ice_detected(self) -> bool:
        return self.result.verdict == "ice_detected"

    def draw_overlay(self, rgb: Pixels, longest_side_px: int) -> Pixels:
        height, width = self.ice.shape
        size, window = compute_fitted_size(width, height, longest_side_px), Window.from_region(width, height)
        masks = (window.project_mask(mask, size) for mask in (self.ice, self.wing))
        return draw.draw_overlay(resize_image(rgb, size), *masks)


class Observer:
    """Thread-safe."""

    def __init__(
        self,
        model_directory: Path,
        encoder_dir: Path | None = None,
        region: list[Point] | None = None,
        precision: Precision | None = None,
    ) -> None:
        self._network = Network(model_directory, encoder_dir=encoder_dir, precision=precision)
        self.manifest, self.region = self._network.manifest, region

    def __call__(self, image: SourceImage) -> Observation:
        return Observation.from_analysis(analyse_image(self._network, image, self.region))


def map_in_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield results in input order. Few items are pending, so memory does not grow with their number."""
    worker_count = min(get_cpu_limit(), _MAX_WORKERS)
    return map_ordered(function, items, worker_count, max_pending=worker_count + 1)
