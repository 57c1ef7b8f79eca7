"""The three backends that differ between deployments. Each has a local and a remote implementation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from wingice.domain.assessment import Segmentation
from wingice.domain.conditions import Scenario
from wingice.domain.flight import Point
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.models import ModelInfo
from wingice.domain.request import OptionalOutput
from wingice.domain.severity import Severity


class SegmentJob(NamedTuple):
    image: bytes
    model: str
    region: list[Point] | None = None
    include: tuple[OptionalOutput, ...] = ()
    focus: tuple[Point, ...] = ()  # where a camera's scene has changed, from 0 to 1


@dataclass(frozen=True)
class BackendResult[T]:
    value: T
    model_hash: str  # of the model that computed `value`, which may be newer than the last one listed
    stage_seconds: Mapping[str, float] = field(default_factory=dict)


class Backend(Protocol):
    """A backend raises `Unavailable` when it cannot respond, and `InvalidInput` when the request is invalid."""

    def get_models(self) -> Mapping[str, ModelInfo]:
        """Return the last known models by name. A remote backend has none until it has been reached."""

    async def aclose(self) -> None: ...


class SegmentationBackend(Backend, Protocol):
    async def segment_image(self, job: SegmentJob) -> BackendResult[Segmentation]: ...


class SeverityBackend(Backend, Protocol):
    async def predict(self, scenarios: Sequence[Scenario]) -> BackendResult[list[Severity]]: ...

    async def predict_flight(self, request: FlightRequest) -> BackendResult[FlightResult]: ...


class ResultCache(Protocol):
    """Never raises: an unavailable cache misses."""

    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes) -> None: ...

    async def aclose(self) -> None: ...
