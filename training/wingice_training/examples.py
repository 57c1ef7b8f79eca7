"""Training images kept on disk with their encoder features, and the batches cut from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save
from torch import Tensor

from wingice.domain.assessment import ICE, UNLABELLED
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Window, resize_image
from wingice.registry.manifest import SegmentationManifest
from wingice.runtime import write_atomically
from wingice.segmentation.encoder_cache import load_encoder_graph
from wingice.segmentation.network import OnnxSession
from wingice_training.views import resize_labels

_STEPS_PER_UNIT = 24  # features are normalised and stay within about 5, so they are kept as bytes


class Batch(NamedTuple):
    pixels: Tensor  # uint8 [N,H,W,3]
    labels: Tensor  # uint8 [N,H/2,W/2], on the grid of the logits
    features: Tensor | None  # [N,rows,columns,C]

    def to(self, device: torch.device) -> Batch:
        pixels, labels = (each.to(device, non_blocking=True) for each in (self.pixels, self.labels))
        return Batch(pixels, labels, None if self.features is None else self.features.to(device))


type BatchSampler = Callable[[np.random.Generator], Batch]


class ExampleWriter:
    """Stores images at the size that a model takes. The frozen encoder then runs once for each."""

    def __init__(
        self, manifest: SegmentationManifest, encoder_dir: Path | None = None, adapter: Path | None = None
    ) -> None:
        self._preprocessing = manifest.preprocessing
        spec = manifest.encoder
        self._encoder = (
            OnnxSession(load_encoder_graph(spec, manifest.precision, encoder_dir, adapter)) if spec else None
        )

    def get_input_size(self, width: int, height: int) -> tuple[int, int]:
        return Window.from_region(width, height).compute_input_size(
            self._preprocessing.pixels, self._preprocessing.multiple
        )

    def write(self, path: Path, rgb: Pixels, labels: Pixels) -> None:
        """Write one example atomically. Any number of threads may call this."""
        width, height = self.get_input_size(rgb.shape[1], rgb.shape[0])
        pixels = resize_image(rgb, (width, height))
        half_labels = resize_labels(labels, (width // 2, height // 2))
        arrays = {"pixels": pixels, "labels": half_labels}
        if self._encoder:
            features = self._encoder(pixels=pixels[None])[0] * _STEPS_PER_UNIT
            arrays["features"] = np.rint(features).clip(-127, 127).astype(np.int8)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, save(arrays))


def _stack_examples(examples: Sequence[dict[str, Pixels]]) -> Batch:
    stacked = {name: torch.from_numpy(np.stack([each[name] for each in examples])) for name in examples[0]}
    features = stacked["features"].float().mul_(1 / _STEPS_PER_UNIT) if "features" in stacked else None
    return Batch(stacked["pixels"], stacked["labels"], features)


@dataclass(frozen=True)
class CropSampler:
    """BatchSampler of square crops from the files of an `ExampleWriter`, aligned with the encoder's cells."""

    paths: Sequence[Path]
    cell_px: int  # the `preprocessing.multiple` that they were written with
    batch_size: int = 12
    cell_count: int = 12
    ice_centred_share: float = 0.4

    def __call__(self, rng: np.random.Generator) -> Batch:
        crops = [
            self._read_crop(self.paths[index], rng) for index in rng.choice(len(self.paths), self.batch_size)
        ]
        return _stack_examples(crops)

    def _read_crop(self, path: Path, rng: np.random.Generator) -> dict[str, Pixels]:
        per_cell = {"pixels": self.cell_px, "labels": self.cell_px // 2, "features": 1}
        with safe_open(path, "np") as file:
            labels = file.get_tensor("labels")
            grid = np.array(labels.shape) // per_cell["labels"]
            centre = rng.random(2) * grid
            if rng.random() < self.ice_centred_share and len(ice := np.argwhere(labels[::2, ::2] == ICE)):
                centre = (
                    2 * rng.choice(ice) / per_cell["labels"] + rng.uniform(-0.35, 0.35, 2) * self.cell_count
                )
            size = np.minimum(grid, self.cell_count)
            corner = np.clip(np.rint(centre - size / 2).astype(int), 0, grid - size)
            crop = {}
            for name in file.keys():  # noqa: SIM118  (not a dict)
                (top, left), (bottom, right) = corner * per_cell[name], (corner + size) * per_cell[name]
                part = file.get_slice(name)[int(top) : int(bottom)][:, left:right]
                if size.min() < self.cell_count:
                    padding = [
                        (0, int(missing_cells) * per_cell[name]) for missing_cells in self.cell_count - size
                    ]
                    fill = UNLABELLED if name == "labels" else 0
                    part = np.pad(part, (*padding, (0, 0))[: part.ndim], constant_values=fill)
                crop[name] = part
        return crop
