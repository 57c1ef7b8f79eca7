"""`adapt`, `train` and thickness on a generated rig whose wing, light and ice no base model has seen."""

import argparse
import csv
from pathlib import Path

import numpy as np

from benchmarks.finetuning.common import compare_models, run_wingice, tune_once, write_example
from wingice import synth
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

RIGS = {"tunnel_front": 101, "tunnel_side": 102}
SIZE = (640, 360)
TEST_PROGRESS = [0.0] * 10 + [step / 20 for step in range(1, 21)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("view", choices=RIGS)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--seed", type=int, help="another rig")
    parser.add_argument("--only", choices=("adapt", "train"))
    args, extra_arguments = parser.parse_known_args()

    def make_run(number: int) -> synth.Sequence:
        return synth.Sequence(args.seed or RIGS[args.view], SIZE, args.view, reserved=True, run=number)

    output_directory, test = args.output_directory, make_run(9)
    if not (output_directory / "test").exists():
        for number in range(1, 6):
            sequence = make_run(number)
            write_example(output_directory / "ice-free", str(number), sequence.frame(0, 100).rgb)
            for index in range(10):
                frame = sequence.frame(index and (index - (number - 1) / 5) / 9, index)
                write_example(output_directory / "labelled", f"run{number}_{index}", frame.rgb, frame.labels)
        for index, progress in enumerate(TEST_PROGRESS):
            frame = test.frame(progress, index)
            write_example(output_directory / "test", f"{index}s", frame.rgb, frame.labels)
    models = {name: BUNDLED_MODELS_DIRECTORY / name for name in ("general", "fast")}
    if args.only != "train":
        models["adapted"] = tune_once(
            output_directory / "adapted", "adapt", output_directory / "ice-free", *extra_arguments
        )
    if args.only != "adapt":
        classes = ["--class", "1=wing", "--class", "2=ice"]
        models["trained"] = tune_once(
            output_directory / "trained",
            "train",
            output_directory / "labelled",
            "--model",
            "fast",
            *classes,
            *extra_arguments,
        )
    compare_models(output_directory / "test", models)
    if args.view == "tunnel_side":
        for name, directory in models.items():
            _report_thickness(name, directory, test, output_directory)


def _report_thickness(name: str, model: Path, test: synth.Sequence, output_directory: Path) -> None:
    frames, results = output_directory / "test" / "images", output_directory / f"thickness-{name}"
    flags = ["--every", 1, "--mm-per-px", 1, "--ice-free", frames / "0s.png", "--overwrite"]
    run_wingice("video", frames, "--model", model, "--out", results, *flags)
    with (results / "frames.csv").open(encoding="utf-8") as table:
        measured_px = np.array([row["thickness_mm"] or "nan" for row in csv.DictReader(table)], float)
    true_px = np.array([test.thickness_px(progress) for progress in TEST_PROGRESS])
    errors_px = np.abs(measured_px - true_px)[true_px > 0]
    print(
        f"Thickness by {name}, of up to {true_px.max():.0f} px: within 2 px in {np.sum(errors_px <= 2)} of "
        f"{len(errors_px)} frames; mean error {np.nanmean(errors_px):.1f} px, greatest {np.nanmax(errors_px):.1f} px.\n"
    )


if __name__ == "__main__":
    main()
