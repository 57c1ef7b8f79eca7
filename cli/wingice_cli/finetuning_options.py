"""Flags of the commands that work on a user's own runs, labels and models."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wingice_cli import options

if TYPE_CHECKING:
    from wingice_training.finetuning.dataset import Dataset
    from wingice_training.finetuning.tuning import TuningJob

DEFAULT_SAMPLE_INTERVAL_S = 3.0


def resolve_model_directory(args: argparse.Namespace, default_name: str | None = None) -> Path:
    from wingice.registry.catalogue import find_segmentation_directories

    name, model_dirs = options.resolve_model_flags(args)
    name = name if args.model else default_name
    return next(iter(find_segmentation_directories(model_dirs, [name] if name else []).values()))


def add_sampling_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--every",
        type=options.parse_positive_float,
        metavar="SECONDS",
        help=f"time between samples of a run (default: {DEFAULT_SAMPLE_INTERVAL_S:g})",
    )
    parser.add_argument(
        "--fps",
        type=options.parse_positive_float,
        metavar="N",
        help="capture rate, for a directory without timestamps or a time-lapse video",
    )


def add_label_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a directory, or one COCO or CVAT file")
    parser.add_argument("--images", type=Path, metavar="DIR", help="the images, if they are kept elsewhere")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("labelme", "coco", "cvat", "voc", "yolo", "masks"),
        help="needed only if the directory holds several",
    )
    parser.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="NAME=CLASS",
        help="what a label, number or #colour marks: ice, wing, background or ignore (may be repeated)",
    )


def load_dataset(args: argparse.Namespace) -> Dataset:
    from wingice_training.finetuning.classes import ClassNames
    from wingice_training.finetuning.dataset import read_dataset

    return read_dataset(args.labels, args.images, ClassNames(args.classes), args.format)


def add_tuning_flags(parser: argparse.ArgumentParser, default_steps: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model directory to write")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is already there")
    parser.add_argument(
        "--steps",
        type=options.parse_positive_int,
        metavar="N",
        help=f"training steps (default: {default_steps})",
    )
    parser.add_argument(
        "--detail",
        type=float,
        choices=(1, 1.5, 2, 3),
        help="scale factor for each side of the model's input: finer masks, with time growing as its square",
    )
    parser.add_argument(
        "--seed", type=options.parse_positive_int, default=1, metavar="N", help="random seed (default: 1)"
    )


def build_tuning_job(args: argparse.Namespace, base: Path, default_steps: int) -> TuningJob:
    """The new model is compared with its base, and with the default model."""
    from wingice.registry.catalogue import find_segmentation_directories
    from wingice_training.finetuning.tuning import TuningJob

    default = next(iter(find_segmentation_directories(args.model_dir).values()))
    job = TuningJob(
        base,
        args.out,
        args.steps or default_steps,
        args.detail,
        args.seed,
        default,
        args.encoder_dir,
        args.overwrite,
    )
    job.check_output_directory()
    return job
