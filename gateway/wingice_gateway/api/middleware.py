"""Checks that every HTTP request passes before its route: origin, key, rate, body size and upload speed."""

import re
import time

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wingice.codecs import asgi, problems, tracing
from wingice.domain.limits import MAX_MESSAGE_BYTES
from wingice.errors import Forbidden
from wingice_gateway.access import Caller, extract_key, is_loopback
from wingice_gateway.api.auth import SESSION_COOKIE
from wingice_gateway.dataplane import DataPlane

SEGMENT_PATH = "/v1/ice/segment"
# Probes, and the dashboard's static files, which hold no data.
PUBLIC_PATHS = re.compile(r"/|/healthz|/readyz|/v2/health/(live|ready)|/static/.*")
IMAGE_PATHS = re.compile(rf"{SEGMENT_PATH}|/v2/models/.+/infer")
LARGE_BODY_PATHS = re.compile(r"/v1/ice/(severity/batch|flight)|/v1/inspections/[^/]+/photos")

_SMALL_BODY_BYTES = 2**20
_CLIENT_CLOSED_REQUEST = 499
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; "
        b"form-action 'self'",
    ),
]


class RequestMiddleware:
    """Denies by default: a path outside `PUBLIC_PATHS` needs a key, whether or not it has a route."""

    def __init__(self, app: ASGIApp, dataplane: DataPlane) -> None:
        self._app, self._dataplane = app, dataplane

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_s, request, status = time.perf_counter(), Request(scope), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], message.get("headers", [])
                message["headers"] = [*headers, *_SECURITY_HEADERS, *correlation_headers]
                if all(name != b"cache-control" for name, _ in headers):
                    message["headers"].append((b"cache-control", b"no-store"))
            await send(message)

        with tracing.trace_request("HTTP", request.headers) as span:
            correlation_headers = [
                (k.encode(), v.encode()) for k, v in tracing.get_propagation_headers().items()
            ]
            try:
                await self._handle_request(request, receive, send_with_headers)
            except ClientDisconnect:
                status = _CLIENT_CLOSED_REQUEST
            except Exception as error:
                problem = problems.encode_problem(asgi.to_wingice_error(error))
                if not status:
                    response = asgi.make_problem_response(problem, path=scope["path"])
                    await response(scope, receive, send_with_headers)
            route = _get_route_label(scope)
            span.update_name(f"{scope['method']} {route}")
            seconds = time.perf_counter() - started_s
            self._dataplane.metrics.observe_request("rest", route, status, seconds, scope["method"] == "GET")

    async def _handle_request(self, request: Request, receive: Receive, send: Send) -> None:
        scope, path = request.scope, request.scope["path"]
        is_read = scope["method"] in {"GET", "HEAD"}
        is_public = is_read and PUBLIC_PATHS.fullmatch(path) is not None
        self._check_origin(request, is_public)
        if is_public:
            return await self._app(scope, receive, send)
        caller = scope["caller"] = await self._authenticate(request)
        is_image = not is_read and IMAGE_PATHS.fullmatch(path) is not None
        self._dataplane.admit_request(caller, is_image)
        if is_read:
            return await self._app(scope, receive, send)

        is_large = is_image or LARGE_BODY_PATHS.fullmatch(path) is not None
        max_bytes = MAX_MESSAGE_BYTES if is_large else _SMALL_BODY_BYTES
        with self._dataplane.upload_budget.reserve(is_camera=caller.role == "camera") as reservation:
            scope["reservation"] = reservation
            unread = [
                await asgi.read_body(receive, request.headers.get("content-length"), max_bytes, reservation)
            ]
            if is_large and not is_image:
                reservation.mark_unnamed()

            async def replay_body() -> Message:
                return {"type": "http.request", "body": unread.pop()} if unread else await receive()

            return await self._app(scope, replay_body, send)

    async def _authenticate(self, request: Request) -> Caller:
        access = self._dataplane.access
        key = extract_key(request.headers.get("authorization"), request.headers.get("x-api-key"))
        if access.requires_keys and not key and (token := request.cookies.get(SESSION_COOKIE)):
            request.scope["uses_session"] = True
            return access.resolve_key_hash(await self._dataplane.sessions.get_key_hash(token))
        return access.authenticate(key)

    def _check_origin(self, request: Request, is_public: bool) -> None:
        """Any web page can make a browser send a request to loopback, or one with the session cookie."""
        headers = request.headers
        host = headers.get("host", "localhost")
        hostname = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not self._dataplane.access.requires_keys and not is_loopback(hostname):  # DNS rebinding
            raise Forbidden("Without API keys, the Host header must be localhost or a loopback address.")
        origin, fetch_site = headers.get("origin"), headers.get("sec-fetch-site")
        if fetch_site is not None:
            is_cross_origin = fetch_site not in {"same-origin", "none"}
        else:
            is_cross_origin = origin is not None and origin.partition("://")[2] != host
        if is_cross_origin and not is_public:
            raise Forbidden("Cross-origin requests are not allowed.")


def _get_route_label(scope: Scope) -> str:
    """Return the route's path template. Image routes are labelled even if refused before routing."""
    if IMAGE_PATHS.fullmatch(scope["path"]):
        return SEGMENT_PATH if scope["path"] == SEGMENT_PATH else "/v2/models/{model}/infer"
    return getattr(scope.get("route"), "path", "other")
