"""Conversion between the domain types and protocol buffers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pybase64
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct

from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.flight_log import FlightRequest, FlightResult, parse_flight_request
from wingice.domain.ground import Holdover
from wingice.domain.limits import MAX_AIRFOIL_POINTS, MAX_MESSAGE_BYTES, check_batch_rows
from wingice.domain.request import SegmentOptions, parse_options
from wingice.domain.severity import Severity
from wingice.errors import TooLarge
from wingice_protos.v1 import ice_pb2 as pb

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", -1),
)
SIZE_METADATA = "wingice-message-bytes"  # request metadata: the approximate size of the call's first message
RESUMABLE_METADATA = "wingice-resumable"  # trailing metadata: no unanswered frame of the stream was processed

_POLYGON_FIELDS = {"region", "airfoil_coordinates"}
_RASTER_FIELDS = ("mask", "wing_mask", "overlay")


def decode_fields(message: Message) -> dict[str, Any]:
    """Return the set fields, shaped as in the JSON API. Several times faster than `MessageToDict`."""
    fields: dict[str, Any] = {}
    for field, value in message.ListFields():
        name, decode = _get_field_decoder(field)
        fields[name] = decode(value) if decode else value
    return fields


@functools.cache
def _get_field_decoder(field: Any) -> tuple[str, Callable[[Any], object] | None]:
    """Return the field's name, and the function that converts its value to plain Python, if it needs one."""
    if field.name in _POLYGON_FIELDS:
        return field.name, functools.partial(_decode_points, field.name)
    if field.name == "models":
        return field.name, dict
    if field.message_type is Struct.DESCRIPTOR:
        return field.name, lambda struct: _decode_struct(struct.SerializeToString()).copy()
    return (
        field.name,
        decode_fields if field.message_type else _decode_repeated if field.is_repeated else None,
    )


def _decode_repeated(values: Sequence[object]) -> Sequence[object]:
    return values[:]  # a list, in half the time that iterating takes


def _decode_points(name: str, points: Sequence[pb.Point]) -> list[tuple[float, float]]:
    if len(points) > MAX_AIRFOIL_POINTS:
        raise TooLarge(f"{name} has {len(points):,} points, over the limit of {MAX_AIRFOIL_POINTS:,}.")
    return [(point.x, point.y) for point in points]


# A Struct is slow to encode and decode, and the rows of a batch usually share their assumed values.
@functools.lru_cache(64)
def _decode_struct(encoded: bytes) -> dict[str, object]:
    return dict(Struct.FromString(encoded).items())


@functools.lru_cache(64)
def _encode_struct(*items: tuple[str, float | str]) -> Struct:
    struct = Struct()
    struct.update(dict(items))
    return struct


def _encode_polygons(fields: dict[str, Any]) -> dict[str, Any]:
    for name in _POLYGON_FIELDS.intersection(fields):
        fields[name] = [pb.Point(x=x, y=y) for x, y in fields[name]]
    return fields


def encode_conditions(conditions: Conditions) -> pb.Conditions:
    return pb.Conditions(**_encode_polygons(conditions.get_specified()))


def encode_segment_request(image: bytes, options: SegmentOptions) -> pb.SegmentRequest:
    fields = _encode_polygons(options.model_dump(exclude_none=True, exclude={"conditions"}))
    conditions = encode_conditions(options.conditions) if options.conditions else None
    return pb.SegmentRequest(image=image, conditions=conditions, **fields)


def decode_segment_request(message: pb.SegmentRequest) -> tuple[bytes, SegmentOptions]:
    fields = decode_fields(message)
    fields.pop("frame_id", None)
    return fields.pop("image", b""), parse_options(fields)


def encode_severity(severity: Severity) -> pb.SeverityResult:
    fields: dict[str, Any] = severity.__dict__ | {"assumed": _encode_struct(*severity.assumed.items())}
    return pb.SeverityResult(**fields)


def decode_severity(message: pb.SeverityResult) -> Severity:
    return Severity.model_validate(decode_fields(message))


def encode_assessment(assessment: Assessment, frame_id: str = "") -> pb.SegmentResponse:
    fields: dict[str, Any] = assessment.__dict__ | {
        "severity": encode_severity(assessment.severity),
        "frame_id": frame_id,
    }
    for name in _RASTER_FIELDS:
        if raster := fields[name]:
            fields[name] = pb.Raster(width=raster.width, height=raster.height, png=raster.png)
    return pb.SegmentResponse(**fields)


def decode_assessment(message: pb.SegmentResponse) -> Assessment:
    fields = decode_fields(message)
    for name in fields.keys() & _RASTER_FIELDS:
        fields[name]["png_base64"] = pybase64.b64encode_as_string(fields[name].pop("png"))
    return Assessment.model_validate(fields)


def encode_flight_request(request: FlightRequest) -> pb.FlightRequest:
    message = pb.FlightRequest(
        conditions=encode_conditions(request.conditions) if request.conditions else None
    )
    for row in request.rows:
        fields: dict[str, Any] = dict(row)
        message.rows.add(time_s=fields.pop("time_s"), conditions=fields)
    return message


def decode_flight_request(message: pb.FlightRequest) -> FlightRequest:
    check_batch_rows(len(message.rows))
    rows = [decode_fields(row.conditions) | {"time_s": row.time_s} for row in message.rows]
    conditions = (
        parse_conditions(decode_fields(message.conditions)) if message.HasField("conditions") else None
    )
    return parse_flight_request({"rows": rows, "conditions": conditions})


def encode_flight_result(result: FlightResult) -> pb.FlightResponse:
    fields: dict[str, Any] = result.__dict__ | {"total": encode_severity(result.total)}
    return pb.FlightResponse(**fields)


def decode_flight_result(message: pb.FlightResponse) -> FlightResult:
    return FlightResult.model_validate(decode_fields(message))


def encode_holdover(holdover: Holdover) -> pb.HoldoverResponse:
    return pb.HoldoverResponse(**holdover.model_dump(mode="json"))


def decode_holdover(message: pb.HoldoverResponse) -> Holdover:
    return Holdover.model_validate(decode_fields(message))
