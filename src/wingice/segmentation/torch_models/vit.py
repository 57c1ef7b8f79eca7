"""The DINOv2 vision transformer (Oquab et al., 2023)."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wingice.segmentation.encoder import EPSILON, HEAD_WIDTH, PATCH_PX, WIDTH, iter_folded_weights


class Block(nn.Module):
    """Layer-norm gains and layer scales are folded into the four linear layers."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.expand = nn.Linear(WIDTH, 4 * WIDTH)
        self.reduce = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            self.qkv(normalise_tokens(tokens)).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        )
        tokens = tokens + self.mix(
            F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        )
        result: Tensor = tokens + self.reduce(F.gelu(self.expand(normalise_tokens(tokens))))
        return result


def normalise_tokens(tokens: Tensor) -> Tensor:
    return F.layer_norm(tokens, (WIDTH,), eps=EPSILON)


class Dinov2(nn.Module):
    """uint8 [N,H,W,3] to the normalised tokens after each tapped block, [N, H/cell, W/cell, taps x 384]."""

    positions: Tensor
    summary: Tensor

    def __init__(self, weights: Path, taps: Sequence[int], cell_px: int, adapter: Path | None = None) -> None:
        super().__init__()
        self.taps, self.cell_px = tuple(taps), cell_px
        state = {
            name: torch.from_numpy(value) for name, value in iter_folded_weights(weights, max(taps), adapter)
        }
        with torch.device("meta"):
            self.patches = nn.Conv2d(3, WIDTH, PATCH_PX, PATCH_PX)
            self.blocks = nn.ModuleList(Block() for _ in range(max(taps)))
        self.register_buffer("positions", state["positions"])
        self.register_buffer("summary", state["summary"])
        self.load_state_dict(state, assign=True)
        self.requires_grad_(False)
        self._position_cache: dict[
            object, Tensor
        ] = {}  # positions for each grid, which are slow to make on a GPU

    def forward(self, pixels: Tensor) -> Tensor:
        grid = (pixels.shape[1] // self.cell_px, pixels.shape[2] // self.cell_px)
        image = pixels.permute(0, 3, 1, 2).to(self.positions.dtype) - 128
        image = F.interpolate(image, (grid[0] * PATCH_PX, grid[1] * PATCH_PX), mode="bilinear")
        if (cache_key := (grid, self.positions.dtype, image.device)) not in self._position_cache:
            self._position_cache[cache_key] = F.interpolate(self.positions, grid, mode="bicubic")
        tokens = self.patches(image) + self._position_cache[cache_key]
        tokens = torch.cat([self.summary.expand(len(pixels), -1, -1), tokens.flatten(2).transpose(1, 2)], 1)
        tapped = []
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in self.taps:
                tapped.append(normalise_tokens(tokens[:, 1:]))
        return torch.cat(tapped, 2).reshape(len(pixels), *grid, -1)
