"""Distinct 1080p frames per second over REST: wingice against the paper's network and against other servers."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import inputs, servers
from benchmarks.http_load import Endpoint, Worker, encode_form_prefix, iter_form_prefixes, measure_rate
from benchmarks.report import print_table
from wingice.runtime import get_cpu_limit

type Measure = Callable[[float], float]  # returns frames per second over a round of the given duration

_ROUND_COUNT = 3
_PEER_ROUND_COUNT = 15  # the peers differ by less than the noise of one round
_CAMERA_COUNT = 6
_NOISY_FRAME_COUNT = 7  # per camera
_BASELINE = "paper's network on stock TorchServe"


def compare_with_baseline(
    gateways: Mapping[str, servers.Gateway], seconds: float, reference: Path | None
) -> None:
    with ExitStack() as stack:
        systems = {_BASELINE: _measure_photographs(servers.start_stock_torchserve(stack))}
        if reference:
            gateway = servers.start_gateway(stack, "serve", python=reference)
            systems["`general`, reference installation"] = _measure_photographs(
                gateway.make_endpoint("general")
            )
        for deployment, gateway in gateways.items():
            for model in ("general", "fast"):
                systems[f"`{model}`, {deployment}"] = _measure_photographs(gateway.make_endpoint(model))
            systems[f"`general`, six still cameras, {deployment}"] = _measure_cameras(gateway)
        _print_rates(systems, _BASELINE, seconds, _ROUND_COUNT)


def compare_with_peers(gateway: servers.Gateway, seconds: float) -> None:
    with ExitStack() as stack:
        endpoints = {
            "mosec, wingice's steps": servers.start_mosec(stack, "ours"),
            "wingice, embedded": gateway.make_endpoint("fast"),
            "wingice, embedded, without conditions": Endpoint(
                gateway.port, servers.SEGMENT_PATH, iter_form_prefixes([{"model": "fast"}])
            ),
            "mosec, handler as in its guide": servers.start_mosec(stack, "guide"),
            "LitServe, wingice's steps": servers.start_litserve(stack, "ours"),
        }
        systems = {
            f"`fast` on {name}": _measure_photographs(endpoint) for name, endpoint in endpoints.items()
        }
        _print_rates(systems, next(iter(systems)), seconds / 2, _PEER_ROUND_COUNT)


def _measure_photographs(endpoint: Endpoint) -> Measure:
    frames = inputs.iter_frames(is_iced=None)

    def measure(seconds: float) -> float:
        # New connections for each round, because servers close idle ones.
        workers = [endpoint.connect() for _ in range(3 * get_cpu_limit())]
        return measure_rate(workers, frames, seconds)

    return measure


def _measure_cameras(gateway: servers.Gateway) -> Measure:
    """Each camera sends its next frame, stamped one second later, as soon as the last is answered."""
    cameras = []
    for index in range(_CAMERA_COUNT):
        scene = inputs.load_scene(index % inputs.SCENE_COUNT, is_iced=index >= inputs.SCENE_COUNT)
        rng = np.random.default_rng(index)
        jpegs = [
            inputs.encode_jpeg(inputs.add_sensor_noise(scene, rng), 85) for _ in range(_NOISY_FRAME_COUNT)
        ]
        prefixes = _iter_camera_forms(f"still-{index}")
        cameras.append((Endpoint(gateway.port, servers.SEGMENT_PATH, prefixes), itertools.cycle(jpegs)))

    def connect_camera(index: int) -> Worker:
        endpoint, frames = cameras[index]
        post_image = endpoint.connect()
        return lambda _: post_image(inputs.make_distinct(next(frames)))

    return lambda seconds: measure_rate(
        [*map(connect_camera, range(_CAMERA_COUNT))], itertools.repeat(b""), seconds
    )


def _iter_camera_forms(name: str) -> Iterator[bytes]:
    return (encode_form_prefix({"camera": name, "captured_at_s": time_s}) for time_s in itertools.count())


def _print_rates(systems: Mapping[str, Measure], baseline: str, seconds: float, round_count: int) -> None:
    """Rounds alternate between the systems, and each ratio is taken within a round: the host's speed drifts."""
    for measure in systems.values():
        measure(min(seconds, 1))
    rounds = [{name: measure(seconds) for name, measure in systems.items()} for _ in range(round_count)]
    rows = []
    for name in systems:
        low, median, high = np.quantile([each[name] / each[baseline] for each in rounds], (0.25, 0.5, 0.75))
        rate = statistics.median(each[name] for each in rounds)
        rows.append([name, rate, float(median), f"{low:.2f} to {high:.2f}"])
    print_table(
        "Distinct 1080p frames per second over REST", ["System", "Frames/s", "Ratio", "Quartiles"], rows
    )
