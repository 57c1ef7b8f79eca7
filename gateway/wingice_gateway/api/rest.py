"""The ASGI application: every router, behind the request middleware."""

import functools
from typing import NoReturn

from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from wingice import __version__
from wingice.codecs import asgi
from wingice_gateway.api import (
    camera_routes,
    ground_routes,
    ice_routes,
    inference_routes,
    inspection_routes,
    openapi,
    record_routes,
    session_routes,
    status_routes,
)
from wingice_gateway.api.auth import require_role
from wingice_gateway.api.dashboard import static_files
from wingice_gateway.api.middleware import SEGMENT_PATH, RequestMiddleware
from wingice_gateway.dataplane import DataPlane


def create_app(dataplane: DataPlane) -> ASGIApp:
    app = FastAPI(
        title="wingice",
        version=__version__,
        description="Ice mask, coverage and severity for aircraft wings. It advises; a person clears the aircraft.",
        openapi_url=None,  # served below, with a key; FastAPI's viewers would load scripts from other sites
        # The middleware creates the spans, also for requests that it refuses or that bypass FastAPI.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    asgi.add_problem_handlers(app)
    app.add_exception_handler(Exception, _raise_to_middleware)
    for router in (
        ice_routes.create_router(dataplane),
        inference_routes.create_router(dataplane),
        status_routes.create_router(dataplane),
        session_routes.create_router(dataplane),
        camera_routes.create_router(dataplane.cameras),
        record_routes.create_router(dataplane.cameras),
        ground_routes.create_router(dataplane.ground),
        inspection_routes.create_router(dataplane),
        static_files.create_router(),
    ):
        app.include_router(router)

    get_document = functools.cache(lambda: openapi.build_document(app))

    @app.get("/openapi.json", dependencies=[require_role("viewer")], include_in_schema=False)
    async def get_openapi_document() -> openapi.Schema:
        return get_document()

    async def dispatch_request(scope: Scope, receive: Receive, send: Send) -> None:
        """Images bypass FastAPI's routing and middleware, which would add 2% to the time of a frame."""
        if scope["path"] == SEGMENT_PATH and scope["method"] == "POST":
            response = await ice_routes.handle_segment_request(dataplane, Request(scope, receive))
            await response(scope, receive, send)
        else:
            await app(scope, receive, send)

    return RequestMiddleware(dispatch_request, dataplane)


async def _raise_to_middleware(request: Request, error: Exception) -> NoReturn:
    raise error
