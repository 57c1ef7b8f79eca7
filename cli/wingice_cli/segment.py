"""`wingice segment`: photographs in; verdicts, masks and overlays out."""

import argparse
import json
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from wingice.client import Client
from wingice.domain.assessment import Assessment
from wingice.errors import InvalidImage, InvalidInput, TooLarge, WingiceError
from wingice.runtime import get_cpu_limit
from wingice_cli import options
from wingice_cli.summary import format_assessment

_OUTPUT_NAMES = ("mask", "wing_mask", "overlay")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if every image was answered, whatever its verdict; 2 for bad input; 1 for other errors. "
        "With --check: 3 if ice was detected or the conditions disagree, else 4 if an image could not be assessed "
        "or no ice was seen with low confidence."
    )
    parser.add_argument(
        "photos", nargs="*", type=Path, metavar="PHOTO", help="files, or directories to search"
    )
    parser.add_argument(
        "--sample", action="store_true", help="use the bundled, generated image of an iced wing"
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each image")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write each mask, overlay and result here")
    parser.add_argument("--check", action="store_true", help="report the verdict in the exit status")
    parser.add_argument(
        "--server", metavar="ADDRESS", help="use a server (http:// or grpc://); key in $WINGICE_API_KEY"
    )
    options.add_ca_flag(parser)
    options.add_region_flag(parser)
    options.add_model_flags(parser)
    options.add_condition_flags(parser)


def run(args: argparse.Namespace) -> int:
    photos = _collect_images(args)
    conditions = options.parse_condition_flags(args)
    if conditions.get_specified() and not args.server:
        conditions.to_flight()  # a missing quantity is one error, not one for each image
    model, model_dirs = options.resolve_model_flags(args)
    threads = get_cpu_limit() if len(photos) == 1 else 1
    for stem in photos.values() if args.out else ():
        for path in (args.out / f"{stem}_{name}.png" for name in _OUTPUT_NAMES):
            if path.exists() and not _is_previous_output(path):  # it could be a label
                raise InvalidInput(
                    f"{path} exists and was not written by this command. Choose another --out."
                )
    counts: Counter[str] = Counter()
    with Client(
        args.server,
        ca_file=args.ca_file,
        model_dirs=model_dirs,
        encoder_dir=args.encoder_dir,
        threads=min(threads, 4),
    ) as client:
        outcomes = client.segment_stream(
            photos,
            conditions,
            model=model,
            region=args.region,
            include=["wing_mask", "overlay"] if args.out else [],
        )
        pairs, print_line = _wrap_with_progress_bar(zip(photos, outcomes, strict=True), len(photos))
        for photo, outcome in pairs:
            if isinstance(outcome, WingiceError):
                if not isinstance(outcome, InvalidImage | TooLarge) and not counts:
                    raise outcome  # not caused by this image, so every other image would fail too
                counts["bad input" if isinstance(outcome, InvalidInput) else "failed"] += 1
                print_line(f"wingice: {photo}: {str(outcome).removeprefix(f'{photo} ')}", sys.stderr)
                if args.json:
                    error = {"code": outcome.code, "detail": str(outcome)}
                    print_line(json.dumps({"file": str(photo), "error": error}), sys.stdout)
                continue
            counts[outcome.verdict] += 1
            counts["low_confidence"] += outcome.is_low_confidence
            counts["disagreement"] += outcome.disagreement
            record = json.dumps({"file": str(photo), **outcome.model_dump(exclude={"wing_mask", "overlay"})})
            if args.out:
                _write_outputs(args.out / photos[photo], outcome, record)
            summary = textwrap.indent(format_assessment(outcome, bool(conditions.get_specified())), "  ")
            print_line(record if args.json else f"{photo}\n{summary}", sys.stdout)
    if len(photos) > 1 and not args.json:
        print(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.most_common() if count))
    if args.out and not args.json and counts.keys() - {"bad input", "failed"}:
        print(f"Masks and overlays are in {args.out}")
    return _get_exit_status(counts, args.check)


def _collect_images(args: argparse.Namespace) -> dict[Path, str]:
    """Return each image's path with a unique stem for its output files."""
    from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

    candidates: list[tuple[Path, Path]] = []
    for path in [
        *args.photos,
        *([BUNDLED_MODELS_DIRECTORY / "samples" / "iced-wing.jpg"] if args.sample else []),
    ]:
        if not path.is_dir():
            candidates.append((path, Path(path.name)))
            continue
        from wingice.imaging.files import list_images

        candidates += [
            (file, file.relative_to(path)) for file in list_images(path) if not _is_previous_output(file)
        ]
    if not candidates:
        raise InvalidInput("Name a photograph or a directory, or try --sample.")
    photos: dict[Path, str] = {}
    used_stems: Counter[str] = Counter()
    for path, relative in dict(candidates).items():
        stem = str(relative.with_suffix(""))
        # The wing mask of left.jpg would have the name of the ice mask of left_wing.jpg.
        while collision := next(filter(used_stems.get, (stem.lower(), f"{stem.lower()}_wing")), None):
            used_stems[collision] += 1
            stem = f"{stem}-{used_stems[collision]}"
        used_stems.update((stem.lower(), f"{stem.lower()}_wing"))
        photos[path] = stem
    return photos


def _is_previous_output(path: Path) -> bool:
    """Return whether an earlier run wrote `path`, as shown by a result file with the same stem."""
    stems = (path.name.removesuffix(f"_{name}.png") for name in _OUTPUT_NAMES)
    return any(stem != path.name and path.with_name(f"{stem}_result.json").exists() for stem in stems)


def _wrap_with_progress_bar[T](
    items: Iterable[T], count: int
) -> tuple[Iterable[T], Callable[[str, TextIO], None]]:
    """Return `items` with a progress bar if stderr is a terminal, and a print function compatible with it."""
    if count == 1 or not sys.stderr.isatty():
        return items, lambda text, file: print(text, file=file, flush=True)
    from tqdm import tqdm

    return tqdm(items, total=count, unit="photo", leave=False), tqdm.write


def _write_outputs(stem: Path, result: Assessment, record: str) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}_result.json").write_text(record + "\n", encoding="utf-8")
    for name in _OUTPUT_NAMES:
        if raster := getattr(result, name):
            Path(f"{stem}_{name}.png").write_bytes(raster.png)


def _get_exit_status(counts: Counter[str], check: bool) -> int:
    statuses = {"failed": 1, "bad input": 2}
    if check:
        statuses = {"ice_detected": 3, "disagreement": 3, **statuses, "cannot_assess": 4, "low_confidence": 4}
    return next((status for name, status in statuses.items() if counts[name]), 0)
