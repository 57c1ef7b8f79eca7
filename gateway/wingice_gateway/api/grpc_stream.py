"""The `SegmentStream` method: pipelined frames, answered in order."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple

from wingice.codecs import asgi, logs, problems, proto, tracing
from wingice.domain.assessment import Assessment
from wingice.domain.request import SegmentOptions
from wingice.errors import Overloaded, Unavailable, WingiceError
from wingice_gateway.api.grpc_call import MessageReader, current_call, get_cancellation_status, parse_message
from wingice_gateway.dataplane import DataPlane
from wingice_protos.v1 import ice_pb2 as pb

_MAX_UNNAMED_STREAMS = 256
_MAX_FRAMES_IN_PROGRESS = 4  # for each stream; beyond that, flow control blocks the sender


class _Frame(NamedTuple):
    frame_id: str
    started_s: float
    outcome: asyncio.Future[Assessment | problems.Problem]


class StreamSlots:
    """Counts open streams. Those not known to belong to a camera cannot take the last quarter of the slots."""

    def __init__(self, max_streams: int) -> None:
        self._max_streams, self._max_unnamed = (
            max_streams,
            min(max_streams - max_streams // 4, _MAX_UNNAMED_STREAMS),
        )
        self._is_camera: dict[object, bool] = {}  # for streams that have sent a frame
        self._idle: set[object] = set()

    def get_open_count(self) -> int:
        return len(self._is_camera) + len(self._idle)

    def open(self, stream: object, is_camera_key: bool) -> None:
        """Until its first frame shows its class, a stream is bounded separately, and displaces no other."""
        if is_camera_key:
            self.classify(stream, is_camera=True)
        elif len(self._idle) >= self._max_streams + _MAX_UNNAMED_STREAMS:
            raise Overloaded(f"{len(self._idle)} open streams have sent no frame; retry after 1 s.")
        else:
            self._idle.add(stream)

    def classify(self, stream: object, is_camera: bool) -> None:
        if stream in self._is_camera:
            return
        unnamed_count = len(self._is_camera) - sum(self._is_camera.values())
        if len(self._is_camera) >= self._max_streams or (
            not is_camera and unnamed_count >= self._max_unnamed
        ):
            raise Overloaded(
                f"This gateway has {len(self._is_camera)} open streams, with max_streams={self._max_streams}, of "
                f"which {self._max_unnamed} may name no camera; retry after 1 s."
            )
        self._idle.discard(stream)
        self._is_camera[stream] = is_camera

    def close(self, stream: object) -> None:
        self._idle.discard(stream)
        self._is_camera.pop(stream, None)


class FrameStream:
    def __init__(self, dataplane: DataPlane, reader: MessageReader, slots: StreamSlots, context: Any) -> None:
        self._dataplane, self._reader, self._slots, self._context = dataplane, reader, slots, context
        self._call = current_call.get()
        self._frames: asyncio.Queue[_Frame | None] = asyncio.Queue()
        self._window = asyncio.Semaphore(_MAX_FRAMES_IN_PROGRESS - 1)
        self._last_camera_frame: asyncio.Future[Any] | None = None

    async def iter_responses(self) -> AsyncGenerator[pb.SegmentResponse]:
        self._slots.open(self, self._call.caller.role == "camera")
        receiver = asyncio.create_task(self._receive_frames())
        receiver.add_done_callback(lambda _: self._frames.put_nowait(None))
        expiry = asyncio.create_task(self._wait_for_expiry())
        expiry.add_done_callback(lambda _: receiver.cancel())
        frame = None
        try:
            while frame := await self._frames.get():
                response = self._make_response(frame, await asyncio.shield(frame.outcome))
                frame = None
                yield response
                self._window.release()
            if receiver.cancelled():
                self._context.set_trailing_metadata([(proto.RESUMABLE_METADATA, "true")])
                raise Unavailable(
                    "This gateway has ended the stream. Open another, and resend unanswered frames."
                )
            receiver.result()
        finally:
            self._slots.close(self)
            expiry.cancel()
            queued = [self._frames.get_nowait() for _ in range(self._frames.qsize())]
            for unanswered in filter(None, [frame, *queued]):
                self._observe_frame(unanswered, get_cancellation_status(self._context))

    async def _wait_for_expiry(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._dataplane.draining.wait(), self._dataplane.settings.stream_age_s)

    async def _receive_frames(self) -> None:
        data = await self._reader.read_first_message(self._context)
        while data is not None:
            self._frames.put_nowait(self._start_frame(data))
            size, data = len(data), None
            await self._window.acquire()
            data = await self._reader.read_next_message(self._context, size)

    def _start_frame(self, data: bytes) -> _Frame:
        """Admit a frame and start its assessment. An error that is raised here ends the stream."""
        started_s = time.perf_counter()
        caller = self._dataplane.access.resolve_key_hash(self._call.caller.key_sha256)  # it may be revoked
        request = parse_message(pb.SegmentRequest, data)
        is_camera = caller.role == "camera" or bool(request.camera)
        self._slots.classify(self, is_camera)
        reservation = self._dataplane.upload_budget.reserve(is_camera)

        async def assess_frame(
            image: bytes, options: SegmentOptions, previous: asyncio.Future[Any] | None
        ) -> Assessment | problems.Problem:
            headers = {**self._call.metadata, logs.REQUEST_ID_HEADER: logs.request_id.get()}
            with reservation, tracing.trace_request("wingice.v1.IceService/SegmentStream", headers):
                if previous:
                    await asyncio.wait([previous])  # a camera's state machine needs its frames in order
                try:
                    return await self._dataplane.segment_image(caller, image, options, reservation)
                except Exception as error:
                    return problems.encode_problem(asgi.to_wingice_error(error))

        outcome: asyncio.Future[Assessment | problems.Problem]
        try:
            self._dataplane.admit_request(caller, is_image=True)
            image, options = proto.decode_segment_request(request)
            reservation.add(len(data))
        except WingiceError as error:
            outcome = asyncio.get_running_loop().create_future()
            outcome.set_result(problems.encode_problem(error))
        else:
            previous = self._last_camera_frame if is_camera else None
            outcome = asyncio.create_task(assess_frame(image, options, previous))
            if is_camera:
                self._last_camera_frame = outcome
        return _Frame(request.frame_id, started_s, outcome)

    def _make_response(self, frame: _Frame, outcome: Assessment | problems.Problem) -> pb.SegmentResponse:
        if isinstance(outcome, Assessment):
            self._observe_frame(frame, 200)
            return proto.encode_assessment(outcome, frame.frame_id)
        self._observe_frame(frame, outcome.status)
        error = pb.Problem(code=outcome.code, detail=outcome.detail)
        return pb.SegmentResponse(frame_id=frame.frame_id, error=error)

    def _observe_frame(self, frame: _Frame, status: int) -> None:
        seconds = time.perf_counter() - frame.started_s
        self._dataplane.metrics.observe_request("grpc", "SegmentStream", status, seconds, quiet=True)
