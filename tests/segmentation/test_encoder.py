import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from research.segmentation.models import DINOV2
from tests.images import decode_rgb
from wingice.errors import SetupError
from wingice.imaging.window import resize_image
from wingice.segmentation import encoder
from wingice.segmentation.encoder_cache import load_encoder_graph
from wingice.segmentation.encoder_graph import quantise_weights
from wingice.segmentation.network import OnnxSession
from wingice.segmentation.torch_models.vit import Dinov2


@pytest.fixture(scope="module")
def weights():
    return encoder.resolve_weights_path(DINOV2)


def test_tokens_equal_those_of_transformers_up_to_a_rotation(weights, iced):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    reference = Dinov2Model.from_pretrained(weights.parent, config=config).eval()
    pixels = torch.tensor(resize_image(decode_rgb(iced), (9 * 14, 5 * 14)))[None]
    image = (pixels / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        states = reference(image.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
    actual = Dinov2(weights, (4, 12), cell_px=14)(pixels).reshape(45, 2, 384)
    for tap, depth in enumerate((4, 12)):
        expected = torch.layer_norm(states[depth][0, 1:], (384,), eps=1e-6)
        # A change of basis keeps every inner product.
        torch.testing.assert_close(actual[:, tap] @ actual[:, tap].T, expected @ expected.T, atol=0.1, rtol=0)


@pytest.mark.parametrize(("precision", "max_error"), [("float32", 1e-3), ("int8", 0.15)])
def test_onnx_graph_matches_torch_features(weights, iced, precision, max_error):
    pixels = resize_image(decode_rgb(iced), (8 * DINOV2.cell_px, 11 * DINOV2.cell_px))[None]
    expected = Dinov2(weights, DINOV2.taps, DINOV2.cell_px)(torch.tensor(pixels)).numpy()
    features = OnnxSession(load_encoder_graph(DINOV2, precision))(pixels=pixels)
    assert np.sqrt(np.mean((features - expected) ** 2)) < max_error


def test_quantised_weight_pairs_cannot_overflow_16_bits():
    weight = np.random.default_rng(0).normal(size=(500, 64)).astype(np.float32)
    weight[0], weight[1] = 1, -1
    quantised, step = quantise_weights(weight)
    pairs = quantised.T.astype(int).reshape(500, -1, 2)
    assert 255 * pairs.clip(min=0).sum(2).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(2).min() >= -32768
    assert (np.abs(quantised * step - weight.T) <= 0.501 * step).all()


def test_missing_or_wrong_encoder_file_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"model\.safetensors does not exist"):
        encoder.resolve_weights_path(DINOV2, tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(SetupError, match="hash differs"):
        encoder.resolve_weights_path(DINOV2, tmp_path)


def start_first_load(**environment):
    script = (
        "from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY as root;"
        "from wingice.segmentation.network import Network;"
        "Network(root / 'general')"
    )
    settings = (
        os.environ | {"HF_HUB_OFFLINE": "1"} | {name: str(value) for name, value in environment.items()}
    )
    return subprocess.Popen([sys.executable, "-c", script], env=settings, stderr=subprocess.PIPE, text=True)


def test_download_error_gives_the_cause_and_the_remedy(tmp_path):
    run = start_first_load(WINGICE_CACHE_DIR=tmp_path, HF_HUB_CACHE=tmp_path, WINGICE_ENCODER_DIR="")
    message = run.communicate()[1].splitlines()[-1]
    assert "SetupError" in message
    assert "facebook/dinov2-small" in message
    assert "WINGICE_ENCODER_DIR" in message
    assert "LocalEntryNotFoundError: " in message


def test_model_loads_when_the_cache_is_not_writable(weights, tmp_path):
    (tmp_path / "file").touch()
    run = start_first_load(WINGICE_CACHE_DIR=tmp_path / "file" / "cache", WINGICE_ENCODER_DIR=weights.parent)
    assert (run.communicate()[1], run.returncode) == ("", 0)


def test_concurrent_first_loads_leave_one_complete_cached_file(weights, tmp_path):
    runs = [
        start_first_load(WINGICE_CACHE_DIR=tmp_path, WINGICE_ENCODER_DIR=weights.parent) for _ in range(2)
    ]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 2
    assert [path.suffix for path in tmp_path.iterdir()] == [".onnx"]


def test_download_uses_the_pinned_revision_and_a_bounded_timeout(weights, monkeypatch):
    import huggingface_hub

    def download(repository, file, revision):
        calls.append((revision, huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT))
        return weights

    calls = []
    monkeypatch.delenv("WINGICE_ENCODER_DIR", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**12)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    encoder.resolve_weights_path(DINOV2)
    assert calls == [("ed25f3a31f01632728cabb09d1542f84ab7b0056", 600)]
