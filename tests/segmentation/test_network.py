import hashlib
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.images import compute_iou
from wingice.errors import SetupError
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, SegmentationManifest
from wingice.segmentation import analysis
from wingice.segmentation.network import Network
from wingice.segmentation.torch_models import PAPER_ARCHITECTURE, build_segmenter, load_model
from wingice.segmentation.verdict import compute_statistics

MODELS = ["general", "fast"]


@pytest.mark.parametrize("name", MODELS)
def test_exported_ice_mask_overlaps_the_torch_mask(name, iced):
    directory = BUNDLED_MODELS_DIRECTORY / name
    exact, served = Network(directory, precision="float32"), Network(directory)
    pixels, inside, peak_count, _ = analysis.preprocess_image(iced, None, exact.manifest).make_network_input(
        exact.manifest.thresholds
    )
    with torch.no_grad():
        logits = load_model(directory)(torch.tensor(pixels)[None])[0].numpy()
    statistics = compute_statistics(logits, inside, peak_count, exact.manifest.thresholds)
    in_torch = SimpleNamespace(manifest=exact.manifest, score_images=lambda _: [statistics])
    expected = analysis.analyse_image(in_torch, iced).get_ice_mask()
    assert compute_iou(analysis.analyse_image(exact, iced).get_ice_mask(), expected) >= 0.99
    assert compute_iou(analysis.analyse_image(served, iced).get_ice_mask(), expected) >= 0.9


@pytest.mark.parametrize("name", MODELS)
def test_logits_depend_on_neither_batch_nor_concurrent_threads(name):
    network = Network(BUNDLED_MODELS_DIRECTORY / name)
    step = network.manifest.preprocessing.multiple
    pixels = np.random.default_rng(0).integers(0, 256, (3, 7 * step, 2 * step, 3), np.uint8)
    pixels[0] //= 8
    with ThreadPoolExecutor(3) as pool:
        individually = np.concatenate(list(pool.map(network.run, pixels[:, None])))
    assert individually.shape[2:] == (7 * step // 2, step)
    np.testing.assert_array_equal(network.run(pixels), individually)


def test_warm_start_imports_no_slow_library():
    Network(BUNDLED_MODELS_DIRECTORY / "general")
    script = (
        "import sys; from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY as root;"
        "from wingice.segmentation.network import Network;"
        "Network(root / 'general'); print(*{'torch', 'onnx', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_modified_weights_are_refused(tmp_path):
    directory = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "model")
    with (directory / "network.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(SetupError, match=r"network\.onnx does not match"):
        Network(directory)


def test_weights_of_another_architecture_are_refused(tmp_path):
    directory = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "model")
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["architecture"]["backbone"] = "mobilenet_small"
    (directory / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(SetupError, match="does not hold this model's weights"):
        load_model(directory)


@pytest.mark.parametrize(
    ("name", "model_hash", "tensors"),
    [("general", "8fea21a2ed48a6d4", "de2a4696e99e"), ("fast", "32dee1f4f477e289", "e2befa44ba61")],
)
def test_released_manifest_keeps_its_hash_and_tensor_shapes(name, model_hash, tensors):
    """`tensors` is a digest of the names and shapes in that release's weights."""
    released = Path(__file__).with_name("released") / f"{name}-0.1.0.json"
    manifest = SegmentationManifest.model_validate_json(released.read_bytes())
    state = build_segmenter(manifest.architecture, manifest.encoder).state_dict()
    shapes = sorted((key, tuple(values.shape)) for key, values in state.items())
    assert (manifest.hash, hashlib.sha256(repr(shapes).encode()).hexdigest()[:12]) == (model_hash, tensors)


def test_paper_network_has_the_published_parameter_and_operation_counts():
    with torch.device("meta"), FlopCounterMode(display=False) as operations:
        network = build_segmenter(PAPER_ARCHITECTURE).eval()
        network(torch.zeros(1, 512, 512, 3, dtype=torch.uint8))
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(1.70e6, rel=0.02)
    assert operations.get_total_flops() / 2 == pytest.approx(11.92e9, rel=0.02)
