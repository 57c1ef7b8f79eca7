"""One request, from validated input to its response. Every transport converts its input and calls this."""

import asyncio
import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from blake3 import blake3

from wingice.domain.assessment import Assessment, BackendName, Segmentation
from wingice.domain.conditions import Scenario
from wingice.domain.limits import check_image_bytes
from wingice.domain.models import ModelInfo
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput, NotFound, Overloaded, Unavailable
from wingice.pipeline import rules
from wingice.pipeline.calls import StageObserver
from wingice.pipeline.protocols import (
    Backend,
    BackendResult,
    ResultCache,
    SegmentationBackend,
    SegmentJob,
    SeverityBackend,
)
from wingice.pipeline.reuse import AnalysisReuse, Frame
from wingice.pipeline.severity import Setups, SeverityPipeline, resolve_scenario
from wingice.runtime import get_cpu_limit
from wingice.version import __version__

_MAX_HASH_BYTES_ON_EVENT_LOOP = 2**22
_CAMERA_RESERVE_DIVISOR = 4  # this fraction of max_pending is reserved for named cameras
_CAMERA_PRIORITY_S = 60  # for this long after a camera frame, unnamed requests are limited to their slots
_MIN_UNNAMED_SLOTS = 4


class _Request(NamedTuple):
    job: SegmentJob
    frame: Frame | None  # set for a named camera
    scenario: Scenario | None
    has_conditions: bool
    identity: str  # every input that determines the result, except the models


class Pipeline(SeverityPipeline):
    def __init__(
        self,
        segmenter: SegmentationBackend,
        predictor: SeverityBackend,
        cache: ResultCache,
        deadline_s: float | None = None,
        max_pending: int | None = None,
        observe: StageObserver = lambda stage, seconds: None,
    ) -> None:
        """`max_pending` bounds the images in progress; `observe` receives each stage's duration."""
        super().__init__(predictor, deadline_s, observe)
        self.segmenter, self._cache, self._max_pending = segmenter, cache, max_pending
        self._pending: dict[str, asyncio.Task[Assessment]] = {}
        self._reuse = AnalysisReuse(self._segment_camera_job)
        self._unnamed_slots = asyncio.Semaphore(max(get_cpu_limit(), _MIN_UNNAMED_SLOTS))
        self._last_camera_frame_at = -math.inf

    def list_models(self) -> list[ModelInfo]:
        return [*self.segmenter.get_models().values(), *self.predictor.get_models().values()]

    def get_pending_count(self) -> int:
        return len(self._pending)

    def check_capacity(self, is_camera: bool = False) -> None:
        """Raise Overloaded if the queue is full. Transports also call this before they read a body."""
        if self._max_pending is None:
            return
        reserve = 0 if is_camera else self._max_pending // _CAMERA_RESERVE_DIVISOR
        if len(self._pending) >= self._max_pending - reserve:
            detail = f", less {reserve} reserved for named cameras" if reserve else ""
            raise Overloaded(
                f"Pending request count reached max_pending={self._max_pending}{detail}; retry after 1 s."
            )

    def resolve_model_name(self, requested: str | None) -> str:
        models = self.segmenter.get_models()
        if requested is None:
            return next((name for name, model in models.items() if model.default), "general")
        if models and requested not in models:
            raise InvalidInput(
                f"There is no model named {quote_value(requested)}. Choose from: {', '.join(models)}."
            )
        return requested

    async def assess_image(
        self, image: bytes, options: SegmentOptions, setups: Setups | None = None
    ) -> Assessment:
        """With `options.camera`, the camera's last analysis is reused while its scene is unchanged."""
        check_image_bytes(len(image))
        conditions = options.resolve_conditions()
        scenario = resolve_scenario(conditions, setups) if conditions else None
        model = self.resolve_model_name(options.model)
        job = SegmentJob(image, model, options.region, tuple(sorted({*options.include})))
        identity = f"{await _hash_image(image)}{job[1:]}{scenario}{conditions is None}"
        model_hashes = [_get_model_hash(self.segmenter, model)]
        _check_pinned_hash(options.model_hash, model, model_hashes[0])
        if scenario:
            model_hashes.append(_get_model_hash(self.predictor))
        frame = Frame(options.camera, options.captured_at_s, model_hashes[0]) if options.camera else None
        request = _Request(job, frame, scenario, conditions is not None, identity)
        result = await self._get_or_compute(request, _make_cache_key(identity, model_hashes))
        # During a rollout, another version than the listed one may have responded.
        _check_pinned_hash(options.model_hash, model, result.models.get("segmentation", ""))
        return result

    async def aclose(self) -> None:
        await asyncio.gather(*self._pending.values(), return_exceptions=True)
        await asyncio.gather(self.segmenter.aclose(), self.predictor.aclose(), self._cache.aclose())

    async def _get_or_compute(self, request: _Request, cache_key: str) -> Assessment:
        # A camera's result may be a reused analysis, which must not answer any other caller.
        key = f"{cache_key}:{request.frame.camera}" if request.frame else cache_key
        if key not in self._pending:
            started = time.perf_counter()
            stored = await self._cache.get(cache_key)
            self._observe("cache", time.perf_counter() - started)
            if stored is not None:
                return Assessment.model_validate_json(stored).model_copy(update={"cached": True})
        if key in self._pending:
            shared = await asyncio.shield(self._pending[key])
            return shared.model_copy(update={"cached": not shared.unavailable}, deep=True)
        self.check_capacity(is_camera=request.frame is not None)
        # A separate task, so that one caller's disconnection does not cancel it for the others.
        task = self._pending[key] = asyncio.create_task(self._compute_assessment(request))
        task.add_done_callback(lambda _: self._remove_pending(key))
        return await asyncio.shield(task)

    def _remove_pending(self, key: str) -> None:
        task = self._pending.pop(key)
        if not task.cancelled():
            task.exception()  # marks the exception as retrieved even if every caller has disconnected

    async def _compute_assessment(self, request: _Request) -> Assessment:
        segmented: tuple[BackendResult[Segmentation], float | None] | None
        predicted: BackendResult[list[Severity]] | None = None
        if request.scenario is None:
            segmented = await self._segment_request(request)
            severity = (
                rules.make_parked_severity()
                if request.has_conditions
                else rules.make_no_conditions_severity()
            )
        else:
            first, second = await asyncio.gather(
                self._segment_request(request),
                self._predict_scenarios([request.scenario], self._deadline_s),
                return_exceptions=True,
            )
            segmented, predicted = _unwrap_outcome(first), _unwrap_outcome(second)
            if isinstance(first, BaseException) and (predicted is None or isinstance(first, Overloaded)):
                raise first
            severity = predicted.value[0] if predicted else rules.make_unavailable_severity()

        analysis, age_s = segmented or (None, None)
        segmentation = analysis.value if analysis else Segmentation(verdict="cannot_assess")
        severity, disagreement = rules.reconcile_severity(segmentation.verdict, severity)
        hashes: dict[BackendName, str | None] = {"segmentation": analysis.model_hash if analysis else None}
        if request.scenario:
            hashes["severity"] = predicted.model_hash if predicted else None
        result = Assessment(
            **segmentation.__dict__,
            severity=severity,
            disagreement=disagreement,
            models={backend: model_hash for backend, model_hash in hashes.items() if model_hash is not None},
            unavailable=[backend for backend, model_hash in hashes.items() if model_hash is None],
            reused=age_s is not None,
            analysis_age_s=age_s,
        )
        if not result.unavailable and not result.reused:
            cache_key = _make_cache_key(request.identity, result.models.values())
            await self._cache.put(cache_key, result.model_dump_json().encode())
        return result

    async def _segment_request(self, request: _Request) -> tuple[BackendResult[Segmentation], float | None]:
        if request.frame:
            self._last_camera_frame_at = time.monotonic()
            return await self._reuse.segment_frame(request.job, request.frame)
        return await self._call_backend(
            "segmentation", self._segment_unnamed_job(request.job), self._deadline_s
        ), None

    async def _segment_camera_job(self, job: SegmentJob) -> BackendResult[Segmentation]:
        return await self._call_backend("segmentation", self.segmenter.segment_image(job), self._deadline_s)

    async def _segment_unnamed_job(self, job: SegmentJob) -> BackendResult[Segmentation]:
        """The backends' queues are FIFO, so the backlog waits here, where camera frames can overtake it."""
        if time.monotonic() - self._last_camera_frame_at > _CAMERA_PRIORITY_S:
            return await self.segmenter.segment_image(job)
        async with self._unnamed_slots:
            return await self.segmenter.segment_image(job)


def _unwrap_outcome[T](outcome: T | BaseException) -> T | None:
    """Return a result of `asyncio.gather`, or None if its backend was unavailable. Raise any other error."""
    if isinstance(outcome, Unavailable):
        return None
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _get_model_hash(backend: Backend, name: str | None = None) -> str:
    """Return the hash of the model called `name`, or of the first one; empty if it is not known."""
    return next((model.hash for model in backend.get_models().values() if name in {None, model.name}), "")


def _check_pinned_hash(pinned: str | None, model: str, actual: str) -> None:
    if pinned is not None and actual and pinned.lower() != actual:
        raise NotFound(
            f"model_hash={quote_value(pinned)} is not loaded: model {quote_value(model)} has hash {actual}. "
            "Pass that hash, or omit model_hash."
        )


async def _hash_image(image: bytes) -> str:
    is_large = len(image) > _MAX_HASH_BYTES_ON_EVENT_LOOP
    return (await asyncio.to_thread(blake3, image) if is_large else blake3(image)).hexdigest()


def _make_cache_key(identity: str, model_hashes: Iterable[str]) -> str:
    """The key includes the version, because a release may change the rules around the same weights."""
    return blake3(ascii((__version__, identity, *model_hashes)).encode()).hexdigest()
