"""Training images on disk, and batches of them.

A file is raw pixels followed by raw labels, so that reading keeps up with a GPU. Its name gives its size and
the fold of every photograph in it, so that a fold can be excluded entirely.
"""

import math
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from wingice.errors import SetupError
from wingice.imaging.decode import Pixels
from wingice.registry.manifest import Preprocessing
from wingice_training.examples import Batch
from wingice_training.views import resize_view

SIZES = ((768, 448), (672, 512), (576, 576), (480, 704))  # inputs of `general`, from 16:9 to 2:3
_LISTING_INTERVAL_S = 10


def compute_model_size(height: int, width: int, preprocessing: Preprocessing) -> tuple[int, int]:
    """Return the height and width of a stored image, or of a crop of one, at a model's resolution."""
    multiple = preprocessing.multiple
    scale = math.sqrt(preprocessing.pixels / math.prod(SIZES[0])) / multiple
    return round(height * scale) * multiple, round(width * scale) * multiple


def write_sample(directory: Path, index: int, rgb: Pixels, labels: Pixels, folds: Iterable[int]) -> None:
    """Write at the size of `SIZES` that is nearest in aspect ratio."""
    aspect = labels.shape[1] / labels.shape[0]
    size = min(SIZES, key=lambda size: abs(np.log(size[0] / size[1] / aspect)))
    path = directory / f"{index:06d}-{SIZES.index(size)}-{''.join(map(str, sorted(set(folds))))}.raw"
    directory.mkdir(parents=True, exist_ok=True)
    # Unlike `write_atomically`, this does not flush to disk, which would take longer than rendering.
    temporary_path = path.with_suffix(".part")
    temporary_path.write_bytes(b"".join(array.data for array in resize_view(rgb, labels, size)))
    temporary_path.replace(path)


def list_missing_samples(directory: Path, indices: Mapping[str, range]) -> list[tuple[str, int]]:
    """Return the kinds and indices without a file, in an order that keeps the kinds in proportion."""
    missing = [
        (expected.index(index) / len(expected), kind, index)
        for kind, expected in indices.items()
        for index in set(expected) - {int(path.name[:6]) for path in (directory / kind).glob("*.raw")}
    ]
    return [(kind, index) for _, kind, index in sorted(missing)]


class _Listing(NamedTuple):
    paths: list[Path]
    size_indices: NDArray[np.int_]
    probabilities: NDArray[np.float64]


class TrainingDataset:
    """Samples batches with the given weight for each subdirectory, and nothing of `excluded_folds`.

    The listing is refreshed, so rendering can continue during training.
    """

    def __init__(
        self, directory: Path, weights: Mapping[str, float], excluded_folds: Collection[int], batch_size: int
    ) -> None:
        self._directory, self._weights, self._batch_size = directory, weights, batch_size
        self._excluded_folds = set(map(str, excluded_folds))
        self._listed_at, self._listing = time.monotonic(), self._list_samples()

    def _list_samples(self) -> _Listing:
        paths: list[Path] = []
        weights: list[float] = []
        for kind, weight in self._weights.items():
            candidates = sorted((self._directory / kind).glob("*.raw"), key=str)
            usable = [path for path in candidates if self._excluded_folds.isdisjoint(path.name[9:-4])]
            paths += usable
            weights += [weight / len(usable) for _ in usable]
        if not paths:
            raise SetupError(f"{self._directory} holds no training image. Run the stage `train`.")
        return _Listing(
            paths, np.array([int(path.name[7]) for path in paths]), np.divide(weights, sum(weights))
        )

    def __call__(self, rng: np.random.Generator) -> Batch:
        if time.monotonic() > self._listed_at + _LISTING_INTERVAL_S:
            self._listed_at = time.monotonic()
            self._listing = self._list_samples()
        paths, size_indices, probabilities = self._listing
        size_index = rng.choice(size_indices, p=probabilities)
        probabilities = probabilities * (size_indices == size_index)
        shape, pin_memory = (self._batch_size, *SIZES[size_index][::-1]), torch.cuda.is_available()
        pixels = torch.empty((*shape, 3), dtype=torch.uint8, pin_memory=pin_memory)
        labels = torch.empty(shape, dtype=torch.uint8, pin_memory=pin_memory)
        indices = rng.choice(len(paths), self._batch_size, p=probabilities / probabilities.sum())
        for index, *arrays in zip(indices, pixels.numpy(), labels.numpy(), strict=True):
            with paths[index].open("rb") as file:
                for array in arrays:
                    file.readinto(array.data)
        return Batch(pixels, labels, None)
