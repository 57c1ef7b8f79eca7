"""The WID-DeepLabV3+ paper's comparison of networks, small, on generated tunnel runs."""

import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from research.segmentation.models import create_segmenter
from wingice import synth
from wingice.domain.assessment import ICE
from wingice.imaging.window import resize_image
from wingice.registry.manifest import Architecture
from wingice.segmentation.torch_models import PAPER_ARCHITECTURE, build_segmenter
from wingice_training.examples import Batch
from wingice_training.loop import Schedule, SupervisedObjective, fit
from wingice_training.metrics import ConfusionCounts

_XCEPTION_ARCHITECTURE = Architecture(
    backbone="xception",
    decoder="paper",
    ghost=False,
    pyramid_width=64,
    dilations=PAPER_ARCHITECTURE.dilations,
)

# Each row of the paper's table 6 and its U-Net: the network, and whether it starts from ImageNet's weights.
STUDY_ROWS = {
    "DeepLabV3+": (_XCEPTION_ARCHITECTURE, False),
    "U-Net": (Architecture(backbone="unet"), False),
    "+ MobileNetV3": (PAPER_ARCHITECTURE.model_copy(update={"ghost": False}), False),
    "+ Ghost-ASPP": (PAPER_ARCHITECTURE, False),
    "+ pretraining": (PAPER_ARCHITECTURE, True),
}
_FRAMES_PER_RUN = 4


@dataclass(frozen=True)
class Study:
    size: tuple[int, int] = (192, 128)
    run_count: int = 200  # a fifth of them are scored, and the rest trained on
    steps: int = 400
    timed_side_px: int = 512

    def score_row(self, name: str, checkpoint_path: Path | None = None) -> dict[str, float]:
        architecture, pretrained = STUDY_ROWS[name]
        torch.manual_seed(0)
        network = create_segmenter(architecture) if pretrained else build_segmenter(architecture)
        scored_run_count = self.run_count // 5
        pixels, labels = self._render_frames(range(scored_run_count, self.run_count))

        def sample_batch(rng: np.random.Generator) -> Batch:
            indices, mirror = rng.integers(len(pixels), size=8), [2] * int(rng.integers(2))
            half_labels = F.interpolate(labels[indices][:, None], scale_factor=0.5, mode="nearest-exact")[
                :, 0
            ]
            return Batch(pixels[indices].flip(mirror), half_labels.flip(mirror), None)

        fit(
            SupervisedObjective(network),
            sample_batch,
            Schedule(self.steps, 1e-3, 1e-4),
            checkpoint_path,
            title=name,
        )
        counts = ConfusionCounts()
        blank = torch.zeros(1, self.timed_side_px, self.timed_side_px, 3, dtype=torch.uint8)
        with torch.no_grad():
            for frame, frame_labels in zip(*self._render_frames(range(scored_run_count)), strict=True):
                logits = F.interpolate(network(frame[None]), frame_labels.shape, mode="bilinear")[0]
                counts += ConfusionCounts.from_mask(
                    (logits.argmax(0) == ICE).numpy(), frame_labels.numpy(), ICE
                )
            with FlopCounterMode(display=False) as operations:
                network(blank)
            start = time.process_time()
            network(blank)
            elapsed_s = time.process_time() - start
        return {name: round(100 * value, 1) for name, value in counts.compute_paper_metrics().items()} | {
            "parameters_m": round(sum(each.numel() for each in network.parameters()) / 1e6, 2),
            "gmac": round(operations.get_total_flops() / 2e9, 1),
            "time_ms": round(1000 * elapsed_s),
        }

    def _render_frames(self, seeds: range) -> tuple[Tensor, Tensor]:
        frames = []
        for seed in seeds:
            run = synth.Sequence(seed, (3 * self.size[0], 3 * self.size[1]))
            frames += [run.frame((index + 1) / _FRAMES_PER_RUN, index) for index in range(_FRAMES_PER_RUN)]
        pixels = [resize_image(frame.rgb, self.size) for frame in frames]
        labels = [
            cv2.resize(frame.labels, self.size, interpolation=cv2.INTER_NEAREST_EXACT) for frame in frames
        ]
        return torch.from_numpy(np.stack(pixels)), torch.from_numpy(np.stack(labels))
