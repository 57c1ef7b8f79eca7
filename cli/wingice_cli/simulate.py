"""`wingice simulate`: the accretion solver's ice shape, optionally compared with a measured tracing."""

import argparse
import json
from pathlib import Path

import numpy as np

from wingice.domain.flight import Flight
from wingice.errors import InvalidConditions, InvalidInput
from wingice.physics.airfoil import Array, build_outline_m
from wingice.physics.coordinate_files import METRES_PER_UNIT, read_tracing
from wingice.physics.ice_shape import measure_ice, project_points
from wingice.physics.shape_report import format_comparison, plot_shape_overlay
from wingice.registry.catalogue import find_severity_directory
from wingice.severity.model import SeverityModel
from wingice.spreadsheets import write_sheet
from wingice_cli import options
from wingice_cli.severity_plots import format_cloud_caption, format_flight_caption, save_figure

_OUTPUT_NAMES = ("outline.csv", "outline.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "These are the solver's own figures. `wingice severity` corrects them with measured ice."
    parser.add_argument(
        "--out", type=Path, default=Path("simulation"), metavar="DIR", help="for outline.csv and outline.png"
    )
    parser.add_argument(
        "--measured",
        type=Path,
        metavar="FILE",
        help="a tracing to compare with: x and y, in the airfoil's axes",
    )
    parser.add_argument(
        "--measured-unit",
        choices=[*METRES_PER_UNIT, "c"],
        help="the tracing's unit (c is chords), unless its heading states it",
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options.add_model_dir_flag(parser)
    options.add_condition_flags(parser)


def run(args: argparse.Namespace) -> int:
    flight = options.parse_condition_flags(args).to_flight()
    if not isinstance(flight, Flight):
        raise InvalidConditions("The solver requires flight conditions; it does not accept --parked.")
    from wingice.physics.solver.accretion import simulate

    table_path, plot_path = (args.out / name for name in _OUTPUT_NAMES)
    for input_path in filter(None, (args.measured, args.airfoil)):
        if Path(input_path).resolve() == table_path.resolve():
            raise InvalidInput(
                f"--out={args.out} would overwrite the input {input_path}. Pass another --out."
            )
    clean_m = build_outline_m(flight.airfoil, flight.chord_m)
    measured_m = _read_measured(args, flight, clean_m) if args.measured else None
    severity = SeverityModel(find_severity_directory(args.model_dir)).predict([flight])[0]
    assumed = severity.assumed
    if flight.cloud:
        flight = flight._replace(
            lwc_g_m3=float(assumed["lwc_g_m3"]), mvd_um=float(assumed["mvd_um"]), cloud=None
        )
    initial, ice = simulate(flight, [0, flight.exposure_s])
    outlines_m = {"predicted": ice.outline_m}
    shapes = {"predicted": measure_ice(initial.outline_m, ice.outline_m).to_dict()}
    if measured_m is not None:
        outlines_m["measured"], shapes["measured"] = measured_m, measure_ice(clean_m, measured_m).to_dict()

    args.out.mkdir(parents=True, exist_ok=True)
    write_sheet(table_path, [("x_m", "y_m"), *ice.outline_m.round(7).tolist()])
    title = (
        f"{format_flight_caption(flight)}\n{format_cloud_caption(flight)}, {flight.exposure_s / 60:.3g} min"
    )
    save_figure(plot_shape_overlay(initial.outline_m, outlines_m, title), plot_path)

    water_kg_m = ice.water._asdict()
    if args.json:
        names = ("max_thickness_mm", "covered_length_mm", "cross_section_mm2")
        figures = {name: round(getattr(ice, name), 3) for name in names}
        figures |= {"corrected_thickness_mm": severity.max_thickness_mm, "water_kg_m": water_kg_m}
        print(json.dumps(figures | shapes | {"assumed": assumed}))
        return 0
    print(
        f"Simulated ice: {ice.max_thickness_mm:.1f} mm thick, over {ice.covered_length_mm:.0f} mm of surface"
    )
    print(format_comparison(shapes))
    print(
        "Water, g per metre of span:", ", ".join(f"{1000 * kg:.1f} {name}" for name, kg in water_kg_m.items())
    )
    print(f"Corrected with measured ice, as by `wingice severity`: {severity.max_thickness_mm:.1f} mm thick")
    if assumed:
        print("Assumed:", ", ".join(f"{name} {value}" for name, value in assumed.items()))
    print(f"The outline and its plot are in {args.out}")
    return 0


def _read_measured(args: argparse.Namespace, flight: Flight, clean_m: Array) -> Array:
    """Read the tracing, and reject one whose unit or axes do not match the section."""
    tracing_m = read_tracing(args.measured, flight.chord_m, args.measured_unit)
    distances_m = project_points(tracing_m, clean_m)[0]
    tolerance_m = 0.002 + 0.005 * flight.chord_m
    is_misplaced = np.median(distances_m) < -tolerance_m or distances_m.min() > tolerance_m
    if (
        is_misplaced
        or distances_m.max() > flight.chord_m
        or np.ptp(tracing_m, axis=0).max() < 0.005 * flight.chord_m
    ):
        raise InvalidInput(
            f"--measured={args.measured} does not lie on a section with chord_m={flight.chord_m:g}: its points are "
            f"{1000 * distances_m.min():.1f} to {1000 * distances_m.max():.1f} mm from the surface. "
            "Check its unit and origin, --airfoil and --chord-m."
        )
    return tracing_m
