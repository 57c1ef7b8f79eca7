"""The severity service. It takes input that the gateway has validated, and has no API keys of its own."""

import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from wingice.codecs import asgi, tracing
from wingice.codecs.backend import (
    MODELS_PATH,
    PREDICT_BATCH_PATH,
    PREDICT_FLIGHT_PATH,
    PREDICT_PATH,
    BackendResponse,
    Catalogue,
)
from wingice.domain.conditions import Scenario
from wingice.domain.flight import PROBE_FLIGHT
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.limits import MAX_MESSAGE_BYTES, check_batch_rows
from wingice.domain.severity import Severity
from wingice.errors import InvalidInput
from wingice.runtime import pause_garbage_collection
from wingice.severity.local import LocalSeverityBackend

_Response = BackendResponse[object]

logger = logging.getLogger(__name__)


def create_app(model_directory: Path) -> FastAPI:
    backend, upload_budget = LocalSeverityBackend(model_directory), asgi.UploadBudget()
    backend.warm_up()
    catalogue = Catalogue.from_models(backend.get_models().values())
    # Requests are traced below; FastAPI's own telemetry would duplicate that.
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    asgi.add_problem_handlers(app)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=499))

    def add_prediction_route[T](
        path: str, adapter: TypeAdapter[T], predict: Callable[[T], Awaitable[object]]
    ) -> None:
        """A plain Starlette route, which skips FastAPI's dependency resolution."""

        async def handle_request(request: Request) -> Response:
            with tracing.trace_request("predict", request.headers):
                with upload_budget.reserve() as reservation:
                    content_length = request.headers.get("content-length")
                    body = await asgi.read_body(
                        request.receive, content_length, MAX_MESSAGE_BYTES, reservation
                    )
                start_s = time.perf_counter()
                with pause_garbage_collection():
                    value = await predict(_parse_body(adapter, body))
                response = _Response(
                    value=value, model_hash=catalogue.models[0].hash, fingerprint=catalogue.fingerprint
                )
                fields = {
                    "path": path,
                    "bytes": len(body),
                    "ms": round((time.perf_counter() - start_s) * 1e3, 1),
                }
                logger.info("predicted", extra={"fields": fields})
                return Response(to_json(response), media_type="application/json")

        app.add_route(path, handle_request, ["POST"])

    async def predict_single(scenario: Scenario) -> Severity:
        return (await backend.predict([scenario])).value[0]

    async def predict_batch(scenarios: list[Scenario]) -> list[Severity]:
        check_batch_rows(len(scenarios))
        return (await backend.predict(scenarios)).value

    async def predict_flight(request: FlightRequest) -> FlightResult:
        return (await backend.predict_flight(request)).value

    add_prediction_route(PREDICT_BATCH_PATH, TypeAdapter(list[Scenario]), predict_batch)
    add_prediction_route(PREDICT_PATH, TypeAdapter[Scenario](Scenario), predict_single)
    add_prediction_route(PREDICT_FLIGHT_PATH, TypeAdapter(FlightRequest), predict_flight)

    @app.get(MODELS_PATH)
    async def get_models() -> Catalogue:
        return catalogue

    @app.get("/readyz")
    async def check_readiness() -> Severity:
        """Ready means that a real prediction succeeds."""
        return await predict_single(PROBE_FLIGHT)

    return app


def _parse_body[T](adapter: TypeAdapter[T], body: bytes) -> T:
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InvalidInput(f"The request body is invalid at {detail['loc']}: {detail['msg']}.") from None
