"""REST routes of the board and of one camera."""

import asyncio
import time
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from wingice.camera.config import StoredName
from wingice.domain.validation import quote_value
from wingice.errors import NotFound
from wingice_gateway.api.auth import get_caller, require_role
from wingice_gateway.api.parameters import (
    Period,
    PeriodQuery,
    describe_file_response,
    describe_json_body,
    parse_body,
)
from wingice_gateway.monitoring.camera import CameraView
from wingice_gateway.monitoring.controls import CameraChange
from wingice_gateway.monitoring.subsystem import CameraSubsystem, RecordStatus
from wingice_gateway.storage import cameras, history
from wingice_gateway.storage.entries import Alerts

_DEFAULT_RANGE_S = 3600


class BoardView(BaseModel):
    now: datetime
    cameras: list[CameraView]
    alerts: Alerts
    record: RecordStatus


def create_router(subsystem: CameraSubsystem) -> APIRouter:
    router, board, database = APIRouter(tags=["cameras"]), subsystem.board, subsystem.database
    viewer, operator = [require_role("viewer")], [require_role("operator")]

    @router.get("/v1/cameras", dependencies=viewer)
    async def list_cameras() -> list[CameraView]:
        """Every camera's steady state, worst first."""
        return await board.list_views()

    @router.get("/v1/board", dependencies=viewer)
    async def get_board() -> BoardView:
        """The cameras, the open alerts and the status of the record."""
        views, alerts = await board.list_views(), subsystem.recorder.alerts
        return BoardView(now=datetime.now(UTC), cameras=views, alerts=alerts, record=subsystem.get_status())

    @router.get("/v1/cameras/{name:path}", dependencies=viewer)
    async def get_camera(name: StoredName) -> CameraView:
        return (await board.build_views([await board.find_camera(name)]))[0]

    @router.patch(
        "/v1/cameras/{name:path}", dependencies=operator, openapi_extra=describe_json_body(CameraChange)
    )
    async def change_camera(name: StoredName, request: Request) -> CameraView:
        """Set the wing region or the conditions, or start or reset the exposure clock."""
        change = await parse_body(CameraChange, request)
        return await subsystem.change_camera(name, change, get_caller(request).name)

    @router.delete("/v1/cameras/{name:path}", dependencies=operator, status_code=204)
    async def remove_camera(name: StoredName, request: Request) -> None:
        """Take a camera off the board until its next frame. Its events, settings, clock and episode stay."""
        await subsystem.remove_camera(name, get_caller(request).name)

    @router.get("/v1/pictures/{name:path}", dependencies=viewer, **describe_file_response("image/jpeg"))
    async def get_picture(name: StoredName) -> Response:
        """A camera's newest frame with its ice marked, at most 960 pixels a side."""
        camera = subsystem.recorder.cameras.get(name)
        if not (camera and camera.is_on_board):
            camera = await board.find_camera(name)
        if frame := camera.frame:
            jpeg: bytes | None = await asyncio.to_thread(frame.render_preview)
        else:
            jpeg = await database.run(cameras.get_preview, name)
        if not jpeg:
            raise NotFound(f"There is no picture from {quote_value(name)} yet.")
        return Response(jpeg, media_type="image/jpeg")

    @router.get("/v1/coverage/{name:path}", dependencies=viewer)
    async def get_coverage(name: StoredName, period: PeriodQuery) -> history.CoverageHistory:
        """Coverage in at most 360 steps, with the verdicts and the onsets of ice. By default, the last hour."""
        return await database.run(history.read_coverage, name, *_resolve_period(period))

    @router.get("/v1/report/{name:path}", dependencies=viewer)
    async def get_report(name: StoredName, period: PeriodQuery) -> history.Report:
        """A camera's peak coverage, time in each verdict and open alerts. By default, of the last hour."""
        return await database.run(history.build_report, name, *_resolve_period(period))

    return router


def _resolve_period(period: Period) -> tuple[float, float]:
    now_s = time.time()
    until_s = now_s if period.until_s is None else min(max(period.until_s, 0), now_s)
    since_s = until_s - _DEFAULT_RANGE_S if period.since_s is None else period.since_s
    return min(max(since_s, 0), until_s), until_s
