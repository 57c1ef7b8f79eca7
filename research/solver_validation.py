"""Validates the solver against published tables, refined discretisations and measured ice."""

import argparse
import csv
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wingice.physics import properties as p
from wingice.physics.airfoil import Array, build_outline_m, resample_outline
from wingice.physics.coordinate_files import read_airfoil
from wingice.physics.ice_shape import measure_ice
from wingice.physics.solver import droplets, flow, surface
from wingice.physics.solver.accretion import IceShape, simulate
from wingice_training.severity.measurements import Measurements, read_outlines, read_tunnel

_REFINE_EVERY = 3
_COLUMN_COUNT = 8


def solve_cylinder_flow(panels: int = 180) -> flow.Flow:
    """Solve the flow around a cylinder of unit diameter."""
    turns = np.arange(panels + 1) % panels / panels
    return flow.solve_flow(np.asarray(0.5 + 0.5 * np.exp(2j * np.pi * turns), dtype=complex), 0.0)


def compute_stagnation_efficiency(inertia_k: float, phi: float) -> float:
    """Return the stagnation efficiency on a cylinder. `inertia_k` is radius-based, and `phi` is Re^2 / K."""
    beta = droplets.compute_impingement(solve_cylinder_flow(), inertia_k / 2, (inertia_k * phi) ** 0.5)[0]
    return float(beta[88:92].mean())


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compute_langmuir_errors(reference: Path) -> Array:
    """Return K, phi and the relative error for tracing table row with K >= 1."""
    table = np.loadtxt(reference / "langmuir_blodgett_cylinder.csv", delimiter=",", skiprows=1)
    return np.array(
        [(k, phi, compute_stagnation_efficiency(k, phi) / beta - 1) for phi, k, _, beta, _ in table if k >= 1]
    )


def compute_peak_errors(tunnel: Path) -> dict[str, float]:
    """Return the relative error of the peak collection efficiency, by measured case."""
    errors, reference = {}, tunnel / "reference"
    for case in _read_rows(reference / "beta_cases.csv"):
        sizes, measured = (
            [row for row in _read_rows(reference / name) if row["case_id"] == case["case_id"]]
            for name in ("beta_droplets.csv", "beta_curves.csv")
        )
        air = solve_cylinder_flow()
        if case["body"] != "cylinder":
            points = resample_outline(read_airfoil(tunnel / "airfoils" / f"{case['body']}.csv"), 241)
            air = flow.solve_flow(
                surface.close_trailing_edge(surface.to_complex(points)), float(case["aoa_deg"])
            )
        temperature_c = float(case["temperature_c"])
        spray = droplets.Spray(
            [(float(row["lwc_fraction"]), float(row["diameter_um"]) * 1e-6) for row in sizes],
            5e-4,  # not stated. Splashing depends on its eighth root, and hardly at all at the peak.
            float(case["airspeed_m_s"]),
            p.compute_air_density_kg_m3(temperature_c, float(case["pressure_pa"])),
            p.compute_air_viscosity_pa_s(temperature_c),
        )
        peak = droplets.compute_collection_efficiency(air, spray, float(case["size_m"]))[1].max()
        errors[case["case_id"]] = round(float(peak) / max(float(row["beta"]) for row in measured) - 1, 4)
    return errors


def compute_mass_error(shape: IceShape) -> float:
    """Return the relative mass imbalance, with the ice mass taken from the outline's area."""
    water, ice_kg = shape.water, shape.cross_section_mm2 * 1e-6 * p.ICE_DENSITY_KG_M3
    return abs((ice_kg + water.splashed + water.evaporated + water.shed) / water.struck - 1)


def compare_shapes(
    tunnel: Measurements, shapes: list[IceShape], tracings: dict[str, list[Array]]
) -> dict[str, dict[str, float]]:
    """Compare each shape figure with the mean of the condition's tracings, and tracings with tracing other."""
    predicted, measured, scatter = [], [], []
    for flight, name, shape in zip(tunnel.flights, tunnel.names, shapes, strict=True):
        clean_m = build_outline_m(flight.airfoil, flight.chord_m)
        figures = [
            measure_ice(clean_m, outline_m).to_dict() for outline_m in (shape.outline_m, *tracings[name])
        ]
        values = np.array([list(row.values()) for row in figures], dtype=float)
        predicted.append(values[0])
        measured.append(np.nanmean(values[1:], axis=0))
        if (count := len(values) - 1) > 1:  # each tracing against the mean of the others
            scatter.append(np.nanmean(np.abs(values[1:] - measured[-1]), axis=0) * count / (count - 1))
    errors = np.array(predicted) - measured
    statistics = {
        "measured_mean": np.nanmean(measured, axis=0),
        "mean_error": np.nanmean(errors, axis=0),
        "mean_absolute_error": np.nanmean(np.abs(errors), axis=0),
        "median_absolute_error": np.nanmedian(np.abs(errors), axis=0),
        "between_tracings": np.nanmean(scatter, axis=0),
    }
    return {
        name: {statistic: round(float(row[column]), 1) for statistic, row in statistics.items()}
        for column, name in enumerate(figures[0])
    }


def validate_solver(directory: Path, image_directory: Path) -> dict[str, Any]:
    tunnel = read_tunnel(directory)
    simulate(tunnel.flights[0])  # compiles
    shapes, seconds = [], []
    for flight in tunnel.flights:
        start_s = time.thread_time()
        shapes.append(simulate(flight)[0])
        seconds.append(time.thread_time() - start_s)
    thickness_mm = np.array([shape.max_thickness_mm for shape in shapes])
    errors = (thickness_mm - tunnel.targets[:, 0]) / tunnel.accumulation_mm
    tracings = read_outlines(directory)
    _plot_outlines(tunnel, shapes, errors, tracings, image_directory / "solver-outlines.png")
    refined = {}
    for scale in ("panel_scale", "step_scale"):
        finer = [simulate(flight, (), **{scale: 0.5})[0] for flight in tunnel.flights[::_REFINE_EVERY]]
        changes = np.abs([shape.max_thickness_mm for shape in finer] / thickness_mm[::_REFINE_EVERY] - 1)
        refined[scale] = {
            "cases": len(changes),
            "median": np.median(changes).round(4),
            "max": changes.max().round(4),
        }
    table = compute_langmuir_errors(directory / "reference")
    relative_errors = table[:, 2]
    return {
        "langmuir_blodgett": {
            "rows": len(relative_errors),
            "within_3_percent": int((np.abs(relative_errors) <= 0.03).sum()),
            "median": np.median(np.abs(relative_errors)).round(4),
            "misses_k_phi_error": [f"{k:g} {phi:g} {e:+.3f}" for k, phi, e in table if abs(e) > 0.03],
        },
        "shapes": compare_shapes(tunnel, shapes, tracings),
        "measured_peaks": compute_peak_errors(directory),
        "max_mass_error": max(map(compute_mass_error, shapes)),
        "thickness_change_on_refinement": refined,
        "slowest_6_minute_case_s": max(
            s for s, f in zip(seconds, tunnel.flights, strict=True) if f.exposure_s == 360
        ),
        "tunnel_error_over_accumulation": np.abs(errors).mean().round(4),
    }


def _plot_outlines(
    tunnel: Measurements, shapes: list[IceShape], errors: Array, traced: dict[str, list[Array]], path: Path
) -> None:
    """Plot three rows of cases evenly spaced by error rank, and one row of the worst."""
    order = np.argsort(np.abs(errors))
    indices = [
        *order[np.linspace(0, len(order) - _COLUMN_COUNT - 1, 3 * _COLUMN_COUNT).astype(int)],
        *order[-_COLUMN_COUNT:],
    ]
    figure = Figure(figsize=(16, 9.6), layout="constrained")
    figure.suptitle(
        "Simulated (red) over measured (blue) ice, from least error to most. Last row: the 8 worst."
    )
    for axes, i in zip(figure.subplots(4, _COLUMN_COUNT).flat, indices, strict=True):
        flight, name = tunnel.flights[i], tunnel.names[i]
        axes.fill(*build_outline_m(flight.airfoil, flight.chord_m).T, color="0.8")
        for tracing in traced[name]:
            axes.plot(*tracing.T, color="tab:blue", linewidth=0.6)
        axes.plot(*shapes[i].outline_m.T, color="tab:red", linewidth=1.1)
        ice_m = max(tunnel.targets[i, 0], shapes[i].max_thickness_mm) / 1000
        half_m = max(ice_m, 0.04 * flight.chord_m)
        axes.set(
            xlim=(-1.2 * ice_m, 2 * half_m - 1.2 * ice_m),
            ylim=(-half_m, half_m),
            xticks=[],
            yticks=[],
            aspect=1,
        )
        title = f"{name}\n{flight.static_temperature_c:.0f} °C, {flight.mvd_um:g} µm: {errors[i]:+.2f}"
        axes.set_title(title, fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=85)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tunnel", type=Path, required=True, help="the directory of NASA's tunnel data")
    parser.add_argument("--images", type=Path, default=Path("docs/images"), help="for the outline plot")
    args = parser.parse_args()
    print(json.dumps(validate_solver(args.tunnel, args.images), indent=2))
