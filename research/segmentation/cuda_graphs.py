"""Training steps replayed as CUDA graphs. In eager mode, Python cannot launch these small kernels fast enough."""

from collections import Counter

import torch

from wingice_training.examples import Batch
from wingice_training.loop import TrainingStep

_WARM_UP_STEPS = 2


class GraphedStep:
    """Wraps a step that never synchronises with the host, and captures one graph for each batch shape."""

    def __init__(self, step: TrainingStep) -> None:
        self._step = step
        self._call_counts = Counter[torch.Size]()
        self._graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Batch]] = {}
        # No tensor outlives the replay that made it, so the graphs can share their memory.
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def __call__(self, batch: Batch) -> None:
        shape = batch.pixels.shape
        self._call_counts[shape] += 1
        if self._call_counts[shape] <= _WARM_UP_STEPS:
            self._warm_up(batch)
            return
        if shape not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            inputs = Batch(batch.pixels.clone(), batch.labels.clone(), None)
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                self._step(inputs)
            self._graphs[shape] = graph, inputs
        graph, inputs = self._graphs[shape]
        inputs.pixels.copy_(batch.pixels)
        inputs.labels.copy_(batch.labels)
        graph.replay()

    def _warm_up(self, batch: Batch) -> None:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            self._step(batch)
        torch.cuda.synchronize()
