"""The REST transports."""

import json
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from pydantic import TypeAdapter
from pydantic_core import to_json

from wingice.client import operations
from wingice.client.operations import Operation, run_codec
from wingice.codecs import problems, tracing
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import parse_conditions, parse_rows
from wingice.domain.flight_log import FlightResult
from wingice.domain.ground import Holdover
from wingice.domain.severity import Severity
from wingice.errors import DeadlineExceeded, Unavailable, WingiceError

_SEVERITIES = TypeAdapter(list[Severity])


class _Call(NamedTuple):
    path: str
    body: dict[str, Any]  # keyword arguments of httpx's `post`
    decode: Callable[[bytes], Any]

    def get_headers(self) -> dict[str, str]:
        content_type = {"content-type": "application/json"} if "content" in self.body else {}
        return content_type | tracing.get_propagation_headers()


class RestTransport:
    def __init__(self, address: str, api_key: str | None, timeout_s: float, ca_file: Path | None) -> None:
        self._http = httpx.Client(**_get_client_options(address, api_key, timeout_s, ca_file))

    def execute[Result](self, operation: Operation[Result]) -> Result:
        call = _encode_operation(operation)
        with _translate_errors():
            response = self._http.post(call.path, headers=call.get_headers(), **call.body)
        result: Result = call.decode(_get_content(response))
        return result

    def close(self) -> None:
        self._http.close()


class AsyncRestTransport:
    def __init__(self, address: str, api_key: str | None, timeout_s: float, ca_file: Path | None) -> None:
        self._http = httpx.AsyncClient(**_get_client_options(address, api_key, timeout_s, ca_file))

    async def execute[Result](self, operation: Operation[Result]) -> Result:
        call = await run_codec(operation, _encode_operation, operation)
        with _translate_errors():
            response = await self._http.post(call.path, headers=call.get_headers(), **call.body)
        result: Result = await run_codec(operation, call.decode, _get_content(response))
        return result

    async def aclose(self) -> None:
        await self._http.aclose()


def _encode_operation(operation: Operation[Any]) -> _Call:
    match operation:
        case operations.SegmentImage(image, options):
            fields = {
                name: value if isinstance(value, str) else json.dumps(value)
                for name, value in options.model_dump(exclude_none=True).items()
            }
            form = {"data": fields, "files": {"image": ("image", image)}}
            return _Call("/v1/ice/segment", form, Assessment.model_validate_json)
        case operations.PredictSeverity(conditions):
            return _make_json_call(
                "/v1/ice/severity", conditions.get_specified(), Severity.model_validate_json
            )
        case operations.PredictSeverityBatch(rows):
            body = parse_rows(rows, lambda row: parse_conditions(row).get_specified())
            return _make_json_call("/v1/ice/severity/batch", body, _SEVERITIES.validate_json)
        case operations.PredictFlight(request):
            log = {
                "rows": request.rows,
                "conditions": request.conditions and request.conditions.get_specified(),
            }
            return _make_json_call("/v1/ice/flight", log, FlightResult.model_validate_json)
        case operations.GetHoldover(request):
            return _make_json_call("/v1/holdover", request, Holdover.model_validate_json)
    raise TypeError(operation)


def _make_json_call(path: str, value: object, decode: Callable[[bytes], Any]) -> _Call:
    return _Call(path, {"content": to_json(value)}, decode)


def _get_client_options(
    address: str, api_key: str | None, timeout_s: float, ca_file: Path | None
) -> dict[str, Any]:
    # Loading the system's certificates takes 20 ms, which plain HTTP does not need.
    is_tls = address.startswith("https")
    return {
        "base_url": address,
        "headers": {"authorization": f"Bearer {api_key}"} if api_key else None,
        "timeout": timeout_s,
        "verify": ssl.create_default_context(cafile=ca_file)
        if is_tls
        else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    }


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except httpx.TimeoutException:
        raise DeadlineExceeded("The server did not respond within timeout_s.") from None
    except httpx.TransportError as error:
        raise Unavailable(f"The server cannot be reached: {error or type(error).__name__}.") from None


def _get_content(response: httpx.Response) -> bytes:
    content_type = response.headers.get("content-type", "")
    if response.is_success and content_type.startswith("application/json"):
        return response.content
    if content_type == problems.MEDIA_TYPE:
        problem = problems.Problem.model_validate_json(response.content)
        raise problems.decode_error(problem.code, problem.detail)
    error_type = Unavailable if response.is_server_error else WingiceError
    raise error_type(f"The response, with HTTP status {response.status_code}, did not come from wingice.")
