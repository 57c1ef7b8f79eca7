"""Two real gateways on one PostgreSQL, which may be stopped or suspended."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.camera.harness import wait_until
from tests.gateway.monitoring.harness import GatewayClient, run_webhook
from tests.servers import require_program, run_gateway
from wingice_cli.stack.postgres import run_postgres

# These never time out during a test.
SLOW_CAMERAS = [
    {"name": name, "rate": 0.01} for name in ("in turn", "at once", "stop_server", "suspend_server")
]


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    require_program("psql")
    with run_postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    """A client of each gateway, and their webhook's receiver."""
    directory = tmp_path_factory.mktemp("replicas")
    flags = ("--models=fast", "--cameras=gateway.yaml", f"--database-url={postgres.url}")
    with ExitStack() as stack:
        receiver = stack.enter_context(run_webhook(directory, SLOW_CAMERAS))
        servers = [stack.enter_context(run_gateway(directory, *flags)) for _ in range(2)]
        yield *map(GatewayClient, servers), receiver


def test_replicas_show_one_board_and_raise_one_alert(replicas, iced, ice_free):
    first, second, receiver = replicas
    for client, image in zip(itertools.cycle((first, second)), [ice_free] * 2 + [iced] * 6, strict=False):
        client.send_frames("in turn", image)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda client: client.send_frames("at once", iced), (first, second)))
    first.send_frames("on one", iced)
    wait_until(lambda: second.get_camera("on one") and receiver.list_alerts("on one"))
    assert first.http.get("/v1/pictures/on one").content == second.http.get("/v1/pictures/on one").content
    second.patch_camera("on one", region=[[0, 0], [1, 0], [0, 1]]).raise_for_status()
    wait_until(lambda: first.get_camera("on one")["region"] == [[0, 0], [1, 0], [0, 1]])

    wait_until(lambda: receiver.list_alerts("on one", "cannot_assess"))  # both gateways see the timeout
    boards = [[it | {"age_s": None} for it in client.get_json("/v1/cameras")] for client in (first, second)]
    assert boards[0] == boards[1]
    assert [len(receiver.list_alerts(name, "ice_detected")) for name in ("in turn", "at once", "on one")] == [
        1
    ] * 3
    assert [it["reading"]["verdict"] for it in first.list_events("on one")] == [
        "ice_detected",
        "cannot_assess",
    ]


@contextmanager
def stop_server(postgres):
    postgres.server.stop()
    try:
        yield
    finally:
        postgres.server.start()
        postgres.server.wait_until_ready()


@contextmanager
def suspend_server(postgres):
    server = psutil.Process(postgres.server.process.pid)
    processes = [server, *server.children()]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@pytest.mark.parametrize("outage", [stop_server, suspend_server])
def test_assessments_continue_without_the_database_and_are_recorded_later(
    replicas, postgres, iced, ice_free, outage
):
    (first, second, receiver), name = replicas, outage.__name__
    wait_until(lambda: first.get_json("/v1/board")["record"]["working"])
    first.send_frames(name, ice_free)
    with outage(postgres):
        assert (
            first.send_frames(name, iced, iced)["verdict"]
            == first.get_camera(name)["verdict"]
            == "ice_detected"
        )
        status = wait_until(
            lambda: not (record := first.get_json("/v1/board")["record"])["working"] and record
        )
        assert status["waiting_events"] >= 1 and status["unsaved_events"] == 0
        assert "wingice_record_up 0.0" in first.http.get("/metrics").text
    (alert,) = wait_until(lambda: receiver.list_alerts(name, "ice_detected"))
    assert second.http.get(f"/v1/events/{alert['id']}/frame").content == iced
    wait_until(lambda: second.get_camera(name)["verdict"] == "ice_detected")
