"""Installs the built wheel in an empty environment and runs it there."""

import csv
import json
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest

from tests.images import decode_rgb
from tests.servers import run_gateway
from tests.videos import write_video
from wingice_cli import COMMANDS

ROOT = Path(__file__).parent.parent
FLIGHT = ["--setup=paper", "--lwc-g-m3=1", "--mvd-um=20", "--exposure-min=6"]
COMMANDS_THAT_IMPORT_AN_EXTRA = {}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", directory, ROOT], check=True)
    venv.create(directory / "env", symlinks=True)
    python = directory / "env/bin/python"
    subprocess.run([*uv, "pip", "install", "--python", python, *directory.glob("*.whl")], check=True)
    return python


@pytest.fixture
def run_installed(python, tmp_path):
    def run(program, *arguments):
        return subprocess.run(
            [python.with_name(program), *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("package", ["torch", "numba", "research", "benchmarks"])
def test_wheel_does_not_install_optional_or_research_package(run_installed, package):
    assert "ModuleNotFoundError" in run_installed("python", "-c", f"import {package}").stderr


@pytest.mark.parametrize("model", ["general", "fast"])
def test_segment_detects_ice_in_bundled_sample(run_installed, model):
    result = json.loads(
        run_installed("wingice", "segment", "--sample", "--json", "--model", model, *FLIGHT).stdout
    )
    assert result["verdict"] == "ice_detected"
    assert 0 < result["severity"]["max_thickness_mm"] < 26.4  # the accumulation: 1 g/m3, 67 m/s, 360 s


def test_video_reads_mp4(run_installed, tmp_path, iced, ice_free):
    write_video(tmp_path / "run.mp4", [decode_rgb(ice_free), decode_rgb(iced)], [0, 15])
    result = run_installed("wingice", "video", "run.mp4", "--out", "results", "--model", "general")
    assert result.returncode == 0, result.stderr
    (table,) = (tmp_path / "results").glob("*.csv")
    verdicts = [row["verdict"] for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())]
    assert (verdicts[0], verdicts[-1]) == ("no_ice_seen", "ice_detected")


def test_clients_import_from_top_level_package(run_installed):
    code = "from wingice import AsyncClient, Client; print(Client.__name__, AsyncClient.__name__)"
    assert run_installed("python", "-c", code).stdout == "Client AsyncClient\n"


def test_serve_answers_api_and_dashboard_requests(python, tmp_path, iced):
    with run_gateway(tmp_path, python=python) as server, httpx.Client(base_url=server.rest) as http:
        response = http.post("/v1/ice/segment", files={"image": iced}, data={"camera": "Stand 1"}, timeout=60)
        assert response.json()["verdict"] == "ice_detected"
        assert [camera["name"] for camera in http.get("/v1/cameras").json()] == ["Stand 1"]
        assert "<title>" in http.get("/").text


@pytest.mark.parametrize("command", COMMANDS)
def test_help_prints_usage_unless_command_imports_an_extra(run_installed, command):
    result = run_installed("wingice", command, "--help")
    if extra := COMMANDS_THAT_IMPORT_AN_EXTRA.get(command):
        assert (result.returncode, f"pip install '.[{extra}]'" in result.stderr) == (2, True), result.stderr
    else:
        assert (result.returncode, result.stdout[:15]) == (0, "usage: wingice "), result.stderr


@pytest.mark.parametrize(
    ("arguments", "extra"), [(["simulate", *FLIGHT], "simulate"), (["explain", "missing.jpg"], "train")]
)
def test_command_names_the_extra_that_it_requires(run_installed, arguments, extra):
    result = run_installed("wingice", *arguments)
    assert (result.returncode, f"pip install '.[{extra}]'" in result.stderr) == (2, True), result.stderr
