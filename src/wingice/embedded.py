"""Everything in one process: ONNX Runtime, XGBoost and a memory cache. No Java, Redis or torch."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from wingice.pipeline.core import Pipeline
from wingice.pipeline.memory_cache import MemoryCache
from wingice.registry import catalogue
from wingice.segmentation.local import LocalSegmenter
from wingice.severity.local import LocalSeverityBackend


class Embedded:
    """The pipeline on an event loop in its own thread, so that it also works inside a running loop."""

    def __init__(
        self, model_dirs: Sequence[Path] = (), encoder_dir: Path | None = None, threads: int = 1
    ) -> None:
        self.pipeline = Pipeline(
            LocalSegmenter(catalogue.find_segmentation_directories(model_dirs), encoder_dir, threads),
            LocalSeverityBackend(catalogue.find_severity_directory(model_dirs)),
            MemoryCache(),
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="wingice", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if not self._loop.is_closed():
            self.submit(self.pipeline.aclose()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Schedule a call of a `pipeline` method from any thread."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
