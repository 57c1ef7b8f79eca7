"""The steps from an image to its verdict and masks. Every deployment and runtime shares them."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wingice.domain.assessment import Raster, Segmentation, classify_extent
from wingice.domain.flight import Point
from wingice.domain.request import OptionalOutput
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.draw import draw_overlay
from wingice.imaging.encode import Mask, PackedMask, encode_image_raster, get_blank_raster
from wingice.imaging.window import ZERO_STEP, Window, decode_thumbnail
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice.registry.manifest import SegmentationManifest, Thresholds
from wingice.segmentation.refinement import refine_statistics
from wingice.segmentation.rescoring import rescore_if_uncertain
from wingice.segmentation.scoring import OUTPUT_STRIDE, NetworkInput, Scorer
from wingice.segmentation.verdict import (
    Decision,
    Statistics,
    decide_verdict,
    get_peak_count,
)

_OVERLAY_SIDE_PX = 2048


@dataclass(frozen=True)
class PreprocessedImage:
    image: SourceImage
    window: Window
    pixels: Pixels  # the network's input

    def make_network_input(self, thresholds: Thresholds) -> NetworkInput:
        height, width = self.pixels.shape[:2]
        inside = self.window.get_region_mask((width // OUTPUT_STRIDE, height // OUTPUT_STRIDE))
        peak_count = get_peak_count(int(np.count_nonzero(inside)), thresholds.peak_share)
        mask_size = (self.image.width, self.image.height) if self.window.region is None else None
        return NetworkInput(self.pixels, inside, peak_count, mask_size)


@dataclass(frozen=True)
class Analysis:
    """The verdict on one image, with masks as arrays or, through `encode`, as PNG."""

    image: SourceImage
    window: Window
    result: Segmentation  # without rasters
    packed_ice: PackedMask | None  # None unless the verdict is ice_detected
    wing_scores: Pixels
    stage_seconds: Mapping[str, float] = field(default_factory=dict)

    def get_ice_mask(self) -> Mask:
        """Return the ice at the size of the upright image."""
        if self.packed_ice is None:
            return np.zeros((self.image.height, self.image.width), np.bool_)
        return self.packed_ice.unpack()

    def get_wing_mask(self) -> Mask:
        """Return the wing, iced or not, at the size of the upright image."""
        return self._pack_wing().unpack()

    def encode(self, include: Collection[OptionalOutput] = ()) -> Segmentation:
        """Return `result` with its ice mask and the optional outputs in `include`."""
        result, image = self.result.model_copy(), self.image
        result.mask = (
            self.packed_ice.encode() if self.packed_ice else get_blank_raster(image.width, image.height)
        )
        if include:
            with image.get_memory_lock():
                wing = self._pack_wing()
                if "wing_mask" in include:
                    result.wing_mask = wing.encode()
                if "overlay" in include:
                    result.overlay = self._encode_overlay(wing)
        return result

    def _pack_wing(self) -> PackedMask:
        return self.window.pack_mask(self.window.upsample_mask(self.wing_scores))

    def _encode_overlay(self, wing: PackedMask) -> Raster:
        pixels = decode_thumbnail(self.image, _OVERLAY_SIDE_PX)
        size, whole = (
            (pixels.shape[1], pixels.shape[0]),
            Window.from_region(self.image.width, self.image.height),
        )
        masks = [whole.project_mask(mask, size) for mask in (self.get_ice_mask(), wing.unpack())]
        return encode_image_raster(draw_overlay(pixels, *masks))


def analyse_image(
    scorer: Scorer, image: bytes | SourceImage, region: list[Point] | None = None, focus: Sequence[Point] = ()
) -> Analysis:
    """Analyse `image` as the server does. The second pass also magnifies each point of `focus`."""
    thresholds, started = scorer.manifest.thresholds, time.perf_counter()
    preprocessed = preprocess_image(image, region, scorer.manifest)
    network_input = preprocessed.make_network_input(thresholds)
    decoded = time.perf_counter()
    (first,) = scorer.score_images([network_input])
    scored = time.perf_counter()
    source, window = preprocessed.image, preprocessed.window
    statistics = rescore_if_uncertain(scorer, source, window, network_input, first)
    statistics = refine_statistics(scorer, source, window, network_input, statistics, focus)
    stage_seconds = {"decode": decoded - started, "network": scored - decoded}
    if statistics is not first:
        stage_seconds["refinement"] = time.perf_counter() - scored
    return _build_analysis(preprocessed, network_input.inside, statistics, thresholds, stage_seconds)


def run_segment_job(
    scorer: Scorer, model_hash: str, job: SegmentJob, image: SourceImage | None = None
) -> BackendResult[Segmentation]:
    """`image` is `job.image` with its header parsed, if the caller has it already."""
    started = time.perf_counter()
    analysis = analyse_image(scorer, image or job.image, job.region, job.focus)
    result = analysis.encode(job.include)
    mask_s = time.perf_counter() - started - sum(analysis.stage_seconds.values())
    return BackendResult(result, model_hash, {**analysis.stage_seconds, "mask": mask_s})


def preprocess_image(
    image: bytes | SourceImage, region: list[Point] | None, manifest: SegmentationManifest
) -> PreprocessedImage:
    source = SourceImage(image) if isinstance(image, bytes) else image
    window = Window.from_region(source.width, source.height, region)
    size = window.compute_input_size(manifest.preprocessing.pixels, manifest.preprocessing.multiple)
    return PreprocessedImage(source, window, window.read_pixels(source, size))


def _build_analysis(
    preprocessed: PreprocessedImage,
    inside: Mask,
    statistics: Statistics,
    thresholds: Thresholds,
    stage_seconds: Mapping[str, float],
) -> Analysis:
    image, window, wing_scores = preprocessed.image, preprocessed.window, statistics.wing_scores
    decision = decide_verdict(statistics, preprocessed.pixels, inside, thresholds)
    if decision.verdict == "no_ice_seen" and image.caveats:
        decision = Decision("cannot_assess", list(image.caveats), None)
    result = Segmentation(verdict=decision.verdict, reasons=decision.reasons, confidence=decision.confidence)
    packed_ice = None
    if decision.verdict == "ice_detected":
        with image.get_memory_lock():
            packed_ice = statistics.packed_ice or window.pack_mask(
                window.upsample_mask(statistics.ice_scores)
            )
        if inside.shape != wing_scores.shape:  # the second pass returns a finer grid
            inside = window.get_region_mask((wing_scores.shape[1], wing_scores.shape[0]))
        ice_share = packed_ice.pixel_count / (window.width * window.height)
        wing_share = max(int(np.count_nonzero((wing_scores >= ZERO_STEP) & inside)), 1) / wing_scores.size
        result.coverage = round(min(ice_share / wing_share, 1.0), 5)
        result.extent = classify_extent(result.coverage)
    elif decision.verdict == "no_ice_seen":
        result.coverage = 0.0
    return Analysis(image, window, result, packed_ice, wing_scores, stage_seconds)
