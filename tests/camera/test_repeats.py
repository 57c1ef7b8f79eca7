"""Keyframes from a real H.264 encoder, of a generated scene with simulated sensor noise."""

import av
import cv2
import numpy as np
import pytest
import simplejpeg

from tests.camera.rtsp import Encoder
from wingice.camera.repeats import KeyframeMonitor

SIZE, FPS = (640, 368), 3
RATE_CONTROLS = [{"qp": "25"}, {"crf": "23"}]


def monitor_stream(jpeg, encoding, sigma, stuck_seconds, duration_s):
    """Return whether each second's keyframe is found stuck. The camera prints its clock on the image."""
    scene = cv2.resize(simplejpeg.decode_jpeg(jpeg), SIZE, interpolation=cv2.INTER_AREA)
    encode, decoder = Encoder(SIZE, FPS, **encoding), av.CodecContext.create("h264", "r")
    generator, monitor, results = np.random.default_rng(0), KeyframeMonitor(), []
    for second in range(duration_s):
        if second not in stuck_seconds:
            noise = np.rint(generator.standard_normal((*scene.shape[:2], 1), np.float32) * sigma)
            image = np.clip(scene + noise, 0, 255).astype(np.uint8)
        stamped = cv2.putText(image.copy(), f"06:00:{second:02}", (10, 24), 0, 0.6, (255, 255, 255), 2)
        frames = [frame for _ in range(FPS) for frame in decoder.decode(av.Packet(encode(stamped)))]
        results += [monitor.add_keyframe(it.to_ndarray()[: SIZE[1]]) for it in frames if it.key_frame]
    return results


@pytest.mark.parametrize("encoding", RATE_CONTROLS)
def test_monitor_finds_a_stuck_image_behind_a_clock_overlay(iced, encoding):
    is_stuck = monitor_stream(iced, encoding, 0.6, range(5, 16), 21)
    assert not any(is_stuck[:5]) and all(is_stuck[12:16]) and not is_stuck[-1]


@pytest.mark.parametrize("encoding", [*RATE_CONTROLS, {"qp": "36"}])
def test_monitor_accepts_a_static_scene_with_slight_noise(iced, encoding):
    assert monitor_stream(iced, encoding, 0.25, (), 15) == [False] * 15
