"""YOLO segmentation labels: one text file of polygons per image. YOLO's other tasks are rejected."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from supervision.dataset.formats.yolo import yolo_annotations_to_detections

from wingice.errors import InvalidInput
from wingice_training.finetuning.formats.common import (
    DatasetFiles,
    LabelEntry,
    Shape,
    Size,
    make_box_error,
    read_text,
    translate_read_errors,
)

_CONFIG_NAMES = ("data.y*ml", "dataset.y*ml", "classes.txt", "*.names", "*.y*ml")
_REMEDY = "do not outline the ice. Export the YOLO segmentation format."
_COORDINATE_TOLERANCE = 1e-4


class _Config(NamedTuple):
    class_names: dict[int, str]
    declares_segmentation: bool = False


def read_yolo(dataset_files: DatasetFiles) -> Iterator[LabelEntry]:
    paths = [
        path
        for path in dataset_files.filter_by_suffix(".txt")
        if path.name != "classes.txt"
        and (dataset_files.has_image(path.stem) or path.parent.name.lower() == "labels")
    ]
    read_config = functools.cache(_read_config)
    configs = {path: read_config(dataset_files.find_nearest(path, *_CONFIG_NAMES)) for path in paths}
    _reject_oriented_boxes([path for path in paths if not configs[path].declares_segmentation])
    labelled_paths = set()
    for path in paths:
        labelled_paths.add(image_path := dataset_files.find_image(path.stem, path))
        yield LabelEntry(
            path, image_path, None, functools.partial(_iter_shapes, path, configs[path].class_names)
        )
    directories = {path.parent for path in labelled_paths}
    negatives = [
        path
        for path in dataset_files.image_paths
        if path.parent in directories and path not in labelled_paths
    ]
    if negatives:
        dataset_files.notes.append(
            f"{len(negatives)} images, such as {negatives[0].name}, have no label file. "
            "In YOLO, that means no ice."
        )
        yield from (LabelEntry(path, path, None, lambda size: ()) for path in negatives)


def _read_config(path: Path | None) -> _Config:
    if path is None:
        return _Config({})
    with translate_read_errors(path):
        text = read_text(path)
        is_yaml = path.suffix in {".yaml", ".yml"}
        document = yaml.safe_load(text) if is_yaml else {"names": text.strip().splitlines()}
        if not isinstance(document, dict) or not isinstance(document.get("names"), list | dict):
            raise InvalidInput("It must list the classes, such as `names: [ice, wing]`.")
        if "kpt_shape" in document:
            raise InvalidInput(f"kpt_shape marks a pose data set, whose boxes and keypoints {_REMEDY}")
        if (task := document.get("task")) in {"detect", "obb", "pose", "classify"}:
            raise InvalidInput(f"The labels of task={task} {_REMEDY}")
        names = document["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return _Config({int(index): str(name).strip() for index, name in pairs}, task == "segment")


def _iter_rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """Yield the line number and values of each non-blank line."""
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not re.fullmatch(r"[-+0-9.eE\s]*", line):
            raise InvalidInput(
                f"Line {line_number} must be a class and x y pairs, with decimal points and spaces."
            )
        if values := [float(field) for field in line.split()]:
            yield line_number, values


def _reject_oriented_boxes(paths: list[Path]) -> None:
    """Oriented boxes have the syntax of four-point polygons, but all of them are exact parallelograms."""
    rotated_path = None
    for path in paths:
        with translate_read_errors(path):
            rows = [values[1:] for _, values in _iter_rows(path)]
        if any(len(row) != 8 for row in rows):
            return
        corners = np.reshape(rows, (-1, 4, 2))
        edges = np.roll(corners, -1, axis=1) - corners
        if (np.abs(edges[:, 0] + edges[:, 2]) > _COORDINATE_TOLERANCE).any():
            return
        if (np.abs(edges) > _COORDINATE_TOLERANCE).all(axis=(1, 2)).any():
            rotated_path = path
    if rotated_path:
        raise InvalidInput(
            f"{rotated_path}: every label is an oriented bounding box (YOLO OBB), and boxes {_REMEDY} "
            "If they are outlines, add `task: segment` to data.yaml."
        )


def _iter_shapes(path: Path, class_names: dict[int, str], size: Size) -> Iterator[Shape]:
    for line_number, (class_index, *values) in _iter_rows(path):
        if class_names and class_index not in class_names:
            raise InvalidInput(
                f"Line {line_number} has class {class_index:g}, which is not in the list of names."
            )
        name = class_names.get(int(class_index), f"{class_index:g}")
        if len(values) < 6:
            raise make_box_error(name)
        visibilities = set(values[6::3])
        if len(values) % 3 == 1 and visibilities <= {0, 1, 2} and 2 in visibilities:
            raise InvalidInput(f"Line {line_number} has a box and keypoints (YOLO pose), which {_REMEDY}")
        if len(values) % 2:
            raise InvalidInput(f"Line {line_number} has an x without its y, or a confidence.")
        if max(map(abs, values)) > 1.5:
            raise InvalidInput(f"Line {line_number} is in pixels. YOLO coordinates range from 0 to 1.")
        line = " ".join(map(str, [0, *values]))
        yield Shape(name, np.asarray(yolo_annotations_to_detections([line], size, True).mask)[0])
