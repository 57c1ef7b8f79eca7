"""How the bundled models are trained. Every job keeps its work in one directory and resumes from it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from research.segmentation.adapter import AdapterObjective
from research.segmentation.cuda_graphs import GraphedStep
from research.segmentation.dataset import TrainingDataset, list_missing_samples
from research.segmentation.distillation import DistillationObjective
from research.segmentation.models import MANIFESTS, create_segmenter, load_pretrained_encoder
from research.segmentation.photos import FOLDS
from research.segmentation.sources import Sources
from wingice.registry.manifest import MANIFEST_FILE, SegmentationManifest
from wingice.runtime import write_atomically
from wingice_training.export import export_model
from wingice_training.loop import Schedule, fit, get_trained_state, load_trained_state

type Objective = AdapterObjective | DistillationObjective
type State = Mapping[str, Tensor]

# A run is the pretraining, the tuning on all folds that is bundled, or a tuning without one fold.
PRETRAINED, ALL_FOLDS = "pretrained", "all"
FOLD_RUNS = {fold: f"without-{fold}" for fold in FOLDS}
TUNING_RUNS = (*FOLD_RUNS.values(), ALL_FOLDS)

# For each kind of image: how many are rendered, and its sampling weights in pretraining and in tuning.
# Pretraining uses no cross-validated photograph, so every fold can start from it.
IMAGE_KINDS = {
    "generated": (8000, 32, 12),
    "tunnel": (2400, 11, 9),
    "traced": (1200, 6, 3),
    "wingless": (3600, 12, 10),
    "skin": (7000, 23, 19),
    "aircraft": (2600, 10, 7),
    "coated": (1400, 6, 3),
    "photo": (4400, 0, 62),
    "painted": (1800, 0, 9),
    "transplanted": (5000, 0, 22),
    "magnified": (2000, 0, 12),
    "swapped": (700, 0, 7),
    "cluttered": (900, 0, 5),
}
_TUNED_WEIGHT = 0.8


@dataclass(frozen=True)
class Phase:
    steps: int
    learning_rate: float
    batch_size: int  # each image is seen twice, once mirrored


PRETRAINING = {"general": Phase(5000, 3e-3, 16), "fast": Phase(7000, 3e-3, 24)}
TUNING = {"general": Phase(1000, 1e-3, 16), "fast": Phase(1000, 1e-3, 24)}


def interpolate_states(initial: State, trained: Sequence[State], trained_share: float) -> State:
    """Return `initial` moved by `trained_share` towards the mean of `trained`.

    Both steps reduce the variance on unseen scenes (Wortsman et al., model soups and WiSE-FT).
    """
    return {
        key: value.lerp(torch.stack([state[key] for state in trained]).mean(0), trained_share)
        if value.is_floating_point()
        else value
        for key, value in initial.items()
    }


def export_objective(objective: Objective, manifest: SegmentationManifest, output_directory: Path) -> None:
    adapter = objective.adapter.serialise() if isinstance(objective, AdapterObjective) else None
    export_model(objective.segmenter, manifest, output_directory, adapter)


@dataclass(frozen=True)
class Recipe:
    sources: Sources
    length: float = 1  # multiplies the number of images and of steps

    def list_missing_images(self, for_pretraining: bool) -> list[tuple[str, int]]:
        indices = {
            kind: range(self._scale(count))
            for kind, (count, weight, _) in IMAGE_KINDS.items()
            if bool(weight) == for_pretraining
        }
        return list_missing_samples(self.sources.image_directory, indices)

    def train(self, name: str, run: str) -> None:
        """Tuning requires the pretrained model, and tuning `fast` also requires the same run of `general`."""
        if (weights_path := self._get_weights_path(name, run)).exists():
            return
        started, is_tuning = time.monotonic(), run != PRETRAINED
        teacher = self._load_objective("general", run) if is_tuning and name == "fast" else None
        objective = self._create_objective(name, teacher)
        if is_tuning:
            load_trained_state(objective, get_trained_state(objective) | self._load_weights(name, PRETRAINED))
        phase = (TUNING if is_tuning else PRETRAINING)[name]
        weights = {kind: row[1 + is_tuning] for kind, row in IMAGE_KINDS.items() if row[1 + is_tuning]}
        excluded_folds = [fold for fold in FOLDS if FOLD_RUNS[fold] == run]
        fit(
            objective,
            TrainingDataset(self.sources.image_directory, weights, excluded_folds, phase.batch_size),
            Schedule(self._scale(phase.steps), phase.learning_rate, seed=is_tuning, checkpoint_interval=2000),
            self.sources.work_directory / "checkpoints" / weights_path.name,
            title=weights_path.stem,
            wrap_step=GraphedStep if torch.cuda.is_available() else None,
        )
        write_atomically(weights_path, save(get_trained_state(objective)))
        print(f"{weights_path.stem} took {time.monotonic() - started:.0f} s", flush=True)

    def get_model_directory(self, name: str, run: str) -> Path:
        return self.sources.work_directory / f"{name}-{run}"

    def export_run(self, name: str, run: str) -> Path:
        """Return the model directory of a tuning run, and write it if it does not exist."""
        directory = self.get_model_directory(name, run)
        if not (directory / MANIFEST_FILE).exists():
            objective = self._create_objective(name)
            tuned = [self._load_weights(name, each) for each in (TUNING_RUNS if run == ALL_FOLDS else [run])]
            state = interpolate_states(self._load_weights(name, PRETRAINED), tuned, _TUNED_WEIGHT)
            load_trained_state(objective, state)
            export_objective(objective, MANIFESTS[name], directory)
        return directory

    def _scale(self, count: int) -> int:
        return max(round(count * self.length), 1)

    def _get_weights_path(self, name: str, run: str) -> Path:
        return self.sources.work_directory / f"{name}-{run}.safetensors"

    def _load_weights(self, name: str, run: str) -> dict[str, Tensor]:
        return load_file(self._get_weights_path(name, run))

    def _load_objective(self, name: str, run: str) -> Objective:
        objective = self._create_objective(name)
        load_trained_state(objective, self._load_weights(name, run))
        return objective.eval()

    def _create_objective(self, name: str, teacher: Objective | None = None) -> Objective:
        manifest = MANIFESTS[name]
        torch.manual_seed(manifest.seed)
        segmenter = create_segmenter(manifest.architecture, manifest.encoder)
        if isinstance(teacher, AdapterObjective):
            assert teacher.model.encoder is not None
            return DistillationObjective(
                segmenter, manifest.preprocessing, teacher.model.encoder, teacher.segmenter
            )
        if manifest.encoder:
            return AdapterObjective(segmenter, load_pretrained_encoder())
        return DistillationObjective(segmenter, manifest.preprocessing, load_pretrained_encoder())
