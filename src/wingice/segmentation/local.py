"""Segmentation in this process, with a worker thread per core."""

import asyncio
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wingice.domain.assessment import Segmentation
from wingice.domain.models import ModelInfo
from wingice.imaging.decode import SourceImage
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice.registry.catalogue import build_model_info
from wingice.registry.manifest import SegmentationManifest
from wingice.runtime import get_cpu_limit
from wingice.segmentation.analysis import run_segment_job
from wingice.segmentation.network import Network


class LocalSegmenter:
    """`directories` maps names to model directories, the default first. A network loads on first use.

    `threads` is the number of cores per image: more lowers both latency and throughput.
    """

    def __init__(
        self, directories: Mapping[str, Path], encoder_dir: Path | None = None, threads: int = 1
    ) -> None:
        self._directories, self._encoder_dir, self._threads = directories, encoder_dir, threads
        self._models = {
            name: build_model_info(SegmentationManifest.read(directory), default=index == 0)
            for index, (name, directory) in enumerate(directories.items())
        }
        self._networks: dict[str, Network] = {}
        self._load_lock = threading.Lock()
        # The extra worker keeps a core busy while another waits for the GIL.
        self._pool = ThreadPoolExecutor(get_cpu_limit() // threads + 1, "segment")
        # Large images are serialised by their memory lock; a separate pool keeps them from blocking small ones.
        self._large_pool = ThreadPoolExecutor(1, "segment-large")

    def get_models(self) -> Mapping[str, ModelInfo]:
        return self._models

    def load_network(self, name: str) -> Network:
        if name not in self._networks:
            with self._load_lock:
                if name not in self._networks:
                    self._networks[name] = Network(self._directories[name], self._threads, self._encoder_dir)
        return self._networks[name]

    async def segment_image(self, job: SegmentJob) -> BackendResult[Segmentation]:
        image = SourceImage(job.image)
        pool = self._large_pool if image.is_large else self._pool
        future = asyncio.get_running_loop().run_in_executor(pool, self._run_job, job, image)
        # Releases the GIL, or the worker would start only when the event loop is next idle.
        time.sleep(0)  # noqa: ASYNC251
        return await future

    async def aclose(self) -> None:
        for pool in (self._pool, self._large_pool):
            pool.shutdown(wait=False, cancel_futures=True)

    def _run_job(self, job: SegmentJob, image: SourceImage) -> BackendResult[Segmentation]:
        return run_segment_job(self.load_network(job.model), self._models[job.model].hash, job, image)
