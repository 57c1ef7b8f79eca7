"""The Open Inference Protocol, through Triton's own client and as plain JSON."""

import base64
import contextlib
import io
import json
import struct

import httpx
import numpy as np
import pytest
import tritonclient.http as triton
from PIL import Image
from tritonclient.utils import InferenceServerException

from wingice import Client
from wingice.errors import NotFound

FLIGHT = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 6}
INFER_PATH = "/v2/models/fast/infer"


@pytest.fixture
def client(embedded):
    with contextlib.closing(triton.InferenceServerClient(embedded.rest.removeprefix("http://"))) as client:
        yield client


@pytest.fixture(scope="module")
def expected(embedded, iced):
    with Client(embedded.rest) as client:
        return client.segment(iced, FLIGHT, model="fast")


def make_inputs(*images):
    tensor = triton.InferInput("image", [len(images)], "BYTES")
    tensor.set_data_from_numpy(np.array(images, dtype=object))
    return [tensor]


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_triton_client_gets_mask_and_verdict_equal_to_rest(client, iced, expected, compression):
    result = client.infer(
        "fast",
        make_inputs(iced),
        request_id="7",
        parameters=FLIGHT,
        request_compression_algorithm=compression,
    )
    assert result.as_numpy("verdict").tolist() == [b"ice_detected"]
    assert result.as_numpy("mask").tolist() == [expected.mask.png]
    assert result.as_numpy("coverage") == pytest.approx([expected.coverage])
    assert json.loads(result.as_numpy("result")[0])["severity"] == expected.severity.model_dump(mode="json")
    response = result.get_response()
    assert (response["id"], response["model_version"]) == ("7", expected.models["segmentation"])


def test_triton_client_gets_only_requested_outputs_in_requested_encodings(client, iced, expected):
    outputs = [
        triton.InferRequestedOutput("verdict", binary_data=False),
        triton.InferRequestedOutput("mask_pixels"),
    ]
    result = client.infer("fast", make_inputs(iced), outputs=outputs)
    assert [each.get("data") for each in result.get_response()["outputs"]] == [["ice_detected"], None]
    assert np.array_equal(
        result.as_numpy("mask_pixels"), [np.array(Image.open(io.BytesIO(expected.mask.png))) > 0]
    )


def test_batch_returns_one_element_for_each_image_and_nan_for_no_coverage(client, iced):
    dark = io.BytesIO()
    Image.new("RGB", (320, 200)).save(dark, "PNG")
    result = client.infer("fast", make_inputs(dark.getvalue(), iced))
    assert result.as_numpy("verdict").tolist() == [b"cannot_assess", b"ice_detected"]
    assert np.isnan(result.as_numpy("coverage")).tolist() == [True, False]


def test_triton_client_reads_health_and_metadata(client, expected):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("fast")
    assert not client.is_model_ready("absent") and not client.is_model_ready("fast", "0000")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("fast")
    assert metadata["versions"] == [expected.models["segmentation"]]
    assert metadata["inputs"] == [{"name": "image", "datatype": "BYTES", "shape": [-1]}]
    assert client.get_model_config("fast")["input"] == [
        {"name": "image", "data_type": "TYPE_STRING", "dims": [-1]}
    ]


def test_pinned_hash_is_enforced_on_every_interface(client, embedded, iced, expected):
    model_hash = expected.models["segmentation"]
    assert client.infer("fast", make_inputs(iced), model_version=model_hash).as_numpy("verdict")[0]
    with pytest.raises(InferenceServerException, match=rf"\[404\].*{model_hash}"):
        client.infer("fast", make_inputs(iced), model_version="0000")
    for address in (embedded.rest, embedded.grpc):
        with Client(address) as native:
            assert native.segment(iced, model="fast", model_hash=model_hash).mask == expected.mask
            with pytest.raises(NotFound, match=model_hash):
                native.segment(iced, model="fast", model_hash="0000")


def test_json_request_and_raw_binary_request_return_the_same_mask(embedded, iced, expected):
    tensor = {"name": "image", "shape": [1], "datatype": "BYTES", "data": [base64.b64encode(iced).decode()]}
    outputs = httpx.post(embedded.rest + INFER_PATH, json={"inputs": [tensor]}).json()["outputs"]
    assert {each["name"]: each["data"] for each in outputs}["mask"] == [expected.mask.png_base64]
    raw = httpx.post(
        embedded.rest + INFER_PATH, content=iced, headers={"inference-header-content-length": "0"}
    )
    assert expected.mask.png in raw.content


def test_verdict_metric_has_model_name_and_hash(embedded, expected):
    labels = {"verdict": "ice_detected", "model": "fast", "model_hash": expected.models["segmentation"]}
    assert embedded.read_metric("wingice_assessments_total", **labels) >= 1


@pytest.mark.parametrize(
    ("tensor_changes", "request_changes", "data", "message"),
    [
        ({}, {}, struct.pack("<I", 9) + b"abcd", "4-byte little-endian length"),
        ({}, {}, b"short", "binary_data_size=8, but 5 bytes"),
        ({"shape": [2]}, {}, struct.pack("<I", 4) + b"abcd", "but 1 elements"),
        ({"shape": [0]}, {}, b"", "1 to 16 files"),
        ({"datatype": "FP32"}, {}, b"", "datatype BYTES"),
        ({}, {"outputs": [{"name": "logits"}]}, struct.pack("<I", 4) + b"abcd", "Unknown output 'logits'"),
        ({}, {"parameters": {"mvd": 20}}, struct.pack("<I", 4) + b"abcd", "Did you mean mvd_um"),
        ({}, {"parameters": {"model": "general"}}, struct.pack("<I", 4) + b"abcd", "set by the URL"),
    ],
)
def test_malformed_request_gets_the_protocols_error_object(
    embedded, tensor_changes, request_changes, data, message
):
    tensor = {"name": "image", "shape": [1], "datatype": "BYTES", "parameters": {"binary_data_size": 8}}
    header = json.dumps({"inputs": [tensor | tensor_changes]} | request_changes).encode()
    headers = {"inference-header-content-length": str(len(header))}
    response = httpx.post(embedded.rest + INFER_PATH, content=header + data, headers=headers)
    assert response.status_code == 422
    assert message in response.json()["error"]
