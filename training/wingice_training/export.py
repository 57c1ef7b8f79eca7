"""Export of a trained network to a model directory."""

import copy
import io
import warnings
from pathlib import Path

import torch
from safetensors.torch import save

from wingice.registry.manifest import ADAPTER_FILE, SegmentationManifest, compute_sha256
from wingice.segmentation.encoder import WIDTH
from wingice.segmentation.network import GRAPH_FILE
from wingice.segmentation.torch_models import WEIGHTS_FILE
from wingice.segmentation.torch_models.deeplab import Segmenter


def export_model(
    segmenter: Segmenter, manifest: SegmentationManifest, directory: Path, adapter: bytes | None = None
) -> SegmentationManifest:
    """Write the weights, the ONNX graph and `manifest` with their hashes, and return that manifest."""
    segmenter = copy.deepcopy(segmenter).cpu().eval()
    cell_px = manifest.preprocessing.multiple
    inputs = {"pixels": torch.zeros(1, 4 * cell_px, 5 * cell_px, 3, dtype=torch.uint8)}
    if manifest.encoder:
        inputs["features"] = torch.zeros(1, 4, 5, WIDTH * len(manifest.encoder.taps))
    axes = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name in inputs}
    graph = io.BytesIO()
    # The tracing exporter warns that it is deprecated; its replacement would add onnxscript as a dependency.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            segmenter,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_axes=axes | {"logits": {2: "rows", 3: "columns"}},
            opset_version=18,
            dynamo=False,
        )
    weights = save({name: tensor.contiguous() for name, tensor in segmenter.state_dict().items()})
    directory.mkdir(parents=True, exist_ok=True)
    files = {}
    for name, content in {GRAPH_FILE: graph.getvalue(), WEIGHTS_FILE: weights, ADAPTER_FILE: adapter}.items():
        if content:
            (directory / name).write_bytes(content)
            files[name] = compute_sha256(directory / name)
    manifest = manifest.model_copy(update={"files": files})
    manifest.write(directory)
    return manifest
