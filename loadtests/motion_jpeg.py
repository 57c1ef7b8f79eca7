"""Motion-JPEG cameras at 1, 10 and 30 frames per second, each of which ices up once, on loopback.

Passes if every camera keeps one connection for the whole run and raises exactly one alert.
"""

import argparse
import itertools
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import simplejpeg
import yaml

from tests.camera.harness import MOTION_JPEG_HEADERS, BoardClient, encode_part, run_http_camera, run_sender
from tests.camera.rtsp import add_noise
from tests.servers import run_gateway
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

FRAME_RATES = (1, 10, 30)
NOISE_PATTERN_COUNT = 37  # prime, so that no sampling period sees the same image twice in a row


def encode_noisy_parts(sample_name: str) -> list[bytes]:
    rgb = simplejpeg.decode_jpeg((BUNDLED_MODELS_DIRECTORY / "samples" / sample_name).read_bytes())
    return [encode_part(simplejpeg.encode_jpeg(add_noise(rgb), 90)) for _ in range(NOISE_PATTERN_COUNT)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    duration_s = parser.parse_args().seconds
    parts = {False: encode_noisy_parts("ice-free-wing.jpg"), True: encode_noisy_parts("iced-wing.jpg")}
    connection_counts, alerts, iced_at_s = Counter(), defaultdict(list), None

    def stream_parts(fps: int) -> Iterator[bytes]:
        started_s = time.monotonic()
        for index in itertools.count():
            time.sleep(max(started_s + index / fps - time.monotonic(), 0))
            yield parts[iced_at_s is not None][index % NOISE_PATTERN_COUNT]

    def respond(request):
        if request.path == "/webhook":
            alert = json.loads(request.rfile.read(int(request.headers["content-length"])))
            alerts[alert["data"]["camera"]].append((alert["type"], time.monotonic()))
            return 204, {}, b""
        connection_counts[request.path[1:]] += 1
        return 200, MOTION_JPEG_HEADERS, stream_parts(int(request.path[1:]))

    with tempfile.TemporaryDirectory() as directory_name, run_http_camera(respond) as host:
        directory, names = Path(directory_name), [str(fps) for fps in FRAME_RATES]
        webhook = {"url": f"http://{host}/webhook", "secret": "a secret for the load test"}
        (directory / "gateway.yaml").write_text(yaml.safe_dump({"webhooks": [webhook]}))
        cameras = [{"name": name, "source": f"http://{host}/{name}"} for name in names]
        with (
            run_gateway(directory, "--models=general", "--cameras=gateway.yaml") as gateway,
            run_sender(directory, cameras, gateway.grpc),
        ):
            for name in names:
                BoardClient(gateway).wait_for_verdict(name, "no_ice_seen")
            time.sleep(duration_s / 2)
            iced_at_s = time.monotonic()
            time.sleep(duration_s / 2)
            results = {name: (connection_counts[name], list(alerts[name])) for name in names}
    for name, (connection_count, received) in results.items():
        delays = ", ".join(f"{kind} after {time_s - iced_at_s:.1f} s" for kind, time_s in received)
        print(f"{name} frames/s: {connection_count} connection(s), {len(received)} alert(s): {delays}")
    return any(
        (connection_count, [kind for kind, _ in received]) != (1, ["camera.ice_detected"])
        for connection_count, received in results.values()
    )


if __name__ == "__main__":
    raise SystemExit(main())
