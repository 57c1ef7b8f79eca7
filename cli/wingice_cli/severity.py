"""`wingice severity`: ice from one set of conditions, or from a sheet of them."""

import argparse
import sys
from pathlib import Path

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Flight
from wingice.errors import InvalidInput
from wingice.pipeline.rules import make_parked_severity
from wingice.registry.catalogue import find_severity_directory
from wingice.runtime import pause_garbage_collection
from wingice.severity.model import SeverityModel
from wingice_cli import options, outputs
from wingice_cli.summary import format_severity


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "wingice severity [SHEET] [options]\n       wingice severity fit SHEET --out DIR [options]"
    parser.epilog = (
        "`fit` corrects the model with a sheet that also has a column measured_thickness_mm. "
        "For a log of conditions over time, use `wingice flight`. "
        "Exit status: 0; 2 for bad input or if any row was bad."
    )
    parser.add_argument(
        "operands", nargs="*", metavar="SHEET", help="CSV or xlsx, a case a row; flags fill in what it lacks"
    )
    parser.add_argument("--tab", metavar="NAME", help="read only this tab of a workbook")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each case")
    parser.add_argument("--out", type=Path, help="write the sheet's results to this .csv or .xlsx")
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="PNG",
        help="draw thickness over time or, if no water or cloud is given, the level over LWC and MVD",
    )
    outputs.add_overwrite_flag(parser)
    options.add_model_dir_flag(parser)
    options.add_condition_flags(parser)


def run(args: argparse.Namespace) -> int:
    conditions, model_directory = options.parse_condition_flags(args), find_severity_directory(args.model_dir)
    match args.operands:
        case []:
            return _run_single(args, conditions, SeverityModel(model_directory))
        case ["fit", sheet] if args.out:
            from wingice_cli.severity_fit import run_fit

            return run_fit(args, Path(sheet), conditions, model_directory)
        case ["fit", *_]:
            raise InvalidInput("To fit a model, run: wingice severity fit SHEET --out DIR")
        case [sheet]:
            from wingice_cli.severity_sheet import run_sheet

            with pause_garbage_collection():
                return run_sheet(args, Path(sheet), conditions, SeverityModel(model_directory))
    raise InvalidInput(f"Name one sheet, not {len(args.operands)}.")


def _run_single(args: argparse.Namespace, conditions: Conditions, model: SeverityModel) -> int:
    if args.out:
        raise InvalidInput("--out is for the results of a sheet. For one flight, use --json.")
    conditions = conditions.with_setup()
    if args.plot:
        from wingice_cli import severity_plots

        outputs.check_plot_path(args.plot, args.overwrite)
        has_water = not conditions.get_specified().keys().isdisjoint(("lwc_g_m3", "mvd_um", "cloud"))
        if has_water or conditions.parked:
            severity_plots.plot_growth(model, _require_flight(conditions), args.plot)
        else:
            flight = _require_flight(Conditions(lwc_g_m3=1, mvd_um=20).with_defaults(conditions))
            severity_plots.plot_levels(model, flight, args.plot)
        print(f"The plot is in {args.plot}", file=sys.stderr)
        if not has_water:
            return 0
    scenario = conditions.to_scenario()
    result = model.predict([scenario])[0] if scenario else make_parked_severity()
    print(result.model_dump_json() if args.json else format_severity(result))
    return 0


def _require_flight(conditions: Conditions) -> Flight:
    if (flight := conditions.to_flight()) is None:
        raise InvalidInput("--plot needs conditions in flight, not parked.")
    return flight
