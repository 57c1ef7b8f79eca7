"""TorchServe archives.

One archive holds every model, so that they share a pool of workers: a pool for each would leave cores idle
under one model's load, and each worker costs the memory of torch.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import yaml
from model_archiver import ModelArchiver, ModelArchiverConfig

from wingice import __version__
from wingice.codecs.backend import TORCHSERVE_MODEL
from wingice.registry.manifest import MANIFEST_FILE, SegmentationManifest
from wingice.runtime import get_cpu_limit

type Device = Literal["cpu", "gpu"]

_CORES_PER_GPU_WORKER = 4
_GPU_BATCH_SIZE = 32


class ServingConfig(NamedTuple):
    device: Device
    workers: int | None = None
    batch_size: int | None = None
    worker_timeout_s: int = 30  # TorchServe replaces a worker that does not respond within this time
    log_level: str = "info"

    def get_worker_count(self) -> int:
        """The default is one worker per core. A GPU worker has a thread pool and a CUDA context, so fewer."""
        core_count = get_cpu_limit()
        return self.workers or (
            max(core_count // _CORES_PER_GPU_WORKER, 2) if self.device == "gpu" else core_count
        )

    def get_batch_size(self) -> int:
        """On a CPU the default is 1, because a batch there only delays responses."""
        return self.batch_size or (_GPU_BATCH_SIZE if self.device == "gpu" else 1)


def build_archive(directories: Sequence[Path], serving: ServingConfig, store: Path) -> Path:
    """Write `segmentation-DEVICE.mar` in `store`. The first of `directories` is the default model."""
    batch_size, worker_count = serving.get_batch_size(), serving.get_worker_count()
    names = [f"model-{index}" for index in range(len(directories))]
    config = {
        "deviceType": serving.device,
        "minWorkers": worker_count,
        "maxWorkers": worker_count,
        "batchSize": batch_size,
        "maxBatchDelay": 1,  # milliseconds, which a single request waits in full; 0 would mean 100
        "jobQueueSize": max(128, 4 * batch_size * worker_count),
        "responseTimeout": serving.worker_timeout_s,
        "handler": {"device": serving.device, "directories": names, "log_level": serving.log_level},
    }
    archive = store / f"{TORCHSERVE_MODEL}-{serving.device}.mar"
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        content, config_file = (
            Path(temporary_directory, "content"),
            Path(temporary_directory, "model-config.yaml"),
        )
        for name, directory in zip(names, directories, strict=True):
            (content / name).mkdir(parents=True)
            for file in (MANIFEST_FILE, *SegmentationManifest.read(directory).files):
                shutil.copyfile(directory / file, content / name / file)
        config_file.write_text(yaml.safe_dump(config), encoding="utf-8")
        ModelArchiver.generate_model_archive(
            ModelArchiverConfig(
                model_name=archive.stem,
                version=__version__,
                handler=str(Path(__file__).with_name("handler.py")),
                extra_files=str(content),
                config_file=str(config_file),
                export_path=str(store),
                archive_format="zip-store",
                force=True,
            )
        )
    return archive
