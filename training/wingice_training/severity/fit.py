"""Corrects a served model with a user's measurements."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wingice.errors import InvalidInput, TooLarge
from wingice.registry.manifest import MANIFEST_FILE
from wingice.severity.flight_model import FlightModel
from wingice.severity.manifest import SeverityManifest
from wingice_training.severity import correction
from wingice_training.severity.correction import Observations
from wingice_training.severity.export import compute_checked_ranges, write_model
from wingice_training.severity.measurements import Measurements
from wingice_training.severity.table import interpolate_table, tabulate_model

MIN_ROWS, MIN_SERIES, MAX_ROWS = 5, 3, 2000
_MIN_ROWS_TO_NARROW = 30  # fewer rows may widen the interval, but cannot show that it can be narrower
_MAX_BIAS = 5.0
_SEED = 0


class FitReport(NamedTuple):
    """Errors on rows held out of the correction: over accumulation, and in millimetres."""

    rows: int
    series: int
    error_before: float
    error_after: float
    error_before_mm: float
    error_after_mm: float
    worse: bool


def fit_model(
    measured: Measurements, source_name: str, base_directory: Path, output_directory: Path
) -> FitReport:
    base = FlightModel(base_directory)
    _check_output_directory(output_directory, base_directory)
    row_count, series_count = len(measured.flights), len(set(measured.series))
    if row_count > MAX_ROWS:
        raise TooLarge(
            f"{source_name} has {row_count} measurements. The limit is {MAX_ROWS}: average the repeats."
        )
    if row_count < MIN_ROWS or series_count < MIN_SERIES:
        raise InvalidInput(
            f"{source_name} has {row_count} usable rows in {series_count} series. Cross-validation needs at least "
            f"{MIN_ROWS} rows in {MIN_SERIES} series, which differ in more than exposure and angle."
        )
    observed, base_table = Observations.from_measurements(measured), tabulate_model(base.load_boosters())
    before = interpolate_table(base_table, observed.groups)[:, 0]
    bias = float(np.exp(np.median(observed.values[:, 0] - before)))
    if not 1 / _MAX_BIAS < bias < _MAX_BIAS:
        raise InvalidInput(
            f"The measured ice is typically {bias:.2g} times as thick as predicted. Is it in millimetres?"
        )
    after, folds = np.empty(row_count), correction.assign_folds(observed.series, _SEED)
    for fold in np.unique(folds):
        table = correction.correct_table(base_table, observed.select_rows(folds != fold), _SEED)
        after[folds == fold] = interpolate_table(table, observed.groups[folds == fold])[:, 0]
    errors = [observed.compute_error(predicted) for predicted in (before, after)]
    errors += [
        float(np.mean(np.abs(observed.compute_thickness_mm(predicted) - measured.targets[:, 0])))
        for predicted in (before, after)
    ]
    error_before, error_after, before_mm, after_mm = np.round(errors, 4).tolist()
    report = FitReport(
        row_count, series_count, error_before, error_after, before_mm, after_mm, error_after > error_before
    )
    min_scale = base.manifest.interval_scale * (1 if row_count < _MIN_ROWS_TO_NARROW else 0.1)
    write_model(
        output_directory,
        correction.correct_table(base_table, observed, _SEED),
        name=output_directory.resolve().name,
        data=[*base.manifest.data, f"{row_count} measurements in {source_name}"],
        command=f"wingice severity fit {source_name}",
        seed=_SEED,
        metrics={"own_by_series": report._asdict(), "base_model": base.manifest.hash},
        checked_ranges=compute_checked_ranges(measured, base.manifest.checked_ranges),
        interval_scale=round(max(correction.calibrate_interval_scale(after, observed), min_scale), 4),
    )
    return report


def _check_output_directory(directory: Path, base_directory: Path) -> None:
    """Only an earlier fit may be replaced, and never the model being corrected."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return
    if directory.samefile(base_directory):
        raise InvalidInput(f"--out {directory} is the model being corrected. Pass another directory.")
    if (
        not (directory / MANIFEST_FILE).is_file()
        or "base_model" not in SeverityManifest.read(directory).metrics
    ):
        raise InvalidInput(
            f"--out {directory} holds something other than an earlier fit. Pass a new directory."
        )
