"""The handler's computation on a torch device: agreement with the CPU, latency, decoders and throughput."""

import itertools
import multiprocessing
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import cv2
import numpy as np
import torch

from benchmarks import inputs
from benchmarks.http_load import measure_rate, measure_seconds
from benchmarks.report import print_table
from wingice.codecs.backend import SegmentHeader
from wingice.imaging.decode import ArrayImage
from wingice.imaging.files import list_images
from wingice.runtime import get_cpu_limit
from wingice.segmentation.analysis import analyse_image, preprocess_image
from wingice.segmentation.device import DeviceNetwork
from wingice.segmentation.network import Network
from wingice_segmentation.archive import ServingConfig

_THRESHOLD_CONFIDENCE = 0.6  # a verdict below this is at the threshold, where rounding can change it
_LATENCY_ROUND_COUNT = 40


def compare_verdicts(directories: Sequence[Path], device: torch.device, photos: Sequence[Path]) -> bool:
    """Print how the device's results differ from the CPU's, and return whether all differences are at the threshold."""
    images = {path.name: path.read_bytes() for directory in photos for path in list_images(directory)}
    images = images or {
        f"scene {index}": jpeg
        for index, jpeg in zip(range(8), inputs.iter_frames(is_iced=None), strict=False)
    }
    rows, is_equal = [], True
    for directory in directories:
        networks = Network(directory), DeviceNetwork(directory, device)
        with ThreadPoolExecutor(get_cpu_limit()) as pool:
            expected, actual = (
                list(pool.map(analyse_image, itertools.repeat(network), images.values()))
                for network in networks
            )
        differences, overlaps = [], []
        for name, on_cpu, on_device in zip(images, expected, actual, strict=True):
            results = on_cpu.result, on_device.result
            if results[0].verdict != results[1].verdict:
                differences.append(
                    f"{name}: "
                    + " / ".join(f"{each.verdict} {each.confidence or each.reasons}" for each in results)
                )
                is_equal &= any((each.confidence or 1) < _THRESHOLD_CONFIDENCE for each in results)
            elif results[0].verdict == "ice_detected":
                masks = on_cpu.get_ice_mask(), on_device.get_ice_mask()
                overlaps.append(np.count_nonzero(masks[0] & masks[1]) / np.count_nonzero(masks[0] | masks[1]))
        mean_iou = f"{statistics.fmean(overlaps):.3f}" if overlaps else "no ice"
        rows.append([directory.name, len(images), len(differences), mean_iou, "; ".join(differences)])
    print_table(
        "Device against CPU",
        ["Model", "Images", "Verdicts that differ", "Mean ice IoU", "CPU / device"],
        rows,
    )
    return is_equal


def measure_latency(directories: Sequence[Path], device: torch.device) -> None:
    """Each measurement ends with the full-size mask on the host, so the device has finished."""
    rows = []
    for directory in directories:
        network = DeviceNetwork(directory, device)
        for is_iced in (True, False):
            images = [ArrayImage(inputs.load_scene(index, is_iced)) for index in range(inputs.SCENE_COUNT)]
            analyse_image(network, images[0])
            samples = []
            for image, jpeg, _ in zip(
                itertools.cycle(images),
                inputs.iter_frames(is_iced=is_iced),
                range(_LATENCY_ROUND_COUNT),
                strict=False,
            ):
                started = time.perf_counter()
                stages = analyse_image(network, image).stage_seconds
                to_mask_s = time.perf_counter() - started
                analyse_image(network, jpeg).encode()
                to_png_s = time.perf_counter() - started - to_mask_s
                samples.append((to_mask_s, stages["decode"], stages["network"], to_png_s))
            medians_ms = (np.median(samples, axis=0) * 1e3).tolist()
            rows.append([directory.name, "iced" if is_iced else "ice-free", *medians_ms])
    header = ["Model", "Frame", "Pixels to mask", "of which resizing", "of which device", "JPEG to PNG"]
    print_table("Median milliseconds for one 1080p frame", header, rows)


def compare_decoders(directory: Path, device: torch.device, seconds: float) -> None:
    """Compare the host thread pool, including its resize to the network's input, with nvJPEG alone."""
    from torchvision.io import decode_jpeg

    manifest, jpegs = Network(directory).manifest, inputs.get_jpegs()
    workers = [lambda jpeg: preprocess_image(jpeg, None, manifest)] * get_cpu_limit()
    host_rate = measure_rate(workers, inputs.iter_frames(), seconds)

    def decode_on_device(files: Sequence[bytes]) -> None:
        decode_jpeg([torch.frombuffer(bytearray(file), dtype=torch.uint8) for file in files], device=device)
        if device.type == "cuda":
            torch.cuda.synchronize()

    batch = jpegs * 8
    decode_on_device(batch)
    device_rate = len(batch) / statistics.median(measure_seconds(decode_on_device, batch) for _ in range(7))
    middle = len(jpegs[0]) // 2
    try:
        decode_on_device([jpegs[0][:middle] + jpegs[0][middle + 20_000 :]])
    except RuntimeError:
        is_strict = True
    else:
        is_strict = False
    rows = [
        [f"simplejpeg, {len(workers)} threads", host_rate, True],
        [f"torchvision on {device.type}", device_rate, is_strict],
    ]
    print_table("JPEG decoding", ["Decoder", "Frames/s", "Refuses a file with missing bytes"], rows)


def measure_throughput(directories: Sequence[Path], device: torch.device, seconds: float) -> None:
    """Call the TorchServe handler directly, in one worker process and then in the default number of them."""
    serving = ServingConfig("gpu")
    worker_count = serving.get_worker_count()
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(worker_count, context) as pool:
        barrier = manager.Barrier(worker_count, timeout=120)
        arguments = directories, device.type, serving.get_batch_size(), seconds, barrier
        results = [pool.submit(_run_handler, *arguments, index == 0) for index in range(worker_count)]
        rates = [result.result() for result in results]
    rows = [
        [name, rates[0][name][0], sum(worker_rates[name][1] for worker_rates in rates)] for name in rates[0]
    ]
    header = ["Model", "1 worker", f"{worker_count} workers"]
    print_table("Distinct 1080p JPEGs to PNG masks through the handler, in frames per second", header, rows)


def _run_handler(
    directories: Sequence[Path],
    device_type: str,
    batch_size: int,
    seconds: float,
    barrier: Barrier,
    is_first: bool,
) -> dict[str, tuple[float, float]]:
    """Return each model's rate while this worker runs alone (0 unless `is_first`), and while all workers run."""
    from ts.context import Context, RequestProcessor

    from wingice_segmentation.handler import Handler

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    device = "gpu" if device_type == "cuda" else "cpu"
    settings = {"device": device, "directories": list(map(str, directories)), "log_level": "warning"}
    context = Context("segmentation", "/", None, batch_size, 0, "", model_yaml_config={"handler": settings})
    context.request_processor = [RequestProcessor({}) for _ in range(batch_size)]
    handler, frames = Handler(), inputs.iter_frames(is_iced=None)
    handler.initialize(context)

    def measure_model(name: str) -> float:
        header, count, started = SegmentHeader(model=name).encode_line(), 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            responses = handler.handle([{"body": header + next(frames)} for _ in range(batch_size)], context)
            if failures := [response for response in responses if '"png_base64"' not in response]:
                raise RuntimeError(f"The handler returned no mask: {failures[0][:200]}")
            count += len(responses)
        return count / (time.perf_counter() - started)

    rates = {}
    for directory in directories:
        barrier.wait()
        alone = measure_model(directory.name) if is_first else 0.0
        barrier.wait()
        rates[directory.name] = alone, measure_model(directory.name)
    return rates
