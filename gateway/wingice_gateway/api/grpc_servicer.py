"""The gRPC methods. Each decodes its request and calls the data plane."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health_pb2, health_pb2_grpc

from wingice.codecs import proto
from wingice.domain.conditions import parse_conditions
from wingice.domain.ground import HoldoverRequest
from wingice.domain.limits import check_batch_rows
from wingice.domain.validation import validate_input
from wingice.errors import Unavailable
from wingice.runtime import pause_garbage_collection
from wingice_gateway.api.grpc_call import MessageReader, current_call
from wingice_gateway.api.grpc_stream import FrameStream, StreamSlots
from wingice_gateway.dataplane import DataPlane
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceServicer

ICE_SERVICE = pb.DESCRIPTOR.services_by_name["IceService"].full_name

type Context = grpc.aio.ServicerContext[Any, Any]


class IceServicer(IceServiceServicer):
    """Methods read their own messages, so that none is referenced for longer than necessary."""

    def __init__(self, dataplane: DataPlane) -> None:
        self._dataplane, self._reader = dataplane, MessageReader(dataplane.upload_budget)
        self._slots = StreamSlots(dataplane.settings.max_streams)
        dataplane.metrics.streams.set_function(self._slots.get_open_count)

    async def Segment(self, _: object, context: Context) -> pb.SegmentResponse:
        call, request = current_call.get(), await self._reader.read_request(context, pb.SegmentRequest)
        frame_id, (image, options) = request.frame_id, proto.decode_segment_request(request)
        del request  # it holds a second copy of the image
        result = await self._dataplane.segment_image(call.caller, image, options, call.reservation)
        return proto.encode_assessment(result, frame_id)

    async def SegmentStream(self, _: object, context: Context) -> AsyncIterator[pb.SegmentResponse]:
        stream = FrameStream(self._dataplane, self._reader, self._slots, context)
        async with contextlib.aclosing(stream.iter_responses()) as responses:
            async for response in responses:
                yield response

    async def Severity(self, _: object, context: Context) -> pb.SeverityResult:
        request = await self._reader.read_request(context, pb.Conditions)
        conditions = parse_conditions(proto.decode_fields(request))
        return proto.encode_severity(await self._dataplane.predict_severity(conditions))

    async def SeverityBatch(self, _: object, context: Context) -> pb.SeverityBatchResponse:
        request = await self._read_bulk_request(context, pb.SeverityBatchRequest)
        check_batch_rows(len(request.conditions))
        with pause_garbage_collection():
            rows = await asyncio.to_thread(lambda: [proto.decode_fields(row) for row in request.conditions])
            response = pb.SeverityBatchResponse()
            async for chunk in self._dataplane.iter_severity_chunks(rows):
                response.results.extend(map(proto.encode_severity, chunk))
            return response

    async def Flight(self, _: object, context: Context) -> pb.FlightResponse:
        message = await self._read_bulk_request(context, pb.FlightRequest)
        with pause_garbage_collection():
            request = await asyncio.to_thread(proto.decode_flight_request, message)
            return proto.encode_flight_result(await self._dataplane.predict_flight(request))

    async def Holdover(self, _: object, context: Context) -> pb.HoldoverResponse:
        message = await self._reader.read_request(context, pb.HoldoverRequest)
        request = validate_input(HoldoverRequest, proto.decode_fields(message))
        return proto.encode_holdover(self._dataplane.holdover_tables.get_holdover(request))

    async def _read_bulk_request[M: Message](self, context: Context, message_type: type[M]) -> M:
        request = await self._reader.read_request(context, message_type)
        current_call.get().reservation.mark_unnamed()
        return request


class HealthServicer(health_pb2_grpc.HealthServicer):
    def __init__(self, dataplane: DataPlane) -> None:
        self._dataplane = dataplane

    async def Check(self, request: Any, context: Any) -> health_pb2.HealthCheckResponse:
        if request.service not in {"", ICE_SERVICE}:
            await context.abort(grpc.StatusCode.NOT_FOUND, f"service must be empty or {ICE_SERVICE}.")
        try:
            await self._dataplane.check_readiness()
        except Unavailable:
            return health_pb2.HealthCheckResponse(status="NOT_SERVING")
        return health_pb2.HealthCheckResponse(status="SERVING")

    async def Watch(self, request: Any, context: Any) -> Any:
        previous = None
        while True:
            if (current := await self.Check(request, context)) != previous:
                yield (previous := current)
            if self._dataplane.draining.is_set():
                return
            await asyncio.sleep(1)
