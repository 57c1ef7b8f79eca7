"""Benchmark inputs: generated images and conditions, from seeds that no model was trained or tuned on."""

import functools
import itertools
import random
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import encode_png
from wingice.runtime import write_atomically

SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "12 MP": (4000, 3000)}
SCENE_COUNT = 4
SCENE_DIRECTORY = Path(__file__).parents[1] / "build" / "benchmark-scenes"  # rendering a scene takes seconds

_FIRST_SEED = 9_000_000
_VIEWS = ("tunnel_front", "stand")
_serial_numbers = itertools.count()


def load_scene(index: int, is_iced: bool) -> Pixels:
    """Return a 1080p scene. The iced and ice-free forms of one `index` differ only by the ice."""
    paths = {
        iced: SCENE_DIRECTORY / f"{index}-{'iced' if iced else 'ice-free'}.png" for iced in (True, False)
    }
    if not paths[is_iced].is_file():
        from wingice import synth

        SCENE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        sequence = synth.Sequence(_FIRST_SEED + index, SIZES["1080p"], _VIEWS[index % len(_VIEWS)])
        for iced, path in paths.items():
            write_atomically(path, encode_png(sequence.frame(0.9 if iced else 0).rgb))
    return SourceImage(paths[is_iced].read_bytes()).decode_pixels()


def encode_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    jpeg: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420")
    return jpeg


def add_sensor_noise(pixels: Pixels, rng: np.random.Generator, sigma: float = 3.0) -> Pixels:
    """Add Gaussian noise of `sigma` 8-bit levels, independently to each channel."""
    return np.asarray(cv2.add(pixels, sigma * rng.standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U))


@functools.cache
def get_jpegs(size_name: str = "1080p", is_iced: bool = True) -> list[bytes]:
    return [
        encode_jpeg(np.asarray(cv2.resize(load_scene(index, is_iced), SIZES[size_name])))
        for index in range(SCENE_COUNT)
    ]


def make_distinct(jpeg: bytes) -> bytes:
    """Append a serial number after the end marker, so that every result cache misses."""
    return jpeg + b"%d" % next(_serial_numbers)


def iter_frames(size_name: str = "1080p", is_iced: bool | None = True) -> Iterator[bytes]:
    """Yield distinct JPEGs without end. With `is_iced=None`, half of them are iced."""
    forms = (True, False) if is_iced is None else (is_iced,)
    scenes = zip(*(get_jpegs(size_name, form) for form in forms), strict=True)
    return map(make_distinct, itertools.cycle(itertools.chain.from_iterable(scenes)))


def generate_conditions(count: int) -> list[dict[str, float]]:
    uniform = random.Random(_FIRST_SEED + next(_serial_numbers)).uniform
    ranges = {
        "lwc_g_m3": (0.1, 1.5),
        "mvd_um": (10, 50),
        "exposure_s": (60, 1800),
        "airspeed_m_s": (30, 140),
        "static_temperature_c": (-25, -2),
        "chord_m": (0.3, 3),
    }
    return [{name: round(uniform(*bounds), 2) for name, bounds in ranges.items()} for _ in range(count)]
