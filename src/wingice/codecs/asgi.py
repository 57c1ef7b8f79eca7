"""Shared by the HTTP services: errors as problem documents, and request bodies read within limits."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from wingice.codecs import problems
from wingice.errors import InvalidInput, Overloaded, TooLarge, TooSlow, WingiceError

GRACE_S = 5.0  # a body's time limit is GRACE_S, plus 1 s for each MIN_BYTES_PER_S received
MIN_BYTES_PER_S = 16_384

_MIB = 2**20
_SMALL_UPLOAD_BYTES = 4 * _MIB

log = logging.getLogger(__name__)


def make_problem_response(
    problem: problems.Problem, headers: Mapping[str, str] | None = None, path: str = ""
) -> Response:
    if path.startswith("/v2"):  # the Open Inference Protocol has its own error object
        body, media_type = (
            problems.InferenceError(error=problem.detail, code=problem.code),
            "application/json",
        )
        response = Response(body.model_dump_json(), problem.status, headers, media_type)
    else:
        response = Response(problem.model_dump_json(), problem.status, headers, problems.MEDIA_TYPE)
    if problem.status in {429, 503, 504}:
        response.headers["retry-after"] = "1"
    elif problem.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    elif problem.status == 408:
        response.headers["connection"] = "close"
    return response


def to_wingice_error(error: Exception) -> WingiceError:
    """Log an unexpected exception, and replace it with an error that discloses nothing about it."""
    if isinstance(error, WingiceError):
        return error
    log.error("unexpected error", exc_info=error)
    return WingiceError("An unexpected error occurred. The server's log has it under this X-Request-ID.")


def add_problem_handlers(app: FastAPI) -> None:
    async def handle_error(request: Request, error: Exception) -> Response:
        path = request.scope["path"]
        if isinstance(error, HTTPException):
            code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, InvalidInput.code)
            problem = problems.make_problem(error.status_code, code, error.detail)
            return make_problem_response(problem, error.headers, path)
        if isinstance(error, RequestValidationError):
            messages = (
                f"{'.'.join(map(str, each['loc']))[:80]!a}: {each['msg']}." for each in error.errors()[:5]
            )
            error = InvalidInput(" ".join(messages))
        return make_problem_response(problems.encode_problem(to_wingice_error(error)), path=path)

    for error_type in (WingiceError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, handle_error)


class UploadBudget:
    """Bounds the bytes held by all requests, and keeps part of that bound available to cameras.

    A request's class is known from its key, or else only once it is parsed. The limits, as fractions of
    `max_bytes`: parsed requests that name no camera hold at most 0.5 together; an unparsed upload is read
    while the total is under 0.8 (0.9 for its first 4 MiB); a camera may use everything.
    """

    def __init__(self, max_bytes: int = 160 * _MIB) -> None:
        self.max_bytes = max_bytes
        self.held_bytes = self.unnamed_bytes = 0

    def reserve(self, is_camera: bool = False) -> UploadReservation:
        """Return a context manager that releases its bytes on exit."""
        return UploadReservation(self, is_camera)


class UploadReservation:
    """One request's part of the budget."""

    def __init__(self, budget: UploadBudget, is_camera: bool) -> None:
        self._budget, self._is_camera = budget, is_camera
        self.size = self._unnamed_size = 0

    def add(self, byte_count: int) -> None:
        budget = self._budget
        fraction = 1 if self._is_camera else 0.8 if self.size + byte_count > _SMALL_UPLOAD_BYTES else 0.9
        self._check_limit(budget.held_bytes + byte_count, fraction)
        budget.held_bytes += byte_count
        self.size += byte_count

    def mark_unnamed(self) -> None:
        """Count the reservation as traffic that names no camera. Call it before waiting for a model."""
        byte_count = self.size - self._unnamed_size
        self._check_limit(self._budget.unnamed_bytes + byte_count, 0.5)
        self._budget.unnamed_bytes += byte_count
        self._unnamed_size = self.size

    def release(self) -> None:
        self._budget.held_bytes -= self.size
        self._budget.unnamed_bytes -= self._unnamed_size
        self.size = self._unnamed_size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.release()

    def _check_limit(self, byte_count: int, fraction: float) -> None:
        if byte_count > (limit := fraction * self._budget.max_bytes):
            raise Overloaded(
                f"Uploads in progress reached the limit of {limit / _MIB:g} MiB; retry after 1 s."
            )


async def read_body(
    receive: Receive, declared_length: str | None, max_bytes: int, reservation: UploadReservation
) -> bytes:
    """Return the whole body. Raise if it exceeds `max_bytes` or the budget, or arrives too slowly."""
    too_large_message = f"The request body is larger than the limit of {max_bytes / _MIB:g} MiB."
    if int(declared_length or 0) > max_bytes:
        raise TooLarge(too_large_message)
    chunks, started_s, has_more = [], time.monotonic(), True
    while has_more:
        remaining_s = GRACE_S + reservation.size / MIN_BYTES_PER_S - (time.monotonic() - started_s)
        try:
            async with asyncio.timeout(min(remaining_s, 2 * GRACE_S)):
                message = await receive()
        except TimeoutError:
            raise TooSlow(f"The request body arrived at under {MIN_BYTES_PER_S // 1024} KiB/s.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        if reservation.size + len(chunks[-1]) > max_bytes:
            raise TooLarge(too_large_message)
        reservation.add(len(chunks[-1]))
        has_more = message.get("more_body", False)
    return b"".join(chunks)
