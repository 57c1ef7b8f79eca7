"""The gRPC transports."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from wingice.client import operations
from wingice.client.grpc_replay import ReplayBuffer
from wingice.client.operations import Operation, Outcome, run_codec
from wingice.codecs import problems, proto, tracing
from wingice.domain.conditions import parse_conditions, parse_rows
from wingice.domain.request import SegmentOptions
from wingice.errors import DeadlineExceeded, TooLarge, Unavailable, WingiceError
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

_TRANSPORT_ERRORS: dict[grpc.StatusCode, type[WingiceError]] = {
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.CANCELLED: Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceeded,
    grpc.StatusCode.RESOURCE_EXHAUSTED: TooLarge,
}
_CHANNEL_OPTIONS = (
    *proto.CHANNEL_OPTIONS,
    ("grpc.keepalive_time_ms", 10_000),  # detects a vanished server during a stream, which has no deadline
    ("grpc.max_reconnect_backoff_ms", 2_000),
)
_MAX_UNANSWERED_FRAMES = 8
_REOPEN_DELAYS_S = (0, 0.1, 0.5, 1, 2)  # for consecutive streams that the gateway ends without a response

type _Metadata = tuple[tuple[str, str], ...]


class _Call(NamedTuple):
    method: str
    message: Any
    decode: Callable[[Any], Any]


class _BaseTransport:
    def __init__(self, address: str, api_key: str | None, timeout_s: float, ca_file: Path | None) -> None:
        scheme, _, self._target = address.rstrip("/").partition("://")
        root_certificates = ca_file.read_bytes() if ca_file else None
        self._credentials = grpc.ssl_channel_credentials(root_certificates) if scheme == "grpcs" else None
        self._authorization = {"authorization": f"Bearer {api_key}"} if api_key else {}
        self._timeout_s = timeout_s

    def _open_channel(self, api: Any) -> Any:
        if self._credentials:
            return api.secure_channel(self._target, self._credentials, _CHANNEL_OPTIONS)
        return api.insecure_channel(self._target, _CHANNEL_OPTIONS)

    def _get_metadata(self, first_message: Any) -> _Metadata:
        size = (
            len(first_message.image)
            if isinstance(first_message, pb.SegmentRequest)
            else first_message.ByteSize()
        )
        metadata = self._authorization | tracing.get_propagation_headers() | {proto.SIZE_METADATA: str(size)}
        return tuple(metadata.items())


class GrpcTransport(_BaseTransport):
    def __init__(self, address: str, api_key: str | None, timeout_s: float, ca_file: Path | None) -> None:
        super().__init__(address, api_key, timeout_s, ca_file)
        self._channel = self._open_channel(grpc)
        self._stub: Any = IceServiceStub(self._channel)

    def execute[Result](self, operation: Operation[Result]) -> Result:
        method, message, decode = _encode_operation(operation)
        with _translate_errors():
            response = getattr(self._stub, method)(message, self._timeout_s, self._get_metadata(message))
        result: Result = decode(response)
        return result

    def stream_frames(
        self, frames: Iterable[tuple[bytes | WingiceError, SegmentOptions]]
    ) -> Generator[Outcome]:
        """Yield each frame's outcome in order. A stream that the gateway ends is reopened."""
        buffer, window, is_closed = (
            ReplayBuffer(),
            threading.Semaphore(_MAX_UNANSWERED_FRAMES),
            threading.Event(),
        )
        # In input order: None for a frame that was sent, its error for one that was not.
        order: queue.SimpleQueue[WingiceError | None] = queue.SimpleQueue()
        source_errors: list[BaseException] = []
        end_marker, call = WingiceError(), None

        def send_frames() -> None:
            try:
                for frame, options in frames:
                    if isinstance(frame, bytes):
                        buffer.send(proto.encode_segment_request(frame, options))
                    order.put(None if isinstance(frame, bytes) else frame)
                    window.acquire()
                    if is_closed.is_set():
                        return
            except BaseException as error:
                source_errors.append(error)
            finally:
                order.put(end_marker)

        def receive_outcome() -> Outcome:
            nonlocal call
            for delay_s in (*_REOPEN_DELAYS_S, None):
                if call is None:
                    requests = iter(buffer.redirect(queue.SimpleQueue()).get, None)
                    call = self._stub.SegmentStream(
                        requests, metadata=self._get_metadata(buffer.unanswered[0])
                    )
                try:
                    return buffer.acknowledge(next(call))
                except grpc.RpcError as error:
                    if delay_s is None or not _is_resumable(error):
                        raise
                    call = None
                    time.sleep(delay_s)
            raise AssertionError

        threading.Thread(target=send_frames, name="wingice-stream", daemon=True).start()
        try:
            while (error := order.get()) is not end_marker:
                with _translate_errors():
                    outcome = error or receive_outcome()
                yield outcome
                window.release()
            if source_errors:
                raise source_errors[0]
        finally:
            is_closed.set()
            window.release()
            buffer.close()
            if call is not None:
                call.cancel()

    def close(self) -> None:
        self._channel.close()


class AsyncGrpcTransport(_BaseTransport):
    @cached_property
    def _channel(self) -> Any:
        """Opened on first use, since a channel is bound to the event loop that creates it."""
        return self._open_channel(grpc.aio)

    @cached_property
    def _stub(self) -> Any:
        return IceServiceStub(self._channel)

    async def execute[Result](self, operation: Operation[Result]) -> Result:
        method, message, decode = await run_codec(operation, _encode_operation, operation)
        with _translate_errors():
            invoke = getattr(self._stub, method)
            response = await invoke(message, timeout=self._timeout_s, metadata=self._get_metadata(message))
        result: Result = await run_codec(operation, decode, response)
        return result

    async def stream_frames(
        self, frames: AsyncIterator[bytes | WingiceError], options: SegmentOptions
    ) -> AsyncGenerator[Outcome]:
        """Yield each frame's outcome in order. A stream that the gateway ends is reopened."""
        buffer, window = ReplayBuffer(), asyncio.Semaphore(_MAX_UNANSWERED_FRAMES)
        order: asyncio.Queue[WingiceError | None] = asyncio.Queue()
        end_marker, call = WingiceError(), None

        async def send_frames() -> None:
            async for frame in frames:
                if isinstance(frame, bytes):
                    buffer.send(proto.encode_segment_request(frame, options))
                order.put_nowait(None if isinstance(frame, bytes) else frame)
                await window.acquire()

        async def iter_requests(outgoing: asyncio.Queue[Any]) -> AsyncIterator[pb.SegmentRequest]:
            while (request := await outgoing.get()) is not None:
                yield request

        async def receive_outcome() -> Outcome:
            nonlocal call
            for delay_s in (*_REOPEN_DELAYS_S, None):
                if call is None:
                    requests = iter_requests(buffer.redirect(asyncio.Queue()))
                    call = self._stub.SegmentStream(
                        requests, metadata=self._get_metadata(buffer.unanswered[0])
                    )
                try:
                    return buffer.acknowledge(await call.read())
                except grpc.RpcError as error:
                    if delay_s is None or not _is_resumable(error):
                        raise
                    call = None
                    await asyncio.sleep(delay_s)
            raise AssertionError

        sender = asyncio.create_task(send_frames())
        sender.add_done_callback(lambda _: order.put_nowait(end_marker))
        try:
            while (error := await order.get()) is not end_marker:
                with _translate_errors():
                    outcome = error or await receive_outcome()
                yield outcome
                window.release()
            await sender  # raises the source's exception, if any
        finally:
            sender.cancel()
            if call is not None:
                call.cancel()

    async def aclose(self) -> None:
        await self._channel.close()


def _encode_operation(operation: Operation[Any]) -> _Call:
    match operation:
        case operations.SegmentImage(image, options):
            return _Call("Segment", proto.encode_segment_request(image, options), proto.decode_assessment)
        case operations.PredictSeverity(conditions):
            return _Call("Severity", proto.encode_conditions(conditions), proto.decode_severity)
        case operations.PredictSeverityBatch(rows):
            batch = pb.SeverityBatchRequest()
            parse_rows(
                rows, lambda row: batch.conditions.append(proto.encode_conditions(parse_conditions(row)))
            )
            return _Call(
                "SeverityBatch", batch, lambda response: [*map(proto.decode_severity, response.results)]
            )
        case operations.PredictFlight(request):
            return _Call("Flight", proto.encode_flight_request(request), proto.decode_flight_result)
        case operations.GetHoldover(request):
            return _Call("Holdover", pb.HoldoverRequest(**request.model_dump()), proto.decode_holdover)
    raise TypeError(operation)


def _get_trailers(error: Any) -> dict[str, str]:
    return dict(iter(error.trailing_metadata() or ()))


def _is_resumable(error: grpc.RpcError) -> bool:
    return proto.RESUMABLE_METADATA in _get_trailers(error)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        detail = error.details() or error.code().name
        if code := _get_trailers(error).get(problems.CODE_METADATA):
            raise problems.decode_error(code, detail) from None
        raise _TRANSPORT_ERRORS.get(error.code(), WingiceError)(detail) from None
