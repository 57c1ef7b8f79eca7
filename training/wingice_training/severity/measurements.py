"""Measured ice: a user's sheet, or the directory of NASA's tunnel data."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wingice.domain.conditions import Conditions
from wingice.domain.flight import Flight
from wingice.errors import InvalidInput
from wingice.physics.airfoil import Array, Indices, Mask, compute_arc_length, resample_outline, to_given_axes
from wingice.physics.properties import compute_accumulation_m
from wingice.physics.stagnation import HEATING_LIMIT, FlightColumns, StagnationPoint
from wingice.severity.condition_sheet import ConditionRow, read_condition_sheets

_THICKNESS_COLUMNS = ("measured_thickness_mm", "measured_mm", "thickness_mm", "max_thickness_mm")
_CROSS_SECTION_COLUMNS = ("measured_cross_section_mm2", "ice_area_mm2")
_TRACING_ERROR_M = 1e-3  # an outline this close to the wing may be the wing


class Measurements(NamedTuple):
    flights: list[Flight]
    targets: Array  # thickness, minimum covered length and cross-section; NaN where not measured
    series: Indices  # rows with the same number stay on one side of every split
    names: list[str]

    def select_rows(self, mask: Mask) -> Self:
        indices = np.flatnonzero(mask)
        flights, names = [self.flights[i] for i in indices], [self.names[i] for i in indices]
        return type(self)(flights, self.targets[indices], self.series[indices], names)

    @property
    def accumulation_mm(self) -> Array:
        flights = FlightColumns.from_flights(self.flights)
        return 1000 * compute_accumulation_m(flights.lwc_g_m3, flights.airspeed_m_s, flights.exposure_s)


def read_measurements(
    path: Path, defaults: Conditions, tab: str | None = None
) -> tuple[Measurements, list[ConditionRow]]:
    """Return the usable rows of every tab, and the other rows with their errors."""
    number_columns = (*_THICKNESS_COLUMNS, *_CROSS_SECTION_COLUMNS)
    sources = read_condition_sheets(path, defaults, number_columns, ("series", "condition_id"), tab)
    if not any(name in source.sheet.columns for source in sources for name in _THICKNESS_COLUMNS):
        raise InvalidInput(f"{path} has no column named {_THICKNESS_COLUMNS[0]}.")
    flights, targets, series, names, rejected = [], [], [], [], []
    series_numbers: dict[object, int] = {}
    for source in sources:
        column = next(
            (name for name in _THICKNESS_COLUMNS if name in source.sheet.columns), _THICKNESS_COLUMNS[0]
        )
        for entry in source:
            if error := entry.error or _find_error(entry, column):
                rejected.append(entry._replace(error=error))
            elif isinstance(flight := entry.scenario, Flight):
                section_mm2 = next(
                    (float(entry.values[name]) for name in _CROSS_SECTION_COLUMNS if name in entry.values), 0
                )
                flights.append(flight)
                targets.append(
                    [entry.values[column], math.nan, section_mm2 if 0 < section_mm2 < math.inf else math.nan]
                )
                series_key = entry.values.get("series") or _compute_series_key(flight)
                series.append(series_numbers.setdefault(series_key, len(series_numbers)))
                names.append(str(entry.values.get("condition_id", entry.row.line)))
    return Measurements(flights, np.array(targets, dtype=float), np.array(series), names), rejected


def _find_error(entry: ConditionRow, column: str) -> str | None:
    flight = entry.scenario
    if not isinstance(flight, Flight) or flight.cloud:
        return "A measurement needs the flight's own lwc_g_m3 and mvd_um."
    if column not in entry.values:
        return f"{column} is empty."
    if not 0 <= float(entry.values[column]) <= 1000:
        return f"{column}={entry.values[column]:g} is outside [0, 1000]."
    heating = StagnationPoint(FlightColumns.from_flights([flight])).heating[0]
    if not (flight.lwc_g_m3 and flight.exposure_s) or heating >= HEATING_LIMIT:
        return "No water freezes in these conditions, so the model has nothing to correct."
    return None


def _compute_series_key(flight: Flight) -> object:
    """Runs that differ only in exposure, angle or about a kelvin are near duplicates."""
    temperature_bin = round(flight.static_temperature_c / 2)
    return flight._replace(
        exposure_s=0, aoa_deg=0, pressure_pa=0, static_temperature_c=temperature_bin, assumed=()
    )


def read_tunnel(directory: Path) -> Measurements:
    """Read NASA's conditions, with the length of surface that each one's outlines span."""
    measured, rejected = read_measurements(directory / "conditions.csv", Conditions())
    if rejected:
        raise InvalidInput(
            f"{directory / 'conditions.csv'}, line {rejected[0].row.line}: {rejected[0].error}"
        )
    outlines = read_outlines(directory)
    for flight, name, targets in zip(measured.flights, measured.names, measured.targets, strict=True):
        clean_m = to_given_axes(flight.airfoil, resample_outline(flight.airfoil, 801)) * flight.chord_m
        targets[1] = 1000 * np.mean([_measure_span_m(outline_m, clean_m) for outline_m in outlines[name]])
    return measured


def read_outlines(directory: Path) -> dict[str, list[Array]]:
    """Return the traced outlines in metres, by condition."""
    outlines = defaultdict(list)
    with (directory / "shapes.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            outlines[row["condition_id"]].append(
                np.loadtxt(directory / row["file"], delimiter=",", skiprows=1)
            )
    return outlines


def _measure_span_m(traced_m: Array, clean_m: Array) -> float:
    """A tracing stops at the edge of its card, so this is a lower bound on the covered length."""
    distances_m = np.hypot(*(traced_m[:, None] - clean_m).T)
    iced_arc_m = compute_arc_length(clean_m)[distances_m.argmin(axis=0)][
        distances_m.min(axis=0) > _TRACING_ERROR_M
    ]
    return float(np.ptp(iced_arc_m)) if len(iced_arc_m) else 0.0
