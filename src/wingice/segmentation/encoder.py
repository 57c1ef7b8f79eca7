"""The pretrained DINOv2 encoder's weights: download, verification and folding, without torch."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wingice.errors import SetupError
from wingice.registry.manifest import Encoder, compute_sha256

PATCH_PX, WIDTH, HEAD_WIDTH, EPSILON = 14, 384, 64, 1e-6
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

_MAX_HUB_TIMEOUT_S = 600

type Array = NDArray[Any]


def resolve_weights_path(encoder: Encoder, encoder_dir: Path | None = None) -> Path:
    """Return the weights file from the user's directory or else Hugging Face, after verifying its hash."""
    remedy = (
        f"Copy https://huggingface.co/{encoder.repository}/resolve/{encoder.get_revision()}/{encoder.file} into a "
        "directory and set WINGICE_ENCODER_DIR to it, or use the `fast` model, which needs no download."
    )
    if directory := encoder_dir or os.environ.get("WINGICE_ENCODER_DIR"):
        path = Path(directory) / encoder.file
        if not path.is_file():
            raise SetupError(f"The encoder {path} does not exist. {remedy}")
    else:
        try:
            path = _download_weights(encoder)
        except Exception as error:  # the hub's client raises its own, its transport's and the system's errors
            cause = f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}"
            raise SetupError(
                f"The encoder {encoder.repository} could not be downloaded ({cause}). {remedy}"
            ) from error
    if compute_sha256(path) != encoder.sha256:
        raise SetupError(
            f"{path} is not the encoder that this model was trained with: its hash differs. {remedy}"
        )
    return path


def _download_weights(encoder: Encoder) -> Path:
    """Return the pinned revision from Hugging Face's cache, downloading it if it is absent."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(encoder.repository, encoder.file, revision=encoder.get_revision())
    if isinstance(cached, str):
        return Path(cached)
    # A very large timeout from the environment overflows the socket layer, and takes precedence over arguments.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_S)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_HUB_TIMEOUT_S)
    return Path(hf_hub_download(encoder.repository, encoder.file, revision=encoder.get_revision()))


def _make_rotation(size: int) -> Array:
    """A fixed orthogonal matrix that mixes all channels and leaves their mean alone, as layer norm needs."""
    index = np.arange(size)
    cosines = np.cos(np.pi * (index + 0.5) * index[:, None] / size)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    signs = np.where(np.frombuffer(hashlib.shake_128(b"wingice").digest(size), np.uint8) & 1, 1.0, -1.0)
    signs[0] = 1
    return np.asarray((cosines.T * signs) @ cosines, np.float32)


def iter_folded_weights(path: Path, depth: int, adapter: Path | None = None) -> Iterator[tuple[str, Array]]:
    """The first `depth` blocks, with every fixed scale and shift folded into a neighbouring linear layer.

    The patch embedding then takes pixel values less 128. The tokens are also rotated, which changes nothing
    but their basis and spreads the few very large channels that would spoil 8-bit products (QuaRot,
    Ashkboos et al., 2024). An adapter's updates are stored in that basis, so it must stay as it is.
    """
    from safetensors import safe_open
    from safetensors.numpy import load_file

    rotation, updates = _make_rotation(WIDTH), load_file(adapter) if adapter else None
    with safe_open(path, "np") as file:
        get_tensor = file.get_tensor
        kernel = get_tensor("embeddings.patch_embeddings.projection.weight")
        kernel = np.tensordot(rotation, kernel, 1) / np.array(IMAGENET_STD, np.float32)[:, None, None]
        shift = kernel.sum((2, 3)) @ (128 - np.array(IMAGENET_MEAN, np.float32))
        yield "patches.weight", kernel
        yield "patches.bias", rotation @ get_tensor("embeddings.patch_embeddings.projection.bias") + shift
        positions = get_tensor("embeddings.position_embeddings")
        side = round((positions.shape[1] - 1) ** 0.5)
        yield "positions", (rotation @ positions[0, 1:].T).reshape(1, WIDTH, side, side)
        yield "summary", (get_tensor("embeddings.cls_token") + positions[:, :1]) @ rotation.T
        for index in range(depth):
            block = f"encoder.layer.{index}."
            for name, parts, neighbour in (
                ("qkv", [f"attention.attention.{part}" for part in ("query", "key", "value")], "norm1"),
                ("mix", ["attention.output.dense"], "layer_scale1"),
                ("expand", ["mlp.fc1"], "norm2"),
                ("reduce", ["mlp.fc2"], "layer_scale2"),
            ):
                weight = np.concatenate([get_tensor(f"{block}{part}.weight") for part in parts])
                bias = np.concatenate([get_tensor(f"{block}{part}.bias") for part in parts])
                if neighbour.startswith("norm"):
                    bias = bias + weight @ get_tensor(f"{block}{neighbour}.bias")
                    weight = (weight * get_tensor(f"{block}{neighbour}.weight")) @ rotation.T
                else:
                    scaled = rotation * get_tensor(f"{block}{neighbour}.lambda1")
                    weight, bias = scaled @ weight, scaled @ bias
                if updates:
                    up, down = (updates[f"blocks.{index}.{name}.{part}"] for part in ("up", "down"))
                    weight = weight + np.matmul(up, down, dtype=np.float32)
                yield f"blocks.{index}.{name}.weight", weight
                yield f"blocks.{index}.{name}.bias", bias
