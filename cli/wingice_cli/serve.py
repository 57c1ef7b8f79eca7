"""`wingice serve`: run the gateway."""

import argparse
import functools
from pathlib import Path
from typing import get_args

from wingice_cli import backends
from wingice_gateway.settings import GatewaySettings, format_flag, load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each option falls back on an environment variable: --grpc-port on WINGICE_GRPC_PORT."
    add_setting_flags(parser, *GatewaySettings.model_fields)
    backends.add_arguments(parser)


def add_setting_flags(parser: argparse.ArgumentParser, *field_names: str) -> None:
    """Add a flag for each field of `GatewaySettings`. An absent flag sets no attribute."""
    for name in field_names:
        field = GatewaySettings.model_fields[name]
        is_path = Path in get_args(field.annotation)
        parser.add_argument(
            format_flag(name),
            default=argparse.SUPPRESS,
            metavar="FILE" if is_path else _get_metavar(name),
            help=f"{field.description}{'' if field.default is None else f' (default: {field.default})'}",
        )


def _get_metavar(field_name: str) -> str:
    suffix = field_name.rpartition("_")[2]
    return "N" if suffix in {"s", "pending", "streams", "limit"} else suffix.upper()


def parse_settings(args: argparse.Namespace, **defaults: object) -> GatewaySettings:
    """`defaults` override the environment, but not a flag."""
    flags = {name: value for name, value in vars(args).items() if name in GatewaySettings.model_fields}
    return load_settings(**defaults | flags)


def run(args: argparse.Namespace) -> int:
    settings = parse_settings(args)
    from wingice_gateway.server import run_gateway

    run_gateway(settings, functools.partial(backends.create_backends, args))
    return 0
