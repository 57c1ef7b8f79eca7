"""Timeouts and timing for calls to the backends."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from wingice.domain.assessment import BackendName
from wingice.errors import DeadlineExceeded
from wingice.pipeline.protocols import BackendResult

type StageObserver = Callable[[str, float], None]  # receives a stage's name and its duration in seconds


class BackendCaller:
    def __init__(self, deadline_s: float | None, observe: StageObserver) -> None:
        self._deadline_s, self._observe = deadline_s, observe
        self.last_response_at: dict[BackendName, float] = {}  # on the monotonic clock

    async def _call_backend[T](
        self, backend: BackendName, call: Awaitable[BackendResult[T]], timeout_s: float | None
    ) -> BackendResult[T]:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(timeout_s):
                result = await call
        except TimeoutError:
            raise DeadlineExceeded(
                f"The {backend} backend did not respond in time; retry after 1 s."
            ) from None
        self.last_response_at[backend] = time.monotonic()
        for stage, seconds in result.stage_seconds.items():
            self._observe(stage, seconds)
        self._observe(backend, time.perf_counter() - started)
        return result
