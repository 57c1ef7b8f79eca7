"""A model on a torch device, from input pixels to verdict statistics and packed mask bits.

On CUDA, each input shape's kernels are captured once as a graph, and transfers use pinned memory. The same
tensor code runs on the CPU device, for tests.
"""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from wingice.errors import SetupError
from wingice.imaging.encode import PackedMask
from wingice.imaging.window import ZERO_STEP
from wingice.registry.manifest import SegmentationManifest
from wingice.segmentation import torch_models
from wingice.segmentation.batching import Batcher, Collect
from wingice.segmentation.scoring import OUTPUT_STRIDE, NetworkInput
from wingice.segmentation.verdict import Statistics, compute_batch_statistics, select_statistics

BATCH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)  # a batch is padded to one of these, which bounds the graph count

_MAX_CACHED_GRAPHS = 64  # per model; one for each input shape and batch size
_MAX_DEVICE_MASK_PIXELS = 3840 * 2160  # larger masks are upsampled on the host, one at a time

type Tensors = tuple[Tensor, ...]


def get_gpu_count() -> int:
    if not torch.cuda.is_available():
        raise SetupError(
            f"--device=gpu requires CUDA, and torch {torch.__version__} finds no GPU. "
            "Check the driver and that torch is a CUDA build, or use --device=cpu."
        )
    return torch.cuda.device_count()


def select_assigned_gpu(gpu_id: int | None) -> torch.device:
    """Return the device that TorchServe assigned to this worker. Call it before CUDA is initialised."""
    if visible := os.environ.get("WINGICE_GPUS"):
        os.environ["CUDA_VISIBLE_DEVICES"] = visible
    if gpu_id is None or gpu_id >= get_gpu_count():
        raise SetupError(f"--device=gpu requires CUDA, and TorchServe assigned gpu_id={gpu_id}.")
    torch.cuda.set_device(gpu_id)
    return torch.device("cuda", gpu_id)


@functools.cache
def _get_batcher(device: torch.device) -> Batcher[NetworkInput, Statistics]:
    """All models on a device share a thread, because graph capture excludes other CUDA calls."""
    return Batcher(BATCH_SIZES[-1])


class DeviceNetwork:
    """A `Scorer` that batches the inputs of concurrent callers.

    The encoder, which is most of the work, runs in float16. The convolutional part runs in float32, because
    float16 rounding there moves masks by several per cent.
    """

    def __init__(self, directory: Path, device: torch.device, encoder_dir: Path | None = None) -> None:
        self.manifest, self._device = SegmentationManifest.read(directory), device
        self._is_cuda = device.type == "cuda"
        self._model = torch_models.load_model(directory, encoder_dir)
        _fuse_batch_norms(self._model)
        if self._model.encoder is not None:
            self._model.encoder.half()
        self._model.to(device)
        torch.backends.cudnn.allow_tf32 = False  # TF32 has the mantissa of float16
        self._bit_values = torch.tensor([128, 64, 32, 16, 8, 4, 2, 1], dtype=torch.uint8, device=device)
        self._memory_pool = torch.cuda.graph_pool_handle() if self._is_cuda else None
        self._get_step = functools.lru_cache(_MAX_CACHED_GRAPHS)(self._create_step)
        self._batcher = _get_batcher(device)

    def score_images(self, inputs: Sequence[NetworkInput]) -> list[Statistics]:
        """All `inputs` must have the same shape."""
        return self._batcher.run_items(self._launch_batch, inputs[0].pixels.shape, inputs)

    @torch.inference_mode()
    def _launch_batch(self, inputs: Sequence[NetworkInput]) -> Collect[Statistics]:
        if self._is_cuda and self._device.index is not None:
            torch.cuda.set_device(self._device)  # the current device is thread-local
        count = len(inputs)
        batch_size = next(size for size in BATCH_SIZES if size >= count)
        (pixels, inside, peak_counts), run_step = self._get_step(batch_size, *inputs[0].pixels.shape[:2])
        self._upload([each.pixels for each in inputs], pixels)
        self._upload([each.inside for each in inputs], inside)
        self._upload([np.array(each.peak_count, np.float32) for each in inputs], peak_counts)
        outputs = run_step()

        # Graphs share memory, so every read of `outputs` is queued before the next replay.
        indices_by_size = defaultdict(list)
        for index, each in enumerate(inputs):
            if each.mask_size and each.mask_size[0] * each.mask_size[1] <= _MAX_DEVICE_MASK_PIXELS:
                indices_by_size[each.mask_size].append(index)
        packed = {
            size: self._download(self._pack_masks(_select_rows(outputs[1], indices), size))
            for size, indices in indices_by_size.items()
        }
        downloads = self._download([output[:count] for output in outputs])
        completion = torch.cuda.current_stream().record_event() if self._is_cuda else None

        def collect() -> list[Statistics]:
            if completion is not None:
                completion.synchronize()
            masks = {
                index: PackedMask(bits, size[0], pixel_count)
                for size, (rows, counts) in packed.items()
                for index, bits, pixel_count in zip(
                    indices_by_size[size], rows.numpy(), counts.tolist(), strict=True
                )
            }
            scalars, *maps = (download.numpy() for download in downloads)
            return [
                select_statistics(scalars, maps, index)._replace(packed_ice=masks.get(index))
                for index in range(count)
            ]

        return collect

    def _upload(self, arrays: list[NDArray[np.generic]], target: Tensor) -> None:
        rows = target[: len(arrays)]
        staging = torch.empty(rows.shape, dtype=rows.dtype, pin_memory=self._is_cuda)
        np.stack(arrays, out=staging.numpy())
        rows.copy_(staging, non_blocking=True)

    def _download(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.to("cpu", non_blocking=True, copy=True) for tensor in tensors]

    def _pack_masks(self, scores: Tensor, size: tuple[int, int]) -> Tensors:
        """Return the masks of quantised `scores` [N, h, w] at `size` as packed rows, and their pixel counts."""
        width, height = size
        masks = (
            F.interpolate(scores[:, None].float(), (height, width), mode="bilinear")[:, 0] >= ZERO_STEP - 0.5
        )
        octets = (F.pad(masks, (0, -width % 8)) if width % 8 else masks).reshape(len(masks), height, -1, 8)
        return (octets * self._bit_values).sum(3, dtype=torch.uint8), masks.sum((1, 2), dtype=torch.int32)

    def _create_step(self, batch_size: int, height: int, width: int) -> tuple[Tensors, Callable[[], Tensors]]:
        """Return input buffers, and a function that computes the statistics of their contents."""
        device, grid = self._device, (height // OUTPUT_STRIDE, width // OUTPUT_STRIDE)
        pixels = torch.zeros((batch_size, height, width, 3), dtype=torch.uint8, device=device)
        inside = torch.ones((batch_size, *grid), dtype=torch.bool, device=device)
        peak_counts = torch.ones(batch_size, device=device)

        def forward() -> Tensors:
            features = self._model.features(pixels)
            logits = self._model.segmenter(
                pixels, None if features is None else features.float()
            ).contiguous()
            return compute_batch_statistics(
                logits, inside, peak_counts, self.manifest.thresholds, torch, _select_largest
            )

        return (pixels, inside, peak_counts), self._capture_graph(forward) if self._is_cuda else forward

    def _capture_graph(self, forward: Callable[[], Tensors]) -> Callable[[], Tensors]:
        # cuDNN and cuBLAS select kernels and allocate workspaces on first use, which a graph cannot capture.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            forward()
            forward()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # Other threads release pinned buffers during the capture.
        with torch.cuda.graph(graph, self._memory_pool, capture_error_mode="thread_local"):
            outputs = forward()

        def replay() -> Tensors:
            graph.replay()
            return outputs

        return replay


def _select_largest(rows: Tensor, count: int) -> Tensor:
    return rows.topk(count).values


def _select_rows(batch: Tensor, indices: list[int]) -> Tensor:
    """Indexing with a list would copy it from pageable memory, which waits for the device."""
    if indices[-1] - indices[0] == len(indices) - 1:
        return batch[indices[0] : indices[-1] + 1]
    return torch.stack([batch[index] for index in indices])


def _fuse_batch_norms(model: nn.Module) -> None:
    """Fold each batch normalisation into the preceding convolution, which saves a kernel."""
    for block in [module for module in model.modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(block) - 1):
            convolution, norm = block[index], block[index + 1]
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[index], block[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
