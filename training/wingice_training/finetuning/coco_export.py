"""Predictions as a COCO data set, laid out as CVAT imports it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg
import supervision

from wingice.errors import InvalidInput
from wingice.imaging.decode import SourceImage
from wingice.imaging.encode import Mask
from wingice.runtime import write_atomically
from wingice.video.observer import Observer, map_in_parallel

ANNOTATIONS_PATH, _IMAGE_DIRECTORY = Path("annotations/instances_default.json"), Path("images/default")
_CATEGORIES = {"wing": 1, "ice": 2}


def write_coco(
    named_images: Iterable[tuple[str, SourceImage]], observer: Observer, output_directory: Path
) -> tuple[int, int]:
    """Return the number of images, and the number with ice.

    Each image is saved upright under its name, because labelling tools disagree about EXIF.
    """
    if (output_directory / ANNOTATIONS_PATH).exists():
        raise InvalidInput(
            f"{output_directory / ANNOTATIONS_PATH} exists, and may hold your corrections. Pass another --out."
        )

    def export_image(named_image: tuple[str, SourceImage]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        name, source_image = named_image
        observation, path = observer(source_image), output_directory / _IMAGE_DIRECTORY / f"{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(source_image.decode_pixels()), 97))
        image = {"file_name": f"{name}.jpg", "width": source_image.width, "height": source_image.height}
        shapes = [*_iter_annotations(observation.wing, "wing"), *_iter_annotations(observation.ice, "ice")]
        return image | {"verdict": observation.result.verdict}, shapes

    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image, shapes in map_in_parallel(export_image, named_images):
        images.append({"id": len(images) + 1, **image})
        for shape in shapes:
            annotations.append({"id": len(annotations) + 1, "image_id": len(images), **shape})
    document = {
        "info": {
            "description": f"Predicted by wingice, model {observer.manifest.name} {observer.manifest.hash}"
        },
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for name, number in _CATEGORIES.items()
        ],
        "images": images,
        "annotations": annotations,
    }
    (output_directory / ANNOTATIONS_PATH).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(output_directory / ANNOTATIONS_PATH, json.dumps(document) + "\n")
    return len(images), sum(image["verdict"] == "ice_detected" for image in images)


def _iter_annotations(mask: Mask, name: str) -> Iterator[dict[str, Any]]:
    """Yield a polygon per component, or run lengths if it has holes or is one pixel wide."""
    component_count, components, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for number in range(1, component_count):
        left, top, width, height, area = boxes[number].tolist()
        patch = (components[top : top + height, left : left + width] == number).astype(np.uint8)
        contours, _ = cv2.findContours(patch, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
        shape = {"category_id": _CATEGORIES[name], "bbox": [left, top, width, height], "area": area}
        if len(contours) == 1 and len(contours[0]) >= 3:
            yield shape | {"iscrowd": 0, "segmentation": [contours[0].ravel().tolist()]}
        else:
            lengths = supervision.mask_to_rle(np.asarray(components == number))
            yield shape | {"iscrowd": 1, "segmentation": {"size": list(mask.shape), "counts": lengths}}
