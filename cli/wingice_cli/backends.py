"""The server's three backends: their flags, and the selection of local or remote implementations."""

import argparse
import functools
from typing import TYPE_CHECKING

from wingice.errors import SetupError
from wingice_cli import options
from wingice_cli.options import parse_positive_float, parse_positive_int

if TYPE_CHECKING:
    from wingice.pipeline.protocols import ResultCache, SegmentationBackend, SeverityBackend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flag = functools.partial(options.add_setting, parser)
    options.add_models_flag(parser)
    options.add_model_dir_flag(parser)
    options.add_encoder_flag(parser)
    add_flag(
        "--threads",
        parse_positive_int,
        "1",
        "cores per image: more lowers both latency and throughput",
    )
    add_flag("--cache-ttl-s", parse_positive_float, "300", "how long a result is kept")
    add_flag("--segmentation-url", str, None, "use this TorchServe, from `wingice service segmentation`")
    add_flag("--severity-url", str, None, "use this service, from `wingice service severity`")
    add_flag("--redis-url", str, None, "keep results in this Redis, and so share them with other gateways")


async def create_backends(
    args: argparse.Namespace,
) -> tuple[SegmentationBackend, SeverityBackend, ResultCache]:
    from wingice.registry.manifest import Manifest

    urls = {"segmentation": args.segmentation_url, "severity": args.severity_url}
    selected_kinds = [Manifest.read(directory).kind for directory in args.model_dir]
    if args.models:
        selected_kinds.append("segmentation")
    if kind := next((kind for kind in selected_kinds if urls.get(kind)), None):
        raise SetupError(f"With --{kind}-url, the models are chosen by `wingice service {kind}`, not here.")
    cache = _create_cache(args)
    return await _create_segmentation_backend(args), await _create_severity_backend(args), cache


async def _create_segmentation_backend(args: argparse.Namespace) -> SegmentationBackend:
    if args.segmentation_url:
        from wingice_gateway.backends.torchserve import RemoteSegmenter

        return await RemoteSegmenter(args.segmentation_url).open()
    from wingice.segmentation.local import LocalSegmenter

    directories = options.find_served_directories(args)
    segmenter = LocalSegmenter(directories, args.encoder_dir, args.threads)
    for name in directories:
        segmenter.load_network(name)
    return segmenter


async def _create_severity_backend(args: argparse.Namespace) -> SeverityBackend:
    if args.severity_url:
        from wingice_gateway.backends.severity import RemotePredictor

        return await RemotePredictor(args.severity_url).open()
    from wingice.registry import catalogue
    from wingice.severity.local import LocalSeverityBackend

    backend = LocalSeverityBackend(catalogue.find_severity_directory(args.model_dir))
    backend.warm_up()
    return backend


def _create_cache(args: argparse.Namespace) -> ResultCache:
    if args.redis_url:
        from wingice_gateway.backends.redis_cache import RedisCache

        return RedisCache(args.redis_url, args.cache_ttl_s)
    from wingice.pipeline.memory_cache import MemoryCache

    return MemoryCache(ttl_s=args.cache_ttl_s)
