"""`wingice adapt`: fit a model to ice-free frames from a fixed camera."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from wingice_cli import finetuning_options, options

if TYPE_CHECKING:
    from wingice.imaging.decode import Pixels

_MAX_FRAME_COUNT = 12
_STEPS = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run the same command again to continue an interrupted one."
    parser.add_argument(
        "frames",
        nargs="+",
        type=Path,
        metavar="FRAMES",
        help="ice-free images, directories of them, or a video",
    )
    parser.add_argument(
        "--until-s",
        type=options.parse_positive_float,
        metavar="SECONDS",
        help="how long a run stays ice-free",
    )
    parser.add_argument(
        "--wing",
        type=options.parse_polygon,
        metavar="POLYGON",
        help="the wing's outline, as for --region, if it is not found",
    )
    finetuning_options.add_tuning_flags(parser, str(_STEPS))
    options.add_model_flags(parser, "the model to start from: fast (the default) or a model directory")


def run(args: argparse.Namespace) -> int:
    from wingice.imaging.decode import ArrayImage
    from wingice.registry.catalogue import find_segmentation_directories
    from wingice.video.observer import Observer
    from wingice_training.finetuning.adaptation import WING_IMAGE_NAME, adapt_model

    job = finetuning_options.build_tuning_job(
        args, finetuning_options.resolve_model_directory(args, "fast"), _STEPS
    )
    frames = _read_frames(args.frames, args.until_s)
    general = Observer(find_segmentation_directories(args.model_dir)["general"], args.encoder_dir)
    if detected_count := sum(general(ArrayImage(rgb)).result.verdict == "ice_detected" for rgb in frames):
        print(
            f"wingice: the general model sees ice in {detected_count} of these {len(frames)} frames. If it is right, "
            "stop now: the new model would learn to miss that ice.",
            file=sys.stderr,
        )
    print(
        f"Ice-free frames: {len(frames)}. Check the wing's outline in {args.out / WING_IMAGE_NAME}",
        flush=True,
    )
    print(adapt_model(job, frames, general, args.wing))
    return 0


def _read_frames(paths: list[Path], until_s: float | None) -> list[Pixels]:
    from wingice.errors import InvalidInput
    from wingice.imaging.files import IMAGE_SUFFIXES, list_images, read_image
    from wingice.video.run import open_frame_source

    if until_s is None:
        paths = [file for path in paths for file in (list_images(path) if path.is_dir() else [path])]
    frames = []
    for path in paths[:: -(-len(paths) // _MAX_FRAME_COUNT)]:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            frames.append(read_image(path).decode_pixels())
            continue
        source = open_frame_source(path)
        if until_s is None:
            raise InvalidInput(
                f"{path} is a run: pass --until-s with the number of seconds for which it is ice-free."
            )
        if not source.has_timestamps:
            raise InvalidInput(f"The frames in {path} state no times for --until-s. Name only ice-free ones.")
        samples = source.iter_samples(
            min(until_s, source.duration_s or until_s) / -(-_MAX_FRAME_COUNT // len(paths))
        )
        frames += [
            each.image.decode_pixels()
            for each in itertools.takewhile(lambda each: each.time_s < until_s, samples)
        ]
    if not frames:
        raise InvalidInput(f"No frame is from before {until_s:g} s.")
    return frames
