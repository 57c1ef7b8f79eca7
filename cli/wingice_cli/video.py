"""`wingice video`: analyses a recorded run into a table, masks, plots and an overlay video."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from wingice.errors import InvalidInput
from wingice_cli import finetuning_options, options

if TYPE_CHECKING:
    from wingice.video.forecast import Forecast
    from wingice.video.report import TimeSeries
    from wingice.video.results import ShapeComparison

_DISAGREEMENT_DESCRIPTIONS = {
    "ice_not_predicted": "ice is detected but none is predicted",
    "ice_not_seen": "ice is predicted but none is seen (thin or clear ice can go undetected)",
    "thicker_than_predicted": "the measured ice is thicker than the predicted interval",
    "thinner_than_predicted": "the measured ice is thinner than the predicted interval",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run the same command again to resume an interrupted run."
    parser.add_argument("recording", type=Path, metavar="RUN", help="a video file, or a directory of frames")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="output directory (default: RUN's name + _ice)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")
    finetuning_options.add_sampling_flags(parser)
    parser.add_argument(
        "--bit-depth",
        type=int,
        choices=(8, 10, 12, 14, 16),
        help="significant bits of 16-bit frames that do not declare them",
    )
    options.add_model_flags(parser)
    options.add_region_flag(parser)
    parser.add_argument(
        "--mm-per-px",
        type=options.parse_positive_float,
        metavar="N",
        help="the scale of a side view: measure thickness and shape",
    )
    parser.add_argument(
        "--ice-free", type=Path, metavar="IMAGE", help="the bare wing, if the run does not start ice-free"
    )
    parser.add_argument(
        "--conditions",
        type=Path,
        metavar="SHEET",
        help="CSV or xlsx with time_s and conditions: predict thickness and shape",
    )
    options.add_condition_flags(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from wingice.video.observer import Observer
    from wingice.video.report import format_provenance
    from wingice.video.run import RunAnalyser, RunSettings

    if args.ice_free and not args.mm_per_px:
        raise InvalidInput("--ice-free is used to measure thickness, which also requires --mm-per-px.")
    every_s = args.every or finetuning_options.DEFAULT_SAMPLE_INTERVAL_S
    settings = RunSettings(
        every_s, args.fps, args.mm_per_px, args.ice_free, _load_forecast(args), args.bit_depth
    )
    output_directory = args.out or Path(f"{args.recording.resolve().stem}_ice")
    observer = Observer(finetuning_options.resolve_model_directory(args), args.encoder_dir, args.region)
    analyser = RunAnalyser(args.recording, output_directory, observer, settings, args.overwrite)
    if analyser.sample_count:
        print(f"Resuming after the {analyser.sample_count} samples in {output_directory}.", file=sys.stderr)
    source, state = analyser.source, analyser.store.state
    total, unit = round(source.duration_s or 0) or None, "s" if source.has_timestamps else "frame"
    with tqdm(total=total, unit=unit, disable=None, leave=False) as progress_bar:
        series = analyser.analyse(lambda time_s: progress_bar.update(int(time_s) - progress_bar.n))
    for warning in state.warnings:
        print(f"wingice: {warning}", file=sys.stderr)
    print(*_format_summary(series), *_format_shape(state.shape), *format_provenance(state), sep="\n")
    print(f"The table, plots, masks and overlay video are in {output_directory}")
    return 0


def _load_forecast(args: argparse.Namespace) -> Forecast | None:
    from wingice.registry.catalogue import find_severity_directory
    from wingice.severity.model import SeverityModel
    from wingice.video.forecast import Forecast

    defaults = options.parse_condition_flags(args)
    if not args.conditions and not defaults.get_specified():
        return None
    model = SeverityModel(find_severity_directory(args.model_dir))
    return Forecast.from_conditions(model, args.conditions, defaults)


def _format_summary(series: TimeSeries) -> list[str]:
    import numpy as np

    format_time, sample_count = series.format_time, len(series.time_s)
    iced_count, assessed_count = int(series.is_iced.sum()), int(series.is_assessed.sum())
    lines = [
        f"{sample_count} samples to {format_time(series.time_s[-1])}: {iced_count} ice detected, "
        f"{assessed_count - iced_count} no ice seen, {sample_count - assessed_count} cannot assess."
    ]
    if onset := series.find_onset():
        lines.append(
            f"Ice is present in the first sample that could be assessed, at {format_time(onset.by_s)}."
            if onset.after_s is None
            else f"Onset of ice: between {format_time(onset.after_s)} and {format_time(onset.by_s)}."
        )
    if iced_count and ((first_s := series.time_s[series.is_iced][0]) < (onset.by_s if onset else np.inf)):
        lines.append(
            f"Ice was detected at {format_time(first_s)}, but not in the next sample. Check the overlay."
        )
    for name, values, unit in (
        ("coverage", 100 * series.coverage, "%"),
        ("measured thickness", series.thickness_mm, " mm"),
        ("predicted thickness", series.predicted_mm, " mm"),
    ):
        if (values > 0).any():
            peak = np.nanargmax(values)
            lines.append(f"Maximum {name}: {values[peak]:.3g}{unit}, at {format_time(series.time_s[peak])}.")
    for kind, times_s in series.disagreement_times_s.items():
        lines.append(
            f"Measurement and prediction disagree in {len(times_s)} of {sample_count} samples, from "
            f"{format_time(times_s[0])} to {format_time(times_s[-1])}: {_DISAGREEMENT_DESCRIPTIONS[kind]}."
        )
    return lines


def _format_shape(shape: ShapeComparison | None) -> list[str]:
    if shape is None:
        return []
    from wingice.physics.shape_report import format_comparison

    columns = {"measured": shape.measured} | ({"predicted": shape.predicted} if shape.predicted else {})
    heading = (
        "Ice shape in the last measured frame:"
        if shape.time_s is None
        else f"Ice shape at {shape.time_s:g} s:"
    )
    return [heading, format_comparison(columns)]
