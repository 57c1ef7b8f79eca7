"""CVAT's own format, for images and for video, and Pascal VOC with polygons."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import supervision
from defusedxml.ElementTree import parse
from supervision.dataset.formats.pascal_voc import detections_from_xml_obj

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
    draw_rotated_polygon,
    make_no_area_error,
    paste_patch,
)


def _iter_documents(dataset_files: DatasetFiles, tag: str) -> Iterator[tuple[Path, Element]]:
    for path in dataset_files.filter_by_suffix(".xml"):
        with translate_read_errors(path):
            root = parse(path).getroot()
        if root is not None and root.tag == tag:
            yield path, root


def read_cvat(dataset_files: DatasetFiles) -> Iterator[LabelEntry]:
    for path, root in _iter_documents(dataset_files, "annotations"):
        with translate_read_errors(path):
            for image in root.iterfind("image"):
                shapes = [(each.attrib["label"], each) for each in image if each.tag != "tag"]
                size = int(image.attrib["width"]), int(image.attrib["height"])
                yield LabelEntry(
                    path,
                    dataset_files.find_image(image.attrib["name"], path),
                    size,
                    partial(_iter_cvat_shapes, shapes),
                )
            shapes_by_frame = defaultdict(list)
            for track in root.iterfind("track"):
                for each in track.iterfind("*[@frame]"):
                    if each.get("outside") != "1":
                        shapes_by_frame[int(each.attrib["frame"])].append((track.attrib["label"], each))
            for frame, shapes in sorted(shapes_by_frame.items()):
                image_path = dataset_files.find_image(f"frame_{frame:06d}", path)
                yield LabelEntry(
                    path,
                    image_path,
                    _parse_size(root.find("meta//original_size")),
                    partial(_iter_cvat_shapes, shapes),
                )


def _iter_cvat_shapes(shapes: list[tuple[str, Element]], size: Size) -> Iterator[Shape]:
    for name, shape in sorted(shapes, key=lambda pair: int(pair[1].get("z_order", 0))):
        rotation_deg = float(shape.get("rotation", 0))
        if shape.tag == "polygon":
            mask = draw_polygon(
                [float(each) for each in re.split("[,;]", shape.attrib["points"].strip("; "))], size
            )
        elif shape.tag == "box":
            low, high = np.reshape(_parse_numbers(shape, "xtl ytl xbr ybr"), (2, 2))
            corners = (high - low) / 2 * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
            mask = draw_rotated_polygon(corners, (low + high) / 2, rotation_deg, size)
        elif shape.tag == "ellipse":
            x, y, radius_x, radius_y = _parse_numbers(shape, "cx cy rx ry")
            mask = draw_ellipse((x, y), (radius_x, radius_y), rotation_deg, size)
        elif shape.tag == "mask":
            left, top, width, height = map(int, _parse_numbers(shape, "left top width height"))
            if not (0 < width <= size[0] + 1 and 0 < height <= size[1] + 1):
                raise ValueError(f"a mask of {width}x{height} does not fit its image")
            lengths = [int(each) for each in shape.attrib["rle"].split(",")]
            # CVAT's runs go along rows, and COCO's down columns.
            mask = paste_patch(supervision.rle_to_mask(lengths, (height, width)).T, left, top, size)
        else:
            raise make_no_area_error(name, shape.tag)
        yield Shape(name, mask)


def _parse_numbers(shape: Element, names: str) -> list[float]:
    return [float(shape.attrib[name]) for name in names.split()]


def read_voc(dataset_files: DatasetFiles) -> Iterator[LabelEntry]:
    for path, root in _iter_documents(dataset_files, "annotation"):
        with translate_read_errors(path):
            name = path.stem if dataset_files.has_image(path.stem) else root.findtext("filename") or path.stem
            yield LabelEntry(
                path,
                dataset_files.find_image(name, path),
                _parse_size(root.find("size")),
                partial(_iter_voc_shapes, root),
            )


def _iter_voc_shapes(root: Element, size: Size) -> Iterator[Shape]:
    for item in root.iterfind("object"):
        name = (item.findtext("name") or "").strip()
        if item.findtext("deleted") == "1":
            continue
        if item.find("polygon") is None:
            raise make_box_error(name)
        if points := item.findall("polygon/pt"):  # the dialect of LabelMe's web tool, which CVAT also writes
            yield Shape(
                name,
                draw_polygon([float(point.findtext(axis, "")) for point in points for axis in "xy"], size),
            )
        else:
            single_object = Element("annotation")
            single_object.append(item)
            yield Shape(name, np.asarray(detections_from_xml_obj(single_object, [], size, True)[0].mask)[0])


def _parse_size(element: Element | None) -> Size | None:
    if element is None:
        return None
    width, height = (int(float(element.findtext(name) or 0)) for name in ("width", "height"))
    return (width, height) if width and height else None
