"""The plots of `wingice severity --plot` and `wingice flight`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wingice.domain.flight import MIN_CLOUD_TEMPERATURE_C, Flight
from wingice.domain.flight_log import FlightResult
from wingice.domain.severity import LEVEL_THRESHOLDS_MM, LEVELS
from wingice.errors import InvalidInput
from wingice.physics.airfoil import Array
from wingice.physics.envelopes import ENVELOPES
from wingice.runtime import replace_atomically
from wingice.severity.model import SeverityModel
from wingice_cli.outputs import PLOT_SIGNATURE

_LEVEL_COLOURS = ("#ffffff", "#fff3c4", "#fdc776", "#f0824f", "#c0392b")
_MAX_PLOTTED_POINTS = 2_000


def format_flight_caption(flight: Flight) -> str:
    airfoil = flight.airfoil if isinstance(flight.airfoil, str) else "Given section"
    return (
        f"{airfoil}, {flight.chord_m:g} m chord, {flight.aoa_deg:g}°, {flight.airspeed_m_s:.0f} m/s, "
        f"{flight.static_temperature_c:.1f} °C"
    )


def format_cloud_caption(flight: Flight) -> str:
    if flight.cloud:
        return f"worst point of the {flight.cloud.replace('_', ' ')} envelope{', holding' if flight.holding else ''}"
    return f"{flight.lwc_g_m3:g} g/m³, {flight.mvd_um:g} µm"


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in {".png", ".svg", ".pdf", ".jpg"}:
        raise InvalidInput(f"{path} must end in .png, .svg, .pdf or .jpg.")
    path.parent.mkdir(parents=True, exist_ok=True)
    extra: dict[str, Any] = (
        {"pil_kwargs": {"comment": PLOT_SIGNATURE}} if path.suffix.lower() == ".jpg" else {}
    )
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110, **extra)


def plot_growth(model: SeverityModel, flight: Flight, path: Path) -> None:
    times_s = np.linspace(0, max(flight.exposure_s, 1), 121)
    series_mm = model.flight_model.prepare_batch([flight] * len(times_s)).estimate(times_s)[:3]
    title = f"{format_flight_caption(flight)}\n{format_cloud_caption(flight)}"
    save_figure(_draw_thickness(times_s, series_mm, title, "Exposure (min)"), path)


def plot_flight(result: FlightResult, title: str, path: Path) -> None:
    row_count = len(result.time_s)
    indices = np.linspace(0, row_count - 1, min(row_count, _MAX_PLOTTED_POINTS)).round().astype(int)
    columns: Sequence[list[float]] = (
        result.time_s,
        result.predicted_thickness_mm,
        result.predicted_low_mm,
        result.predicted_high_mm,
    )
    series = np.array(columns)[:, indices]
    save_figure(
        _draw_thickness(series[0] - series[0, 0], series[1:], title, "Time since the first row (min)"), path
    )


def _draw_thickness(times_s: Array, series_mm: Array, title: str, x_label: str) -> Figure:
    """`series_mm` holds the thickness, then the lower and upper bounds."""
    top_mm = max(1.05 * series_mm.max(), 1)
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    upper_bounds_mm = (*LEVEL_THRESHOLDS_MM[1:], top_mm)
    for start_mm, end_mm, level, colour in zip(
        LEVEL_THRESHOLDS_MM, upper_bounds_mm, LEVELS[1:], _LEVEL_COLOURS[1:], strict=True
    ):
        if start_mm < top_mm:
            axes.axhspan(start_mm, end_mm, color=colour, alpha=0.35, linewidth=0)
            axes.text(0.01, start_mm, level, transform=axes.get_yaxis_transform(), va="bottom")
    axes.fill_between(
        times_s / 60, series_mm[1], series_mm[2], color="tab:blue", alpha=0.2, label="90% interval"
    )
    axes.plot(times_s / 60, series_mm[0], label="predicted")
    axes.set(xlabel=x_label, ylabel="Greatest thickness (mm)", xlim=(0, times_s[-1] / 60), ylim=(0, top_mm))
    axes.set_title(title, parse_math=False)
    axes.legend(loc="lower right")
    return figure


def plot_levels(model: SeverityModel, flight: Flight, path: Path) -> None:
    mvds_um, lwcs_g_m3 = np.linspace(5, 60, 56), np.geomspace(0.02, 3, 60)
    grid = [
        flight._replace(lwc_g_m3=lwc, mvd_um=mvd) for lwc in lwcs_g_m3.tolist() for mvd in mvds_um.tolist()
    ]
    thickness_mm = model.flight_model.prepare_batch(grid).estimate(np.full(len(grid), flight.exposure_s))[0]
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    edges = [-1, *LEVEL_THRESHOLDS_MM, 1e6]
    contours = axes.contourf(
        mvds_um, lwcs_g_m3, thickness_mm.reshape(len(lwcs_g_m3), -1), edges, colors=_LEVEL_COLOURS
    )
    colour_bar = figure.colorbar(contours, label="Thickness level")
    colour_bar.set_ticks((np.add(edges[1:], edges[:-1]) / 2).tolist(), labels=LEVELS)
    for (cloud, envelope), style in zip(ENVELOPES.items(), ("k-", "k--"), strict=False):  # Appendix C
        if MIN_CLOUD_TEMPERATURE_C[cloud] <= flight.static_temperature_c <= 0:
            max_lwc_g_m3 = envelope.interpolate_lwc_g_m3(np.array(flight.static_temperature_c))
            axes.plot(envelope.mvd_um, max_lwc_g_m3, style, label=f"Appendix C, {cloud}")
            axes.legend(loc="lower right")
    axes.set(xlabel="Median volume diameter (µm)", ylabel="Liquid water content (g/m³)", yscale="log")
    axes.set_title(f"{format_flight_caption(flight)}\nafter {flight.exposure_s / 60:g} min")
    save_figure(figure, path)
