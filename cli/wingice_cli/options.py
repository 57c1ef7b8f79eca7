"""Flags that several commands share."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path

from wingice.domain import units
from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.flight import Point
from wingice.domain.request import parse_options
from wingice.errors import InvalidInput

_BOOLEAN_CONDITIONS = ("parked", "holding", "metar_is_stale")
_CONDITION_FLAGS = [name for name in Conditions.model_fields if name != "airfoil_coordinates"]


def get_environment_default(flag: str, default: str | None = None) -> str | None:
    """Return $WINGICE_GRPC_PORT for --grpc-port, and so on."""
    return os.environ.get("WINGICE_" + flag.removeprefix("--").replace("-", "_").upper()) or default


def add_setting(
    parser: argparse.ArgumentParser,
    flag: str,
    parse_value: Callable[[str], object],
    default: str | None,
    help_text: str,
) -> None:
    """Add an option that an environment variable can also set."""
    is_number = parse_value in {parse_positive_float, parse_positive_int, parse_port, int}
    parser.add_argument(
        flag,
        type=parse_value,
        default=get_environment_default(flag, default),
        metavar="FILE" if parse_value is Path else "N" if is_number else None,
        help=f"{help_text} (default: {default})" if default else help_text,
    )


def _parse_number[T: (int, float)](
    text: str, number_type: type[T], is_valid: Callable[[T], bool], expected: str
) -> T:
    try:
        if is_valid(value := number_type(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")


def parse_positive_float(text: str) -> float:
    return _parse_number(text, float, lambda value: 0 < value < float("inf"), "a positive number")


def parse_positive_int(text: str) -> int:
    return _parse_number(text, int, lambda value: value > 0, "a positive integer")


def parse_port(text: str) -> int:
    return _parse_number(text, int, lambda value: 0 <= value < 2**16, "a port from 0 to 65535")


def make_choice_parser(*choices: str, **aliases: str) -> Callable[[str], str]:
    """Unlike argparse's `choices`, the returned parser also checks a value from the environment."""

    def parse_choice(text: str) -> str:
        if (choice := aliases.get(text.lower(), text.lower())) not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not {' or '.join(choices)}")
        return choice

    return parse_choice


def add_log_level_flag(parser: argparse.ArgumentParser) -> None:
    levels = ("debug", "info", "warning", "error")
    add_setting(parser, "--log-level", make_choice_parser(*levels), "info", ", ".join(levels))


def add_models_flag(parser: argparse.ArgumentParser) -> None:
    add_setting(
        parser, "--models", str, None, "serve only these, separated by commas; the first is the default"
    )


def find_served_directories(args: argparse.Namespace) -> dict[str, Path]:
    from wingice.registry import catalogue

    names = [name.strip() for name in (args.models or "").split(",")]
    return catalogue.find_served_directories(args.model_dir, list(filter(None, names)))


def add_condition_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("conditions")
    for name in _CONDITION_FLAGS:
        flag, help_text = "--" + name.replace("_", "-"), Conditions.model_fields[name].description
        if name in _BOOLEAN_CONDITIONS:
            group.add_argument(flag, action="store_const", const=True, help=help_text)
        elif name == "airfoil":
            help_text = "A NACA 4- or 5-digit name, or a .dat file. NACA 0012 if absent."
            group.add_argument(flag, "--airfoil-coordinates", metavar="NAME|FILE", help=help_text)
        elif name == "metar":
            group.add_argument(flag, action="append", metavar="TEXT", help=f"{help_text} May be repeated.")
        else:
            metavar = "N" if name in units.RANGES else "NAME"
            group.add_argument(
                flag, type=str.lower if name == "cloud" else str, metavar=metavar, help=help_text
            )
            if "_" in name:  # the API's spelling works too
                group.add_argument(f"--{name}", help=argparse.SUPPRESS)


def parse_condition_flags(args: argparse.Namespace) -> Conditions:
    fields = {name: getattr(args, name) for name in _CONDITION_FLAGS}
    if args.airfoil and (Path(args.airfoil).suffix or Path(args.airfoil).is_file()):
        from wingice.physics.coordinate_files import read_airfoil

        fields["airfoil_coordinates"] = read_airfoil(Path(fields.pop("airfoil")))
    return parse_conditions(fields)


def add_model_dir_flag(parser: argparse.ArgumentParser) -> None:
    default_paths = (get_environment_default("--model-dir") or "").split(os.pathsep)
    parser.add_argument(
        "--model-dir",
        type=Path,
        action="append",
        default=[Path(path) for path in default_paths if path],
        metavar="DIR",
        help="a model directory of your own, which becomes the default of its kind (may be repeated)",
    )


def add_encoder_flag(parser: argparse.ArgumentParser) -> None:
    help_text = "read the pretrained encoder from this directory; do not download it"
    parser.add_argument("--encoder-dir", type=Path, metavar="DIR", help=help_text)


def add_model_flags(
    parser: argparse.ArgumentParser, help_text: str = "general (the default), fast, or a model directory"
) -> None:
    parser.add_argument("--model", metavar="NAME|DIR", help=help_text)
    add_model_dir_flag(parser)
    add_encoder_flag(parser)


def add_ca_flag(parser: argparse.ArgumentParser) -> None:
    def parse_path(text: str) -> Path:
        if not Path(text).is_file():
            raise InvalidInput(f"--ca-file {text} is not a file.")
        return Path(text)

    add_setting(parser, "--ca-file", parse_path, None, "trust this certificate for a server with TLS")


def add_region_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--region",
        type=parse_polygon,
        metavar="POLYGON",
        help="where the wing is, from 0 to 1 in the upright image: '[[0.1,0.2],[0.9,0.2],[0.5,0.8]]'",
    )


def parse_polygon(text: str) -> list[Point] | None:
    try:
        return parse_options({"region": json.loads(text)}).region
    except ValueError:
        raise InvalidInput(
            "A polygon is a JSON list of [x, y] points, such as '[[0,0],[1,0],[0.5,1]]'."
        ) from None


def resolve_model_flags(args: argparse.Namespace) -> tuple[str | None, list[Path]]:
    """Return the model's name and the user's model directories. --model takes a name or a directory."""
    if (
        args.model
        and args.model not in {"general", "fast"}
        and (Path(args.model) / "manifest.json").is_file()
    ):
        return None, [Path(args.model), *args.model_dir]
    return args.model, args.model_dir
