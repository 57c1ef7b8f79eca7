"""The objective of `fast`, which learns from the labels, the teacher's scores and the encoder's features."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from research.segmentation.augmentation import make_mirrored_pairs
from research.segmentation.dataset import compute_model_size
from research.segmentation.losses import compute_consistency_loss, compute_verdict_loss
from wingice.registry.manifest import Preprocessing
from wingice.segmentation.encoder import WIDTH
from wingice.segmentation.torch_models.backbones import StagedBackbone
from wingice.segmentation.torch_models.deeplab import CLASS_COUNT, DeepLab, Segmenter
from wingice.segmentation.torch_models.vit import Dinov2
from wingice_training.examples import Batch
from wingice_training.losses import compute_segmentation_loss, get_allowed_classes

_IMITATED_WIDTH = 2 * WIDTH  # the encoder's last two taps
_TEMPERATURE = 2  # of the teacher's scores, so that they carry its uncertainty
_IMITATION_WEIGHT = 2.0


class DistillationObjective(nn.Module):
    """An objective over stored images, which are at the teacher's resolution.

    Without the teacher's `decoder`, the student imitates only its encoder.
    """

    def __init__(
        self,
        student: Segmenter,
        preprocessing: Preprocessing,
        encoder: Dinov2,
        decoder: Segmenter | None = None,
    ) -> None:
        super().__init__()
        assert isinstance(student, DeepLab)
        assert isinstance(student.backbone, StagedBackbone)
        self.segmenter, self._preprocessing = student, preprocessing
        widths = student.backbone.widths[2] + student.decoder.in_channels
        self.imitate = nn.Sequential(nn.Linear(widths, 512), nn.ReLU(), nn.Linear(512, _IMITATED_WIDTH))
        self.encoder = encoder.requires_grad_(False)
        self.decoder = decoder.requires_grad_(False) if decoder else None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.decoder:
            self.decoder.eval()
        return self

    def forward(self, batch: Batch) -> Tensor:
        pixels, labels, _ = make_mirrored_pairs(batch)
        size = compute_model_size(pixels.shape[1], pixels.shape[2], self._preprocessing)
        student_input = F.interpolate(pixels.permute(0, 3, 1, 2), size, mode="bilinear")
        outputs = self.segmenter.compute_outputs(student_input.permute(0, 2, 3, 1))
        logits = F.interpolate(outputs.logits.float().contiguous(), labels.shape[1:], mode="bilinear")
        loss: Tensor = compute_segmentation_loss(logits, labels) + compute_verdict_loss(logits, labels)
        loss = loss + compute_consistency_loss(outputs.logits)

        # The teacher sees one of each pair, and its answer is mirrored for the other.
        first = pixels[: len(batch.pixels)]
        features = self.encoder(first)
        maps = torch.cat([outputs.deep, outputs.context], 1)
        maps = F.interpolate(maps, features.shape[1:3], mode="bilinear").permute(0, 2, 3, 1)
        expected = features[..., -_IMITATED_WIDTH:].float()
        loss = loss + _IMITATION_WEIGHT * F.mse_loss(
            self.imitate(maps).float(), torch.cat([expected, expected.flip(2)])
        )
        if self.decoder is None:
            return loss
        scores = self.decoder(first, features)[:, :CLASS_COUNT].float().contiguous() / _TEMPERATURE
        # The target favours the classes that the label allows.
        target = (torch.cat([scores, scores.flip(3)]) + 4 * get_allowed_classes(labels)).softmax(1)
        return loss + _TEMPERATURE * F.cross_entropy(logits[:, :CLASS_COUNT] / _TEMPERATURE, target)
