"""Reuse of a named camera's last full analysis while its scene is unchanged.

The state lives in the pipeline's process, so it serves both deployments and saves the round trip to TorchServe.
Each frame is compared with the analysed frame, never only with its predecessor, so slow drift accumulates.
"""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from cachetools import TTLCache

from wingice.domain.assessment import Raster, Segmentation
from wingice.domain.flight import Point
from wingice.imaging.change import ChangeDetector, Changes, Signature, compute_signature
from wingice.imaging.decode import SourceImage
from wingice.imaging.encode import Mask, mask_array
from wingice.imaging.window import Window, resize_image
from wingice.pipeline.protocols import BackendResult, SegmentJob

MAX_AGE_S = 20.0
MAX_AGE_WITHOUT_ICE_S = 10.0  # bounds the delay for ice that grows too slowly to register as a change
# Nearer the threshold, sensor noise alone can start the second pass and turn the verdict to ice.
_MIN_CONFIDENCE_WITHOUT_ICE = 0.7
# Growing ice lowers the confidence before it is detected. The baseline decays, to accept a lasting new level.
_MAX_CONFIDENCE_DROP, _BASELINE_DECAY_PER_ANALYSIS = 0.1, 0.0005
# A change off the wing could be ice on a part that the wing mask missed. A smaller one is a clock overlay.
_MAX_AGE_AFTER_BACKGROUND_CHANGE_S = 3.0
_MIN_BACKGROUND_CHANGE_SHARE = 0.0035
_MAX_BACKGROUND_CHANGE_SHARE = 0.25  # more is a change of light, weather or viewpoint
_WING_MARGIN_CELLS = 3
_MAX_FOCUS_POINTS = 2  # from each change
_MAX_FOCUS_CHANGE_SHARE = 0.05  # the first pass resolves a larger change
# A moving camera would pay for a comparison on every frame, so comparisons pause after consecutive changes.
_MAX_CONSECUTIVE_CHANGES, _PAUSE_FRAME_COUNT = 8, 24
_MAX_CAMERAS, _IDLE_TIMEOUT_S = 1024, 60  # about 0.4 MB each

type Segment = Callable[[SegmentJob], Awaitable[BackendResult[Segmentation]]]


class Frame(NamedTuple):
    camera: str
    captured_at_s: float | None
    model_hash: str  # of the model that would analyse it now; empty if unknown


class _Reference(NamedTuple):
    """The last fully analysed frame."""

    result: BackendResult[Segmentation]
    signature: Signature
    watched_cells: Mask  # any change here forces an analysis
    captured_at_s: float | None
    arrived_at_s: float


@dataclass
class _CameraState:
    window: Window | None = None
    reference: _Reference | None = None
    detector: ChangeDetector = field(default_factory=ChangeDetector)
    focus: tuple[Point, ...] = ()  # changed spots to magnify, kept for as long as ice is detected
    baseline_confidence: float = 0  # the decayed maximum over its no_ice_seen results
    change_count: int = 0  # consecutive
    paused_frame_count: int = 0  # remaining
    lock: threading.Lock = field(default_factory=threading.Lock)


class AnalysisReuse:
    def __init__(self, segment: Segment, clock: Callable[[], float] = time.monotonic) -> None:
        self._segment, self._clock = segment, clock
        self._cameras: TTLCache[str, _CameraState] = TTLCache(_MAX_CAMERAS, _IDLE_TIMEOUT_S)

    async def segment_frame(
        self, job: SegmentJob, frame: Frame
    ) -> tuple[BackendResult[Segmentation], float | None]:
        """Return the analysis, and its age in seconds if it is of an earlier frame."""
        state = self._cameras[frame.camera] = (
            self._cameras.get(frame.camera) or _CameraState()
        )  # renews the TTL
        if state.paused_frame_count:
            state.paused_frame_count -= 1
            return await self._analyse_frame(state, job), None
        image = SourceImage(job.image)
        if "overlay" in job.include or image.is_large:  # an overlay shows the frame's own pixels
            return await self._analyse_frame(state, job), None

        arrived_at_s, window = self._clock(), Window.from_region(image.width, image.height, job.region)
        signature, reference = await asyncio.to_thread(
            _compare_frame, state, image, window, frame, arrived_at_s
        )
        if reference:
            result, age_s = reference.result, _compute_age_s(reference, frame, arrived_at_s)
            return _select_outputs(result, job, {}), round(age_s, 3)

        state.reference = None  # if this analysis fails, an older one must not answer the next frame
        result = await self._analyse_frame(state, job._replace(include=("wing_mask",)))
        wing_mask = result.value.wing_mask if result.value.verdict != "cannot_assess" else None
        watched_cells = await asyncio.to_thread(_find_watched_cells, wing_mask, window, signature.grid_size)
        with state.lock:
            if state.window == window and not image.caveats:
                state.reference = _Reference(
                    result, signature, watched_cells, frame.captured_at_s, arrived_at_s
                )
        return _select_outputs(result, job, dict(result.stage_seconds)), None

    async def _analyse_frame(self, state: _CameraState, job: SegmentJob) -> BackendResult[Segmentation]:
        focus = state.focus
        result = await self._segment(job._replace(focus=focus))
        if result.value.verdict == "no_ice_seen":
            decayed = state.baseline_confidence - _BASELINE_DECAY_PER_ANALYSIS
            state.baseline_confidence = max(decayed, result.value.confidence or 0)
            if state.focus is focus:
                state.focus = ()
        return result


def _compare_frame(
    state: _CameraState, image: SourceImage, window: Window, frame: Frame, arrived_at_s: float
) -> tuple[Signature, _Reference | None]:
    """Return the frame's signature, and the reference if it can answer for this frame."""
    signature = compute_signature(image, window)
    with state.lock:
        if state.window != window:
            state.window, state.reference, state.detector = window, None, ChangeDetector()
            state.focus = ()
        reference, max_age_s = state.reference, 0.0
        if reference and reference.result.model_hash == frame.model_hash and not image.caveats:
            changes = state.detector.find_changes(signature, reference.signature)
            max_age_s = _get_max_age_s(reference, changes, state.baseline_confidence)
            if points := _locate_changes(changes.local_or_drift & reference.watched_cells, window):
                state.focus = (
                    state.focus[:_MAX_FOCUS_POINTS] + points
                )  # the oldest are where ice was first found
            state.change_count = 0 if max_age_s else state.change_count + 1
        if state.change_count >= _MAX_CONSECUTIVE_CHANGES:
            state.change_count, state.paused_frame_count = 0, _PAUSE_FRAME_COUNT
        state.detector.add_frame(signature)
    is_reusable = reference and _compute_age_s(reference, frame, arrived_at_s) < max_age_s
    return signature, reference if is_reusable else None


def _locate_changes(changed_cells: Mask, window: Window) -> tuple[Point, ...]:
    """Return the centres of the largest changed areas, relative to the image."""
    if not 0 < changed_cells.mean() <= _MAX_FOCUS_CHANGE_SHARE:
        return ()
    _, _, statistics, centres = cv2.connectedComponentsWithStats(changed_cells.view(np.uint8))
    largest = 1 + np.argsort(-statistics[1:, cv2.CC_STAT_AREA])[:_MAX_FOCUS_POINTS]  # 0 is the background
    relative = (centres[largest] + 0.5) / changed_cells.shape[::-1]
    pixels = relative * (window.width, window.height) + (window.left, window.top)
    return tuple((x / window.image_width, y / window.image_height) for x, y in pixels.tolist())


def _get_max_age_s(reference: _Reference, changes: Changes, baseline_confidence: float) -> float:
    """Return the age below which `reference` remains valid; 0 if this frame needs its own analysis."""
    result, changed = reference.result.value, changes.local_or_drift
    if (changed & reference.watched_cells).any() or changed.mean() > _MAX_BACKGROUND_CHANGE_SHARE:
        return 0
    min_confidence = max(_MIN_CONFIDENCE_WITHOUT_ICE, baseline_confidence - _MAX_CONFIDENCE_DROP)
    if result.verdict == "no_ice_seen" and (result.confidence or 0) < min_confidence:
        return 0
    if changes.local.mean() >= _MIN_BACKGROUND_CHANGE_SHARE:
        return _MAX_AGE_AFTER_BACKGROUND_CHANGE_S
    return MAX_AGE_S if result.verdict == "ice_detected" else MAX_AGE_WITHOUT_ICE_S


def _compute_age_s(reference: _Reference, frame: Frame, arrived_at_s: float) -> float:
    """Return the larger of the ages by the source's clock and by arrival; infinite if that clock was reset."""
    age_s = max(arrived_at_s - reference.arrived_at_s, 0)
    if frame.captured_at_s is None and reference.captured_at_s is None:
        return age_s
    if frame.captured_at_s is None or reference.captured_at_s is None:
        return math.inf
    captured_age_s = frame.captured_at_s - reference.captured_at_s
    return max(age_s, captured_age_s) if captured_age_s >= 0 else math.inf


def _find_watched_cells(wing_mask: Raster | None, window: Window, grid_size: tuple[int, int]) -> Mask:
    """Return the cells on or near the wing, or all cells if the wing is not known."""
    if wing_mask is None:
        return np.ones(grid_size[::-1], np.bool_)
    wing = mask_array(wing_mask)[window.top :, window.left :][: window.height, : window.width]
    cells = resize_image(wing.view(np.uint8) * np.uint8(255), grid_size)
    side = 2 * _WING_MARGIN_CELLS + 1
    return np.asarray(cv2.dilate(cells, np.ones((side, side), np.uint8))) > 0


def _select_outputs(
    result: BackendResult[Segmentation], job: SegmentJob, stage_seconds: dict[str, float]
) -> BackendResult[Segmentation]:
    omitted = {} if "wing_mask" in job.include else {"wing_mask": None}
    return BackendResult(result.value.model_copy(update=omitted), result.model_hash, stage_seconds)
