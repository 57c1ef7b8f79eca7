"""Time each camera's ice to its webhook while unnamed requests arrive at three times the gateway's capacity."""

import argparse
import asyncio
import itertools
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp

from benchmarks.inputs import get_jpegs
from loadtests.frames import iter_distinct_frames, load_frames
from tests.gateway.monitoring.harness import run_webhook
from tests.servers import run_gateway

_OVERLOAD_FACTOR = 3
_CAPACITY_S, _CAPACITY_CLIENTS = 5, 8
_FIRST_ONSET_S, _ONSET_SPREAD_S, _OVERLOAD_S = 6, 8, 22


async def measure_alert_delays(url, receiver, model, camera_count):
    unnamed_frames, statuses = iter_distinct_frames(load_frames(None)), Counter()
    onsets_s, arrivals_s = {}, {}

    def record_arrival(request):
        if (message := json.loads(request.body))["type"] == "camera.ice_detected":
            arrivals_s.setdefault(message["data"]["camera"], time.monotonic())
        return 204, {}, b""

    async def post_frame(group, image, **fields):
        form = aiohttp.FormData({"model": model} | fields)
        form.add_field("image", image, filename="frame.jpg")
        try:
            async with session.post(f"{url}/v1/ice/segment", data=form) as response:
                await response.read()
            statuses[f"{group} {response.status}"] += 1
        except aiohttp.ClientError:
            statuses[f"{group} disconnected"] += 1

    async def saturate(until_s):
        while time.monotonic() < until_s:
            await post_frame("capacity", next(unnamed_frames))

    async def run_camera(index):
        bare, iced = (iter_distinct_frames(get_jpegs(is_iced=it)[:1]) for it in (False, True))
        onset_s = started_s + _FIRST_ONSET_S + _ONSET_SPREAD_S * index / camera_count
        for second in range(_OVERLOAD_S):
            await asyncio.sleep(started_s + second + index / camera_count - time.monotonic())
            if is_iced := time.monotonic() >= onset_s:
                onsets_s.setdefault(str(index), time.monotonic())
            await post_frame(
                "camera", next(iced if is_iced else bare), camera=str(index), captured_at_s=str(second)
            )

    receiver.respond = record_arrival
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        started_s = time.monotonic()
        await asyncio.gather(*(saturate(started_s + _CAPACITY_S) for _ in range(_CAPACITY_CLIENTS)))
        capacity_per_s = statuses["capacity 200"] / (time.monotonic() - started_s)
        started_s = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            for index in range(camera_count):
                tasks.create_task(run_camera(index))
            for offset_s in itertools.count(step=1 / (_OVERLOAD_FACTOR * capacity_per_s)):
                if offset_s > _OVERLOAD_S:
                    break
                await asyncio.sleep(started_s + offset_s - time.monotonic())
                tasks.create_task(post_frame("unnamed", next(unnamed_frames)))
    delays_s = [arrivals_s.get(name, float("inf")) - onset_s for name, onset_s in onsets_s.items()]
    return {
        "capacity_per_s": round(capacity_per_s, 1),
        "statuses": statuses,
        "median_delay_s": round(statistics.median(delays_s), 2),
        "max_delay_s": round(max(delays_s), 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--cameras", type=int, default=12)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        flags = (f"--models={arguments.model}", "--cameras=gateway.yaml", "--log-level=warning")
        with run_webhook(Path(name)) as webhook, run_gateway(Path(name), *flags) as server:
            print(
                json.dumps(
                    asyncio.run(
                        measure_alert_delays(server.rest, webhook, arguments.model, arguments.cameras)
                    )
                )
            )
