"""Augmentation of whole images, made on the training device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from wingice_training.augmentation import jitter_colours, sample_uniform
from wingice_training.examples import Batch


def _warp_randomly(pixels: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Zoom, rotate and shift half of [N,3,H,W]. The rest keep every pixel, since resampling blurs."""
    height, width = pixels.shape[2:]
    is_warped = sample_uniform(pixels, 0, 1) < 0.5
    scale = (sample_uniform(pixels, -0.4, 0.15) * is_warped).exp()
    angle = sample_uniform(pixels, -0.3, 0.3) * is_warped
    cos, sin, max_shift = scale * angle.cos(), scale * angle.sin(), (1 - scale).abs() + 0.05 * is_warped
    shift_x, shift_y = (max_shift * sample_uniform(pixels, -1, 1) for _ in range(2))
    flip_y = 1 - 2 * (sample_uniform(pixels, 0, 1) < 0.08).float()
    entries = [cos, -sin * height / width, shift_x, flip_y * sin * width / height, flip_y * cos, shift_y]
    matrix = torch.stack(entries, 1).view(-1, 2, 3, 1, 1)
    y, x = ((torch.arange(side, device=pixels.device) * 2 + 1) / side - 1 for side in (height, width))
    grid = (matrix[:, :, 0] * x + (matrix[:, :, 1] * y[:, None] + matrix[:, :, 2])).permute(0, 2, 3, 1)
    pixels = F.grid_sample(pixels, grid, "bilinear", "reflection", align_corners=False)
    labels = F.grid_sample(labels[:, None].float(), grid, "nearest", "reflection", align_corners=False)
    return pixels, labels[:, 0].byte()


def make_mirrored_pairs(batch: Batch) -> Batch:
    """Return twice the batch: each image warped, then all of them mirrored, each with its own colours.

    The labels arrive at full size and leave at half size, on the grid of the logits.
    """
    with torch.autocast(batch.pixels.device.type, enabled=False):
        pixels, labels = _warp_randomly(batch.pixels.permute(0, 3, 1, 2).float(), batch.labels)
        # The sampled label of each 2x2 block must vary, or every edge is learned half a pixel off.
        is_even = torch.rand((), device=labels.device) < 0.5
        labels = torch.where(is_even, labels[:, ::2, ::2], labels[:, 1::2, 1::2])
        pixels = torch.cat([pixels, pixels.flip(3)])
        softened = pixels[1::5]
        softened.copy_(F.interpolate(F.avg_pool2d(softened, 2), scale_factor=2.0, mode="bilinear"))
        noisy = pixels[::3]
        noisy += torch.randn_like(noisy[:, :1]) * sample_uniform(noisy, 0, 4, 1, 1, 1)
        pixels = jitter_colours(pixels.permute(0, 2, 3, 1)).contiguous()
    return Batch(pixels, torch.cat([labels, labels.flip(2)]), None)
