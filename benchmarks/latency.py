"""One 1080p frame at a time: each stage, the bare cost of the three, and what the server adds to it."""

import statistics
import time
from collections import defaultdict

from benchmarks import inputs
from benchmarks.http_load import measure_seconds
from benchmarks.report import print_table
from benchmarks.servers import Gateway
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.segmentation import analysis
from wingice.segmentation.network import Network
from wingice.segmentation.verdict import compute_ice_margin

_BLOCK_SIZE = 8  # consecutive frames per system, so that none always runs on cold caches


def _measure_stages(network: Network, frame: bytes) -> dict[str, float]:
    """Time decoding, the network and mask encoding, with no quality check, verdict, severity, cache or server."""
    started = time.perf_counter()
    preprocessed = analysis.preprocess_image(frame, None, network.manifest)
    decoded = time.perf_counter()
    logits = network.run(preprocessed.pixels[None])[0]
    inferred = time.perf_counter()
    window = preprocessed.window
    window.pack_mask(window.upsample_mask(compute_ice_margin(logits))).encode()
    ended = time.perf_counter()
    return {
        "Decode": decoded - started,
        "Network": inferred - decoded,
        "Encode": ended - inferred,
        "Bare": ended - started,
    }


def run_benchmarks(gateways: dict[str, Gateway], seconds: float) -> None:
    rows = []
    for model in ("fast", "general"):
        network, frames = Network(BUNDLED_MODELS_DIRECTORY / model), inputs.iter_frames()
        endpoints = {
            name: gateway.make_endpoint(model, vary_conditions=True) for name, gateway in gateways.items()
        }
        plain_endpoint = next(iter(gateways.values())).make_endpoint(model)
        samples: dict[str, list[float]] = defaultdict(list)
        deadline = time.perf_counter() + 3 * seconds
        while time.perf_counter() < deadline:
            block = [next(frames) for _ in range(_BLOCK_SIZE)]
            for frame in block:
                for stage, duration_s in _measure_stages(network, frame).items():
                    samples[stage].append(duration_s)
            for name, endpoint in endpoints.items():
                post_image = endpoint.connect()  # servers close idle connections
                samples[f"REST, {name}"] += [measure_seconds(post_image, frame) for frame in block]
            post_image = plain_endpoint.connect()
            post_image(block[0])
            samples["Cache hit"] += [measure_seconds(post_image, block[0]) for _ in block]
        rows.append([f"`{model}`", *(statistics.median(values) * 1e3 for values in samples.values())])
    print_table("Median milliseconds for one iced 1080p frame", ["Model", *samples], rows)
