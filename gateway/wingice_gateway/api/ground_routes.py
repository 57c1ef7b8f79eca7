"""Holdover times, site weather and treatments."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from wingice.camera.config import PlainName
from wingice.domain.ground import Holdover, HoldoverRequest
from wingice.domain.validation import InputModel
from wingice.errors import InvalidInput
from wingice_gateway.api.auth import get_caller, require_role
from wingice_gateway.api.inspection_routes import PageLimit, PageStart, RowId
from wingice_gateway.api.parameters import describe_json_body, parse_body
from wingice_gateway.ground.operations import GroundOperations
from wingice_gateway.ground.tail_numbers import TailNumber
from wingice_gateway.ground.treatments import Treatment, TreatmentRequest
from wingice_gateway.ground.weather import SiteWeather, parse_feed


class WeatherUpload(InputModel):
    metar: str = Field(description="One or more reports, of any stations.")


class WeatherSummary(BaseModel):
    sites: list[SiteWeather]
    server_time: datetime
    polling_error: str | None = Field(description="Why the last poll of --weather-url failed.")


class ClosingRequest(InputModel):
    by: PlainName


def create_router(ground: GroundOperations) -> APIRouter:
    router = APIRouter(tags=["ground"])
    viewer, operator = [require_role("viewer")], [require_role("operator")]

    @router.post(
        "/v1/holdover",
        dependencies=[require_role("viewer", "camera")],
        openapi_extra=describe_json_body(HoldoverRequest),
    )
    async def get_holdover(request: Request) -> Holdover:
        """The range of holdover time in the operator's tables. It is never interpolated."""
        return ground.tables.get_holdover(await parse_body(HoldoverRequest, request))

    @router.get("/v1/holdover/fluids", dependencies=viewer)
    async def list_fluids() -> dict[str, list[float]]:
        """Each fluid of the tables, with its concentrations."""
        return ground.tables.list_fluids()

    @router.get("/v1/weather", dependencies=viewer)
    async def list_weather() -> WeatherSummary:
        """Each site's newest report, with the ice that it predicts."""
        return WeatherSummary(
            sites=await ground.list_weather(),
            server_time=datetime.now(UTC),
            polling_error=ground.poller.error if ground.poller else None,
        )

    @router.post("/v1/weather", dependencies=operator, openapi_extra=describe_json_body(WeatherUpload))
    async def add_weather(request: Request) -> WeatherSummary:
        """Store reports, sent as JSON or as plain text. They apply to their sites' cameras and clocks."""
        body = await request.body()
        if b"{" in body:
            text = (await parse_body(WeatherUpload, request)).metar
        else:
            try:
                text = body.decode("utf-8-sig")
            except UnicodeDecodeError:
                raise InvalidInput("The body is not UTF-8 text.") from None
        await ground.add_reports(parse_feed(text, datetime.now(UTC)))
        return await list_weather()

    @router.get("/v1/treatments", dependencies=viewer)
    async def list_treatments(
        tail_number: TailNumber | None = None,
        is_open: Annotated[bool, Query(alias="open", description="Only those that are not closed.")] = False,
        before: PageStart = None,
        limit: PageLimit = 100,
    ) -> list[Treatment]:
        """Newest first."""
        return await ground.list_treatments(tail_number, is_open, before, limit)

    @router.post(
        "/v1/treatments",
        status_code=201,
        dependencies=operator,
        openapi_extra=describe_json_body(TreatmentRequest),
    )
    async def start_treatment(request: Request) -> Treatment:
        """Start a holdover clock. It replaces the stand's previous one."""
        return await ground.start_treatment(
            await parse_body(TreatmentRequest, request), get_caller(request).name
        )

    @router.post(
        "/v1/treatments/{id}/close", dependencies=operator, openapi_extra=describe_json_body(ClosingRequest)
    )
    async def close_treatment(id: RowId, request: Request) -> Treatment:
        """Stop the clock, as when the aircraft has taken off. The treatment stays in the record."""
        return await ground.close_treatment(id, (await parse_body(ClosingRequest, request)).by)

    return router
