"""The blocking client."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol, Self, Unpack, runtime_checkable

from wingice.client import operations
from wingice.client.base import BaseClient, get_stream_concurrency
from wingice.client.operations import ConditionsInput, HoldoverFields, ImageInput, Options, Outcome
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import parse_conditions
from wingice.domain.flight_log import FlightResult
from wingice.domain.ground import Holdover
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.errors import SetupError, WingiceError
from wingice.runtime import map_ordered, pause_garbage_collection


@runtime_checkable
class _StreamingTransport(Protocol):
    def stream_frames(
        self, frames: Iterable[tuple[bytes | WingiceError, SegmentOptions]]
    ) -> Iterator[Outcome]: ...


class Client(BaseClient):
    """wingice in this process, over REST or over gRPC. Threads may share a client. See `BaseClient`."""

    def _open_transport(self) -> None:
        self._transport = self._create_transport()

    def segment(
        self, image: ImageInput, conditions: ConditionsInput | None = None, **options: Unpack[Options]
    ) -> Assessment:
        """Assess one image: a path, a file's bytes, or a uint8 RGB array."""
        image_bytes = operations.read_image_bytes(image)
        request = operations.SegmentImage(image_bytes, operations.build_options(conditions, options))
        return self._transport.execute(request)

    def segment_stream(
        self,
        images: Iterable[ImageInput],
        conditions: ConditionsInput | None = None,
        **options: Unpack[Options],
    ) -> Iterator[Outcome]:
        """Assess images concurrently and yield outcomes in order. A failed image yields its error."""
        parsed_options = operations.build_options(conditions, options)
        frames = map(operations.read_image_or_error, images)
        if isinstance(self._transport, _StreamingTransport):
            return self._transport.stream_frames((frame, parsed_options) for frame in frames)

        def assess_frame(frame: bytes | WingiceError) -> Outcome:
            if isinstance(frame, WingiceError):
                return frame
            try:
                return self._transport.execute(operations.SegmentImage(frame, parsed_options))
            except SetupError:
                raise
            except WingiceError as error:
                return error

        concurrency = get_stream_concurrency(parsed_options)
        return map_ordered(assess_frame, frames, concurrency, concurrency)

    def severity(self, conditions: ConditionsInput) -> Severity:
        """Predict the ice for one set of flight or ground conditions."""
        return self._transport.execute(operations.PredictSeverity(parse_conditions(conditions)))

    def severity_batch(self, rows: Sequence[ConditionsInput]) -> list[Severity]:
        """Predict each row independently. An invalid row fails the batch, and the error gives its index."""
        with pause_garbage_collection():
            return self._transport.execute(operations.PredictSeverityBatch(rows))

    def flight(
        self, rows: Iterable[Mapping[str, object]], conditions: ConditionsInput | None = None
    ) -> FlightResult:
        """Accumulate ice over a log. Each row has `time_s`; `conditions` supplies what the rows lack."""
        with pause_garbage_collection():
            return self._transport.execute(operations.build_flight_operation(rows, conditions))

    def holdover(self, **fields: Unpack[HoldoverFields]) -> Holdover:
        """Look up a fluid's holdover time in the operator's tables."""
        return self._transport.execute(operations.build_holdover_operation(fields))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
