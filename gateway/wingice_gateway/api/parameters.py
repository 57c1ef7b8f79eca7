"""Request parameters and bodies that several routers share."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Query, Request, Response
from pydantic import AwareDatetime, BaseModel

from wingice.codecs import bodies
from wingice.codecs.asgi import UploadReservation
from wingice.domain.validation import validate_input
from wingice.errors import InvalidInput

_Timestamp = Annotated[
    AwareDatetime | None, Query(description="With a time zone, as in 2027-01-02T06:00:00Z.")
]


class Period(NamedTuple):
    since_s: float | None
    until_s: float | None


async def _parse_period(since: _Timestamp = None, until: _Timestamp = None) -> Period:
    if since and until and since > until:
        raise InvalidInput(f"until={until.isoformat()} is earlier than since={since.isoformat()}.")
    return Period(since.timestamp() if since else None, until.timestamp() if until else None)


PeriodQuery = Annotated[Period, Depends(_parse_period)]


async def parse_body[M: BaseModel](model: type[M], request: Request) -> M:
    """Parse a JSON body. FastAPI's own parser would word errors differently from the other interfaces."""
    return validate_input(model, bodies.parse_json(await request.body()))


async def take_body(request: Request) -> bytes:
    """Return the body that the middleware read. Unlike `Request.body`, this retains no reference to it."""
    if request.scope["query_string"]:  # ignoring `?model=fast` would answer a different question
        raise InvalidInput("Send options and conditions in the request body, not in the query string.")
    body: bytes = (await request.receive())["body"]
    return body


def get_reservation(request: Request) -> UploadReservation:
    reservation: UploadReservation = request.scope["reservation"]
    return reservation


def make_json_response(content: str | bytes) -> Response:
    return Response(content, media_type="application/json")


def describe_json_body(model: type[BaseModel]) -> dict[str, Any]:
    """Return `openapi_extra` for a route that calls `parse_body`."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def describe_file_response(media_type: str) -> dict[str, Any]:
    """Return the decorator arguments for a route that returns a file."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}
