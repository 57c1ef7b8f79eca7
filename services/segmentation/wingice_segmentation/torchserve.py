"""The TorchServe launcher, configured to serve one archive and nothing else."""

import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import ts

from wingice.codecs.backend import TORCHSERVE_MODEL
from wingice.domain.limits import MAX_MESSAGE_BYTES
from wingice.errors import SetupError
from wingice.registry.manifest import SegmentationManifest
from wingice.runtime import get_cache_directory
from wingice.segmentation.encoder import resolve_weights_path
from wingice.segmentation.encoder_cache import load_encoder_graph
from wingice_segmentation import readiness
from wingice_segmentation.archive import ServingConfig, build_archive

# The front end only moves bytes. The C1 compiler and the serial collector leave the cores to the workers.
_JAVA_OPTIONS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileThresholdScaling=0.02",  # or the first few thousand requests would be interpreted
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.util.concurrent.ForkJoinPool.common.parallelism=2",  # or on 2 cores each request starts a thread
    "-Dio.netty.leakDetection.level=disabled",
    "-Xmx1g",
)
# A GPU serves hundreds of frames per second, each of which the front end copies several times.
_JAVA_HEAP_OPTIONS = {"cpu": ("-Xms128m", "-Xmn32m"), "gpu": ("-Xms512m", "-Xmn256m")}
_NETTY_THREAD_COUNTS = {"cpu": 2, "gpu": 4}


def exec_torchserve(
    directories: Sequence[Path],
    serving: ServingConfig,
    host: str,
    port: int,
    encoder_dir: Path | None = None,
    readiness_port: int | None = None,
) -> NoReturn:
    """Replace this process with the JVM, so that it receives signals directly. Its files go under $TMPDIR.

    With `readiness_port`, GET /readyz on that port succeeds while a worker can predict.
    """
    java = shutil.which("java", path=f"{home}/bin" if (home := os.environ.get("JAVA_HOME")) else None)
    if java is None:
        raise SetupError(
            "TorchServe needs Java 17. On Debian or Ubuntu: apt-get install openjdk-17-jre-headless"
        )
    gpu_count = _check_workers_can_start(directories, serving, encoder_dir)
    work_directory = Path(tempfile.mkdtemp(prefix="ts"))
    archive = build_archive(directories, serving, work_directory)
    properties = {
        "inference_address": f"http://{host}:{port}",
        # These can stop a model or load code, and cannot be turned off: a private socket, or unknown ports.
        "management_address": f"unix:{work_directory}/management",
        "grpc_inference_port": 0,
        "grpc_management_port": 0,
        "allowed_urls": "none",
        "disable_token_authorization": "true",  # its keys expire every hour, and open nothing but inference here
        "enable_metrics_api": "false",
        "metrics_address": f"unix:{work_directory}/metrics",
        "metrics_mode": "prometheus",  # the cheaper of the two; the gateway reports each stage's time
        "disable_system_metrics": "true",
        "number_of_gpu": gpu_count,
        "number_of_netty_threads": _NETTY_THREAD_COUNTS[serving.device],
        "netty_client_threads": _NETTY_THREAD_COUNTS[serving.device],
        "decode_input_request": "false",
        "max_request_size": MAX_MESSAGE_BYTES,
        "max_response_size": MAX_MESSAGE_BYTES,
        "model_store": work_directory,
        "load_models": f"{TORCHSERVE_MODEL}={archive.name}",
    }
    (work_directory / "config.properties").write_text(
        "".join(f"{key}={value}\n" for key, value in properties.items())
    )
    ts_directory = Path(ts.__file__).parent
    command = [
        java,
        *_JAVA_OPTIONS,
        *_JAVA_HEAP_OPTIONS[serving.device],
        f"-Dmodel_server_home={ts_directory.parent}",
        f"-Djava.io.tmpdir={work_directory}",
        f"-Dlog4j.configurationFile={Path(__file__).with_name('log4j2.xml').as_uri()}",
        *("-cp", str(ts_directory / "frontend" / "*"), "org.pytorch.serve.ModelServer"),
        *("--python", sys.executable, "-f", str(work_directory / "config.properties"), "-ncs"),
    ]
    # Workers start in another working directory, so paths must be absolute.
    environment = {"WINGICE_CACHE_DIR": str(get_cache_directory().resolve()), "OMP_NUM_THREADS": "1"}
    if directory := encoder_dir or os.environ.get("WINGICE_ENCODER_DIR"):
        environment["WINGICE_ENCODER_DIR"] = str(Path(directory).resolve())
    # The front end parses this as integers and aborts on a UUID. The handler restores the original.
    environment["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(gpu_count or 1)))
    environment["WINGICE_GPUS"] = os.environ.get("CUDA_VISIBLE_DEVICES", environment["CUDA_VISIBLE_DEVICES"])
    environment[readiness.ADDRESS_VARIABLE] = f"{host}:{readiness_port}" if readiness_port else ""
    os.chdir(work_directory)
    os.execve(java, command, os.environ | environment)


def _check_workers_can_start(
    directories: Sequence[Path], serving: ServingConfig, encoder_dir: Path | None
) -> int:
    """Return the GPU count. TorchServe would restart a failing worker indefinitely and report itself healthy."""
    gpu_count = 0
    if serving.device == "gpu":
        from wingice.segmentation.device import get_gpu_count

        gpu_count = get_gpu_count()
    for directory in directories:
        manifest = SegmentationManifest.read(directory)
        if manifest.encoder and gpu_count:
            resolve_weights_path(manifest.encoder, encoder_dir)
        elif manifest.encoder:
            load_encoder_graph(
                manifest.encoder, manifest.precision, encoder_dir, manifest.get_adapter_path(directory)
            )
    return gpu_count
