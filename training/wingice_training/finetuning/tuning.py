"""Fine-tuning a model directory into a new one: the steps that `adapt` and `train` share."""

import copy
import hashlib
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from wingice.errors import InvalidInput
from wingice.registry.manifest import MANIFEST_FILE, SegmentationManifest
from wingice.runtime import get_cpu_limit
from wingice.segmentation.torch_models import load_segmenter
from wingice.segmentation.torch_models.backbones import StagedBackbone
from wingice.segmentation.torch_models.deeplab import Segmenter
from wingice.video.observer import Observer, map_in_parallel
from wingice_training.augmentation import jitter_colours
from wingice_training.examples import Batch, CropSampler, ExampleWriter
from wingice_training.export import export_model
from wingice_training.finetuning.evaluation import (
    Evaluation,
    Example,
    evaluate_model,
    format_metrics_table,
    is_improvement,
    list_regressions,
)
from wingice_training.loop import Schedule, SupervisedObjective, fit
from wingice_training.views import View

WORK_DIRECTORY_NAME = ".unfinished"

_CHECKPOINT_INTERVAL = 100
_FAST_INPUT_PIXELS = 448 * 256


@dataclass(frozen=True)
class TuningJob:
    base_directory: Path
    output_directory: Path
    steps: int
    detail: float | None = None  # the input's side, as a multiple of the base model's
    seed: int = 1
    default_directory: Path | None = None  # the model in use, which the new one is also compared with
    encoder_dir: Path | None = None
    overwrite: bool = False

    def check_output_directory(self) -> None:
        output = self.output_directory
        if output.resolve() in {
            path.resolve() for path in (self.base_directory, self.default_directory) if path
        }:
            raise InvalidInput(
                f"--out={output} holds a model that the new one is compared with. Choose another."
            )
        if (output / MANIFEST_FILE).exists() and not self.overwrite:
            raise InvalidInput(f"--out={output} already holds a model. Choose another, or pass --overwrite.")

    def build_manifest(
        self, detail: float, command: str, data: str, **thresholds: float | None
    ) -> SegmentationManifest:
        """Return the base model's manifest under a new name, so that both models can be served."""
        base = SegmentationManifest.read(self.base_directory)
        name = re.sub(r"[^A-Za-z0-9]+", "-", self.output_directory.resolve().name).strip("-")[:60] or "own"
        input_pixels = round(base.preprocessing.pixels * detail**2)
        return base.model_copy(
            update={
                "name": name,
                "scope": "single_view",
                "rescoring": None,  # what it learns at one resolution must not be overruled at another
                "preprocessing": base.preprocessing.model_copy(update={"pixels": input_pixels}),
                "thresholds": base.thresholds.model_copy(update=thresholds),
                "data": [*base.data, data],
                "command": f"{command} --steps {self.steps} --detail {detail:g}, from {base.name} {base.hash}",
                "seed": self.seed,
                "metrics": {},
            }
        )


@dataclass(frozen=True)
class TrainingSet:
    view_count: int
    make_view: Callable[[int, np.random.Generator], View]
    fingerprint: str  # of everything that the views are made from
    learning_rate: float
    tuned_weight: float  # interpolates from the base's weights (0) to the trained ones (1)


class _TuningObjective(SupervisedObjective):
    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__(segmenter)
        # The first stage is frozen: its filters suit any image, and training it would double each step.
        backbone = segmenter.backbone
        self._frozen: list[nn.Module] = (
            [backbone.stages[0].requires_grad_(False)] if isinstance(backbone, StagedBackbone) else []
        )

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        if batch.features is None:  # cached features would no longer match the pixels
            batch = batch._replace(pixels=(batch.pixels + jitter_colours(batch.pixels)) / 2)
        return super().forward(batch)


def tune_model(
    job: TuningJob, manifest: SegmentationManifest, training_set: TrainingSet, held_out: Sequence[Example]
) -> str:
    """Write the new model directory and return a report. An interrupted job resumes.

    The trained weights are kept only if they improve on the base's for `held_out`. Otherwise the directory
    gets the base's weights and settings.
    """
    identity = ascii(
        (manifest.hash, manifest.command, job.seed, training_set.view_count, training_set.fingerprint)
    )
    work_directory = (
        job.output_directory / WORK_DIRECTORY_NAME / hashlib.sha256(identity.encode()).hexdigest()[:16]
    )
    if work_directory.exists():
        print(f"Resuming the unfinished work in {job.output_directory}.", file=sys.stderr)
    trained = _train_segmenter(job, manifest, training_set, work_directory)

    def evaluate_directory(directory: Path) -> Evaluation:
        return evaluate_model(Observer(directory, job.encoder_dir), held_out)

    baselines = {
        directory: evaluate_directory(directory)
        for directory in dict.fromkeys([job.default_directory or job.base_directory, job.base_directory])
    }
    adapter_path, candidate_directory = (
        manifest.get_adapter_path(job.base_directory),
        work_directory / "model",
    )
    adapter = adapter_path.read_bytes() if adapter_path else None
    for weight in (training_set.tuned_weight, training_set.tuned_weight / 2):
        segmenter = interpolate_weights(load_segmenter(job.base_directory), trained, weight)
        manifest = export_model(segmenter, manifest, candidate_directory, adapter)
        candidate = evaluate_directory(candidate_directory)
        if is_accepted := is_improvement(candidate, baselines[job.base_directory]):
            break

    _install_model(
        job, manifest, candidate_directory if is_accepted else job.base_directory, candidate, baselines
    )
    shutil.rmtree(job.output_directory / WORK_DIRECTORY_NAME)
    return _format_report(job, manifest.name, is_accepted, candidate, baselines)


def _install_model(
    job: TuningJob,
    candidate_manifest: SegmentationManifest,
    source_directory: Path,
    candidate: Evaluation,
    baselines: dict[Path, Evaluation],
) -> None:
    metrics = baselines.get(source_directory, candidate).compute_metrics()
    before = {
        SegmentationManifest.read(path).name: each.compute_metrics() for path, each in baselines.items()
    }
    manifest = SegmentationManifest.read(source_directory)
    for file_name in manifest.files:
        shutil.copyfile(source_directory / file_name, job.output_directory / file_name)
    manifest.name, manifest.command = candidate_manifest.name, candidate_manifest.command
    manifest.scope = candidate_manifest.scope
    manifest.metrics = {
        "held_out": metrics,
        "held_out_before": before,
        "worse_than": [name for name, old in before.items() if list_regressions(metrics, old)],
        "kept_base_weights": source_directory in baselines,
    }
    manifest.write(job.output_directory)


def _format_report(
    job: TuningJob, name: str, is_accepted: bool, candidate: Evaluation, baselines: dict[Path, Evaluation]
) -> str:
    before = [
        (SegmentationManifest.read(path).name, each.compute_metrics()) for path, each in baselines.items()
    ]
    metrics, output = candidate.compute_metrics(), job.output_directory
    warnings = [
        f"The trained model is WORSE than {old_name}: {' and '.join(regressions)}."
        for old_name, old in before
        if (regressions := list_regressions(metrics, old))
    ]
    if not is_accepted:
        advice = (
            f"The held-out images do not show an improvement, so {output} keeps the weights and settings of "
            f"{before[-1][0]}. Check the labels, or add images from more runs."
        )
    elif warnings:
        advice = f"It is in {output}, but keep using {before[0][0]}."
    else:
        advice = f"The trained model is better on the held-out images. Use it with: --model-dir {output}"
    if not metrics["ice_free"]:
        warnings.append(
            "No held-out image is ice-free, so false alarms were not tested. Label some without ice."
        )
    return "\n".join([format_metrics_table([*before, (name, metrics)]), *warnings, advice])


def _write_examples(
    job: TuningJob, manifest: SegmentationManifest, training_set: TrainingSet, work_directory: Path
) -> list[Path]:
    writer = ExampleWriter(manifest, job.encoder_dir, manifest.get_adapter_path(job.base_directory))

    def write_example(index: int) -> Path:
        if not (path := work_directory / f"{index}.safetensors").exists():
            writer.write(path, *training_set.make_view(index, np.random.default_rng([job.seed, index])))
        return path

    paths = map_in_parallel(write_example, range(training_set.view_count))
    return list(tqdm(paths, "preparing", training_set.view_count, unit="image", disable=None))


def _train_segmenter(
    job: TuningJob, manifest: SegmentationManifest, training_set: TrainingSet, work_directory: Path
) -> Segmenter:
    def log_progress(step: int) -> None:
        if not sys.stderr.isatty() and step % max(job.steps // 10, 1) == 0:  # a terminal has a progress bar
            print(f"step {step} of {job.steps}", file=sys.stderr)

    paths = _write_examples(job, manifest, training_set, work_directory)
    # With no core to spare, torch's threads wait for each other, and a step takes many times longer.
    torch.set_num_threads(min(max(get_cpu_limit() - 1, 1), 8))
    segmenter, cell_count = load_segmenter(job.base_directory), 12 if manifest.encoder else 16
    sampler = CropSampler(paths, manifest.preprocessing.multiple, 6, cell_count, ice_centred_share=0.6)
    schedule = Schedule(job.steps, training_set.learning_rate, 0.01, job.seed, _CHECKPOINT_INTERVAL)
    checkpoint_path = work_directory / "checkpoint.safetensors"
    fit(_TuningObjective(segmenter), sampler, schedule, checkpoint_path, after_step=log_progress)
    return segmenter


def interpolate_weights(base: Segmenter, trained: Segmenter, weight: float) -> Segmenter:
    """Stopping between the two keeps the base's accuracy on other scenes (Wortsman et al., WiSE-FT)."""
    result, trained_state = copy.deepcopy(base), trained.state_dict()
    for name, values in result.state_dict().items():
        if values.is_floating_point():
            values.lerp_(trained_state[name], weight)
    return result


def can_enlarge_input(base: SegmentationManifest) -> bool:
    """An encoder's cost grows faster than its input, and an input that was enlarged once is large enough."""
    return base.encoder is None and base.preprocessing.pixels <= _FAST_INPUT_PIXELS
