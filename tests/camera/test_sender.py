"""`wingice camera` against real sources and a real gateway."""

import base64
import threading
import time

import cv2
import pytest
import simplejpeg
import yaml

from tests.camera.harness import BoardClient, run_http_camera, run_sender, wait_until
from tests.camera.rtsp import Feed, add_noise, run_rtsp_server
from tests.images import decode_rgb
from tests.servers import run_gateway, run_wingice
from tests.videos import write_video
from wingice.camera.frame_buffer import CapturedFrame, LatestFrameBuffer
from wingice_cli.stack.process import find_free_ports

EXPECTED_REASONS = {
    "disconnected": "no_signal",
    "stalled": "no_signal",
    "frozen_image": "frozen_feed",
    "frozen_clock": "frozen_feed",
    "black": "too_dark",
}


@pytest.fixture(scope="module")
def iced_rgb(iced):
    return cv2.resize(decode_rgb(iced), (640, 360), interpolation=cv2.INTER_AREA)


def test_sender_reports_each_rtsp_fault_and_recovers_while_static_scene_stays_live(tmp_path, iced_rgb):
    feeds = {name: Feed(iced_rgb, fps=5) for name in [*Feed.FAULTS, "static"]}
    port, grpc_port = find_free_ports(2)
    flags = ("--models=general", f"--port={port}", f"--grpc-port={grpc_port}")

    def wait_for_ice(board):
        for name in feeds:
            board.wait_for_verdict(name, "ice_detected")

    with run_rtsp_server(feeds) as address:
        cameras = [{"name": name, "source": f"{address}/{name}"} for name in feeds]
        with run_sender(tmp_path, cameras, f"grpc://127.0.0.1:{grpc_port}") as sender:
            with run_gateway(tmp_path, *flags) as gateway:
                wait_for_ice(board := BoardClient(gateway))
                for fault in Feed.FAULTS:
                    feeds[fault].fault = fault
                for name, reason in EXPECTED_REASONS.items():
                    assert board.wait_for_verdict(name, "cannot_assess", reason)["coverage"] is None
                # A slow machine can delay any camera's frames past the signal timeout.
                readings = [event["reading"] for event in board.get_changes("static")]
                assert {(reading["verdict"], *reading["reasons"]) for reading in readings} - {
                    ("cannot_assess", "no_signal")
                } == {("ice_detected",)}
                for feed in feeds.values():
                    feed.fault = None
                wait_for_ice(board)
                assert board.get_verdict_history("black")[:2] == ["ice_detected", "cannot_assess"]
                gateway.process.kill()
            with run_gateway(tmp_path, *flags) as gateway:
                board, restarted_at_s = BoardClient(gateway), time.time()
                wait_until(
                    lambda: all(
                        camera["age_s"] < time.time() - restarted_at_s
                        for camera in board.get_cameras().values()
                    )
                )
                wait_for_ice(board)
    log = (tmp_path / "sender.log").read_text()
    assert sender.returncode == 0 and '"camera": "disconnected"' in log and "hunter2" not in log


def test_sender_streams_snapshot_and_file_sources_and_applies_config_edits(tmp_path, iced_rgb):
    def respond(request):
        if request.headers["authorization"] != "Basic " + base64.b64encode(b"admin:p/ss").decode():
            return 401, {"www-authenticate": "Basic"}, b""
        return 200, {"content-type": "image/jpeg"}, simplejpeg.encode_jpeg(add_noise(iced_rgb))

    write_video(tmp_path / "run.mp4", [iced_rgb] * 5, [index / 10 for index in range(5)])
    conditions = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 6}
    with run_gateway(tmp_path, "--models=general") as gateway, run_http_camera(respond) as host:
        board = BoardClient(gateway)
        cameras = [
            {"name": "snapshot", "source": f"http://admin:p%2Fss@{host}/?key=hunter2", "parked": True},
            {"name": "file", "source": "run.mp4", "loop": True, "rate": 2, "conditions": conditions},
        ]
        with run_sender(tmp_path, cameras, gateway.grpc):
            assert board.wait_for_verdict("snapshot", "ice_detected")["conditions"] == {"parked": True}
            initial_mm = board.wait_for_verdict("file", "ice_detected")["severity"]["max_thickness_mm"]
            (tmp_path / "cameras.yaml").write_text("cameras: [")
            wait_until(lambda: "not applied" in (tmp_path / "sender.log").read_text())
            conditions["lwc_g_m3"] = 1
            (tmp_path / "cameras.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
            wait_until(lambda: board.get_cameras()["file"]["severity"]["max_thickness_mm"] > initial_mm)
    assert "hunter2" not in (tmp_path / "sender.log").read_text()


def test_command_names_camera_but_not_password_when_source_is_mistyped(tmp_path):
    (tmp_path / "c.yaml").write_text("cameras: [{name: Stand 1, source: 'rtsp:/admin:hunter2@127.0.0.1/a'}]")
    process = run_wingice("camera", tmp_path / "c.yaml", f"--server=127.0.0.1:{find_free_ports(1)[0]}")
    assert process.returncode == 2 and "Stand 1" in process.stderr and "hunter2" not in process.stderr


def test_frame_buffer_returns_only_latest_frame_once():
    buffer = LatestFrameBuffer()
    for time_s in (1, 2, 3):
        buffer.put(CapturedFrame(bytes, time_s))
    buffer.close()
    assert buffer.take(0, threading.Event()).captured_at_s == 3
    assert buffer.take(0, threading.Event()) is None
