"""Regenerates the bundled sample images and the manual's contact sheet, and times the generator."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from wingice.synth import ICE, UNSURE, WING, LabelledImage, Sequence, picture
from wingice.synth.dataset import write_jpeg
from wingice.synth.maths import Array

_TILE = (256, 170)


def write_samples(directory: Path) -> None:
    for name, ice in (("iced-wing.jpg", "rime"), ("ice-free-wing.jpg", "none")):
        image = picture(
            16,
            (2560, 1440),
            view="cabin",
            ice=ice,
            light="day",
            surface="boots",
            effects=False,
            cluttered=False,
        )
        rgb: Array = cv2.resize(image.rgb, (1280, 720), interpolation=cv2.INTER_AREA)
        write_jpeg(directory / name, rgb, 90)


def _make_tile(image: LabelledImage) -> Array:
    colours = np.zeros((256, 3), np.uint8)
    colours[[WING, ICE, UNSURE]] = (110, 110, 110), (0, 220, 255), (255, 170, 0)
    tile, inset = cv2.resize(image.rgb, _TILE, interpolation=cv2.INTER_AREA), colours[image.labels[::8, ::8]]
    tile[: inset.shape[0], -inset.shape[1] :] = inset
    return tile


def write_contact_sheet(path: Path) -> None:
    tiles = [_make_tile(picture(seed, (512, 340))) for seed in range(3, 23)]
    write_jpeg(path, np.vstack([np.hstack(tiles[first : first + 4]) for first in range(0, 20, 4)]), 80)


def _measure_mean_ms(draw: Callable[[int], object], count: int) -> float:
    draw(count)
    start_s = time.process_time()
    for index in range(count):
        draw(index)
    return (time.process_time() - start_s) * 1000 / count


def print_timings() -> None:
    cv2.setNumThreads(1)
    print(f"picture, 448x336: {_measure_mean_ms(picture, 200):.0f} ms")
    for size in ((640, 360), (1920, 1080)):
        run = Sequence(0, size)
        print(f"frame, {size[0]}x{size[1]}: {_measure_mean_ms(partial(run.frame, 0.5), 10):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, help="output directory for the two samples")
    parser.add_argument("--sheet", type=Path, help="the contact sheet's file")
    parser.add_argument("--time", action="store_true", help="print processor time per image")
    args = parser.parse_args()
    if args.samples:
        write_samples(args.samples)
    if args.sheet:
        write_contact_sheet(args.sheet)
    if args.time:
        print_timings()
