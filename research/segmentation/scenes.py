"""Photographs without an aircraft, extracted from the Debian 12 packages that `scenes.csv` lists.

Its `use` column is `train`, `test` or `ice` (a texture of snow or ice).
"""

import csv
import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import numpy as np

from wingice.imaging.window import compute_fitted_size, resize_image
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

_SCENES_CSV = BUNDLED_MODELS_DIRECTORY / "general" / "scenes.csv"
_MAX_SIDE_PX = 1024


def _read_qt_resource(archive: bytes, resource_path: str) -> bytes:
    """Return one file of a Qt binary resource archive (`.rcc`, format 2 or 3)."""
    tree_offset, data_offset, names_offset = struct.unpack_from(">3I", archive, 8)

    def read_node(index: int) -> tuple[str, int, int, int]:
        name_offset, flags, child_count, target = struct.unpack_from(
            ">IHII", archive, tree_offset + 22 * index
        )
        (length,) = struct.unpack_from(">H", archive, start := names_offset + name_offset)
        return archive[start + 6 : start + 6 + 2 * length].decode("utf-16-be"), flags, child_count, target

    _, flags, child_count, target = read_node(0)
    for part in resource_path.strip("/").split("/"):
        children = map(read_node, range(target, target + child_count))
        _, flags, child_count, target = next(node for node in children if node[0] == part)
    (size,) = struct.unpack_from(">I", archive, start := data_offset + target)
    content = archive[start + 4 : start + 4 + size]
    return zlib.decompress(content[4:]) if flags & 1 else content


def _unpack_package(package: str, directory: Path) -> Path:
    root = directory / package
    if not root.exists():
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=directory, check=True)
        subprocess.run(["dpkg-deb", "-x", max(directory.glob(f"{package}_*.deb")), root], check=True)
    return root


def extract_scenes(output_directory: Path, package_directory: Path) -> None:
    with _SCENES_CSV.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for index, row in enumerate(rows):
        if (output_path := output_directory / row["use"] / f"{index:03d}.jpg").exists():
            continue
        file_path, _, resource_path = row["path"].partition(":")
        content = (_unpack_package(row["debian_12_package"], package_directory) / file_path).read_bytes()
        content = _read_qt_resource(content, resource_path) if resource_path else content
        bgr = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR), np.uint8)
        bgr = resize_image(bgr, compute_fitted_size(bgr.shape[1], bgr.shape[0], _MAX_SIDE_PX))
        output_path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(output_path, bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])
