"""The objective of `general`: its decoder, and low-rank updates to the encoder (LoRA, Hu et al., 2021)."""

import copy
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F

from research.segmentation.augmentation import make_mirrored_pairs
from research.segmentation.losses import compute_consistency_loss, compute_verdict_loss
from wingice.segmentation.encoder import WIDTH
from wingice.segmentation.torch_models import Model
from wingice.segmentation.torch_models.deeplab import Segmenter
from wingice.segmentation.torch_models.vit import Dinov2
from wingice_training.examples import Batch
from wingice_training.losses import compute_segmentation_loss

_RANK = 16
_RELATIVE_LEARNING_RATE = 0.25  # of the decoder's learning rate
_DOWN_STD = 0.03 / _RELATIVE_LEARNING_RATE


class _LowRankUpdate(nn.Module):
    """A forward hook. As a side path, it needs no gradient of the layer's full weight."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        # Folding leaves the layers' weights at very different sizes, and each update is in proportion.
        self.gain = _RELATIVE_LEARNING_RATE**2 * float(weight.std()) / 0.04
        self.up = nn.Parameter(torch.zeros(len(weight), _RANK))
        self.down = nn.Parameter(torch.randn(_RANK, weight.shape[1]) * _DOWN_STD)

    def forward(self, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        update = F.linear(inputs[0], self.down).flatten(0, 1)
        return torch.addmm(output.flatten(0, 1), update, self.up.T, alpha=self.gain).view_as(output)


class Adapter:
    """Adds a trainable low-rank update to the output of each linear layer of `encoder`."""

    def __init__(self, encoder: Dinov2) -> None:
        self._updates = {}
        for name, layer in list(encoder.named_modules()):
            if isinstance(layer, nn.Linear):
                self._updates[name] = _LowRankUpdate(layer.weight)
                layer.add_module("update", self._updates[name])
                layer.register_forward_hook(self._updates[name])

    def freeze_blocks(self, block_count: int) -> None:
        for name, update in self._updates.items():
            update.requires_grad_(int(name.split(".")[1]) >= block_count)

    def serialise(self) -> bytes:
        """Return what `wingice.segmentation.encoder.iter_folded_weights` adds to each layer: `up` times `down`."""
        return save(
            {
                f"{name}.{part}": (values.detach() * update.gain**0.5).half().contiguous()
                for name, update in self._updates.items()
                for part, values in update.named_parameters()
            }
        )

    def load(self, path: Path) -> None:
        """Read a file of `serialise`, and scale `down` to its initial size, which the learning rate assumes."""
        tensors = load_file(path)
        for name, update in self._updates.items():
            up, down = (tensors[f"{name}.{part}"].float() for part in ("up", "down"))
            scale = _DOWN_STD / down.std()
            update.load_state_dict({"up": up / (scale * update.gain), "down": down * scale})


class AdapterObjective(nn.Module):
    """An objective over stored images or crops of them.

    The last tokens are held near the pretrained encoder's. That preserves its features for real scenes,
    of which the training set shows few.
    """

    def __init__(self, segmenter: Segmenter, encoder: Dinov2) -> None:
        super().__init__()
        self.pretrained, self.model = copy.deepcopy(encoder), Model(segmenter, encoder)
        self.adapter = Adapter(encoder)

    @property
    def segmenter(self) -> Segmenter:
        return self.model.segmenter

    def forward(self, batch: Batch) -> Tensor:
        pixels, labels, _ = make_mirrored_pairs(batch)
        features = self.model.features(pixels)
        assert features is not None
        logits = self.segmenter(pixels, features)
        loss = (
            compute_segmentation_loss(logits, labels)
            + compute_verdict_loss(logits, labels)
            + compute_consistency_loss(logits)
        )
        anchor = self.pretrained(pixels[::4])[..., -WIDTH:]
        return loss + F.mse_loss(features[::4, ..., -WIDTH:].float(), anchor.float())
