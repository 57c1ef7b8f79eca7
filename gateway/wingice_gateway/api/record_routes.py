"""REST routes that read, acknowledge and export the record."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from wingice.camera.config import PlainName, StoredName
from wingice.domain.validation import InputModel
from wingice.imaging.decode import SourceImage
from wingice.imaging.files import natural_sort_key
from wingice_gateway.api.auth import get_caller, require_role
from wingice_gateway.api.parameters import PeriodQuery, describe_file_response, describe_json_body, parse_body
from wingice_gateway.monitoring.subsystem import CameraSubsystem
from wingice_gateway.storage import events, export, labels
from wingice_gateway.storage.entries import Event, EventKind, Outcome

_MAX_ID = 2**53
EventId = Annotated[int, Path(ge=1, le=_MAX_ID)]


class Acknowledgement(InputModel):
    ids: list[Annotated[int, Field(ge=1, le=_MAX_ID)]] = Field(min_length=1, max_length=100)
    by: PlainName = Field(description="The name of the person who has seen these alerts.")
    outcome: Outcome | None = Field(None, description="What the person found. It applies to ice alerts only.")


def create_router(subsystem: CameraSubsystem) -> APIRouter:
    router, database, viewer = APIRouter(tags=["record"]), subsystem.database, [require_role("viewer")]

    @router.get("/v1/events", dependencies=viewer)
    async def list_events(
        period: PeriodQuery,
        camera: StoredName | None = None,
        kind: EventKind | None = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        before: Annotated[int | None, Query(ge=1, le=_MAX_ID, description="The last id of a page.")] = None,
    ) -> list[Event]:
        """Changes, acknowledgements and settings, newest first."""
        return await database.run(
            events.list_events, events.EventFilter(camera, *period, kind), limit, before
        )

    @router.get("/v1/record/cameras", dependencies=viewer)
    async def list_recorded_cameras() -> list[str]:
        """The name of every camera in the record, including removed ones."""
        return sorted(await database.run(events.list_camera_names), key=natural_sort_key)

    @router.get("/v1/events.csv", dependencies=viewer, **describe_file_response("text/csv"))
    async def export_events(period: PeriodQuery, camera: StoredName | None = None) -> Response:
        """The events as a spreadsheet, oldest first, with no limit."""
        chunks = await export.stream_csv(database, events.EventFilter(camera, *period))
        return StreamingResponse(
            chunks, media_type="text/csv", headers=_make_download_headers("wingice-record.csv")
        )

    @router.get("/v1/labels.zip", dependencies=viewer, **describe_file_response("application/zip"))
    async def export_labels(period: PeriodQuery, camera: StoredName | None = None) -> Response:
        """The frames of confirmed and false ice alerts, with masks. Unzipped, `wingice train` reads them."""
        chunks = await labels.stream_labels(database, events.EventFilter(camera, *period))
        headers = _make_download_headers("wingice-labels.zip")
        return StreamingResponse(chunks, media_type="application/zip", headers=headers)

    @router.get("/v1/events/{id}", dependencies=viewer)
    async def get_event(id: EventId) -> Event:
        return await database.run(events.get_event, id)

    @router.get("/v1/events/{id}/picture", dependencies=viewer, **describe_file_response("image/jpeg"))
    async def get_event_picture(id: EventId) -> Response:
        """The event's frame with its ice marked, at most 960 pixels a side."""
        return Response(await database.run(events.get_evidence, id, "preview"), media_type="image/jpeg")

    @router.get(
        "/v1/events/{id}/frame", dependencies=viewer, **describe_file_response("application/octet-stream")
    )
    async def get_event_frame(id: EventId) -> Response:
        """The frame, byte for byte as the camera sent it."""
        frame = await database.run(events.get_evidence, id, "frame")
        headers = _make_download_headers(f"event-{id}.{SourceImage(frame).format.lower()}")
        return Response(frame, media_type="application/octet-stream", headers=headers)

    @router.get("/v1/events/{id}/mask", dependencies=viewer, **describe_file_response("image/png"))
    async def get_event_mask(id: EventId) -> Response:
        mask = await database.run(events.get_evidence, id, "mask")
        return Response(mask, media_type="image/png", headers=_make_download_headers(f"event-{id}-mask.png"))

    @router.post(
        "/v1/acknowledgements",
        dependencies=[require_role("operator")],
        openapi_extra=describe_json_body(Acknowledgement),
    )
    async def acknowledge_alerts(request: Request) -> list[Event]:
        """Record that a person has seen these alerts. It does not clear an aircraft."""
        body = await parse_body(Acknowledgement, request)
        key = get_caller(request).name
        alerts = await database.run(events.acknowledge_alerts, body.ids, body.by, key, body.outcome)
        await subsystem.recorder.wait_for_sync()
        return alerts

    return router


def _make_download_headers(file_name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{file_name}"'}
