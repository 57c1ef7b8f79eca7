"""`train` and `adapt` on one group of real photographs, from base models that left that group out."""

import argparse
from pathlib import Path

from benchmarks.finetuning.common import compare_models, tune_once, write_example
from research.segmentation.photos import read_photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("train", "adapt"))
    parser.add_argument("photos", type=Path)
    parser.add_argument("group")
    parser.add_argument("bases", type=Path, help="holds general-without-N and fast-without-N")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--models", nargs="+", default=["general", "fast"], help="to train")
    args, extra_arguments = parser.parse_known_args()

    group = sorted(
        (each for each in read_photos(args.photos) if each.group == args.group), key=lambda each: each.path
    )
    iced = [each for each in group if each.kind == "iced" and each.mask is not None]
    ice_free = [each for each in group if each.kind == "clean"]
    # Similar images have similar names, so splitting into halves separates fewer of them than alternating.
    training = iced[: len(iced) // 2] if args.task == "train" else ice_free[:1]
    for photo in (*iced, *ice_free):
        part = "training" if any(photo is each for each in training) else "test"
        labels = photo.mask if photo.mask is not None else 0 * photo.labels
        # A name that does not end in a number makes each photograph its own run.
        write_example(args.output_directory / part, f"{photo.path.stem}_photo", photo.rgb, labels)

    bases = {
        name: args.bases / f"{name}-without-{group[0].fold}"
        for name in dict.fromkeys(["general", *args.models])
    }
    models, flags = (
        dict(bases),
        [*extra_arguments, *(argument for each in bases.values() for argument in ("--model-dir", each))],
    )
    if args.task == "adapt":
        models["adapted"] = tune_once(
            args.output_directory / "adapted", "adapt", args.output_directory / "training" / "images", *flags
        )
    else:
        flags += ["--class", "1=wing", "--class", "2=ice"]
        for name in args.models:
            directory = args.output_directory / f"{name}-trained"
            models[directory.name] = tune_once(
                directory, "train", args.output_directory / "training", "--model", name, *flags
            )
    compare_models(args.output_directory / "test", models)


if __name__ == "__main__":
    main()
