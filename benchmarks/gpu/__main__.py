"""Check the handler and the deployment on a GPU. Exits with 1 if verdicts differ or the load test fails."""

import argparse
import sys
from pathlib import Path

import cv2

from benchmarks.gpu import deployment
from wingice.errors import WingiceError
from wingice.registry.catalogue import find_segmentation_directories
from wingice.runtime import get_cpu_limit

_HANDLER_STAGES = ("agreement", "latency", "decoders", "throughput")
_STAGES = (*_HANDLER_STAGES, "deployment", "baseline")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_STAGES, default=_STAGES, help="the last two need Java")
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses without a GPU"
    )
    parser.add_argument("--photos", nargs="+", type=Path, default=[], help="directories for `agreement`")
    parser.add_argument("--models", nargs="+", default=["general", "fast"], choices=("general", "fast"))
    parser.add_argument("--seconds", type=float, default=3, help="duration of one timed round")
    parser.add_argument("--gateways", type=int, default=3)
    parser.add_argument("--rate", type=float, default=500, help="Locust's total frames per second")
    parser.add_argument("--p99-ms", type=float, default=100)
    parser.add_argument("--baseline-workers", nargs="+", type=int, default=[1, max(get_cpu_limit() // 2, 2)])
    args = parser.parse_args()
    cv2.setNumThreads(0)  # as in the handler
    has_passed = _run_handler_stages(args) if set(args.only) & set(_HANDLER_STAGES) else True
    if "deployment" in args.only:
        device = "gpu" if args.device == "cuda" else "cpu"
        has_passed &= deployment.measure_deployment(
            device, args.gateways, args.rate, args.p99_ms, args.seconds
        )
    if "baseline" in args.only:
        deployment.measure_baseline(args.device, args.baseline_workers, args.seconds)
    return int(not has_passed)


def _run_handler_stages(args: argparse.Namespace) -> bool:
    import torch

    from benchmarks.gpu import handler
    from wingice.segmentation.device import get_gpu_count

    device = torch.device(args.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" and get_gpu_count() else "no GPU"
    print(f"{name}, {get_cpu_limit()} cores, torch {torch.__version__}", flush=True)
    directories = list(find_segmentation_directories(only=args.models).values())
    if "latency" in args.only:
        handler.measure_latency(directories, device)
    if "throughput" in args.only:
        handler.measure_throughput(directories, device, args.seconds)
    if "decoders" in args.only:
        handler.compare_decoders(directories[0], device, args.seconds)
    return "agreement" not in args.only or handler.compare_verdicts(directories, device, args.photos)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except WingiceError as error:
        sys.exit(str(error))
