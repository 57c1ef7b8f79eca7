"""The responses of every deployment, through every interface."""

import base64
import json
import math
import subprocess

import cv2
import grpc
import httpx
import numpy as np
import pytest
from google.protobuf.json_format import ParseDict
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests import images
from tests.servers import require_program, run_wingice
from wingice.client import Client
from wingice.errors import InvalidConditions, InvalidImage, InvalidInput, TooLarge
from wingice.imaging.encode import mask_array
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

FLIGHT = {
    "lwc_g_m3": 0.5,
    "mvd_um": 20,
    "exposure_min": 6,
    "airspeed_kt": 170,
    "static_temperature_c": -10,
    "chord_m": 1,
}
MODELS = ["general", "fast"]


def dump_comparable(result):
    return result.model_dump(exclude={"cached"})


@pytest.mark.parametrize("model", MODELS)
def test_server_result_equals_the_in_process_result(remote, local, iced, model):
    options = {
        "model": model,
        "include": ["wing_mask", "overlay"],
        "region": [[0, 0], [1, 0], [1, 0.9], [0, 1]],
    }
    result = remote.segment(iced, FLIGHT, **options)
    assert dump_comparable(result) == dump_comparable(local.segment(iced, FLIGHT, **options))
    assert result.verdict == "ice_detected"
    ice, wing = mask_array(result.mask), mask_array(result.wing_mask)
    assert ice.shape == images.decode_rgb(iced).shape[:2] == images.decode_rgb(result.overlay.png).shape[:2]
    assert result.coverage == pytest.approx(ice.sum() / (ice | wing).sum(), rel=0.03)


def test_cli_curl_and_grpcurl_results_equal_the_in_process_result(deployment, local, iced, tmp_path):
    expected = json.loads(
        local.segment(iced, FLIGHT).model_dump_json(exclude={"cached", "overlay", "wing_mask"})
    )
    photo = tmp_path / "wing.jpg"
    photo.write_bytes(iced)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in FLIGHT.items()]
    assert expected.items() <= json.loads(run_wingice("segment", photo, "--json", *flags).stdout).items()

    fields = [word for name, value in FLIGHT.items() for word in ("-F", f"{name}={value}")]
    curl = [
        require_program("curl"),
        "-sS",
        "-F",
        f"image=@{photo}",
        *fields,
        f"{deployment.rest}/v1/ice/segment",
    ]
    assert expected.items() <= json.loads(subprocess.check_output(curl)).items()

    request = json.dumps({"image": base64.b64encode(iced).decode(), "conditions": FLIGHT}).encode()
    grpcurl = [
        require_program("grpcurl"),
        "-plaintext",
        "-d",
        "@",
        deployment.grpc_target,
        "wingice.v1.IceService/Segment",
    ]
    response = json.loads(subprocess.check_output(grpcurl, input=request))
    assert (response["verdict"], response["coverage"]) == (expected["verdict"], expected["coverage"])
    assert response["mask"]["png"] == expected["mask"]["png_base64"]
    assert (
        ParseDict(response["severity"], pb.SeverityResult()).max_thickness_mm
        == expected["severity"]["max_thickness_mm"]
    )


def test_json_data_uri_gives_the_same_mask_as_multipart(deployment, local, iced):
    body = {
        "image_base64": "data:image/png;base64," + base64.encodebytes(iced).decode(),
        "conditions": FLIGHT,
    }
    response = httpx.post(f"{deployment.rest}/v1/ice/segment", json=body, timeout=60).json()
    assert response["mask"] == local.segment(iced, FLIGHT).mask.model_dump()


def test_severity_is_equal_singly_in_a_batch_and_in_process(remote, local):
    ellipse = [[(1 + math.cos(t)) / 2, 0.06 * math.sin(t)] for t in np.linspace(0, 2 * math.pi, 61)]
    rows = [FLIGHT, {"parked": True}, FLIGHT | {"lwc_g_m3": 0}, FLIGHT | {"airfoil_coordinates": ellipse}]
    results = remote.severity_batch(rows)
    assert results == [remote.severity(row) for row in rows] == local.severity_batch(rows)
    assert [result.level for result in results[1:3]] == ["unknown", "none"]
    assert results[0].assumed["aoa_deg"] == 4
    assert remote.severity_batch([]) == []


def test_repeated_upload_is_a_cache_hit(remote, iced):
    image = iced + str(id(remote)).encode()  # bytes after its end make it new to the cache
    first, second = remote.segment(image, model="fast"), remote.segment(image, model="fast")
    assert (first.cached, second.cached) == (False, True)
    assert dump_comparable(first) == dump_comparable(second)


@pytest.mark.parametrize("model", MODELS)
def test_black_white_fogged_and_blurred_frames_cannot_be_assessed(remote, ice_free, model):
    rgb = images.decode_rgb(ice_free)
    frames = {
        "too_dark": np.zeros_like(rgb),
        "overexposed": np.full_like(rgb, 255),
        "low_contrast": (rgb * 0.06 + 170).astype(np.uint8),
        "blurred": cv2.GaussianBlur(rgb, (0, 0), 16),
    }
    for reason, frame in frames.items():
        result = remote.segment(images.encode_image(frame, "JPEG", quality=90), model=model)
        assert (result.verdict, result.coverage) == ("cannot_assess", None)
        assert reason in result.reasons


def test_invalid_input_raises_the_same_error_on_every_transport(remote, local, iced):
    cases = [
        (InvalidImage, "not a JPEG", lambda client: client.segment(b"some text")),
        (InvalidImage, "truncated", lambda client: client.segment(iced[: len(iced) // 2])),
        (
            TooLarge,
            "megapixels",
            lambda client: client.segment(images.make_png_with_declared_size(40_000, 25_000)),
        ),
        (InvalidInput, "no model named 'best'", lambda client: client.segment(iced, model="best")),
        (InvalidConditions, "lack mvd_um", lambda client: client.segment(iced, {"lwc_g_m3": 1})),
        (InvalidConditions, "Row 1", lambda client: client.severity_batch([FLIGHT, {"chord_m": 1}])),
        (
            InvalidConditions,
            "airfoil",
            lambda client: client.severity(FLIGHT | {"airfoil_coordinates": [[0, 0]] * 12}),
        ),
    ]
    for kind, cause, call in cases:
        with pytest.raises(kind, match=cause) as local_error:
            call(local)
        with pytest.raises(kind) as remote_error:
            call(remote)
        assert str(remote_error.value) == str(local_error.value)


@pytest.mark.parametrize(
    ("image", "fields", "code", "cause"),
    [
        (b"", {}, "invalid_image", "empty"),
        (b"x", FLIGHT | {"lwc_g_m3": -0.5}, "invalid_conditions", "lwc_g_m3=-0.5"),
        (b"x", FLIGHT | {"mvd_um": "NaN"}, "invalid_conditions", "mvd_um"),
        (b"x", {"mvd": 20}, "invalid_input", "Did you mean mvd_um"),
    ],
)
def test_rest_errors_are_problem_documents(deployment, image, fields, code, cause):
    response = httpx.post(f"{deployment.rest}/v1/ice/segment", files={"image": ("a", image)}, data=fields)
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert (response.json()["status"], response.json()["code"]) == (422, code)
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_grpc_refuses_nan_and_infinity(deployment, value):
    with grpc.insecure_channel(deployment.grpc_target) as channel, pytest.raises(grpc.RpcError) as refusal:
        IceServiceStub(channel).Severity(pb.Conditions(**FLIGHT | {"mvd_um": value}))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "mvd_um" in refusal.value.details()


def test_stream_continues_in_order_after_an_invalid_frame(remote, iced, tmp_path):
    rgb = images.decode_rgb(iced)
    widths = [1200, 200, 900, 100, 640, 300]
    frames = [cv2.resize(rgb, (width, width // 2)) for width in widths]
    frames[2:2] = [b"junk", tmp_path / "missing.jpg"]
    outcomes = list(remote.segment_stream(frames, model="fast"))
    assert [type(outcome) for outcome in outcomes[2:4]] == [InvalidImage] * 2
    assert "No such file" in str(outcomes[3])
    assert [outcome.mask.width for outcome in outcomes[:2] + outcomes[4:]] == widths


def test_server_reports_its_models_health_and_metrics(deployment, iced):
    with Client(deployment.rest) as client, httpx.Client(base_url=deployment.rest) as http:
        model_hashes = client.segment(iced, FLIGHT).models
        defaults = {
            model["kind"]: model["hash"] for model in http.get("/v1/models").json() if model["default"]
        }
        assert defaults == model_hashes
        assert http.get("/healthz").json()["status"] == http.get("/readyz").json()["status"] == "ok"
        assert 'wingice_stage_seconds_count{stage="segmentation"}' in http.get("/metrics").text
        assert http.get("/healthz", headers={"x-request-id": "abc-1"}).headers["x-request-id"] == "abc-1"
    with grpc.insecure_channel(deployment.grpc_target) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING


def test_named_camera_reuses_its_analysis_until_ice_appears(deployment, iced, ice_free):
    def post_frame(image, captured_at_s):
        fields = {"camera": "reuse-contract", "captured_at_s": captured_at_s, "model": "fast"}
        files = {"image": image + b"reuse %d" % captured_at_s}
        return httpx.post(f"{deployment.rest}/v1/ice/segment", files=files, data=fields, timeout=60).json()

    same_size_iced = images.encode_image(
        cv2.resize(images.decode_rgb(iced), images.decode_rgb(ice_free).shape[1::-1]), "JPEG", quality=90
    )
    responses = [post_frame(image, index) for index, image in enumerate((ice_free, ice_free, same_size_iced))]
    assert [(response["verdict"], response["reused"]) for response in responses] == [
        ("no_ice_seen", False),
        ("no_ice_seen", True),
        ("ice_detected", False),
    ]
    httpx.delete(f"{deployment.rest}/v1/cameras/reuse-contract")
