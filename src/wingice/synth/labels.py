"""The generator's result type, label values and argument validation."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wingice.errors import InvalidInput

BACKGROUND, WING, ICE, UNSURE = 0, 1, 2, 255
MIN_SIDE_PX, MAX_SIDE_PX = 32, 4096

ByteArray = NDArray[np.uint8]


@dataclass(frozen=True)
class LabelledImage:
    rgb: ByteArray
    """Height x width x 3."""
    labels: ByteArray
    """Height x width: BACKGROUND, WING, ICE, or UNSURE where the image does not determine the class."""
    tags: dict[str, str] = field(default_factory=dict)


def get_ice_tag(labels: ByteArray, kind: str) -> str:
    """Return `kind`, or "none" if no pixel is labelled ICE."""
    return kind if (labels == ICE).any() else "none"


def check_name(parameter: str, name: str | None, choices: Collection[str]) -> None:
    if name is not None and name not in choices:
        raise InvalidInput(f"{parameter} is {name!r}; it must be one of {', '.join(choices)}.")


def check_size(size: tuple[int, int]) -> None:
    if not MIN_SIDE_PX <= min(size) <= max(size) <= MAX_SIDE_PX:
        raise InvalidInput(
            f"size is {size[0]}x{size[1]}; each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels."
        )
