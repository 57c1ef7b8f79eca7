"""Continued training of existing models on the corpus, small enough for two CPU cores.

No photograph is held out unless the base also held it out.
"""

import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from research.segmentation.adapter import AdapterObjective
from research.segmentation.corpus import render_sample
from research.segmentation.dataset import TrainingDataset, list_missing_samples
from research.segmentation.mining import HardExampleSampler
from research.segmentation.models import MANIFESTS, load_pretrained_encoder
from research.segmentation.presence import PresenceObjective
from research.segmentation.recipe import export_objective, interpolate_states
from research.segmentation.scheduler import run_jobs
from research.segmentation.sources import Sources
from wingice.registry.manifest import ADAPTER_FILE, SegmentationManifest
from wingice.segmentation.network import Network
from wingice.segmentation.torch_models import load_segmenter
from wingice.segmentation.torch_models.deeplab import Segmenter
from wingice_training.examples import Batch
from wingice_training.export import export_model
from wingice_training.loop import Schedule, fit, get_trained_state, load_trained_state

# For each kind of image: how many are rendered, and its sampling weight.
_IMAGE_KINDS = {
    "skin": (2200, 20),
    "aircraft": (1400, 12),
    "transplanted": (2600, 22),
    "magnified": (1200, 12),
    "photo": (2000, 22),
    "painted": (400, 4),
    "swapped": (120, 1.5),
    "cluttered": (120, 1.5),
    "wingless": (1200, 11),
    "generated": (800, 8),
    "tunnel": (900, 12),
    "traced": (200, 2),
}
_IMAGE_WEIGHTS = {kind: weight for kind, (_, weight) in _IMAGE_KINDS.items()}
_FIRST_INDEX = 200_000  # an image's index is its seed, and the base saw the lower ones
_FROZEN_BLOCK_COUNT = 3  # of the encoder: the backward pass stops above them
_SCHEDULE = Schedule(1800, 4e-4, 0.01)
_CANDIDATE_COUNT, _BATCH_SIZE = 12, 4  # images scored and trained on in each step
_TRAINED_SHARE = 0.6  # of the final weights; the base's share preserves recall on faint real ice
_PRESENCE_SCHEDULE, _PRESENCE_BATCH_SIZE, _PRESENCE_WINGLESS_WEIGHT = Schedule(600, 2e-3, 0.1), 16, 70


class FrozenStatistics(nn.Module):
    """Trains `objective` with fixed batch normalisation: a few crops would estimate its statistics badly."""

    def __init__(self, objective: nn.Module) -> None:
        super().__init__()
        self.objective = objective

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        loss: Tensor = self.objective(batch)
        return loss


def load_base_objective(model_directory: Path) -> AdapterObjective:
    objective = AdapterObjective(load_segmenter(model_directory), load_pretrained_encoder())
    objective.adapter.load(model_directory / ADAPTER_FILE)
    objective.adapter.freeze_blocks(_FROZEN_BLOCK_COUNT)
    return objective


@dataclass(frozen=True)
class Continuation:
    sources: Sources
    base_directory: Path  # holds the model directories `general` and `fast`

    def write_model(self, name: str, output_directory: Path) -> None:
        """Write the continued model `name`, with the thresholds of its base."""
        model_directory = self.base_directory / name
        thresholds = SegmentationManifest.read(model_directory).thresholds
        manifest = MANIFESTS[name].model_copy(update={"thresholds": thresholds})
        self._render_images()
        torch.set_flush_denormal(True)
        if manifest.encoder:
            export_objective(self._train_general(model_directory), manifest, output_directory)
        else:
            export_model(self._train_fast(model_directory), manifest, output_directory)

    def _render_images(self) -> None:
        directory = self.sources.image_directory
        indices = {
            kind: range(_FIRST_INDEX, _FIRST_INDEX + count) for kind, (count, _) in _IMAGE_KINDS.items()
        }
        missing = list_missing_samples(directory, indices)
        run_jobs([partial(render_sample, self.sources, directory, kind, index) for kind, index in missing])

    def _train_fast(self, model_directory: Path) -> Segmenter:
        """Train only the presence head. Further steps on the rest lower its recall on real ice."""
        objective = PresenceObjective(load_segmenter(model_directory), MANIFESTS["fast"].preprocessing)
        weights = _IMAGE_WEIGHTS | {"wingless": _PRESENCE_WINGLESS_WEIGHT}
        dataset = TrainingDataset(self.sources.image_directory, weights, (), _PRESENCE_BATCH_SIZE)
        fit(FrozenStatistics(objective), dataset, _PRESENCE_SCHEDULE, self._get_checkpoint_path("fast"))
        return objective.segmenter

    def _train_general(self, model_directory: Path) -> AdapterObjective:
        objective = load_base_objective(model_directory)
        base_state = copy.deepcopy(get_trained_state(objective))
        candidates = TrainingDataset(self.sources.image_directory, _IMAGE_WEIGHTS, (), _CANDIDATE_COUNT)
        # Scoring the candidates with `general` would cost as much as the training step.
        sampler = HardExampleSampler(candidates, Network(self.base_directory / "fast"), _BATCH_SIZE)
        fit(FrozenStatistics(objective), sampler, _SCHEDULE, self._get_checkpoint_path("general"))
        load_trained_state(
            objective, interpolate_states(base_state, [get_trained_state(objective)], _TRAINED_SHARE)
        )
        return objective

    def _get_checkpoint_path(self, name: str) -> Path:
        return self.sources.work_directory / "checkpoints" / f"{name}-continued.safetensors"
