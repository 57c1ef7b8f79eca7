"""The severity backend that calls the severity service."""

import asyncio
from collections.abc import Sequence

from pydantic_core import to_json

from wingice.codecs.backend import MODELS_PATH, PREDICT_BATCH_PATH, PREDICT_FLIGHT_PATH, BackendResponse
from wingice.domain.conditions import Scenario
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.severity import Severity
from wingice.errors import DeadlineExceeded
from wingice.pipeline.protocols import BackendResult
from wingice_gateway.backends.client import BackendClient

_BATCH_RESPONSE, _FLIGHT_RESPONSE = BackendResponse[list[Severity]], BackendResponse[FlightResult]
_TIMEOUT_S = 5  # hundreds of times the usual latency; an image's result should not wait longer for this part


class RemotePredictor(BackendClient):
    def __init__(self, url: str) -> None:
        super().__init__("severity", url, MODELS_PATH)

    async def predict(self, scenarios: Sequence[Scenario]) -> BackendResult[list[Severity]]:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                return await self.send_request(PREDICT_BATCH_PATH, to_json(scenarios), _BATCH_RESPONSE)
        except TimeoutError:
            raise DeadlineExceeded(f"The severity model did not answer within {_TIMEOUT_S} s.") from None

    async def predict_flight(self, request: FlightRequest) -> BackendResult[FlightResult]:
        return await self.send_request(
            PREDICT_FLIGHT_PATH, to_json(request, exclude_none=True), _FLIGHT_RESPONSE
        )
