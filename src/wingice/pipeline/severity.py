"""The severity requests of the pipeline: one set of conditions, a batch, or a flight log."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from wingice.domain.conditions import Conditions, Scenario, parse_conditions, parse_rows
from wingice.domain.flight import Flight
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.severity import Severity
from wingice.errors import Unavailable
from wingice.pipeline import rules
from wingice.pipeline.calls import BackendCaller, StageObserver
from wingice.pipeline.protocols import BackendResult, SeverityBackend

type Setups = Mapping[str, Conditions]

_MAX_ROWS_ON_EVENT_LOOP = 50
_MAX_CHUNK_ROWS, _MAX_CHUNK_POINTS = 1_000, 20_000
_CHARACTERS_PER_POINT = 16  # of an encoded airfoil, to which the size of a report is compared
_DEADLINE_ROWS_PER_S = 2_000  # a batch's deadline grows with its size, at a tenth of the usual rate


def resolve_scenario(conditions: Conditions, setups: Setups | None) -> Scenario | None:
    """Return the severity backend's input, or None if no model applies. Its repr is part of the cache key."""
    return conditions.with_setup(setups).to_scenario()


class SeverityPipeline(BackendCaller):
    def __init__(self, predictor: SeverityBackend, deadline_s: float | None, observe: StageObserver) -> None:
        super().__init__(deadline_s, observe)
        self.predictor = predictor

    async def predict_severity(self, conditions: Conditions, setups: Setups | None = None) -> Severity:
        if scenario := resolve_scenario(conditions, setups):
            return (await self._predict_scenarios([scenario], self._deadline_s)).value[0]
        return rules.make_parked_severity()

    async def predict_severity_batch(
        self, rows: Sequence[object], setups: Setups | None = None
    ) -> list[Severity]:
        return [result async for chunk in self.iter_severity_chunks(rows, setups) for result in chunk]

    async def iter_severity_chunks(
        self, rows: Sequence[object], setups: Setups | None = None
    ) -> AsyncIterator[list[Severity]]:
        """`rows` holds Conditions or their unvalidated fields. An invalid row fails the batch, by index.

        A chunk is small enough to encode on the event loop and then free: its objects are ten times the size
        of their encoding.
        """

        def parse_row(row: object) -> Scenario | None:
            return resolve_scenario(parse_conditions(row), setups)

        is_large = len(rows) > _MAX_ROWS_ON_EVENT_LOOP
        scenarios = (
            await asyncio.to_thread(parse_rows, rows, parse_row) if is_large else parse_rows(rows, parse_row)
        )
        deadline = (
            self._deadline_s and time.monotonic() + self._deadline_s + len(rows) // _DEADLINE_ROWS_PER_S
        )
        first_hash = None
        for chunk in _iter_chunks(scenarios):
            predicted: Iterator[Severity] = iter(())
            if modelled := [scenario for scenario in chunk if scenario]:
                result = await self._predict_scenarios(modelled, deadline and deadline - time.monotonic())
                predicted, first_hash = iter(result.value), first_hash or result.model_hash
                if result.model_hash != first_hash:
                    raise Unavailable(
                        f"The severity model changed from {first_hash} to {result.model_hash} during this batch. "
                        "Send the batch again."
                    )
            yield [next(predicted) if scenario else rules.make_parked_severity() for scenario in chunk]

    async def predict_flight(self, request: FlightRequest, setups: Setups | None = None) -> FlightResult:
        timeout_s = self._deadline_s and self._deadline_s + len(request.rows) / _DEADLINE_ROWS_PER_S
        call = self.predictor.predict_flight(request.with_setup(setups))
        return (await self._call_backend("severity", call, timeout_s)).value

    async def _predict_scenarios(
        self, scenarios: Sequence[Scenario], timeout_s: float | None
    ) -> BackendResult[list[Severity]]:
        return await self._call_backend("severity", self.predictor.predict(scenarios), timeout_s)


def _iter_chunks(scenarios: Sequence[Scenario | None]) -> Iterator[Sequence[Scenario | None]]:
    """Yield non-empty chunks, each far below the severity service's message limit."""
    start = point_count = 0
    for end, scenario in enumerate(scenarios, 1):
        if isinstance(scenario, Flight):
            point_count += 0 if isinstance(scenario.airfoil, str) else len(scenario.airfoil)
        elif scenario and scenario.metar:
            point_count += len(scenario.metar) // _CHARACTERS_PER_POINT
        if end - start == _MAX_CHUNK_ROWS or point_count >= _MAX_CHUNK_POINTS or end == len(scenarios):
            yield scenarios[start:end]
            start, point_count = end, 0
