"""The prediction routes. Each decodes its body and calls the data plane."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from wingice.codecs import bodies
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import parse_conditions
from wingice.domain.flight_log import FlightLogRow, FlightRequest, FlightResult, parse_flight_request
from wingice.domain.limits import MAX_BATCH_ROWS
from wingice.domain.severity import Severity
from wingice.runtime import pause_garbage_collection
from wingice_gateway.api import openapi
from wingice_gateway.api.auth import get_caller
from wingice_gateway.api.middleware import SEGMENT_PATH
from wingice_gateway.api.parameters import describe_json_body, get_reservation, make_json_response, take_body
from wingice_gateway.dataplane import DataPlane

_SEVERITIES = TypeAdapter(list[Severity])
_MAX_FLIGHT_VALUES = (len(FlightLogRow.__annotations__) + 2) * MAX_BATCH_ROWS


async def handle_segment_request(dataplane: DataPlane, request: Request) -> Response:
    content_type = request.headers.get("content-type", "")
    image, options = bodies.parse_segment_request(content_type, await take_body(request))
    result = await dataplane.segment_image(get_caller(request), image, options, get_reservation(request))
    return make_json_response(result.model_dump_json())


def create_router(dataplane: DataPlane) -> APIRouter:
    router = APIRouter(tags=["ice"])

    @router.post(SEGMENT_PATH, response_model=Assessment, openapi_extra=openapi.SEGMENT_BODY)
    async def segment_image(request: Request) -> Response:
        """Ice mask, coverage and verdict for an image, with severity if conditions are given."""
        return await handle_segment_request(dataplane, request)

    @router.post("/v1/ice/severity", response_model=Severity, openapi_extra=openapi.SEVERITY_BODY)
    async def predict_severity(request: Request) -> Response:
        """The ice that these conditions predict."""
        get_caller(request).require_role("operator")
        conditions = parse_conditions(bodies.parse_json(await take_body(request)))
        return make_json_response((await dataplane.predict_severity(conditions)).model_dump_json())

    @router.post("/v1/ice/severity/batch", response_model=list[Severity], openapi_extra=openapi.BATCH_BODY)
    async def predict_severity_batch(request: Request) -> Response:
        """One prediction for each row, in order."""
        get_caller(request).require_role("operator")
        with pause_garbage_collection():
            chunks = dataplane.iter_severity_chunks(bodies.parse_json_rows(await take_body(request)))
            encoded = [_SEVERITIES.dump_json(chunk)[1:-1] async for chunk in chunks]
            return make_json_response(b"[%b]" % b",".join(encoded))

    @router.post(
        "/v1/ice/flight", response_model=FlightResult, openapi_extra=describe_json_body(FlightRequest)
    )
    async def predict_flight(request: Request) -> Response:
        """The ice that accumulates over a log of conditions. Each row holds until the next."""
        get_caller(request).require_role("operator")
        with pause_garbage_collection():
            data = bodies.parse_json(await take_body(request), max_values=_MAX_FLIGHT_VALUES)
            flight_request = await asyncio.to_thread(parse_flight_request, data)
            return make_json_response((await dataplane.predict_flight(flight_request)).model_dump_json())

    return router
