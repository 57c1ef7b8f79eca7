import base64
import contextlib

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wingice.codecs import bodies
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions
from wingice.domain.flight_log import FlightResult
from wingice.domain.ground import Holdover, HoldoverRequest
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.errors import InvalidImage, InvalidInput, TooLarge
from wingice_protos.v1 import ice_pb2 as pb

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def encode_form(image, **fields):
    request = httpx.Request(
        "POST", "http://localhost", data=fields, files={"image": ("a.txt", image, "text/plain")}
    )
    return request.headers["content-type"], request.read()


@SEEDED
@given(st.binary(min_size=1, max_size=300))
def test_decode_base64_image_accepts_every_common_variant(data):
    plain = base64.b64encode(data).decode()
    for text in (
        plain,
        plain.rstrip("="),
        base64.encodebytes(data).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(data).decode(),
        f"data:image/jpeg;base64,{plain}",
    ):
        assert bodies.decode_base64_image(text) == data


@pytest.mark.parametrize("text", ["not base64!", "QUJD=QUJD", "QUJDR", "Zoë1"])
def test_decode_base64_image_refuses_invalid_characters(text):
    with pytest.raises(InvalidImage, match="base64"):
        bodies.decode_base64_image(text)


@SEEDED
@given(st.lists(st.sampled_from([b"\r\n", b"--", b"\r\n--", b"\0", b"ab"]), min_size=1).map(b"".join))
def test_form_parser_preserves_arbitrary_image_bytes(image):
    assert bodies.parse_segment_request(*encode_form(image))[0] == image


def test_form_fields_become_options_and_conditions():
    fields = {
        "mvd_um": "20",
        "aoa_deg": "",
        "include": ["overlay", "wing_mask"],
        "region": "[[0,0],[1,0],[1,1]]",
    }
    _, options = bodies.parse_segment_request(*encode_form(b"x", **fields))
    assert options.conditions.get_specified() == {"mvd_um": 20}
    assert (options.include, options.region) == (["overlay", "wing_mask"], [(0, 0), (1, 0), (1, 1)])


@pytest.mark.parametrize(
    "content_type", ["multipart/form-data; boundary=a=b", 'Multipart/Form-Data;Boundary="a=b"']
)
@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\r\nepilogue"])
@pytest.mark.parametrize(
    "headers",
    [
        b"Content-Disposition: form-data; name=image; filename=a.jpg; filename*=utf-8''a.jpg",
        b'content-disposition:form-data;name="image";filename="Fl\xfcgel.jpg"',
        b'Content-Disposition: form-data; filename="C:\\wing; \xe7\xbf\xbc.jpg"; name="image"',
        b'Content-Type: image/jpeg\r\nContent-Disposition: form-data; name="image"\r\nContent-Length: 6',
    ],
)
def test_form_parser_accepts_the_dialects_of_http_clients(content_type, headers, ending):
    body = b"\r\n--a=b\r\n%b\r\n\r\npixels\r\n--a=b--%b" % (headers, ending)
    assert bodies.parse_segment_request(content_type, body)[0] == b"pixels"


def test_form_parser_refuses_every_truncation():
    content_type, body = encode_form(b"image", mvd_um="20")
    for length in range(1, len(body.rstrip())):
        with pytest.raises(InvalidInput, match="truncated"):
            bodies.parse_segment_request(content_type, body[:length])


def test_form_parser_refuses_too_many_fields():
    with pytest.raises(TooLarge, match="more than 64 fields"):
        bodies.parse_segment_request(*encode_form(b"x", include=["overlay"] * 64))


def test_form_parser_refuses_a_duplicate_field():
    with pytest.raises(InvalidInput, match="'mvd_um' is given twice"):
        bodies.parse_segment_request(*encode_form(b"x", mvd_um=["20", "30"]))


def test_form_parser_refuses_a_field_that_is_not_utf8():
    with pytest.raises(InvalidInput, match="'camera' is not UTF-8"):
        bodies.parse_segment_request(*encode_form(b"x", camera="Stand Ö".encode("latin-1")))


@SEEDED
@given(st.integers(0, 400), st.integers(0, 20), st.binary(max_size=5))
def test_form_parser_raises_only_invalid_input_for_a_corrupted_body(position, length, inserted):
    content_type, body = encode_form(b"image", mvd_um="20", region="[[0,0],[1,0],[1,1]]")
    with contextlib.suppress(InvalidInput):
        image, _ = bodies.parse_segment_request(
            content_type, body[:position] + inserted + body[position + length :]
        )
        assert isinstance(image, bytes)


def test_parse_json_refuses_excessive_value_count_and_depth():
    with pytest.raises(TooLarge):
        bodies.parse_json_rows(b"[" + b"[]," * 3_000_000 + b"[]]")
    with pytest.raises(InvalidInput, match="not valid JSON"):
        bodies.parse_json(b"[" * 20_000)


@pytest.mark.parametrize(
    ("model", "message", "only_in_grpc"),
    [
        (Conditions, pb.Conditions, set()),
        (Severity, pb.SeverityResult, set()),
        (SegmentOptions, pb.SegmentRequest, {"image", "frame_id"}),
        (Assessment, pb.SegmentResponse, {"frame_id", "error"}),
        (FlightResult, pb.FlightResponse, set()),
        (HoldoverRequest, pb.HoldoverRequest, set()),
        (Holdover, pb.HoldoverResponse, set()),
    ],
)
def test_grpc_has_the_same_fields_as_rest(model, message, only_in_grpc):
    assert set(message.DESCRIPTOR.fields_by_name) == set(model.model_fields) | only_in_grpc
