"""The severity backend that runs in this process."""

import asyncio
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from wingice.domain.conditions import Scenario
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.models import ModelInfo
from wingice.domain.severity import Severity
from wingice.pipeline.protocols import BackendResult
from wingice.registry.catalogue import build_model_info
from wingice.severity.flight_log import build_flight_log
from wingice.severity.history import IceHistory
from wingice.severity.model import SeverityModel


class LocalSeverityBackend:
    def __init__(self, directory: Path) -> None:
        self._model = SeverityModel(directory)
        self._info = build_model_info(self._model.manifest).model_copy(update={"hash": self._model.hash})
        # Consecutive frames of one camera or directory have the same conditions.
        self._predict_single = functools.lru_cache(256)(lambda scenario: self._model.predict([scenario])[0])

    def get_models(self) -> Mapping[str, ModelInfo]:
        return {self._info.name: self._info}

    def warm_up(self) -> None:
        self._model.warm_up()

    async def predict(self, scenarios: Sequence[Scenario]) -> BackendResult[list[Severity]]:
        if len(scenarios) == 1:  # faster than the round trip to a thread
            return BackendResult([_copy_severity(self._predict_single(scenarios[0]))], self._info.hash)
        return BackendResult(await asyncio.to_thread(self._model.predict, scenarios), self._info.hash)

    async def predict_flight(self, request: FlightRequest) -> BackendResult[FlightResult]:
        def compute_result() -> FlightResult:
            return IceHistory(self._model, build_flight_log(request.rows, request.conditions)).build_result()

        return BackendResult(await asyncio.to_thread(compute_result), self._info.hash)

    async def aclose(self) -> None:
        """There is nothing to release."""


def _copy_severity(result: Severity) -> Severity:
    """Copy the mutable fields, so that a caller cannot change a cached result."""
    return result.model_copy(
        update={
            "out_of_range": [*result.out_of_range],
            "assumed": {**result.assumed},
            "notes": [*result.notes],
        }
    )
