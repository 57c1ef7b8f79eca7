"""The `wingice` command. A command's module is imported only when it is chosen, to keep start-up short."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from wingice.errors import InvalidInput, SetupError, WingiceError
from wingice.version import __version__

COMMANDS = {
    "segment": "find ice in photographs",
    "severity": "predict ice from flight conditions, or from a sheet of them",
    "flight": "predict ice over a whole flight, from a log of conditions",
    "serve": "run the REST and gRPC server and the dashboard",
    "demo": "run the server with simulated cameras",
    "camera": "stream cameras to a server",
    "key": "create or revoke an API key",
    "record": "back up or restore the record",
    "video": "measure the growth of ice in a video or a directory of frames",
    "adapt": "fit the fast model to a fixed camera, from ice-free frames",
    "train": "fine-tune a model on your own labels",
    "evaluate": "score a model against labels",
    "export": "write predictions as COCO, to correct in a labelling tool",
    "explain": "show which parts of a photograph led to its ice mask (Grad-CAM)",
    "simulate": "grow ice on an airfoil with the accretion solver",
    "stack": "run the gateway, TorchServe, the severity service, Redis and PostgreSQL on this machine",
    "service": "run one back end of the cluster, or build its TorchServe archives",
}
_EXTRAS = {
    **dict.fromkeys(("torch", "supervision"), "train"),
    "numba": "simulate",
    **dict.fromkeys(("aiohttp", "redis", "psycopg"), "cluster"),
    **dict.fromkeys(("ts", "model_archiver"), "torchserve"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        return _run_command(arguments)
    except WingiceError as error:
        print(f"wingice: {error}", file=sys.stderr)
        return 2 if isinstance(error, InvalidInput | SetupError) else 1
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name))) is None:
            raise
        print(
            f"wingice: this command requires the package {error.name}. In a clone, run: pip install '.[{extra}]'",
            file=sys.stderr,
        )
        return 2
    except BrokenPipeError:  # as in `wingice segment ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"wingice: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _run_command(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "wingice",
        description="Ice mask, coverage and severity for aircraft wings. It advises; a person clears the aircraft.",
    )
    parser.add_argument("--version", action="version", version=f"wingice {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        command.allow_abbrev = False  # an abbreviation such as --airspeed leaves the unit ambiguous
        if arguments[:1] == [name]:
            module = importlib.import_module(f"wingice_cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:
        import difflib

        flags = commands.choices[arguments[0]].format_help().replace(",", " ").split()
        matches = difflib.get_close_matches(unknown[0], [flag for flag in flags if flag.startswith("--")], 1)
        raise InvalidInput(
            f"Unknown argument {unknown[0]}." + (f" Did you mean {matches[0]}?" if matches else "")
        )
    return int(args.run(args))
