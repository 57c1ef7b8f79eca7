"""LabelMe and COCO."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image
from supervision.dataset.formats.coco import coco_annotations_to_masks
from supervision.dataset.formats.labelme import labelme_shapes_to_detections

from wingice.errors import InvalidInput
from wingice_training.finetuning.formats.common import (
    DatasetFiles,
    LabelEntry,
    Shape,
    Size,
    make_box_error,
    translate_read_errors,
)
from wingice_training.finetuning.formats.geometry import (
    draw_ellipse,
    draw_polygon,
    make_no_area_error,
    paste_patch,
)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _iter_documents(dataset_files: DatasetFiles, key: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in dataset_files.filter_by_suffix(".json"):
        with translate_read_errors(path):
            document = _read_json(path)
        if isinstance(document, dict) and key in document:
            yield path, document


def read_labelme(dataset_files: DatasetFiles) -> Iterator[LabelEntry]:
    for path, document in _iter_documents(dataset_files, "shapes"):
        with translate_read_errors(path):
            size = _parse_size(document.get("imageWidth"), document.get("imageHeight"))
            # imagePath goes stale when an image and its label file are renamed together.
            declared_path = PureWindowsPath(document.get("imagePath") or "")
            name = (
                path.stem
                if dataset_files.has_image(path.stem) and declared_path.stem != path.stem
                else str(declared_path)
            )
            shapes = partial(_iter_labelme_shapes, path)
            if document.get("imageData") and not dataset_files.has_image(path.stem):
                yield LabelEntry(
                    path, path, size, shapes, read_embedded_image=partial(_read_embedded_image, path)
                )
            else:
                yield LabelEntry(path, dataset_files.find_image(name, path), size, shapes)


def _read_embedded_image(path: Path) -> bytes:
    return base64.b64decode(_read_json(path)["imageData"])


def _iter_labelme_shapes(path: Path, size: Size) -> Iterator[Shape]:
    for shape in _read_json(path)["shapes"]:
        name, kind, points = str(shape["label"]), shape.get("shape_type") or "polygon", shape["points"]
        if kind in {"polygon", "rectangle"}:
            masks = labelme_shapes_to_detections(
                [shape | {"shape_type": kind}], {shape["label"]: 0}, size, True
            ).mask
            yield Shape(name, np.asarray(masks)[0])
        elif kind in {"oriented_rectangle", "rotation"}:  # supervision would drop these and the next two
            yield Shape(name, draw_polygon(points, size))
        elif kind == "circle":
            radius = float(np.hypot(*np.subtract(*points)))
            yield Shape(name, draw_ellipse(points[0], (radius, radius), 0, size))
        elif kind == "mask":
            patch = np.asarray(
                Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]).convert("L")
            )
            left, top = np.min(points, axis=0)
            yield Shape(name, paste_patch(patch > 0, int(left), int(top), size))
        else:
            raise make_no_area_error(name, kind)


def read_coco(dataset_files: DatasetFiles) -> Iterator[LabelEntry]:
    for path, document in _iter_documents(dataset_files, "annotations"):
        with translate_read_errors(path):
            names = {str(each["id"]): str(each["name"]) for each in document["categories"]}
            annotations_by_image = defaultdict(list)
            for annotation in document["annotations"]:
                if (category := str(annotation["category_id"])) not in names:
                    raise InvalidInput(f"Category {category} is used, but is not listed under categories.")
                annotations_by_image[str(annotation["image_id"])].append((names[category], annotation))
            image_ids = [str(each["id"]) for each in document["images"]]
            if len(set(image_ids)) < len(image_ids):
                raise InvalidInput("Two images have the same id.")
            if unlisted := annotations_by_image.keys() - set(image_ids):
                raise InvalidInput(f"Image {min(unlisted)} has annotations, but is not listed under images.")
            # Label Studio draws on the upright image, but scales its percentages by the stored size.
            is_label_studio = "label studio" in str(document.get("info")).lower()
            for image in document["images"]:
                size = _parse_size(image.get("width"), image.get("height"))
                annotations = annotations_by_image[str(image["id"])]
                is_resizable = is_label_studio and all(
                    isinstance(annotation.get("segmentation"), list) for _, annotation in annotations
                )
                shapes = partial(_iter_coco_shapes, annotations, size)
                yield LabelEntry(
                    path, dataset_files.find_image(image["file_name"], path), size, shapes, is_resizable
                )


def _iter_coco_shapes(
    annotations: list[tuple[str, Any]], declared_size: Size | None, size: Size
) -> Iterator[Shape]:
    for name, annotation in annotations:
        if not (segmentation := annotation.get("segmentation")) or segmentation == [[]]:
            raise make_box_error(name)
        if isinstance(segmentation, dict):
            if tuple(segmentation["size"]) != size[::-1]:
                raise InvalidInput(f"A mask has the size {segmentation['size']}, not [{size[1]}, {size[0]}].")
            annotation = {"segmentation": {"counts": segmentation["counts"]}}
        elif not isinstance(segmentation, list):
            raise InvalidInput(f"The segmentation of {name!r} is neither polygons nor run lengths.")
        elif declared_size and declared_size != size:
            scale = np.divide(size, declared_size)
            polygons = [(np.reshape(points, (-1, 2)) * scale).ravel().tolist() for points in segmentation]
            annotation = {"segmentation": polygons}
        else:
            extent = np.max(
                [np.reshape(points, (-1, 2)).max(axis=0, initial=0) for points in segmentation], axis=0
            )
            if (extent > 1.1 * np.array(size)).any() and (extent <= size[::-1]).all():
                raise InvalidInput(
                    f"A polygon of {name!r} reaches ({extent[0]:g}, {extent[1]:g}), outside its {size[0]}x{size[1]} "
                    "image. If it was drawn on the EXIF-rotated image, swap that image's width and height."
                )
        yield Shape(name, coco_annotations_to_masks([annotation], size)[0])


def _parse_size(width: Any, height: Any) -> Size | None:
    return (int(width), int(height)) if width and height else None
