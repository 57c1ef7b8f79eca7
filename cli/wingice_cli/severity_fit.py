"""`wingice severity fit`: a model corrected with the user's measured thicknesses."""

import argparse
import json
import sys
from pathlib import Path

from wingice.domain.conditions import Conditions
from wingice_training.severity.fit import fit_model
from wingice_training.severity.measurements import read_measurements


def run_fit(args: argparse.Namespace, path: Path, defaults: Conditions, base_directory: Path) -> int:
    measured, rejected = read_measurements(path, defaults, args.tab)
    for entry in rejected:
        print(f"wingice: {entry.format_location(path)} is left out: {entry.error}", file=sys.stderr)
    report = fit_model(measured, path.name, base_directory, args.out)
    if args.json:
        lines = [entry.row.line for entry in rejected]
        print(json.dumps({**report._asdict(), "rows_left_out": lines, "model_dir": str(args.out)}))
        return 0
    print(f"Cross-validated error in thickness, on {report.rows} rows in {report.series} series:")
    print(f"  before: {report.error_before_mm:.2f} mm, {report.error_before:.3f} of the accumulation")
    print(f"  after:  {report.error_after_mm:.2f} mm, {report.error_after:.3f} of the accumulation")
    if report.worse:
        print(
            f"The model in {args.out} is WORSE than the current one on held-out rows. Keep the current one."
        )
    else:
        print(f"Use it with: --model-dir {args.out}")
    return 0
