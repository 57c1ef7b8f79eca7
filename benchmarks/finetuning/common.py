"""What the measurements share."""

import time
from pathlib import Path

from PIL import Image

import wingice_cli
from wingice.imaging.decode import Pixels
from wingice.registry.manifest import MANIFEST_FILE
from wingice.video.observer import Observer
from wingice_training.finetuning.classes import ClassNames
from wingice_training.finetuning.dataset import read_dataset
from wingice_training.finetuning.evaluation import evaluate_model, format_metrics_table


def write_example(directory: Path, name: str, rgb: Pixels, labels: Pixels | None = None) -> None:
    for kind, pixels in (("images", rgb), ("masks", labels)):
        if pixels is not None:
            (directory / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / kind / f"{name}.png", compress_level=1)


def run_wingice(*arguments: object) -> None:
    started = time.perf_counter()
    if status := wingice_cli.main([str(argument) for argument in arguments]):
        raise SystemExit(status)
    print(f"wingice {arguments[0]} took {time.perf_counter() - started:.0f} s.\n", flush=True)


def tune_once(output_directory: Path, *arguments: object) -> Path:
    """A model that an earlier measurement finished is used again."""
    if not (output_directory / MANIFEST_FILE).exists():
        run_wingice(*arguments, "--out", output_directory)
    return output_directory


def compare_models(labels: Path, models: dict[str, Path]) -> None:
    items = read_dataset(labels, classes=ClassNames(["1=wing", "2=ice"])).items
    observers = {name: Observer(directory) for name, directory in models.items()}
    print(
        f"On {labels}:", *(f"{name} is {each.manifest.hash}" for name, each in observers.items()), sep="\n  "
    )
    print(
        format_metrics_table(
            [(name, evaluate_model(each, items).compute_metrics()) for name, each in observers.items()]
        ),
        flush=True,
    )
