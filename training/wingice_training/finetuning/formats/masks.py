"""Mask images: binary, indexed, palette or colour, with or without a class list."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING
from wingice.errors import InvalidInput
from wingice.imaging.files import IMAGE_SUFFIXES
from wingice.spreadsheets import read_sheet
from wingice_training.finetuning.classes import ClassNames
from wingice_training.finetuning.formats.common import (
    DatasetFiles,
    LabelEntry,
    Shape,
    Size,
    read_text,
    translate_read_errors,
)

MASK_DIRECTORY_PATTERN = re.compile(
    r"(.*[_ -])?(masks?|labels?|ann(otation)?s?|gt|segmentation(class(png)?)?)([_-].*)?", re.I
)
_MASK_SUFFIX = re.compile(r"[_. -](mask|label|seg|gt)$", re.IGNORECASE)
_CLASS_LIST_NAMES = ("labelmap.txt", "class_names.txt", "label_names.txt", "_classes.csv", "classes.txt")
_LABELMAP_LINE = re.compile(r"([^:]*):\s*([0-9]+)\s*,\s*([0-9]+)\s*,\s*([0-9]+)\s*(?::|$)")
_MAX_VALUE_COUNT = 16
_COLOUR_FLAG = 1 << 24  # set in a value that is a colour, not a number


def find_masks(files: list[Path], image_paths: list[Path], root: Path) -> list[Path]:
    """Return the files that are masks by directory name, by file name, or as the PNG beside a JPEG."""
    jpeg_stems = {path.with_suffix("") for path in image_paths if path.suffix.lower() in {".jpg", ".jpeg"}}
    directories_by_stem = defaultdict(set)
    for path in image_paths:
        directories_by_stem[path.stem.casefold()].add(path.parent)
    return [
        path
        for path in files
        if path.suffix.lower() in IMAGE_SUFFIXES
        and (
            _MASK_SUFFIX.search(path.stem)
            or (path.name == "label.png" and (path.parent / "img.png").exists())
            or (path.suffix.lower() == ".png" and path.with_suffix("") in jpeg_stems)
            or (
                directories_by_stem[path.stem.casefold()] - {path.parent}
                and _is_in_mask_directory(path, root)
            )
        )
    ]


def _is_in_mask_directory(path: Path, root: Path) -> bool:
    """The nearest directory with a recognised name decides, so labels/images/a.png is not a mask."""
    for part in path.relative_to(root).parent.parts[::-1]:
        if MASK_DIRECTORY_PATTERN.fullmatch(part):
            return True
        if re.search("image|img|frame|photo", part, re.IGNORECASE):
            return False
    return bool(MASK_DIRECTORY_PATTERN.fullmatch(root.name)) and path.parent == root


def read_masks(
    dataset_files: DatasetFiles, files: list[Path], class_names: ClassNames
) -> Iterator[LabelEntry]:
    read_class_names, summaries = functools.cache(_read_class_names), []
    for path in files:
        with translate_read_errors(path):
            names = read_class_names(dataset_files.find_nearest(path, *_CLASS_LIST_NAMES))
            values = _read_values(path, names)
            areas = dict(zip(*(each.tolist() for each in np.unique(values, return_counts=True)), strict=True))
            if len(areas) > _MAX_VALUE_COUNT:
                raise InvalidInput(f"It has {len(areas)} different values, so it is not a mask of classes.")
        summaries.append((path, names, (values.shape[1], values.shape[0]), areas))
    default_classes = _infer_classes([areas for _, names, _, areas in summaries if not names], class_names)
    for path, names, size, _ in summaries:
        stem = "img" if path.name == "label.png" else _MASK_SUFFIX.sub("", path.stem)
        image_path = dataset_files.find_image(path.stem if dataset_files.has_image(path.stem) else stem, path)
        yield LabelEntry(
            path, image_path, size, functools.partial(_iter_shapes, path, names, default_classes)
        )


def _iter_shapes(
    path: Path, names: dict[int, str], default_classes: dict[int, int], size: Size
) -> Iterator[Shape]:
    values = _read_values(path, names)
    for value in np.unique(values).tolist():
        if value in names:
            yield Shape(names[value], values == value)
        else:
            reserved_classes = {
                0: BACKGROUND,
                UNLABELLED: UNLABELLED,
                _COLOUR_FLAG | 0xE0E0C0: UNLABELLED,
            }  # as VOC marks it
            yield Shape(
                _format_value(value),
                values == value,
                (reserved_classes if names else default_classes).get(value),
            )


def _format_value(value: int) -> str:
    return f"#{value ^ _COLOUR_FLAG:06x}" if value & _COLOUR_FLAG else str(value)


def _infer_classes(areas: list[dict[int, int]], class_names: ClassNames) -> dict[int, int]:
    """Infer the classes of unnamed values over the whole data set, since one mask may lack a class."""
    values = {value for each in areas for value in each} - {0}
    classes = {0: BACKGROUND} | ({UNLABELLED: UNLABELLED} if WING in values or ICE in values else {})
    values -= classes.keys()
    if any(class_names.is_overridden(_format_value(value)) for value in values):
        return classes
    if len(values) == 1:
        non_empty = [each for each in areas if 0 in each and len(each) > 1]
        if not non_empty or sum(each[0] > sum(each.values()) / 4 for each in non_empty) >= len(non_empty) / 2:
            return classes | {values.pop(): ICE}  # unless it fills the images, as white paper would
    elif values == {WING, ICE}:
        swapped_count = sum(each.get(ICE, 0) > each.get(WING, 0) for each in areas)
        if swapped_count > len(areas) / 2 and not any(
            each.keys() - {0, UNLABELLED} == {WING} for each in areas
        ):
            raise InvalidInput(
                "In these masks 2 covers more than 1, so it is ambiguous which is the ice. "
                "Pass --class 1=wing --class 2=ice, or the reverse."
            )
        return classes | {WING: WING, ICE: ICE}
    return classes


def _read_values(path: Path, names: dict[int, str]) -> NDArray[np.int32]:
    """Return each pixel's index, grey level or colour. Only Pillow preserves palette indices."""
    with Image.open(path, formats=["PNG", "TIFF", "BMP", "JPEG", "WEBP"]) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "P":
        # A PNG optimiser's palette is unordered: its black, if any, is then not index 0.
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        numbers = np.asarray(image, np.int32)
        is_indexed = not palette[0].any() or palette[np.unique(numbers)].any(axis=1).all()
        if is_indexed and not any(value & _COLOUR_FLAG for value in names):
            return numbers
    if image.mode.startswith(("I", "F")):
        return np.asarray(image, np.int32)
    pixels = np.asarray(image.convert("RGBA"), np.int32)
    red, green, blue, alpha = np.moveaxis(pixels, 2, 0)
    is_opaque = alpha > alpha.max() // 2
    if not is_opaque.all() and not pixels[is_opaque][:, :3].any():
        return np.where(is_opaque, 255, 0).astype(np.int32)  # black paint on a transparent layer
    if ((red == green) & (green == blue)).all():
        grey = red * is_opaque
        if len(np.unique(grey)) > _MAX_VALUE_COUNT / 2 and np.mean((grey < 32) | (grey > 223)) > 0.9:
            return np.where(grey > 127, 255, 0).astype(np.int32)  # two levels, smoothed or compressed
        return np.asarray(grey, np.int32)
    values = np.where((red == green) & (green == blue), red, _COLOUR_FLAG | red << 16 | green << 8 | blue)
    return np.asarray(values * is_opaque, np.int32)


def _read_class_names(path: Path | None) -> dict[int, str]:
    """Read CVAT's labelmap.txt, Roboflow's _classes.csv, or LabelMe's list with one name per line."""
    if path is None:
        return {}
    with translate_read_errors(path):
        if path.suffix == ".csv":
            sheet = read_sheet(path, ["pixel_value", "class"])
            rows = [sheet.parse_row(row, text=["class"]) for row in sheet.rows]
            return {int(row["pixel_value"]): str(row["class"]) for row in rows}
        lines = [
            line.strip() for line in read_text(path).splitlines() if line.strip() and not line.startswith("#")
        ]

        if path.name != "labelmap.txt" or not all(":" in line for line in lines):
            lines = [line for line in lines if line != "__ignore__"]
            if not lines or "background" not in lines[0].casefold():
                raise InvalidInput(
                    "The list does not start with the background, so its numbering is ambiguous."
                )
            return dict(enumerate(lines))
        names = {}
        for line in lines:
            if not (match := _LABELMAP_LINE.match(line)):
                raise InvalidInput(f"{line!r} must have the form name:red,green,blue, as CVAT writes it.")
            name, (red, green, blue) = match[1], map(int, match.groups()[1:])
            names[red if red == green == blue else _COLOUR_FLAG | red << 16 | green << 8 | blue] = name
        return dict(enumerate(line.split(":")[0] for line in lines)) | names
