"""`wingice export`: writes predictions for images or runs as a COCO data set, to correct and train on."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wingice.errors import InvalidInput
from wingice_cli import finetuning_options, options

if TYPE_CHECKING:
    from wingice.imaging.decode import SourceImage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Every image of a directory is exported, unless --every or --fps is passed."
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="images, directories of them, or videos"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for the images and annotations"
    )
    finetuning_options.add_sampling_flags(parser)
    options.add_model_flags(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from wingice.video.observer import Observer
    from wingice_training.finetuning.coco_export import ANNOTATIONS_PATH, write_coco

    observer = Observer(finetuning_options.resolve_model_directory(args), args.encoder_dir)
    images = tqdm(_iter_images(_name_inputs(args), args), unit="image", disable=None, leave=False)
    image_count, iced_count = write_coco(images, observer, args.out)
    print(
        f"Predictions for {image_count} images, {iced_count} with ice, are in {args.out / ANNOTATIONS_PATH}"
    )
    print("Correct them before training: ice that was missed here would be learnt as no ice.")
    return 0


def _name_inputs(args: argparse.Namespace) -> dict[str, Path]:
    """Return each input by its exported name, from which `train` later derives its run."""
    from wingice.imaging.files import list_images

    inputs_by_key: dict[str, tuple[str, Path]] = {}
    for path in args.inputs:
        exports_every_image = path.is_dir() and not (
            args.every or args.fps
        )  # with either, a directory is a run to sample
        for file in list_images(path) if exports_every_image else [path]:
            relative = (
                path.resolve().name / file.relative_to(path)
                if exports_every_image
                else Path(file.absolute().name)
            )
            name = relative.with_suffix("").as_posix()
            if (other := inputs_by_key.setdefault(name.casefold(), (name, file))[1]) != file:
                raise InvalidInput(f"{other} and {file} would both be exported as {name}. Rename one.")
    return dict(inputs_by_key.values())


def _iter_images(files: dict[str, Path], args: argparse.Namespace) -> Iterator[tuple[str, SourceImage]]:
    from wingice.imaging.files import IMAGE_SUFFIXES, read_image
    from wingice.video.run import open_frame_source

    for name, file in files.items():
        if file.suffix.lower() in IMAGE_SUFFIXES:
            yield name, read_image(file)
            continue
        source = open_frame_source(file, args.fps)
        for sample in source.iter_samples(args.every or finetuning_options.DEFAULT_SAMPLE_INTERVAL_S):
            yield f"{name}/{Path(sample.file).stem or f'{round(sample.time_s * 1000):08d}ms'}", sample.image
        for warning in source.warnings:
            print(f"wingice: {file}: {warning}", file=sys.stderr)
