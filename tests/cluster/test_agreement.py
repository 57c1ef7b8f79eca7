"""The two deployments give the same answers and the same errors, up to the same limits."""

import json
import math
from pathlib import Path

import httpx
import numpy as np
import pytest

from loadtests.frames import iter_distinct_frames
from tests.cluster.harness import wait_until
from tests.images import encode_image, make_png_with_declared_size
from wingice.client import Client
from wingice.domain.limits import MAX_BATCH_ROWS, MAX_IMAGE_BYTES, MAX_POLYGON_POINTS
from wingice.errors import InvalidInput
from wingice.physics.airfoil import generate_naca

FLIGHT = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_s": 360}
ANGLES = [2 * math.pi * index / MAX_POLYGON_POINTS for index in range(MAX_POLYGON_POINTS)]
LONGEST_REGION = [[0.5 + 0.4 * math.cos(angle), 0.5 + 0.4 * math.sin(angle)] for angle in ANGLES]


@pytest.fixture(scope="module")
def call_both(embedded, cluster):
    """Makes one call to each deployment, checks that the outcomes are equal, and returns one."""

    def get_outcome(client, call):
        try:
            return call(client)
        except InvalidInput as error:
            return type(error).code, str(error)

    def compare(call):
        expected, actual = get_outcome(first, call), get_outcome(second, call)
        is_equal = actual == expected  # outside the assertion, which would print megabytes
        assert is_equal, f"{str(actual)[:1000]} is not {str(expected)[:1000]}"
        return actual

    with Client(embedded.rest) as first, Client(cluster.rest) as second:
        yield compare


@pytest.mark.parametrize("model", [None, "general", "fast"])
@pytest.mark.parametrize("region", [None, LONGEST_REGION], ids=["whole", "region"])
def test_deployments_return_identical_masks_and_figures(call_both, scenes, model, region):
    for image in map(next, (iter_distinct_frames([scene]) for scene in scenes)):
        options = {"model": model, "region": region, "include": ["wing_mask", "overlay"]}
        result = call_both(lambda client: client.segment(image, FLIGHT, **options))  # noqa: B023
        assert result.overlay and result.severity.max_thickness_mm > 0 and not result.unavailable


def test_deployments_list_the_same_models(embedded, cluster):
    assert httpx.get(f"{cluster.rest}/v1/models").json() == httpx.get(f"{embedded.rest}/v1/models").json()


def test_deployments_return_identical_errors(call_both, scenes):
    zigzag = {"airfoil_coordinates": [[index % 2, index / 10] for index in range(12)]}
    for code, call in [
        ("invalid_image", lambda client: client.segment(scenes[0][:3000], FLIGHT)),
        ("invalid_image", lambda client: client.segment(b"not a image")),
        ("too_large", lambda client: client.segment(make_png_with_declared_size(9000, 9000))),
        ("invalid_input", lambda client: client.segment(scenes[0], model="slow")),
        ("invalid_conditions", lambda client: client.severity(FLIGHT | zigzag)),
        ("invalid_conditions", lambda client: client.segment(scenes[0], FLIGHT | zigzag)),
    ]:
        assert call_both(call)[0] == code


def test_largest_image_and_overlay_pass_through_every_service(call_both):
    noise = np.random.default_rng(0).integers(0, 256, (2048, 2048, 3), np.uint8)
    image = encode_image(noise, "BMP").ljust(MAX_IMAGE_BYTES, b"\0")
    result = call_both(lambda client: client.segment(image, model="fast", include=["overlay"]))
    assert len(result.overlay.png) > 10 * 2**20


def test_largest_batch_is_returned_complete_and_in_order(embedded, cluster):
    rows = [FLIGHT | {"exposure_s": 1 + index / 100} for index in range(MAX_BATCH_ROWS)]
    rows[1:300] = [FLIGHT | {"airfoil_coordinates": generate_naca("2412", 101).tolist()}] * 299
    expected, actual = (
        httpx.post(f"{server.rest}/v1/ice/severity/batch", json=batch, timeout=200).json()
        for server, batch in ((embedded, rows[::97]), (cluster, rows))
    )
    assert len(actual) == MAX_BATCH_ROWS
    assert actual[::97] == expected


def test_request_id_appears_in_the_log_of_every_service(cluster, scenes):
    files, headers = {"image": next(iter_distinct_frames(scenes))}, {"x-request-id": "traced-1"}
    httpx.post(f"{cluster.rest}/v1/ice/segment", files=files, data=FLIGHT, headers=headers, timeout=60)

    def read_messages():
        lines = (cluster.log.read_text() + cluster.backends_log.read_text()).splitlines()
        return {json.loads(line)["message"] for line in lines if '"request_id": "traced-1"' in line}

    wait_until(lambda: read_messages() == {"request", "segmented", "predicted"}, "a line from each service")


def test_cluster_gateway_loads_no_model_runtime(embedded, cluster):
    def get_loaded_runtimes(server):
        mapped = Path(f"/proc/{server.process.pid}/maps").read_text()
        return {name for name in ("onnxruntime", "libtorch", "xgboost") if name in mapped}

    assert "onnxruntime" in get_loaded_runtimes(embedded)
    assert not get_loaded_runtimes(cluster)


def test_severity_service_matches_the_gateway_for_one_flight(cluster):
    url = cluster.backends.addresses["WINGICE_SEVERITY_URL"] + "/predict"
    flight = {"lwc_g_m3": 1, "mvd_um": 20, "exposure_s": 60, "airspeed_m_s": 70, "static_temperature_c": -9}
    flight |= {"chord_m": 1, "pressure_pa": 90_000, "aoa_deg": 2, "airfoil": "NACA 0012"}
    assert httpx.post(url, json=flight).json()["value"] == (
        httpx.post(f"{cluster.rest}/v1/ice/severity", json=flight).json()
    )
    assert httpx.post(url, json={"lwc_g_m3": 1}).json()["code"] == "invalid_input"
