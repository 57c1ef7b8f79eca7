"""An objective for the presence head alone, on whole images: crops seldom show whether a scene has an aircraft."""

from torch import Tensor, nn
from torch.nn import functional as F

from research.segmentation.dataset import compute_model_size
from research.segmentation.losses import compute_presence_loss
from wingice.registry.manifest import Preprocessing
from wingice.segmentation.torch_models.deeplab import Segmenter
from wingice_training.augmentation import jitter_colours
from wingice_training.examples import Batch


class PresenceObjective(nn.Module):
    def __init__(self, segmenter: Segmenter, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.segmenter, self._preprocessing = segmenter.requires_grad_(False), preprocessing
        segmenter.get_submodule("presence").requires_grad_(True)

    def forward(self, batch: Batch) -> Tensor:
        size = compute_model_size(batch.labels.shape[1], batch.labels.shape[2], self._preprocessing)
        pixels = F.interpolate(batch.pixels.permute(0, 3, 1, 2), size, mode="bilinear")
        logits = self.segmenter(jitter_colours(pixels.permute(0, 2, 3, 1)))
        return compute_presence_loss(logits.float(), batch.labels[:, ::4, ::4])
