"""Writes a generated dataset to a directory, in parallel and resumably."""

import json
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from wingice.errors import InvalidInput, WingiceError
from wingice.runtime import write_atomically
from wingice.synth.backdrop import load_panoramas
from wingice.synth.labels import ByteArray, LabelledImage, check_size
from wingice.synth.maths import choose_uniform
from wingice.synth.stills import picture

FORMAT_VERSION = 1
RECIPE_FILE_NAME = "recipe.txt"
_ASPECT_RATIOS = ((1, 0.75), (1, 0.75), (1, 0.667), (1, 0.5625), (1, 0.5625), (0.75, 1))

_load_cached_panoramas = cache(load_panoramas)


def write_jpeg(path: Path, rgb: ByteArray, quality: int) -> None:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    path.write_bytes(data.tobytes())


def write_labelled_image(stem: Path, image: LabelledImage, quality: int) -> None:
    write_jpeg(stem.with_suffix(".jpg"), image.rgb, quality)
    stem.with_suffix(".png").write_bytes(cv2.imencode(".png", image.labels)[1].tobytes())
    # The tags file is written last and atomically: it marks the sample as complete.
    write_atomically(stem.with_suffix(".json"), json.dumps(image.tags))


def run_with_progress(written: Iterator[int], count: int, directory: Path) -> int:
    """Consume `written` with a progress bar, print the outcome, and return the exit status."""
    try:
        for _ in tqdm(written, total=count, unit="image", disable=None):
            pass
    except (WingiceError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{count} images are in {directory}")
    return 0


def _write_seed(directory: Path, side_px: int, panoramas: Path | None, seed: int) -> int:
    width, height = choose_uniform(np.random.default_rng([seed, 2]), _ASPECT_RATIOS)
    size = (round(width * side_px), round(height * side_px))
    image = picture(seed, size, panoramas=_load_cached_panoramas(panoramas) if panoramas else None)
    write_labelled_image(directory / f"{seed:06d}", image, 93)
    return seed


def _prepare_directory(directory: Path, recipe: str) -> None:
    """Create `directory`, or verify that it holds only a dataset generated with the same `recipe`."""
    directory.mkdir(parents=True, exist_ok=True)
    recipe_path = directory / RECIPE_FILE_NAME
    if not any(directory.iterdir()):
        recipe_path.write_text(recipe)
    elif not recipe_path.exists():
        raise InvalidInput(
            f"{directory} is not empty and has no {RECIPE_FILE_NAME}. Pass an empty directory."
        )
    elif (stored := recipe_path.read_text("utf-8")) != recipe:
        raise InvalidInput(
            f"{directory} was made with {stored[:80]!r}, not {recipe!r}. Pass another directory."
        )


def write_dataset(
    directory: Path, seeds: range, side_px: int, workers: int, panoramas: Path | None
) -> Iterator[int]:
    """Write SEED.jpg, SEED.png (labels) and SEED.json (tags), and yield each completed seed."""
    check_size((side_px, round(side_px * min(min(shape) for shape in _ASPECT_RATIOS))))
    panorama_count = len(_load_cached_panoramas(panoramas)) if panoramas else 0
    _prepare_directory(
        directory,
        f"format {FORMAT_VERSION}, size {side_px}, {panorama_count} panoramas",
    )
    done = {seed for seed in seeds if (directory / f"{seed:06d}.json").exists()}
    yield from done
    write, pending = (
        partial(_write_seed, directory, side_px, panoramas),
        [seed for seed in seeds if seed not in done],
    )
    if workers == 1:
        yield from map(write, pending)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        yield from pool.map(write, pending, chunksize=8)
