"""The split into training and held-out images. Neighbouring frames are near copies, so runs stay whole."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from wingice.errors import InvalidInput
from wingice_training.finetuning.dataset import Dataset, LabelledImage

_HELD_OUT_SHARE = 0.2
_MIN_HELD_OUT_COUNT = 3  # fewer images cannot separate an improvement from noise
_HELD_OUT_DECILES = (3, 7)  # of a single run: an interval of thin ice and one of thick


class Split(NamedTuple):
    training: list[LabelledImage]
    held_out: list[LabelledImage]
    description: str


def split_dataset(dataset: Dataset, held_out_runs: Sequence[str] = ()) -> Split:
    runs: dict[str, list[LabelledImage]] = defaultdict(list)
    for item in dataset.items:
        runs[item.run].append(item)
    if len(dataset.iced_names) < 2:
        raise InvalidInput(
            f"{len(dataset.iced_names)} images have ice; at least 2 are required, one to train on and one to hold out. "
            "With ice-free frames alone, use `wingice adapt`."
        )
    iced = [name for name, items in runs.items() if any(item.name in dataset.iced_names for item in items)]
    if unknown := [name for name in held_out_runs if name not in runs]:
        raise InvalidInput(f"--hold-out={unknown[0]!r} is not a run. The runs are: {', '.join(runs)}.")
    if held_out_runs and not 0 < len(set(held_out_runs) & set(iced)) < len(iced):
        raise InvalidInput(
            "--hold-out must leave ice on both sides: in the training runs and in the held-out runs."
        )
    if not held_out_runs and len(iced) == 1:
        held_out = _select_intervals(
            [item for item in dataset.items if item.name in dataset.iced_names], at_least_one=True
        )
        held_out += _select_intervals([item for item in dataset.items if item.name not in dataset.iced_names])
        description = "intervals of the only iced run. The scores are optimistic; label a second run"
    else:
        ice_free = [name for name in runs if name not in iced]
        selected = list(held_out_runs) or _select_runs(iced, runs, at_least_one=True) + _select_runs(
            ice_free, runs
        )
        listed = ", ".join(selected[:5]) + ", ..." * (len(selected) > 5)
        held_out = [item for name in dict.fromkeys(selected) for item in runs[name]]
        description = f"{len(set(selected))} of {len(runs)} runs ({listed})"
    names = {item.name for item in held_out}
    training = [item for item in dataset.items if item.name not in names]
    return Split(training, held_out, f"Held out {len(held_out)} images: {description}.")


def _select_runs(
    names: list[str], runs: dict[str, list[LabelledImage]], at_least_one: bool = False
) -> list[str]:
    """Return runs with up to a fifth of the images or, of a small set, up to half. Hash order keeps it stable."""
    image_count = sum(len(runs[name]) for name in names)
    remaining_count = max(_HELD_OUT_SHARE * image_count, min(_MIN_HELD_OUT_COUNT, image_count // 2))
    selected = []
    for name in sorted(names, key=lambda name: hashlib.sha256(ascii(name).encode()).digest()):
        if len(runs[name]) <= remaining_count:
            selected.append(name)
            remaining_count -= len(runs[name])
    return selected or ([min(names, key=lambda name: len(runs[name]))] if at_least_one else [])


def _select_intervals(items: list[LabelledImage], at_least_one: bool = False) -> list[LabelledImage]:
    held_out = [item for index, item in enumerate(items) if index * 10 // len(items) in _HELD_OUT_DECILES]
    return held_out or ([items[len(items) // 2]] if at_least_one else [])
