"""The asyncio client."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence
from typing import Protocol, Self, Unpack, runtime_checkable

from wingice.client import operations
from wingice.client.base import BaseClient, get_stream_concurrency
from wingice.client.operations import ConditionsInput, HoldoverFields, ImageInput, Options, Outcome
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import parse_conditions
from wingice.domain.flight_log import FlightResult
from wingice.domain.ground import Holdover
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.errors import SetupError, WingiceError

type _Frames = AsyncIterator[bytes | WingiceError]


@runtime_checkable
class _StreamingTransport(Protocol):
    def stream_frames(self, frames: _Frames, options: SegmentOptions) -> AsyncGenerator[Outcome]: ...


class AsyncClient(BaseClient):
    """`Client` for asyncio. Network calls are non-blocking, and file and model work runs in other threads."""

    def _open_transport(self) -> None:
        self._transport = self._create_async_transport()

    async def segment(
        self, image: ImageInput, conditions: ConditionsInput | None = None, **options: Unpack[Options]
    ) -> Assessment:
        """Assess one image: a path, a file's bytes, or a uint8 RGB array."""
        if isinstance(frame := await _read_frame(image), WingiceError):
            raise frame
        request = operations.SegmentImage(frame, operations.build_options(conditions, options))
        return await self._transport.execute(request)

    def segment_stream(
        self,
        images: Iterable[ImageInput] | AsyncIterable[ImageInput],
        conditions: ConditionsInput | None = None,
        **options: Unpack[Options],
    ) -> AsyncGenerator[Outcome]:
        """Assess images concurrently and yield outcomes in order. A failed image yields its error."""
        parsed_options = operations.build_options(conditions, options)
        if isinstance(self._transport, _StreamingTransport):
            return self._transport.stream_frames(_iter_frames(images), parsed_options)
        return self._map_frames(_iter_frames(images), parsed_options)

    async def severity(self, conditions: ConditionsInput) -> Severity:
        """Predict the ice for one set of flight or ground conditions."""
        return await self._transport.execute(operations.PredictSeverity(parse_conditions(conditions)))

    async def severity_batch(self, rows: Sequence[ConditionsInput]) -> list[Severity]:
        """Predict each row independently. An invalid row fails the batch, and the error gives its index."""
        return await self._transport.execute(operations.PredictSeverityBatch(rows))

    async def flight(
        self, rows: Iterable[Mapping[str, object]], conditions: ConditionsInput | None = None
    ) -> FlightResult:
        """Accumulate ice over a log. Each row has `time_s`; `conditions` supplies what the rows lack."""
        operation = await asyncio.to_thread(operations.build_flight_operation, rows, conditions)
        return await self._transport.execute(operation)

    async def holdover(self, **fields: Unpack[HoldoverFields]) -> Holdover:
        """Look up a fluid's holdover time in the operator's tables."""
        return await self._transport.execute(operations.build_holdover_operation(fields))

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception_info: object) -> None:
        await self.aclose()

    async def _map_frames(self, frames: _Frames, options: SegmentOptions) -> AsyncGenerator[Outcome]:
        """A task consumes `frames`, so an outcome is yielded without waiting for a live source's next frame."""
        tasks: asyncio.Queue[asyncio.Task[Outcome] | None] = asyncio.Queue()
        window = asyncio.Semaphore(get_stream_concurrency(options))

        async def assess_frame(frame: bytes | WingiceError) -> Outcome:
            if isinstance(frame, WingiceError):
                return frame
            try:
                return await self._transport.execute(operations.SegmentImage(frame, options))
            except SetupError:
                raise
            except WingiceError as error:
                return error

        async def start_tasks() -> None:
            await window.acquire()
            async for frame in frames:
                tasks.put_nowait(asyncio.create_task(assess_frame(frame)))
                await window.acquire()

        producer = asyncio.create_task(start_tasks())
        producer.add_done_callback(lambda _: tasks.put_nowait(None))
        try:
            while task := await tasks.get():
                yield await task
                window.release()
            await producer  # raises the source's exception, if any
        finally:
            producer.cancel()
            with contextlib.suppress(asyncio.QueueEmpty):
                while task := tasks.get_nowait():
                    task.cancel()


async def _read_frame(image: ImageInput) -> bytes | WingiceError:
    if isinstance(image, bytes):
        return operations.read_image_or_error(image)
    return await asyncio.to_thread(operations.read_image_or_error, image)


async def _iter_frames(images: Iterable[ImageInput] | AsyncIterable[ImageInput]) -> _Frames:
    if isinstance(images, AsyncIterable):
        async for image in images:
            yield await _read_frame(image)
    else:
        for image in images:
            yield await _read_frame(image)
