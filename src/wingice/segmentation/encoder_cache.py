"""The encoder's ONNX graph, built on first use and cached on disk."""

import hashlib
from pathlib import Path

from wingice.registry.manifest import Encoder, Precision, compute_sha256
from wingice.runtime import get_cache_directory, write_atomically
from wingice.segmentation.encoder import resolve_weights_path

GRAPH_VERSION = 1  # part of the cached file's name: increment it with any change to the graph


def load_encoder_graph(
    encoder: Encoder, precision: Precision, encoder_dir: Path | None = None, adapter: Path | None = None
) -> Path | bytes:
    """Return the path of the cached graph, or the graph itself if the cache cannot be written."""
    identity = f"{GRAPH_VERSION}{encoder.model_dump_json()}{compute_sha256(adapter) if adapter else ''}"
    key = hashlib.sha256(identity.encode()).hexdigest()[:16]
    path = get_cache_directory() / f"encoder-{key}-{precision}.onnx"
    if path.is_file():
        return path
    from wingice.segmentation.encoder_graph import build_encoder_graph  # importing onnx is slow

    graph = build_encoder_graph(resolve_weights_path(encoder, encoder_dir), encoder, precision, adapter)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, graph)
    except OSError:  # a read-only container, with a model whose graph is not in its image
        return graph
    return path
