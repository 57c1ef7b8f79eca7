"""The computation of the TorchServe handler, on a CPU or a GPU. It needs no Java."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from wingice.domain.assessment import Segmentation
from wingice.errors import Unavailable
from wingice.imaging.encode import make_probe_image
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice.registry.catalogue import build_model_info
from wingice.runtime import get_cpu_limit
from wingice.segmentation.analysis import preprocess_image, run_segment_job
from wingice.segmentation.scoring import Scorer

if TYPE_CHECKING:
    import torch

type Outcome = BackendResult[Segmentation] | Exception

_MAX_THREADS = 32


class BatchSegmenter:
    """`directories` lists the default model first. With a `device`, torch runs the models; without, ONNX does.

    With a device, each job has a host thread that decodes and encodes while the device scores other jobs.
    """

    def __init__(
        self, directories: Sequence[Path], encoder_dir: Path | None = None, device: torch.device | None = None
    ) -> None:
        networks: list[Scorer]
        self._pool: ThreadPoolExecutor | None = None
        self._warm_batch_sizes: Sequence[int] = ()
        if device is None:
            from wingice.segmentation.network import Network

            networks = [Network(directory, encoder_dir=encoder_dir) for directory in directories]
        else:
            from wingice.segmentation.device import BATCH_SIZES, DeviceNetwork

            networks = [DeviceNetwork(directory, device, encoder_dir) for directory in directories]
            # Twice the cores, because about half of the threads are waiting for the device.
            self._pool = ThreadPoolExecutor(min(2 * get_cpu_limit(), _MAX_THREADS), "segment")
            self._warm_batch_sizes = BATCH_SIZES if device.type == "cuda" else ()
        self.networks = {network.manifest.name: network for network in networks}
        self.models = {
            name: build_model_info(network.manifest, default=index == 0)
            for index, (name, network) in enumerate(self.networks.items())
        }

    def warm_up(self) -> None:
        """Run a prediction with each model, and on a GPU capture each batch size's graph for 16:9 frames."""
        image = make_probe_image()
        for network in self.networks.values():
            probe = preprocess_image(image, None, network.manifest).make_network_input(
                network.manifest.thresholds
            )
            for batch_size in reversed(self._warm_batch_sizes):
                network.score_images([probe] * batch_size)
        for outcome in self.segment_jobs([SegmentJob(image, name) for name in self.networks]):
            if isinstance(outcome, Exception):
                raise outcome

    def segment_jobs(self, jobs: Sequence[SegmentJob]) -> list[Outcome]:
        """Return a result or an error for each job, in order."""
        if self._pool and len(jobs) > 1:
            return list(self._pool.map(self._segment_job, jobs))
        return [self._segment_job(job) for job in jobs]

    def _segment_job(self, job: SegmentJob) -> Outcome:
        if job.model not in self.networks:  # during a rollout, the gateway has seen it on another replica
            return Unavailable(f"This replica has not loaded model={job.model!r}; retry after 1 s.")
        try:
            return run_segment_job(self.networks[job.model], self.models[job.model].hash, job)
        except Exception as error:
            return error
