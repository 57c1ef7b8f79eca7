"""The in-process transports. The pipeline runs on its own event loop, in a background thread."""

import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from wingice.client import operations
from wingice.client.operations import Operation
from wingice.embedded import Embedded
from wingice.holdover.tables import HoldoverTables


class EmbeddedTransport:
    def __init__(
        self, model_dirs: Sequence[Path], encoder_dir: Path | None, threads: int, holdover_tables: Path | None
    ) -> None:
        self._holdover_tables = HoldoverTables.load(holdover_tables) if holdover_tables else HoldoverTables()
        self._embedded = Embedded(model_dirs, encoder_dir, threads)

    def submit[Result](self, operation: Operation[Result]) -> Future[Result]:
        return self._embedded.submit(self._create_coroutine(operation))

    def execute[Result](self, operation: Operation[Result]) -> Result:
        return self.submit(operation).result()

    def close(self) -> None:
        self._embedded.close()

    def _create_coroutine(self, operation: Operation[Any]) -> Coroutine[Any, Any, Any]:
        pipeline = self._embedded.pipeline
        match operation:
            case operations.SegmentImage(image, options):
                return pipeline.assess_image(image, options)
            case operations.PredictSeverity(conditions):
                return pipeline.predict_severity(conditions)
            case operations.PredictSeverityBatch(rows):
                return pipeline.predict_severity_batch(rows)
            case operations.PredictFlight(request):
                return pipeline.predict_flight(request)
            case operations.GetHoldover(request):
                return asyncio.to_thread(self._holdover_tables.get_holdover, request)
        raise TypeError(operation)


class AsyncEmbeddedTransport:
    def __init__(self, transport: EmbeddedTransport) -> None:
        self._transport = transport

    async def execute[Result](self, operation: Operation[Result]) -> Result:
        return await asyncio.wrap_future(self._transport.submit(operation))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._transport.close)
