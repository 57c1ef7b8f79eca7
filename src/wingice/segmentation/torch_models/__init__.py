"""The segmentation networks in torch, for training, Grad-CAM and the GPU handler."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from wingice.errors import SetupError
from wingice.registry.manifest import Architecture, Encoder, SegmentationManifest
from wingice.segmentation.encoder import resolve_weights_path
from wingice.segmentation.torch_models.deeplab import DeepLab, Segmenter, UNet
from wingice.segmentation.torch_models.vit import Dinov2

WEIGHTS_FILE = "weights.safetensors"

# The paper's network: 1.7 M parameters and 12 GMAC at 512x512.
PAPER_ARCHITECTURE = Architecture(backbone="mobilenet_small", decoder="paper", dilations=(6, 12, 18))


class Model(nn.Module):
    """uint8 RGB [N,H,W,3] to logits [N,C,H/2,W/2], like `wingice.segmentation.network.Network.run`."""

    def __init__(self, segmenter: Segmenter, encoder: Dinov2 | None = None) -> None:
        super().__init__()
        self.segmenter, self.encoder = segmenter, encoder

    def features(self, pixels: Tensor) -> Tensor | None:
        return None if self.encoder is None else self.encoder(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.segmenter(pixels, self.features(pixels))
        return logits


def build_segmenter(architecture: Architecture, encoder: Encoder | None = None) -> Segmenter:
    """Return the trainable part of a model, with random weights."""
    return UNet() if architecture.backbone == "unet" else DeepLab(architecture, encoder)


def load_segmenter(directory: Path) -> Segmenter:
    """Load the trained part of a model directory, without its encoder."""
    manifest = SegmentationManifest.read(directory)
    segmenter = build_segmenter(manifest.architecture, manifest.encoder)
    try:
        segmenter.load_state_dict(load_file(directory / WEIGHTS_FILE))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise SetupError(f"{directory / WEIGHTS_FILE} does not hold this model's weights: {error}") from None
    return segmenter.eval()


def load_model(directory: Path, encoder_dir: Path | None = None) -> Model:
    """Load a model directory to run on the CPU in full precision."""
    manifest, encoder = SegmentationManifest.read(directory), None
    if spec := manifest.encoder:
        encoder = Dinov2(
            resolve_weights_path(spec, encoder_dir),
            spec.taps,
            spec.cell_px,
            manifest.get_adapter_path(directory),
        )
    return Model(load_segmenter(directory), encoder).eval()
