"""`wingice stack` as a user runs it, and its private PostgreSQL."""

import ipaddress
import os
import signal
import subprocess

import httpx
import psutil
import pytest
import sqlalchemy

from tests.cluster.harness import copy_model, wait_until
from tests.servers import require_program, run_wingice
from wingice.client import Client
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.model import SeverityModel
from wingice_cli.stack.backends import WINGICE_COMMAND, is_listening
from wingice_cli.stack.postgres import run_postgres
from wingice_cli.stack.process import find_free_ports


def is_loopback(host):
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_stack_serves_user_models_restarts_dead_processes_and_stops_on_sigint(tmp_path, scenes):
    require_program("java"), require_program("redis-server"), require_program("psql")
    copy_model(BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "own model", name="stand 7")
    severity = copy_model(BUNDLED_MODELS_DIRECTORY / "severity", tmp_path / "severity", interval_scale=3)
    port, grpc_port = find_free_ports(2)
    flags = [f"--port={port}", f"--grpc-port={grpc_port}", "--model-dir=own model", "--model-dir=severity"]
    command = [
        *WINGICE_COMMAND,
        "stack",
        *flags,
        "--models=stand 7",
        "--workers=1",
        "--",
        "--log-level=warning",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)}) as stack:
        try:
            wait_until(lambda: stack.poll() is not None or is_listening(grpc_port), "the gateway")
            assert httpx.get(f"http://127.0.0.1:{port}/readyz", timeout=30).json()["status"] == "ok"
            with Client(f"grpc://127.0.0.1:{grpc_port}") as client:
                flight = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_s": 360}
                result = client.segment(scenes[0], flight, model="stand 7")
            assert result.models["severity"] == SeverityModel(severity).hash

            def list_redis_processes():
                return [each for each in psutil.Process(stack.pid).children() if "redis" in each.name()]

            (killed,) = list_redis_processes()
            killed.kill()
            wait_until(lambda: set(list_redis_processes()) - {killed}, "another Redis")
            started = psutil.Process(stack.pid).children(recursive=True)
            pids = {each.pid for each in started}
            hosts = [
                c.laddr.ip for c in psutil.net_connections("tcp") if c.pid in pids and c.status == "LISTEN"
            ]
            assert len(hosts) >= 5 and all(map(is_loopback, hosts))
        finally:
            stack.send_signal(signal.SIGINT)
    assert stack.returncode == 0
    wait_until(lambda: all(map(has_exited, started)), "the end of every process")

    with run_postgres(tmp_path / "wingice" / "postgres") as postgres:
        engine = sqlalchemy.create_engine(postgres.url)
        assert "alembic_version" in sqlalchemy.inspect(engine).get_table_names()
        engine.dispose()


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--segmentation-url=127.0.0.1:1"], "--segmentation-url must look like"),
        (["--redis-url=hunter2@127.0.0.1"], "--redis-url must look like"),
        (
            ["--severity-url=http://127.0.0.1:1", f"--model-dir={BUNDLED_MODELS_DIRECTORY / 'severity'}"],
            "wingice service severity",
        ),
    ],
)
def test_gateway_refuses_to_start_with_invalid_backend_settings(flags, message, tmp_path):
    completed = run_wingice(
        "serve", "--port=0", "--grpc-port=0", *flags, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    )
    assert completed.returncode == 2 and message in completed.stderr and "hunter2" not in completed.stderr
