"""`Client` and `AsyncClient` give the same results over each transport."""

import asyncio
import inspect

import pytest

from tests.servers import run_gateway
from wingice import AsyncClient, Client
from wingice.errors import InvalidConditions, InvalidImage, SetupError, Unavailable
from wingice_cli.stack.process import find_free_ports

FLIGHT = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 6}
METAR = "KORD 121251Z 04008KT 2SM -FZDZ BR OVC005 M02/M03 A2992"
LOG = [
    {"time_s": 0, "lwc_g_m3": 0.5, "mvd_um": 20},
    {"time_s": 360, "lwc_g_m3": 0},
    {"time_s": 900, "lwc_g_m3": 0},
]
HOLDOVER_TABLE = """fluid,concentration_pct,below_c,down_to_c,weather,min_minutes,max_minutes,valid_until
test fluid,100,,-3,freezing_drizzle,11,22,2099-07-31
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clients")
    (directory / "holdover.csv").write_text(HOLDOVER_TABLE)
    with run_gateway(directory, "--models=fast", "--holdover-tables=holdover.csv") as server:
        server.tables = directory / "holdover.csv"
        yield server


@pytest.fixture(scope="module")
def reference(server):
    with Client(holdover_tables=server.tables) as client:
        yield client


@pytest.fixture(params=["embedded", "rest", "grpc"], scope="module")
def arguments(request, server):
    if request.param == "embedded":
        return {"holdover_tables": server.tables}
    return {"address": getattr(server, request.param)}


@pytest.fixture(params=[Client, AsyncClient], scope="module")
def call(request, arguments):
    """Call a method of either client by name, and return its result; a stream's, as a list."""

    async def resolve(result):
        return [each async for each in result] if inspect.isasyncgen(result) else await result

    def call_method(name, *args, **kwargs):
        result = getattr(client, name)(*args, **kwargs)
        if request.param is AsyncClient:
            return runner.run(resolve(result))
        return list(result) if name == "segment_stream" else result

    with asyncio.Runner() as runner:
        client = request.param(**arguments)
        yield call_method
        call_method("aclose" if request.param is AsyncClient else "close")


def test_segment_and_stream_return_the_reference_result_and_errors_in_order(call, reference, iced, tmp_path):
    (tmp_path / "wing.jpg").write_bytes(iced)
    expected = reference.segment(iced, FLIGHT, model="fast").model_dump(exclude={"cached"})
    images = [tmp_path / "wing.jpg", tmp_path / "absent.jpg", b"text", iced]
    first, absent, text, last = call("segment_stream", images, FLIGHT, model="fast")
    for result in (first, last, call("segment", tmp_path / "wing.jpg", FLIGHT, model="fast")):
        assert result.model_dump(exclude={"cached"}) == expected
    assert (type(absent), type(text)) == (InvalidImage, InvalidImage)
    assert "absent.jpg" in str(absent)


def test_stream_raises_the_exception_of_its_source(call, iced):
    def iter_images():
        yield iced
        raise ConnectionError("camera unplugged")

    with pytest.raises(ConnectionError, match="unplugged"):
        call("segment_stream", iter_images(), model="fast")


def test_severity_returns_flight_and_ground_results(call, reference):
    rows = [FLIGHT, {"parked": True, "metar": METAR, "exposure_min": 60, "skin_temperature_c": -5}]
    expected = reference.severity_batch(rows)
    assert call("severity_batch", rows) == [call("severity", row) for row in rows] == expected
    assert expected[1].ice_probability > 0.5
    with pytest.raises(InvalidConditions, match="mvd_um"):
        call("severity_batch", [FLIGHT, FLIGHT | {"mvd_um": -1}])


def test_flight_ends_at_the_steady_thickness_of_its_only_cloud(call, reference):
    result = call("flight", LOG, {"setup": "paper"})
    assert result == reference.flight(LOG, {"setup": "paper"})
    steady_mm = reference.severity(FLIGHT).max_thickness_mm
    assert result.predicted_thickness_mm == pytest.approx([0, steady_mm, steady_mm], rel=0.03)


def test_holdover_returns_the_tables_row_or_a_reason(call):
    found = call("holdover", fluid="test fluid", concentration_pct=100, metar=METAR)
    assert (found.min_minutes, found.max_minutes, str(found.valid_until)) == (11, 22, "2099-07-31")
    hail = call("holdover", fluid="test fluid", concentration_pct=100, metar=METAR.replace("-FZDZ", "GR"))
    assert (hail.min_minutes, hail.max_minutes, bool(hail.reason)) == (None, None, True)


def test_repeated_camera_frame_is_flagged_as_reused(call, iced, request):
    frames = [iced + request.node.name.encode() + bytes(index) for index in range(2)]  # equal pixels
    results = call("segment_stream", frames, model="fast", camera=f"stand {abs(hash(request.node.name))}")
    assert [(result.reused, result.analysis_age_s is not None) for result in results] == [
        (False, False),
        (True, True),
    ]


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_async_client_raises_unavailable_when_nothing_listens(scheme):
    async def predict():
        async with AsyncClient(f"{scheme}://127.0.0.1:{find_free_ports(1)[0]}") as client:
            await client.severity(FLIGHT)

    with pytest.raises(Unavailable):
        asyncio.run(predict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"address": "localhost:8000"}, "must start with"),
        ({"address": "http://localhost", "model_dirs": ["own"]}, "wingice serve"),
        ({"address": "https://localhost", "ca_file": "absent.pem"}, "absent.pem"),
        ({"address": "http://localhost", "api_key": "wi_…"}, "printable ASCII"),
    ],
)
def test_constructor_names_an_invalid_argument(options, message):
    with pytest.raises(SetupError, match=message):
        Client(**options)
