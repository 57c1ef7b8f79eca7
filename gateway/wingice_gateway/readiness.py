"""Readiness, defined as a recent successful prediction by each backend."""

import asyncio
import math
import time
from collections.abc import Awaitable

from wingice.domain.assessment import BackendName
from wingice.domain.flight import PROBE_FLIGHT
from wingice.errors import Overloaded, Unavailable
from wingice.imaging.encode import make_probe_image
from wingice.pipeline.core import Pipeline
from wingice.pipeline.protocols import SegmentJob

_PROBE_IMAGE = make_probe_image()
_BACKENDS: tuple[BackendName, ...] = ("segmentation", "severity")
_HEALTHY_TTL_S = 2.0
_UNHEALTHY_TTL_S = 0.25
_PROBE_TIMEOUT_S = 2.0


class Readiness:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._lock = asyncio.Lock()
        self._probed_at_s = -math.inf
        self._unavailable: list[BackendName] = []
        self._was_fully_available = False

    async def find_unavailable_backends(self) -> list[BackendName]:
        """Probe results are cached, since the routes that call this need no key."""
        async with self._lock:
            ttl_s = _UNHEALTHY_TTL_S if self._unavailable else _HEALTHY_TTL_S
            if time.monotonic() - self._probed_at_s > ttl_s:
                results = await asyncio.gather(*map(self._is_available, _BACKENDS))
                self._unavailable = [
                    name for name, is_up in zip(_BACKENDS, results, strict=True) if not is_up
                ]
                self._probed_at_s = time.monotonic()
                self._was_fully_available |= not self._unavailable
            return self._unavailable

    def can_serve(self) -> bool:
        """A new gateway waits for both backends. Afterwards one suffices, so partial results are delivered."""
        return self._was_fully_available and len(self._unavailable) < len(_BACKENDS)

    async def _is_available(self, backend: BackendName) -> bool:
        if self._has_recent_response(backend):
            return True
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT_S):
                await self._send_probe(backend)
        except Overloaded:
            return True
        except Unavailable, TimeoutError:
            return self._has_recent_response(backend)  # the probe may only have been queued behind other work
        return True

    def _has_recent_response(self, backend: BackendName) -> bool:
        return time.monotonic() - self._pipeline.last_response_at.get(backend, -math.inf) < _HEALTHY_TTL_S

    def _send_probe(self, backend: BackendName) -> Awaitable[object]:
        if backend == "severity":
            return self._pipeline.predictor.predict([PROBE_FLIGHT])
        job = SegmentJob(_PROBE_IMAGE, self._pipeline.resolve_model_name(None))
        return self._pipeline.segmenter.segment_image(job)
