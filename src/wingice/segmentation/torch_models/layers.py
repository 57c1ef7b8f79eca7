"""Convolution blocks that the backbones and decoders share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Depthwise(nn.Conv2d):
    """A depthwise convolution that avoids the slow bfloat16 kernels during training."""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad and input.is_cuda:  # cuDNN's channels-last backward pass is slow
            weight = self.weight.clone(memory_format=torch.contiguous_format)
            maps: Tensor = self._conv_forward(input.contiguous(), weight, None)
            return maps.contiguous(memory_format=torch.channels_last)
        if input.requires_grad and (self.stride[0] > 1 or self.kernel_size[0] > 3):  # 10x slower in bfloat16
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float()).to(input.dtype)
        return super().forward(input)


def make_conv_block(
    in_channels: int,
    out_channels: int,
    kernel: int = 1,
    *,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    activation: type[nn.Module] = nn.ReLU,
) -> nn.Sequential:
    """Convolution, batch normalisation and activation."""
    padding = dilation * (kernel // 2)
    layer_class = _Depthwise if groups > 1 else nn.Conv2d
    layer = layer_class(in_channels, out_channels, kernel, stride, padding, dilation, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(out_channels), activation(inplace=True))


def upsample(maps: Tensor, factor: int) -> Tensor:
    result: Tensor = F.interpolate(maps, scale_factor=float(factor), mode="bilinear")
    return result


class Ghost(nn.Module):
    """Half the channels by a full convolution, and the other half from those by a depthwise one."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 1, *, dilation: int = 1) -> None:
        super().__init__()
        half = out_channels // 2
        self.full = make_conv_block(in_channels, half, kernel, dilation=dilation)
        self.cheap = make_conv_block(half, half, 3, groups=half)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.full(maps)
        return torch.cat([maps, self.cheap(maps)], 1)


class Pyramid(nn.Module):
    """Atrous spatial pyramid pooling; with Ghost convolutions, the paper's GASPP."""

    def __init__(
        self,
        in_channels: int,
        width: int,
        out_channels: int,
        dilations: tuple[int, ...],
        *,
        ghost: bool,
        pooled: bool,
    ) -> None:
        super().__init__()
        block = Ghost if ghost else make_conv_block
        atrous = [block(in_channels, width, 3, dilation=dilation) for dilation in dilations]
        self.branches = nn.ModuleList([block(in_channels, width), *atrous])
        self.whole = (
            nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(in_channels, width, 1), nn.ReLU())
            if pooled
            else None
        )
        self.merge = block(width * (len(self.branches) + pooled), out_channels)

    def forward(self, maps: Tensor) -> Tensor:
        scales = [branch(maps) for branch in self.branches]
        if self.whole is not None:
            scales.append(self.whole(maps).expand_as(scales[0]))
        merged: Tensor = self.merge(torch.cat(scales, 1))
        return merged
