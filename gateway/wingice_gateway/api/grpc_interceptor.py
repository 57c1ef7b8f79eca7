"""Checks that every gRPC call passes before its method, and the mapping from errors to statuses."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc

from wingice.codecs import asgi, logs, problems, tracing
from wingice.errors import WingiceError
from wingice_gateway.access import extract_key
from wingice_gateway.api.grpc_call import CallState, MissingMessage, current_call, get_cancellation_status
from wingice_gateway.dataplane import DataPlane
from wingice_gateway.keys import Role

_PUBLIC_SERVICE = "/grpc.health.v1.Health/"
_IMAGE_METHODS = {"Segment", "SegmentStream"}
# A method that is not listed needs the operator role.
_ROLES: dict[str, tuple[Role, ...]] = {
    "Segment": ("camera",),
    "SegmentStream": ("camera",),
    "Holdover": ("camera", "viewer"),
    "ServerReflectionInfo": ("camera", "viewer"),
}


class RequestInterceptor(grpc.aio.ServerInterceptor):
    """A unary method is invoked with `request=None`, after admission, and reads its own message."""

    def __init__(self, dataplane: DataPlane) -> None:
        self._dataplane = dataplane

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = await continuation(details)
        if handler is None or details.method.startswith(_PUBLIC_SERVICE):
            return handler
        dataplane, method = self._dataplane, details.method.rpartition("/")[2]
        metadata = {key: value for key, value in details.invocation_metadata if isinstance(value, str)}

        def admit_call() -> CallState:
            key = extract_key(metadata.get("authorization"), metadata.get("x-api-key"))
            caller = dataplane.access.authenticate(key)
            caller.require_role(*_ROLES.get(method, ()))
            if method != "SegmentStream":  # whose frames are admitted one by one
                dataplane.admit_request(caller, is_image=method in _IMAGE_METHODS)
            reservation = dataplane.upload_budget.reserve(is_camera=caller.role == "camera")
            current_call.set(call := CallState(caller, metadata, reservation))
            return call

        async def handle_unary(_: object, context: Any) -> Any:
            started_s, status = time.perf_counter(), 200
            with tracing.trace_request(details.method[1:], metadata):
                try:
                    with admit_call().reservation:
                        return await handler.unary_unary(None, context)
                except asyncio.CancelledError:
                    status = get_cancellation_status(context)
                    raise
                except Exception as error:
                    # gRPC retains the exception that aborts a call, whose traceback would retain the image.
                    problem = problems.encode_problem(asgi.to_wingice_error(error))
                    # A timeout can also surface as a read that ends without a message.
                    is_timeout = isinstance(error, MissingMessage) and get_cancellation_status(context) == 504
                    status = 504 if is_timeout else problem.status
                finally:
                    dataplane.metrics.observe_request("grpc", method, status, time.perf_counter() - started_s)
            return await _abort_call(context, problems.decode_error(problem.code, problem.detail))

        async def handle_stream(requests: object, context: Any) -> AsyncIterator[Any]:
            logs.bind_request_id(metadata.get(logs.REQUEST_ID_HEADER))
            try:
                admit_call()
                async with contextlib.aclosing(handler.stream_stream(requests, context)) as responses:
                    async for response in responses:
                        yield response
            except Exception as error:
                await _abort_call(context, asgi.to_wingice_error(error))

        if method == "SegmentStream":
            return grpc.stream_stream_rpc_method_handler(handle_stream, None, handler.response_serializer)
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(
                handle_stream, handler.request_deserializer, handler.response_serializer
            )
        # On the wire a unary call is a stream of one message. As a stream, it is not read before admission.
        return grpc.stream_unary_rpc_method_handler(handle_unary, None, handler.response_serializer)


async def _abort_call(context: Any, error: WingiceError) -> Any:
    metadata = (
        *(context.trailing_metadata() or ()),
        (problems.CODE_METADATA, error.code),
        (logs.REQUEST_ID_HEADER, logs.request_id.get()),
    )
    await context.abort(grpc.StatusCode[problems.get_grpc_status_name(error)], str(error), metadata)
