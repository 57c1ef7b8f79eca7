"""What each option, image format and kind of conditions costs, through every interface."""

import base64
import io
import itertools
import json
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import httpx
from PIL import Image

from benchmarks import inputs
from benchmarks.http_load import measure_seconds
from benchmarks.report import print_table
from benchmarks.servers import Gateway
from wingice.client import Client
from wingice.imaging.decode import SourceImage
from wingice.physics.airfoil import generate_naca

_REPEAT_COUNT, _ROW_COUNT = 8, 2_000
_OPTIONS: dict[str, dict[str, Any]] = {
    "Plain": {},
    "Region": {"region": [[0.2, 0.2], [0.7, 0.25], [0.7, 0.7], [0.2, 0.6]]},
    "Wing mask": {"include": ["wing_mask"]},
    "Overlay": {"include": ["overlay"]},
    "Camera": {"camera": "bench"},
}
_FORMATS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 90, "progressive": True},
    "PNG": {},
    "WebP": {"quality": 90, "method": 0},
    "TIFF": {"compression": "tiff_lzw"},
    "AVIF": {"speed": 10},
    "BMP": {},
}


def run_benchmarks(clients: Mapping[str, Client], gateways: Mapping[str, Gateway]) -> None:
    def measure_median_ms(client: Client, images: Iterator[Any], **options: Any) -> float:
        def send(image: Any, flight: dict[str, float]) -> None:
            client.segment(image, flight, model="fast", **options)

        # New conditions make each request new to the cache.
        cases = zip(
            itertools.islice(images, _REPEAT_COUNT), inputs.generate_conditions(_REPEAT_COUNT), strict=True
        )
        return statistics.median([measure_seconds(send, *case) for case in list(cases)]) * 1e3

    print_table(
        "Median milliseconds for one 1080p image to `fast`, by option",
        ["Interface", *_OPTIONS],
        (
            [
                name,
                *(
                    measure_median_ms(client, inputs.iter_frames(), **options)
                    for options in _OPTIONS.values()
                ),
            ]
            for name, client in clients.items()
        ),
    )
    scenes = [
        SourceImage(frame).decode_pixels()
        for frame in itertools.islice(inputs.iter_frames(), _REPEAT_COUNT // 2)
    ]
    files = {name: [_encode_image(scene, name) for scene in scenes] for name in _FORMATS}
    print_table(
        "The same by form; this JPEG is progressive",
        ["Interface", *files, "Array"],
        (
            [
                name,
                *(measure_median_ms(client, itertools.cycle(each)) for each in files.values()),
                measure_median_ms(client, itertools.cycle(scenes)),
            ]
            for name, client in clients.items()
        ),
    )
    print_table(
        "The same as base64 in JSON",
        ["Deployment", "Milliseconds"],
        ([name, _measure_json_ms(gateway)] for name, gateway in gateways.items()),
    )
    kinds: dict[str, dict[str, object]] = {
        "Plain": {},
        "Cloud": {"cloud": "stratiform", "lwc_g_m3": None, "mvd_um": None},
        "NACA name": {"airfoil": "NACA 23012"},
        "Coordinates": {"airfoil_coordinates": generate_naca("2412", 61).tolist()},
    }
    batches = [[row | kind for row in inputs.generate_conditions(_ROW_COUNT)] for kind in kinds.values()]
    print_table(
        f"Microseconds a row of severity, in a batch of {_ROW_COUNT:,}",
        ["Interface", *kinds],
        (
            [name, *(measure_seconds(client.severity_batch, rows) / _ROW_COUNT * 1e6 for rows in batches)]
            for name, client in clients.items()
        ),
    )


def _encode_image(pixels: Any, image_format: str) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), image_format, **_FORMATS[image_format])
    return file.getvalue()


def _measure_json_ms(gateway: Gateway) -> float:
    bodies = [
        json.dumps({"image_base64": base64.b64encode(frame).decode(), "model": "fast", "conditions": flight})
        for flight, frame in zip(
            inputs.generate_conditions(_REPEAT_COUNT), inputs.iter_frames(), strict=False
        )
    ]
    with httpx.Client(base_url=gateway.get_addresses()["REST"]) as http:

        def send(body: str) -> None:
            http.post("/v1/ice/segment", content=body).raise_for_status()

        return statistics.median(measure_seconds(send, body) for body in bodies) * 1e3
