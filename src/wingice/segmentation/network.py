"""A segmentation model directory, run on the CPU by ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wingice.errors import SetupError
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Scores
from wingice.registry.manifest import Precision, SegmentationManifest
from wingice.segmentation.encoder_cache import load_encoder_graph
from wingice.segmentation.scoring import NetworkInput
from wingice.segmentation.verdict import Statistics, compute_statistics

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime

onnxruntime.disable_telemetry_events()  # for a process that imported onnxruntime first

GRAPH_FILE = "network.onnx"


class OnnxSession:
    """An ONNX graph with one output. Calls are thread-safe."""

    def __init__(self, source: Path | bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # would retain a plan and a buffer for every input shape
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no base class
            name = source if isinstance(source, Path) else "The encoder"
            raise SetupError(f"{name} cannot be loaded: {error}") from None

    def __call__(self, **inputs: NDArray[np.generic]) -> Scores:
        output: Scores = self._session.run(None, inputs)[0]
        return output


class Network:
    def __init__(
        self,
        directory: Path,
        threads: int = 1,
        encoder_dir: Path | None = None,
        precision: Precision | None = None,
    ) -> None:
        self.manifest = SegmentationManifest.read(directory)
        self._session = OnnxSession(directory / GRAPH_FILE, threads)
        self._encoder = None
        if encoder := self.manifest.encoder:
            precision, adapter = (
                precision or self.manifest.precision,
                self.manifest.get_adapter_path(directory),
            )
            self._encoder = OnnxSession(load_encoder_graph(encoder, precision, encoder_dir, adapter), threads)

    def run(self, pixels: Pixels) -> Scores:
        """Map uint8 RGB [N, H, W, 3] to logits [N, C, H/2, W/2]. `wingice.segmentation.verdict` lists the channels."""
        # One image per call: int8 ranges are measured per call, and a result must not depend on its batch.
        logits = [self._run_single(image[None]) for image in pixels]
        return logits[0] if len(logits) == 1 else np.concatenate(logits)

    def score_images(self, inputs: Sequence[NetworkInput]) -> list[Statistics]:
        return [
            compute_statistics(
                self._run_single(pixels[None])[0], inside, peak_count, self.manifest.thresholds
            )
            for pixels, inside, peak_count, _ in inputs
        ]

    def _run_single(self, pixels: Pixels) -> Scores:
        if self._encoder is None:
            return self._session(pixels=pixels)
        return self._session(pixels=pixels, features=self._encoder(pixels=pixels))
