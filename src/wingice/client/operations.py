"""The requests that a client makes, independent of transport, and the transports' interface."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NotRequired, Protocol, TypedDict

from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.flight_log import FlightRequest, FlightResult, parse_flight_request
from wingice.domain.ground import Holdover, HoldoverRequest
from wingice.domain.limits import check_image_bytes
from wingice.domain.request import OptionalOutput, SegmentOptions, parse_options
from wingice.domain.severity import Severity
from wingice.domain.validation import validate_input
from wingice.errors import InvalidImage, InvalidInput, WingiceError

if TYPE_CHECKING:
    from wingice.imaging.decode import Pixels

type ImageInput = bytes | str | os.PathLike[str] | Pixels
type ConditionsInput = Conditions | Mapping[str, object]
type Outcome = Assessment | WingiceError


class Options(TypedDict, total=False):
    model: str | None
    model_hash: str | None
    region: Sequence[Sequence[float]] | None
    setup: str | None
    camera: str | None
    captured_at_s: float | None
    include: Sequence[OptionalOutput]


class HoldoverFields(TypedDict):
    fluid: str
    concentration_pct: float
    metar: str
    daylight: NotRequired[bool | None]


class Operation[Result]:
    """A request whose response has the type `Result`."""

    is_bulk: ClassVar[bool] = False  # encoding it can take seconds


@dataclass(frozen=True)
class SegmentImage(Operation[Assessment]):
    image: bytes
    options: SegmentOptions


@dataclass(frozen=True)
class PredictSeverity(Operation[Severity]):
    conditions: Conditions


@dataclass(frozen=True)
class PredictSeverityBatch(Operation[list[Severity]]):
    rows: Sequence[object]  # not yet validated
    is_bulk = True


@dataclass(frozen=True)
class PredictFlight(Operation[FlightResult]):
    request: FlightRequest
    is_bulk = True


@dataclass(frozen=True)
class GetHoldover(Operation[Holdover]):
    request: HoldoverRequest


class Transport(Protocol):
    def execute[Result](self, operation: Operation[Result]) -> Result: ...
    def close(self) -> None: ...


class AsyncTransport(Protocol):
    async def execute[Result](self, operation: Operation[Result]) -> Result: ...
    async def aclose(self) -> None: ...


async def run_codec[T, R](operation: Operation[Any], codec: Callable[[T], R], value: T) -> R:
    """Apply `codec`, in a thread if it could stall the event loop."""
    return await asyncio.to_thread(codec, value) if operation.is_bulk else codec(value)


def build_options(conditions: ConditionsInput | None, options: Options) -> SegmentOptions:
    return parse_options({"conditions": conditions, **options})


def build_flight_operation(
    rows: Iterable[Mapping[str, object]], conditions: ConditionsInput | None
) -> PredictFlight:
    parsed_conditions = None if conditions is None else parse_conditions(conditions)
    return PredictFlight(parse_flight_request({"rows": list(rows), "conditions": parsed_conditions}))


def build_holdover_operation(fields: HoldoverFields) -> GetHoldover:
    return GetHoldover(validate_input(HoldoverRequest, fields))


def read_image_bytes(image: ImageInput) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        check_image_bytes(len(image))
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        try:
            check_image_bytes(Path(image).stat().st_size)
            return Path(image).read_bytes()
        except OSError as error:
            raise InvalidImage(f"{os.fspath(image)} cannot be read: {error.strerror}.") from None
    from wingice.imaging.encode import encode_lossless  # imports OpenCV

    return encode_lossless(image)


def read_image_or_error(image: ImageInput) -> bytes | WingiceError:
    try:
        return read_image_bytes(image)
    except InvalidInput as error:
        return error
