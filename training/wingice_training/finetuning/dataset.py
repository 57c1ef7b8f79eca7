"""A user's labelled images, in any common format, each assigned to its run."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wingice.domain.assessment import BACKGROUND, ICE, WING
from wingice.errors import InvalidInput
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.files import IMAGE_SUFFIXES, list_images, natural_sort_key
from wingice_training.finetuning.classes import ClassNames
from wingice_training.finetuning.formats import json_labels, masks, xml_labels, yolo
from wingice_training.finetuning.formats.common import DatasetFiles, LabelEntry, translate_read_errors
from wingice_training.labels import NOT_ICE

_READERS = {
    "labelme": json_labels.read_labelme,
    "coco": json_labels.read_coco,
    "cvat": xml_labels.read_cvat,
    "voc": xml_labels.read_voc,
    "yolo": yolo.read_yolo,
}
_IGNORED_NAMES = re.compile(r"__MACOSX|SegmentationObject.*|.*Visualization|label_viz\.png")
_GENERIC_DIRECTORY_NAME = re.compile(
    r"(jpeg)?images?|imgs?|frames|data|default|(train|val(id(ation)?)?|test)(20[0-9]{2})?", re.I
)
_FRAME_NUMBER = re.compile(r"[_. -]*[0-9]+([.,][0-9]+)?(m?s)?$")
_ROBOFLOW_SUFFIX = re.compile(r"_[a-zA-Z]+\.rf\.[0-9a-zA-Z]+$")


@dataclass(frozen=True)
class LabelledImage:
    name: str  # the image's path within the set
    run: str
    entry: LabelEntry
    classes: ClassNames

    def read_image(self) -> SourceImage:
        entry = self.entry
        with translate_read_errors(entry.image_path):
            return SourceImage(
                entry.read_embedded_image() if entry.read_embedded_image else entry.image_path.read_bytes()
            )

    def read_labels(self, image: SourceImage) -> Pixels:
        """Return the class of each upright pixel. If no wing is labelled, unmarked pixels are NOT_ICE."""
        upright_size = image.width, image.height
        size = self.entry.size or upright_size
        with translate_read_errors(self.entry.source):
            if size != upright_size and not (image.is_transposed and size == upright_size[::-1]):
                raise InvalidInput(
                    f"The labels are for {size[0]}x{size[1]} pixels, "
                    f"but {self.name} is {upright_size[0]}x{upright_size[1]}."
                )
            size = upright_size if self.entry.is_resizable else size
            labels, has_wing = np.zeros(size[::-1], np.uint8), False
            for name, mask, default_class in self.entry.iter_shapes(size):
                value = self.classes.resolve_class(name, default_class)
                if not mask.any():
                    raise InvalidInput(f"A shape named {name!r} covers no pixel of {self.name}.")
                if value == WING:  # ice takes precedence, whichever was drawn first
                    mask, has_wing = mask & (labels == BACKGROUND), True
                elif value == BACKGROUND and mask.sum() >= np.count_nonzero(labels):
                    continue  # a backdrop, not a hole
                labels[mask] = value
        if not has_wing:
            labels[labels == BACKGROUND] = NOT_ICE
        # A tool that ignores EXIF draws on the stored orientation.
        return labels if size == upright_size else image.apply_orientation(labels)


@dataclass(frozen=True)
class Dataset:
    format: str
    items: list[LabelledImage]
    iced_names: frozenset[str]
    notes: list[str]

    def format_summary(self) -> str:
        mappings = ", ".join(
            f"{name!r} as {word}" for name, word in sorted(self.items[0].classes.resolved.items())
        )
        summary = f"Read {len(self.items)} images, {len(self.iced_names)} with ice, from {self.format} labels"
        return "\n".join([summary + (f", taking {mappings}." if mappings else "."), *self.notes])


def read_dataset(
    path: Path,
    image_directory: Path | None = None,
    classes: ClassNames | None = None,
    only_format: str | None = None,
) -> Dataset:
    """Read a directory or one label file, and validate every label before any long job starts."""
    classes = classes or ClassNames()
    dataset_files, mask_files = _find_files(path, image_directory)
    entries_by_format = {
        name: entries
        for name, read in _READERS.items()
        # VOC's XML beside masks holds only their boxes.
        if only_format == name or (only_format is None and not (name == "voc" and mask_files))
        if (entries := list(read(dataset_files)))
    }
    if mask_files and only_format in {None, "masks"}:
        entries_by_format["masks"] = (
            [] if entries_by_format else list(masks.read_masks(dataset_files, mask_files, classes))
        )
    if not entries_by_format:
        raise InvalidInput(
            f"{path} contains no {only_format or 'LabelMe, COCO, CVAT, VOC, YOLO or mask'} labels. "
            "Masks go in a directory named masks, with the names of their images, or are named like frame1_mask.png. "
            "If the images are elsewhere, pass their directory as --images."
        )
    if len(entries_by_format) > 1:
        raise InvalidInput(f"{path} contains {' and '.join(entries_by_format)} labels. Choose with --format.")
    ((name, entries),) = entries_by_format.items()
    items = _build_items(entries, (image_directory or dataset_files.root).absolute(), classes)
    iced_names = frozenset(item.name for item in items if (item.read_labels(item.read_image()) == ICE).any())
    labelled_paths = {entry.image_path for entry in entries}
    if unlabelled := [each for each in dataset_files.image_paths if each not in labelled_paths]:
        dataset_files.notes.append(
            f"{len(unlabelled)} images, such as {unlabelled[0].name}, have no labels and were skipped."
        )
    return Dataset(name, items, iced_names, dataset_files.notes)


def _find_files(path: Path, image_directory: Path | None) -> tuple[DatasetFiles, list[Path]]:
    if not path.exists() or (image_directory and not image_directory.is_dir()):
        raise InvalidInput(f"{image_directory if path.exists() else path} does not exist.")
    if path.suffix.lower() == ".zip":
        raise InvalidInput(f"{path} is an archive. Extract it, and pass the directory.")
    path = path.resolve()
    path = path.parent if path.suffix.lower() in {".yaml", ".yml"} else path
    root = path if path.is_dir() else path.parent
    files = _list_files(path) if path.is_dir() else [path]
    image_paths = (
        list_images(image_directory.resolve())
        if image_directory
        else [p for p in _list_files(root) if p.suffix.lower() in IMAGE_SUFFIXES]
    )
    has_only_masks = {
        each.suffix.lower() for each in files if not each.stem.startswith(("label", "class"))
    } == {".png"}
    if (
        not image_directory
        and masks.MASK_DIRECTORY_PATTERN.fullmatch(root.name)
        and (not image_paths or (has_only_masks and all(p.parent == root for p in image_paths)))
    ):
        root = root.parent  # the images of annotations/, labels/ or masks/ lie beside it
        image_paths = [each for each in _list_files(root) if each.suffix.lower() in IMAGE_SUFFIXES]
    mask_files = masks.find_masks(files, image_paths, root)
    if image_directory and not mask_files and not root.is_relative_to(image_directory.resolve()):
        mask_files = [
            each
            for each in files
            if each.suffix.lower() == ".png" and not each.is_relative_to(image_directory.resolve())
        ]
    mask_paths = set(mask_files)
    return DatasetFiles(root, files, [each for each in image_paths if each not in mask_paths]), mask_files


def _list_files(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.rglob("*")
        if not any(
            part.startswith(".") or _IGNORED_NAMES.fullmatch(part)
            for part in path.relative_to(directory).parts
        )
        and path.is_file()
    )


def _build_items(entries: list[LabelEntry], root: Path, classes: ClassNames) -> list[LabelledImage]:
    items: dict[Path, LabelledImage] = {}
    for entry in entries:
        if duplicate := items.get(entry.image_path):
            raise InvalidInput(
                f"{entry.image_path} is labelled twice: in {duplicate.entry.source} and {entry.source}."
            )
        is_inside_root = entry.image_path.is_relative_to(root.resolve())
        relative = (
            entry.image_path.relative_to(root.resolve()) if is_inside_root else Path(entry.image_path.name)
        )
        items[entry.image_path] = LabelledImage(relative.as_posix(), get_run_name(relative), entry, classes)
    return sorted(items.values(), key=lambda item: (item.run, natural_sort_key(Path(item.name).name)))


def get_run_name(relative: Path) -> str:
    """Return the path without its frame number: run3/frame_012.jpg belongs to the run run3/frame.

    A tool's train and val directories are ignored, because their split rarely keeps a run together.
    """
    directories = [part for part in relative.parent.parts if not _GENERIC_DIRECTORY_NAME.fullmatch(part)]
    stem = _FRAME_NUMBER.sub("", _ROBOFLOW_SUFFIX.sub("", relative.stem))
    return "/".join(filter(None, [*directories, stem])) or "all"
