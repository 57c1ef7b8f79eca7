"""`wingice flight`: the ice that accumulates over a log of conditions."""

import argparse
import itertools
from pathlib import Path

from wingice.domain.flight_log import FlightResult
from wingice.domain.severity import LEVELS
from wingice.errors import InvalidInput
from wingice.registry.catalogue import find_severity_directory
from wingice.runtime import pause_garbage_collection
from wingice.severity.history import IceHistory
from wingice.severity.log_sheet import read_flight_log
from wingice.severity.model import SeverityModel
from wingice.spreadsheets import write_sheet
from wingice_cli import options, outputs
from wingice_cli.summary import format_severity

_COLUMNS = [name for name in FlightResult.model_fields if name != "total"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each row holds until the next. Nothing melts or sheds. Exit status: 0; 2 for bad input."
    parser.add_argument(
        "log",
        type=Path,
        metavar="LOG",
        help="CSV or xlsx with time_s and conditions; flags fill in what it lacks",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write flight.csv and flight.png here")
    parser.add_argument("--tab", metavar="NAME", help="the tab of a workbook to read")
    parser.add_argument(
        "--blank-water",
        choices=("previous", "clear"),
        help="what an empty lwc_g_m3 or cloud cell means: the value above, or clear air",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    outputs.add_overwrite_flag(parser)
    options.add_model_dir_flag(parser)
    options.add_condition_flags(parser)


def run(args: argparse.Namespace) -> int:
    defaults, model = (
        options.parse_condition_flags(args),
        SeverityModel(find_severity_directory(args.model_dir)),
    )
    if args.out:
        if args.out.exists() and not args.out.is_dir():
            raise InvalidInput(f"--out {args.out} is a file. Name a directory.")
        outputs.check_table_path(args.out / "flight.csv", args.log, _COLUMNS, args.overwrite)
        outputs.check_plot_path(args.out / "flight.png", args.overwrite)
    with pause_garbage_collection():
        result = IceHistory(
            model, read_flight_log(args.log, defaults, args.tab, args.blank_water)
        ).build_result()
        if args.out:
            from wingice_cli.severity_plots import plot_flight

            args.out.mkdir(parents=True, exist_ok=True)
            rows = zip(*(getattr(result, name) for name in _COLUMNS), strict=True)
            write_sheet(args.out / "flight.csv", itertools.chain([_COLUMNS], rows))
            plot_flight(result, args.log.name, args.out / "flight.png")
    if args.json:
        print(result.model_dump_json())
        return 0
    print(f"After {(result.time_s[-1] - result.time_s[0]) / 60:.1f} min:")
    print(format_severity(result.total))
    for level in LEVELS[1:]:
        if level in result.level:
            print(f"First row at level {level}: time_s={result.time_s[result.level.index(level)]:.12g}")
    if args.out:
        print(f"The results are in {args.out}")
    return 0
