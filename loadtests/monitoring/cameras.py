"""Run RTSP cameras, `wingice camera` and a gateway on loopback: time camera faults, or soak for minutes."""

import argparse
import itertools
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import psutil
import simplejpeg

from tests.camera.harness import run_sender, wait_until
from tests.camera.rtsp import Encoder, Feed, add_noise, run_rtsp_server
from tests.gateway.monitoring.harness import GatewayClient, run_webhook
from tests.servers import run_gateway
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

_SOAK_SIZE, _SOAK_FPS, _SOAK_CAMERA_COUNT, _CLIP_COUNT = (1920, 1080), 10, 12, 3


def load_scene(name, size):
    pixels = simplejpeg.decode_jpeg((BUNDLED_MODELS_DIRECTORY / "samples" / f"{name}-wing.jpg").read_bytes())
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def measure_faults(directory, _):
    """Return the seconds from each fault to `cannot_assess`, and from its end to the verdict's return."""

    def time_verdict_s(name, verdict):
        started_s = time.monotonic()
        wait_until(lambda: (client.get_camera(name) or {}).get("verdict") == verdict, 60)
        return round(time.monotonic() - started_s, 1)

    def time_fault_s(name):
        time_verdict_s(name, "ice_detected")
        time.sleep(6)
        feeds[name].fault = name.removesuffix("_rate_control")
        detection_s = time_verdict_s(name, "cannot_assess")
        feeds[name].fault = None
        return detection_s, time_verdict_s(name, "ice_detected")

    feeds = {
        name: Feed(load_scene("iced", (1280, 720)), 5) for name in (*Feed.FAULTS, "frozen_image_rate_control")
    }
    feeds["frozen_image_rate_control"].encoding = {"crf": "23"}
    with run_gateway(directory, "--models=fast") as server, run_rtsp_server(feeds) as url:
        client = GatewayClient(server)
        cameras = [{"name": name, "source": f"{url}/{name}"} for name in feeds]
        with run_sender(directory, cameras, server.grpc), ThreadPoolExecutor(len(feeds)) as pool:
            return dict(zip(feeds, pool.map(time_fault_s, feeds), strict=True))


class RecordedFeed(Feed):
    """Encoded beforehand, since this machine must also decode and assess. Each clip lasts a second."""

    def __init__(self, scene, later_scene=None, change_s=0):
        super().__init__(None, _SOAK_FPS)
        encode = Encoder(_SOAK_SIZE, _SOAK_FPS, b="4M", maxrate="4M", bufsize="4M", preset="ultrafast")
        scenes = [scene] if later_scene is None else [scene, later_scene]
        self._clips = [
            [[encode(add_noise(each)) for _ in range(_SOAK_FPS)] for _ in range(_CLIP_COUNT)]
            for each in scenes
        ]
        self._change_s = change_s

    def iter_frames(self):
        for second in itertools.count():
            yield from self._clips[-1 if second >= self._change_s else 0][second % _CLIP_COUNT]


def run_soak(directory, duration_s):
    """Twelve 1080p cameras, half on each model. The first ices up a third of the way through."""
    bare, memory_mb = load_scene("ice-free", _SOAK_SIZE), []
    feeds = {"0": RecordedFeed(bare, load_scene("iced", _SOAK_SIZE), duration_s // 3)}
    for index in range(1, _SOAK_CAMERA_COUNT):
        feeds[str(index)] = RecordedFeed(cv2.resize(bare[: -9 * index, : -16 * index], _SOAK_SIZE))
    with (
        run_webhook(directory) as receiver,
        run_gateway(directory, "--cameras=gateway.yaml", "--cache-ttl-s=0.5") as server,
        run_rtsp_server(feeds) as url,
    ):
        cameras = [
            {"name": name, "source": f"{url}/{name}", "model": ("general", "fast")[int(name) % 2]}
            for name in feeds
        ]
        with run_sender(directory, cameras, server.grpc) as sender:
            processes = [psutil.Process(process.pid) for process in (server.process, sender)]
            for _ in range(duration_s // 5):
                time.sleep(5)
                memory_mb.append([process.memory_info().rss / 2**20 for process in processes])
            return {
                "frames_assessed": server.read_metric("wingice_assessments_total"),
                "gateway_and_sender_mb_by_minute": [
                    np.mean(minute, 0).round().tolist()
                    for minute in itertools.batched(memory_mb, 12, strict=False)
                ],
                "alerts": [
                    (alert["camera"], alert["reading"]["verdict"]) for alert in receiver.list_alerts()
                ],
            }


if __name__ == "__main__":
    jobs = {"faults": measure_faults, "soak": run_soak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seconds", type=int, default=600, help="the duration of the soak")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        print(json.dumps(jobs[arguments.job](Path(temporary_directory), arguments.seconds)))
