"""Backbones: each returns maps at strides 4, 8 and 16 (or the encoder's cell), with `widths` channels."""

from collections.abc import Iterable, Mapping

from torch import Tensor, nn

from wingice.segmentation.torch_models.layers import make_conv_block

# Howard et al. (2019), tables 1 and 2: kernel, expansion, output channels, squeezed width, hard swish, stride.
type _BlockSpec = tuple[int, int, int, int, bool, int]
_SMALL: list[_BlockSpec] = [
    (3, 16, 16, 8, False, 2),
    (3, 72, 24, 0, False, 2),
    (3, 88, 24, 0, False, 1),
    (5, 96, 40, 24, True, 2),
    (5, 240, 40, 64, True, 1),
    (5, 240, 40, 64, True, 1),
    (5, 120, 48, 32, True, 1),
    (5, 144, 48, 40, True, 1),
    (5, 288, 96, 72, True, 1),  # stride 2 in the classifier; DeepLab stops at 16
    (5, 576, 96, 144, True, 1),
    (5, 576, 96, 144, True, 1),
]
_LARGE_TO_STRIDE_16: list[_BlockSpec] = [
    (3, 16, 16, 0, False, 1),
    (3, 64, 24, 0, False, 2),
    (3, 72, 24, 0, False, 1),
    (5, 72, 40, 24, False, 2),
    (5, 120, 40, 32, False, 1),
    (5, 120, 40, 32, False, 1),
    (3, 240, 80, 0, True, 2),
    (3, 200, 80, 0, True, 1),
    (3, 184, 80, 0, True, 1),
    (3, 184, 80, 0, True, 1),
    (3, 480, 112, 120, True, 1),
    (3, 672, 112, 168, True, 1),
]


class StagedBackbone(nn.Module):
    """Three stages in a row, each of whose outputs the decoder may use."""

    def __init__(self, stages: Iterable[Iterable[nn.Module]], widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.widths = widths

    def forward(self, image: Tensor, features: Tensor | None = None) -> list[Tensor]:
        maps = [image]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class _SqueezeExcitation(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        squeeze, excite = nn.Conv2d(width, squeezed, 1), nn.Conv2d(squeezed, width, 1)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), excite, nn.Hardsigmoid())

    def forward(self, maps: Tensor) -> Tensor:
        gated: Tensor = maps * self.gate(maps)
        return gated


class _Residual(nn.Module):
    def __init__(self, layers: Iterable[nn.Module], shortcut: nn.Module | None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.layers(maps)
        return result if self.shortcut is None else result + self.shortcut(maps)


class MobileNetV3(StagedBackbone):
    def __init__(self, large: bool) -> None:
        stages: dict[int, list[nn.Module]] = {
            4: [make_conv_block(3, 16, 3, stride=2, activation=nn.Hardswish)]
        }
        in_channels, total_stride, widths = 16, 2, {}
        for kernel, expanded, out_channels, squeezed, swish, stride in (
            _LARGE_TO_STRIDE_16 if large else _SMALL
        ):
            activation = nn.Hardswish if swish else nn.ReLU
            layers: list[nn.Module] = (
                [make_conv_block(in_channels, expanded, activation=activation)]
                if expanded != in_channels
                else []
            )
            layers.append(
                make_conv_block(
                    expanded, expanded, kernel, stride=stride, groups=expanded, activation=activation
                )
            )
            layers += [_SqueezeExcitation(expanded, squeezed)] if squeezed else []
            layers.append(make_conv_block(expanded, out_channels, activation=nn.Identity))
            total_stride *= stride
            shortcut = nn.Identity() if stride == 1 and in_channels == out_channels else None
            stages.setdefault(max(total_stride, 4), []).append(_Residual(layers, shortcut))
            in_channels = widths[total_stride] = out_channels
        super().__init__(stages.values(), (widths[4], widths[8], widths[16]))

    def load_imagenet(self, timm_weights: Mapping[str, Tensor]) -> None:
        """Takes timm's tensors, which come in the order of these modules once sorted by block and layer."""
        layers = ["conv_pw", "bn1", "conv_dw", "bn2", "se.conv_reduce", "se.conv_expand", "conv_pwl", "bn3"]
        first = ["conv_dw", "bn1", "se.conv_reduce", "se.conv_expand", "conv_pw", "bn2"]
        blocks = sorted({name[:10] for name in timm_weights if name.startswith("blocks.")})
        names = ["conv_stem", "bn1"]
        names += [
            f"{block}.{layer}" for block in blocks for layer in (first if block == blocks[0] else layers)
        ]
        timm_names = (name for name in names if f"{name}.weight" in timm_weights)
        modules = (module for module in self.modules() if isinstance(module, nn.Conv2d | nn.BatchNorm2d))
        for module, name in zip(modules, timm_names, strict=False):
            module.load_state_dict({key: timm_weights[f"{name}.{key}"] for key in module.state_dict()})


def build_xception() -> StagedBackbone:
    """The aligned Xception of Chen et al. (2018), the paper's baseline."""

    def block(in_channels: int, *widths: int, stride: int = 1) -> nn.Module:
        layers: list[nn.Module] = []
        for index, (before, after) in enumerate(zip((in_channels, *widths), widths, strict=False), 1):
            step = stride if index == len(widths) else 1
            layers.append(
                make_conv_block(before, before, 3, stride=step, groups=before, activation=nn.Identity)
            )
            layers.append(make_conv_block(before, after))
        if stride == 1 and in_channels == widths[-1]:
            return _Residual(layers, nn.Identity())
        return _Residual(
            layers, make_conv_block(in_channels, widths[-1], stride=stride, activation=nn.Identity)
        )

    entry = [
        make_conv_block(3, 32, 3, stride=2),
        make_conv_block(32, 64, 3),
        block(64, 128, 128, 128, stride=2),
    ]
    deep = [block(256, 728, 728, 728, stride=2), *(block(728, 728, 728, 728) for _ in range(16))]
    deep += [block(728, 728, 1024, 1024), block(1024, 1536, 1536, 2048).layers]  # type: ignore[list-item]
    return StagedBackbone([entry, [block(128, 256, 256, 256, stride=2)], deep], (128, 256, 2048))


class DetailBackbone(nn.Module):
    """A light branch on the pixels, for thin ice and edges, beside a projection of the encoder's tokens."""

    widths = (32, 32, 128)

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(make_conv_block(3, 16, 3, stride=2), make_conv_block(16, 32, 3, stride=2))
        self.coarse = nn.Sequential(make_conv_block(32, 32, 3, stride=2), make_conv_block(32, 32, 3))
        self.tokens = nn.Sequential(nn.Linear(feature_width, self.widths[2]), nn.ReLU())

    def forward(self, image: Tensor, features: Tensor) -> list[Tensor]:
        if self.training:  # whole channels are dropped, so that no single cue from few photographs decides
            features = features * nn.functional.dropout(
                features.new_ones(len(features), 1, 1, features.shape[3]), 0.15
            )
        fine = self.fine(image)
        return [fine, self.coarse(fine), self.tokens(features).permute(0, 3, 1, 2)]
