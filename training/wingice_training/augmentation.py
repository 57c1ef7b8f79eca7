"""Label-preserving changes to a batch, made on the training device."""

import torch
from torch import Tensor


def sample_uniform(batch: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Return uniform values of `shape` for each item of `batch`, on its device."""
    return torch.empty(len(batch), *shape, device=batch.device).uniform_(low, high)


def jitter_colours(pixels: Tensor) -> Tensor:
    """Return [N,H,W,3] with each image's saturation, tint, contrast and brightness changed."""
    with torch.autocast(pixels.device.type, enabled=False):
        pixels, saturation = pixels.float(), sample_uniform(pixels, -0.4, 1.6, 1, 1, 1).clamp(min=0)
        tint = 1 + saturation * sample_uniform(pixels, -0.08, 0.08, 1, 1, 3)
        # The gain is limited on bright images, where clipping would erase white ice that is still labelled.
        deviation, mean = torch.std_mean(pixels[:, ::8, ::8], (1, 2, 3), keepdim=True)
        gain = (
            torch.minimum(sample_uniform(pixels, -0.45, 0.35, 1, 1, 1).exp(), 245 / (mean + deviation + 1))
            * tint
        )
        mixed = torch.lerp(pixels.mean(3, keepdim=True), pixels, saturation)
        return torch.addcmul(sample_uniform(pixels, -15, 20, 1, 1, 1), mixed, gain).clamp_(0, 255)
