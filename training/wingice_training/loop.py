"""The training loop: resumable, on any device."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from tqdm import tqdm

from wingice.runtime import map_ordered, write_atomically
from wingice.segmentation.torch_models.deeplab import Segmenter
from wingice_training.examples import Batch, BatchSampler
from wingice_training.losses import compute_segmentation_loss

type TrainingStep = Callable[[Batch], None]


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    seed: int = 0
    checkpoint_interval: int = 100

    def get_learning_rate(self, step: int) -> float:
        """Return a linear warm-up over 5% of the steps, multiplied by a cosine decay to zero."""
        warm_up = min((step + 1) / (0.05 * self.steps), 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


class SupervisedObjective(nn.Module):
    """An objective is a module that holds what is trained, and maps a batch to a loss."""

    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, batch: Batch) -> Tensor:
        return compute_segmentation_loss(self.segmenter(batch.pixels, batch.features), batch.labels)


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _supports_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fit(
    objective: nn.Module,
    sample_batch: BatchSampler,
    schedule: Schedule,
    checkpoint_path: Path | None = None,
    title: str = "training",
    after_step: Callable[[int], None] | None = None,
    wrap_step: Callable[[TrainingStep], TrainingStep] | None = None,
) -> None:
    """Train `objective` in place, and leave it on the CPU in evaluation mode.

    Each step is seeded by its index, so a run that resumes from `checkpoint_path` ends with the weights of an
    uninterrupted one. A checkpoint belongs to one job. The step given to `wrap_step` can be captured as a
    CUDA graph.
    """
    device = select_device()
    objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    groups = [
        {"params": [each for each in parameters if each.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True, capturable=device.type == "cuda")
    first_step = 0
    if checkpoint_path and checkpoint_path.exists():
        first_step = _load_checkpoint(checkpoint_path, objective, optimiser)
    learning_rate, use_bfloat16 = torch.zeros((), device=device), _supports_bfloat16(device)
    for group in optimiser.param_groups:
        group["lr"] = learning_rate

    def load_batch(step: int) -> tuple[int, int, Batch]:
        rng = np.random.default_rng([schedule.seed, step])
        return step + 1, int(rng.integers(2**31)), sample_batch(rng)

    def update_weights(batch: Batch) -> None:
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16, cache_enabled=False):
            loss = objective(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 2.0, foreach=True)
        optimiser.step()

    run_step = wrap_step(update_weights) if wrap_step else update_weights
    batches = map_ordered(load_batch, range(first_step, schedule.steps), workers=2, max_pending=4)
    for done, seed, batch in tqdm(
        batches, title, schedule.steps, initial=first_step, disable=None, unit="step"
    ):
        torch.manual_seed(seed)
        learning_rate.fill_(schedule.get_learning_rate(done - 1))
        run_step(batch.to(device))
        if checkpoint_path and (done % schedule.checkpoint_interval == 0 or done == schedule.steps):
            _save_checkpoint(checkpoint_path, objective, optimiser, done)
        if after_step:
            after_step(done)
    optimiser.zero_grad()
    objective.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def get_trained_state(objective: nn.Module) -> dict[str, Tensor]:
    """Return the state dictionary without the frozen parameters."""
    frozen = {name for name, parameter in objective.named_parameters() if not parameter.requires_grad}
    return {name: value.contiguous() for name, value in objective.state_dict().items() if name not in frozen}


def load_trained_state(objective: nn.Module, tensors: Mapping[str, Tensor], prefix: str = "") -> None:
    state = {name: tensors[prefix + name] for name in get_trained_state(objective)}
    objective.load_state_dict(state, strict=False)


def _save_checkpoint(path: Path, objective: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"weights/{name}": value for name, value in get_trained_state(objective).items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value.contiguous() for name, value in state.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, save(tensors | {"step": torch.tensor(step)}))


def _load_checkpoint(path: Path, objective: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Restore the weights and the optimiser, and return the number of completed steps."""
    tensors = load_file(path)
    load_trained_state(objective, tensors, "weights/")
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    optimiser_state = optimiser.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            # The fused optimiser requires each moment to have the memory layout of its parameter.
            moment = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
            optimiser_state["state"].setdefault(int(index), {})[name] = moment
    optimiser.load_state_dict(optimiser_state)
    return int(tensors["step"])
