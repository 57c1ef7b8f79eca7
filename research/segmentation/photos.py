"""The real photographs: `photos` with its manifest and masks, and the ice-free `skin` and `aircraft` sets."""

import csv
import itertools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING
from wingice.errors import SetupError
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.files import list_images
from wingice_training.labels import ALLOWED_CLASSES, NOT_ICE, WING_OR_ICE

FOLDS = (0, 1, 2, 3)
# The corpus excludes these groups, so their ice can test a model as a pasted patch that it has not seen.
RESERVED_GROUPS = ("naca_tn712", "naca_ve7")
BARE_KINDS = ("skin", "aircraft")
VALIDATION_INTERVAL = 7  # one in this many training images is kept for choosing thresholds
_SKIN_BLOCK_SIZE = 39  # consecutive skin photographs show one aircraft, so they are split in blocks
_PHOTO_KINDS = {"iced": True, "clean": True, "neighbour": True, "backgrounds": False}

# Rough, model-labelled polygons for photographs that have no mask. They are trained on and never scored.
_OUTLINES_CSV = Path(__file__).with_name("outlines.csv")
_OUTLINE_LABELS = {
    "background": BACKGROUND,
    "wing": WING,
    "ice": ICE,
    "not_ice": NOT_ICE,
    "wing_or_ice": WING_OR_ICE,
    "unknown": UNLABELLED,
}
_OUTLINE_UNCERTAINTY = 0.012  # width of the band along a polygon's edge, as a share of the image


def read_rgb(path: Path) -> Pixels:
    return SourceImage(path.read_bytes()).decode_pixels()


def read_labels(path: Path) -> Pixels:
    return read_rgb(path)[..., 0].copy()


@dataclass
class Photo:
    path: Path
    mask_path: Path | None
    kind: str  # iced, clean, or neighbour (ice on another part of an aircraft)
    group: str
    fold: int
    is_colour: bool
    outlines: list[tuple[int, str]]

    @cached_property
    def rgb(self) -> Pixels:
        return read_rgb(self.path)

    @cached_property
    def mask(self) -> Pixels | None:
        """The labels that are scored."""
        return read_labels(self.mask_path) if self.mask_path else None

    @cached_property
    def labels(self) -> Pixels:
        """The labels that are trained on: the mask, or else whatever is known."""
        if self.mask is not None:
            return self.mask
        if self.outlines:
            return _draw_outlines(self.outlines, *self.rgb.shape[:2])
        return np.full(self.rgb.shape[:2], NOT_ICE if self.kind == "clean" else UNLABELLED, np.uint8)


@dataclass
class BarePhoto:
    """An ice-free photograph of a `train` directory. `surfaces.write_surface_masks` writes its mask."""

    path: Path
    mask_path: Path
    kind: str  # one of BARE_KINDS
    is_validation: bool

    @cached_property
    def rgb(self) -> Pixels:
        return read_rgb(self.path)

    @cached_property
    def labels(self) -> Pixels:
        return read_labels(self.mask_path)


def _draw_outlines(outlines: list[tuple[int, str]], height: int, width: int) -> Pixels:
    labels = np.zeros((height, width), np.uint8)
    for label, text in outlines:
        points = np.array([point.split(",") for point in text.split()], float) * (width, height) / 100
        cv2.fillPoly(labels, [np.rint(points).astype(np.int32)], label)
    kernel = np.ones([round(side * _OUTLINE_UNCERTAINTY / 2) * 2 + 1 for side in (height, width)], np.uint8)
    background, wing, ice = np.moveaxis(cv2.dilate(ALLOWED_CLASSES[labels].view(np.uint8), kernel) > 0, 2, 0)
    labels[background & wing] = NOT_ICE
    labels[wing & ice] = WING_OR_ICE
    labels[background & ice] = UNLABELLED
    return labels


def read_photos(directory: Path) -> list[Photo]:
    outlines: dict[str, list[tuple[int, str]]] = {}
    for row in _read_rows(_OUTLINES_CSV):
        outlines.setdefault(row["file"], []).append((_OUTLINE_LABELS[row["label"]], row["points_percent"]))
    try:
        return [
            Photo(
                path=directory / row["file"],
                mask_path=directory / row["mask"] if row["mask"] else None,
                kind=row["kind"],
                group=row["group"],
                fold=int(row["fold"]),
                is_colour=bool(int(row["colour"])),
                outlines=outlines.get(row["file"], []),
            )
            for row in _read_rows(directory / "manifest.csv")
            if _PHOTO_KINDS[row["kind"]]
        ]
    except (OSError, KeyError, TypeError, ValueError) as error:
        cause = f"missing column or unknown kind {error}" if isinstance(error, KeyError) else error
        raise SetupError(
            f"{directory} needs a comma-separated manifest.csv as docs/segmentation.md describes: {cause}."
        ) from None


def read_bare_photos(data_directory: Path, mask_directory: Path) -> list[BarePhoto]:
    """Return the photographs of the `train` directories. The `test` directories are never read here."""
    photos = []
    for kind in BARE_KINDS:
        paths = list_images(data_directory / kind / "train")
        blocks = itertools.batched(paths, _SKIN_BLOCK_SIZE if kind == "skin" else 1)  # noqa: B911
        for index, block in enumerate(blocks):
            is_validation = index % VALIDATION_INTERVAL == 3
            photos += [
                BarePhoto(path, mask_directory / f"{path.stem}.png", kind, is_validation) for path in block
            ]
    return photos


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if any(row.values())]
