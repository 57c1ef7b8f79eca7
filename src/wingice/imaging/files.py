"""Listing and reading image files."""

from pathlib import Path

import natsort

from wingice.errors import InvalidInput
from wingice.imaging.decode import ArrayImage, SourceImage
from wingice.imaging.raw import RAW_SUFFIXES

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp"}
    | {".heic", ".heif", ".hif", ".avif"}
)

natural_sort_key = natsort.natsort_keygen(alg=natsort.ns.IGNORECASE)  # frame2 before frame10


def list_images(directory: Path) -> list[Path]:
    """Return the visible image files under `directory`, recursively and in natural order.

    A raw file without a developed copy is included, so that it is reported instead of skipped.
    """
    paths = [
        path
        for path in directory.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES | RAW_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
        and path.is_file()
    ]
    developed_stems = {path.stem for path in paths if path.suffix.lower() in IMAGE_SUFFIXES}
    paths = [
        path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES or path.stem not in developed_stems
    ]
    if not paths:
        raise InvalidInput(f"{directory} contains no images.")
    return sorted(paths, key=lambda path: natural_sort_key(str(path)))


def read_image(path: Path, bit_depth: int | None = None) -> SourceImage:
    """Decode `path` immediately, so that any error names the file."""
    try:
        image = SourceImage(path.read_bytes(), bit_depth)
        return ArrayImage(image.decode_pixels(), image.caveats)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except InvalidInput as error:
        raise type(error)(f"{path}: {error}") from None
