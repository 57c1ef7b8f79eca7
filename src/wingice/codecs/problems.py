"""The mapping between errors and their HTTP and gRPC statuses."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from wingice import errors
from wingice.errors import WingiceError

MEDIA_TYPE = "application/problem+json"
CODE_METADATA = "wingice-code"  # the trailing metadata that carries `code` over gRPC

_STATUSES: dict[type[WingiceError], tuple[int, str]] = {
    errors.InvalidInput: (422, "INVALID_ARGUMENT"),
    errors.InvalidConditions: (422, "INVALID_ARGUMENT"),
    errors.InvalidImage: (422, "INVALID_ARGUMENT"),
    errors.Unauthenticated: (401, "UNAUTHENTICATED"),
    errors.Forbidden: (403, "PERMISSION_DENIED"),
    errors.NotFound: (404, "NOT_FOUND"),
    errors.TooSlow: (408, "DEADLINE_EXCEEDED"),
    errors.TooLarge: (413, "RESOURCE_EXHAUSTED"),
    errors.RateLimited: (429, "RESOURCE_EXHAUSTED"),
    errors.Overloaded: (503, "UNAVAILABLE"),
    errors.Unavailable: (503, "UNAVAILABLE"),
    errors.DeadlineExceeded: (504, "DEADLINE_EXCEEDED"),
    errors.SetupError: (500, "INTERNAL"),
    WingiceError: (500, "INTERNAL"),
}
_ERROR_TYPES = {error_type.code: error_type for error_type in _STATUSES}


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="Stable, for programs.")


class InferenceError(BaseModel):
    """The error object of the Open Inference Protocol."""

    error: str
    code: str


def make_problem(status: int, code: str, detail: str) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)


def encode_problem(error: WingiceError) -> Problem:
    return make_problem(_get_statuses(error)[0], error.code, str(error))


def get_grpc_status_name(error: WingiceError) -> str:
    return _get_statuses(error)[1]


def _get_statuses(error: WingiceError) -> tuple[int, str]:
    return next(_STATUSES[base] for base in type(error).__mro__ if base in _STATUSES)


def decode_error(code: str, detail: str) -> WingiceError:
    return _ERROR_TYPES.get(code, WingiceError)(detail)
