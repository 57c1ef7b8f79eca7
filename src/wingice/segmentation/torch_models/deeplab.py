"""WID-DeepLabV3+ and its relatives, as configurations of one network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wingice.registry.manifest import Architecture, Encoder
from wingice.segmentation.encoder import IMAGENET_MEAN, IMAGENET_STD, WIDTH
from wingice.segmentation.torch_models.backbones import (
    DetailBackbone,
    MobileNetV3,
    StagedBackbone,
    build_xception,
)
from wingice.segmentation.torch_models.layers import Pyramid, make_conv_block, upsample

CLASS_COUNT = 3
OCCLUSION_CHANNEL, PRESENCE_CHANNEL = 3, 4  # optional logits after those of the classes


class Outputs(NamedTuple):
    logits: Tensor  # [N,C,H/2,W/2]
    deep: Tensor  # the backbone's last maps
    context: Tensor  # the pyramid's maps, on the same grid


class PaperDecoder(nn.Module):
    """One wide convolution at stride 4, which holds nearly all of the paper's 12 GMAC."""

    in_channels = 256

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.shallow = make_conv_block(widths[0], 48)
        self.classify = nn.Sequential(
            make_conv_block(self.in_channels + 48, 256, 3), nn.Conv2d(256, CLASS_COUNT, 1)
        )

    def forward(self, fine: Tensor, coarse: Tensor, deep: Tensor, context: Tensor) -> Tensor:
        return upsample(self.classify(torch.cat([upsample(context, 4), self.shallow(fine)], 1)), 2)


class SlimDecoder(nn.Module):
    """Upsamples through strides 8 and 4 in 32 channels, then to stride 2 with a pixel shuffle.

    If `unfolding`, each deep cell also predicts its own part of the stride-8 grid, which interpolation
    cannot do, and a fourth logit scores whether something on the lens occludes the scene.
    """

    in_channels = 64

    def __init__(self, widths: tuple[int, int, int], deep_stride: int, unfolding: bool) -> None:
        super().__init__()
        self.factor = deep_stride // 8
        self.narrow = nn.Conv2d(self.in_channels, 32, 1)
        self.coarse, self.fine = nn.Conv2d(widths[1], 32, 1), nn.Conv2d(widths[0], 32, 1)
        self.at_8, self.at_4 = make_conv_block(32, 32, 3), make_conv_block(32, 32, 3)
        self.unfold = nn.Conv2d(widths[2], 32 * self.factor**2, 1, bias=False) if unfolding else None
        self.classify = nn.Conv2d(32, 4 * (CLASS_COUNT + unfolding), 3, padding=1)
        with torch.no_grad():  # the four start alike, or the masks would start as a checkerboard
            for values in self.classify.parameters():
                values.copy_(values[::4].repeat_interleave(4, 0))
            if self.unfold:
                self.unfold.weight.zero_()

    def forward(self, fine: Tensor, coarse: Tensor, deep: Tensor, context: Tensor) -> Tensor:
        maps = upsample(self.narrow(context), self.factor)
        if self.unfold:
            maps = maps + F.pixel_shuffle(self.unfold(deep), self.factor)
        maps = upsample(maps + self.at_8(maps + self.coarse(coarse)), 2)
        return F.pixel_shuffle(self.classify(self.at_4(maps + self.fine(fine))), 2)


class PresenceHead(nn.Module):
    """One logit for the whole image: whether it shows any part of an aircraft."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.classify = nn.Sequential(nn.Conv2d(2 * in_channels, 64, 1), nn.ReLU(), nn.Conv2d(64, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        pooled = torch.cat([maps.mean((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)], 1)
        logit: Tensor = self.classify(pooled)
        return logit


class Segmenter(nn.Module):
    """uint8 RGB [N,H,W,3], with the encoder's features if it has one, to logits [N,C,H/2,W/2]."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None], persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(IMAGENET_STD)[:, None, None], persistent=False)

    def normalise_pixels(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) * self.gain

    def compute_outputs(self, pixels: Tensor, features: Tensor | None = None) -> Outputs:
        raise NotImplementedError

    def forward(self, pixels: Tensor, features: Tensor | None = None) -> Tensor:
        return self.compute_outputs(pixels, features).logits


class DeepLab(Segmenter):
    def __init__(self, architecture: Architecture, encoder: Encoder | None) -> None:
        super().__init__()
        self.backbone: StagedBackbone | DetailBackbone
        if encoder is not None:
            self.backbone = DetailBackbone(WIDTH * len(encoder.taps))
        elif architecture.backbone == "xception":
            self.backbone = build_xception()
        else:
            self.backbone = MobileNetV3(large=architecture.backbone == "mobilenet_large")
        widths = self.backbone.widths
        self.decoder: PaperDecoder | SlimDecoder
        if architecture.decoder == "paper":
            self.decoder = PaperDecoder(widths)
        else:
            self.decoder = SlimDecoder(
                widths, encoder.cell_px if encoder else 16, architecture.decoder == "unfolding"
            )
        self.pyramid = Pyramid(
            widths[2],
            architecture.pyramid_width,
            self.decoder.in_channels,
            architecture.dilations,
            ghost=architecture.ghost,
            pooled=encoder is None,  # the encoder's tokens have already seen the whole image
        )
        self.presence = (
            PresenceHead(widths[2] + self.decoder.in_channels) if architecture.presence_head else None
        )

    def compute_outputs(self, pixels: Tensor, features: Tensor | None = None) -> Outputs:
        fine, coarse, deep = self.backbone(self.normalise_pixels(pixels), features)
        context = self.pyramid(deep)
        logits = self.decoder(fine, coarse, deep, context)
        if self.presence is not None:
            presence = self.presence(torch.cat([deep, context], 1)).to(logits.dtype)
            logits = torch.cat([logits, presence.expand_as(logits[:, :1])], 1)
        return Outputs(logits, deep, context)


class UNet(Segmenter):
    """Ronneberger et al. (2015) with bilinear enlargement, at the size that the paper compares with."""

    def __init__(self) -> None:
        super().__init__()

        def make_double_block(in_channels: int, middle: int, out_channels: int) -> nn.Module:
            return nn.Sequential(
                make_conv_block(in_channels, middle, 3), make_conv_block(middle, out_channels, 3)
            )

        self.down = nn.ModuleList(
            make_double_block(a, b, b) for a, b in ((3, 64), (64, 128), (128, 256), (256, 512), (512, 512))
        )
        self.up = nn.ModuleList(
            make_double_block(a, a // 2, b) for a, b in ((1024, 256), (512, 128), (256, 64), (128, 64))
        )
        self.classify = nn.Conv2d(64, CLASS_COUNT, 2, 2)

    def compute_outputs(self, pixels: Tensor, features: Tensor | None = None) -> Outputs:
        skips = [self.down[0](self.normalise_pixels(pixels))]
        for stage in self.down[1:]:
            skips.append(stage(F.max_pool2d(skips[-1], 2)))
        maps = deep = skips.pop()
        for stage in self.up:
            maps = stage(torch.cat([upsample(maps, 2), skips.pop()], 1))
        return Outputs(self.classify(maps), deep, deep)
