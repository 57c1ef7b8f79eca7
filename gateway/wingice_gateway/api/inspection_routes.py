"""Inspections: photographs by surface, sign-off and search."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from wingice.codecs.bodies import parse_segment_request
from wingice.errors import InvalidInput
from wingice.imaging.decode import SourceImage
from wingice_gateway.api.auth import get_caller, require_role
from wingice_gateway.api.parameters import describe_file_response, describe_json_body, parse_body
from wingice_gateway.dataplane import DataPlane
from wingice_gateway.ground import inspection_store
from wingice_gateway.ground.inspections import (
    MAX_PHOTO_COUNT,
    Inspection,
    InspectionRequest,
    SignOffRequest,
    Surface,
)
from wingice_gateway.ground.tail_numbers import TailNumber

_MAX_ID = 2**53
_BINARY = {"type": "string", "format": "binary"}
_PHOTO_FORM = {"type": "object", "required": ["image"], "properties": {"image": _BINARY}}
_PHOTO_BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _PHOTO_FORM}}}}

RowId = Annotated[int, Path(ge=1, le=_MAX_ID)]
PhotoNumber = Annotated[int, Path(ge=1, le=MAX_PHOTO_COUNT)]
PageStart = Annotated[int | None, Query(ge=1, le=_MAX_ID, description="The last id of the previous page.")]
PageLimit = Annotated[int, Query(ge=1, le=1000)]


def create_router(dataplane: DataPlane) -> APIRouter:
    router, ground = APIRouter(prefix="/v1/inspections", tags=["inspections"]), dataplane.ground
    viewer, operator = [require_role("viewer")], [require_role("operator")]

    @router.get("", dependencies=viewer)
    async def list_inspections(
        tail_number: TailNumber | None = None, before: PageStart = None, limit: PageLimit = 100
    ) -> list[Inspection]:
        """Newest first. `tail_number` matches a prefix, whatever its case and hyphens."""
        return await ground.database.run(inspection_store.list_inspections, tail_number, before, limit)

    @router.post(
        "", status_code=201, dependencies=operator, openapi_extra=describe_json_body(InspectionRequest)
    )
    async def create_inspection(request: Request) -> Inspection:
        return await ground.create_inspection(await parse_body(InspectionRequest, request))

    @router.get("/{id}", dependencies=viewer)
    async def get_inspection(id: RowId) -> Inspection:
        return await ground.get_inspection(id)

    @router.post("/{id}/photos", status_code=201, dependencies=operator, openapi_extra=_PHOTO_BODY)
    async def add_photo(id: RowId, surface: Surface, request: Request) -> Inspection:
        """Assess and store a photograph, sent as for `/v1/ice/segment`. A repeated upload changes nothing."""
        image, options = parse_segment_request(request.headers.get("content-type", ""), await request.body())
        if unsupported := sorted(options.model_dump(exclude_defaults=True).keys() - {"model", "model_hash"}):
            raise InvalidInput(
                f"{unsupported[0]} does not apply to an inspection's photograph. Send image, and optionally model."
            )
        (await ground.get_inspection(id)).check_unsigned()
        return await ground.add_photo(
            id, surface, image, await dataplane.segment_image(get_caller(request), image, options)
        )

    @router.get("/{id}/photos/{number}", dependencies=viewer, **describe_file_response("image/jpeg"))
    async def get_photo_preview(id: RowId, number: PhotoNumber) -> Response:
        """The photograph with its ice marked, at most 960 pixels a side."""
        return Response(
            await ground.database.run(inspection_store.get_photo, id, number, "preview"),
            media_type="image/jpeg",
        )

    @router.get(
        "/{id}/photos/{number}/original",
        dependencies=viewer,
        **describe_file_response("application/octet-stream"),
    )
    async def get_photo_original(id: RowId, number: PhotoNumber) -> Response:
        """The file, byte for byte as it was sent."""
        image = await ground.database.run(inspection_store.get_photo, id, number, "original")
        disposition = f'attachment; filename="inspection-{id}-{number}.{SourceImage(image).format.lower()}"'
        return Response(
            image, media_type="application/octet-stream", headers={"content-disposition": disposition}
        )

    @router.post("/{id}/sign-off", dependencies=operator, openapi_extra=describe_json_body(SignOffRequest))
    async def sign_inspection(id: RowId, request: Request) -> Inspection:
        """Record a person's finding with the weather and treatment of that moment. It cannot be changed."""
        return await ground.sign_inspection(
            id, await parse_body(SignOffRequest, request), get_caller(request).name
        )

    return router
