"""`wingice service`: run one backend of the cluster, or build its TorchServe archives."""

import argparse
import functools
from pathlib import Path
from typing import TYPE_CHECKING

from wingice_cli import options
from wingice_cli.options import parse_port, parse_positive_int

if TYPE_CHECKING:
    from wingice_segmentation.archive import Device, ServingConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Backends have no keys: let only the gateway reach them."
    subparsers = parser.add_subparsers(metavar="SERVICE", required=True)
    segmentation = subparsers.add_parser("segmentation", help="run TorchServe with the segmentation models")
    severity = subparsers.add_parser("severity", help="run the severity service")
    archives = subparsers.add_parser(
        "archives", help="build the CPU and GPU archives, for a TorchServe of your own"
    )
    for subparser, start in (
        (segmentation, _run_segmentation),
        (severity, _run_severity),
        (archives, _build_archives),
    ):
        options.add_model_dir_flag(subparser)
        options.add_log_level_flag(subparser)
        subparser.set_defaults(start=start)
    for subparser, default_port in ((segmentation, "8080"), (severity, "8090")):
        options.add_setting(subparser, "--host", str, "127.0.0.1", "address to listen on")
        options.add_setting(subparser, "--port", parse_port, default_port, "port to listen on")
    for subparser in (segmentation, archives):
        add_serving_flags(subparser)
    add_device_flag(segmentation)
    options.add_setting(
        segmentation, "--readiness-port", parse_port, None, "serve GET /readyz here, outside the job queue"
    )
    options.add_encoder_flag(segmentation)
    archives.add_argument("--out", type=Path, default=Path("model_store"), metavar="DIR")


def add_serving_flags(parser: argparse.ArgumentParser) -> None:
    add_flag = functools.partial(options.add_setting, parser)
    options.add_models_flag(parser)
    add_flag(
        "--workers",
        parse_positive_int,
        None,
        "TorchServe workers (default: one for each core; a quarter of that with a GPU)",
    )
    add_flag("--batch-size", parse_positive_int, None, "images in a batch (default: 1 on a CPU, 32 on a GPU)")
    add_flag(
        "--worker-timeout-s",
        parse_positive_int,
        "30",
        "replace a worker that takes longer than this for a batch",
    )


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    device = options.make_choice_parser("cpu", "gpu", cuda="gpu")
    options.add_setting(parser, "--device", device, "cpu", "cpu or gpu; without a GPU, gpu refuses to start")


def run(args: argparse.Namespace) -> int:
    args.start(args)
    return 0


def _run_segmentation(args: argparse.Namespace) -> None:
    from wingice_segmentation.torchserve import exec_torchserve

    exec_torchserve(
        *_get_serving_arguments(args, args.device),
        args.host,
        args.port,
        args.encoder_dir,
        args.readiness_port,
    )


def _build_archives(args: argparse.Namespace) -> None:
    from wingice_segmentation.archive import build_archive

    for device in ("cpu", "gpu"):
        print(build_archive(*_get_serving_arguments(args, device), args.out))


def _get_serving_arguments(args: argparse.Namespace, device: Device) -> tuple[list[Path], ServingConfig]:
    from wingice_segmentation.archive import ServingConfig

    serving = ServingConfig(device, args.workers, args.batch_size, args.worker_timeout_s, args.log_level)
    return list(options.find_served_directories(args).values()), serving


def _run_severity(args: argparse.Namespace) -> None:
    import gc

    import uvicorn

    from wingice.codecs.logs import configure_json_logging
    from wingice.codecs.tracing import configure_tracing
    from wingice.registry import catalogue
    from wingice_severity.app import create_app

    configure_json_logging(args.log_level)
    configure_tracing("wingice-severity")
    app = create_app(catalogue.find_severity_directory(args.model_dir))
    gc.freeze()
    uvicorn.run(
        app,
        host=args.host,
        port=args.port,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=2048,
        timeout_keep_alive=75,  # longer than the gateway's idle timeout, so that the gateway closes first
        timeout_graceful_shutdown=10,
    )
