"""Recognition of camera raw files, which must not be assessed by their embedded thumbnail."""

import re

from wingice.errors import InvalidImage

RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"})

# CR2, CR3, ORF, RW2, RAF, CRW and X3F. DNG, NEF, ARW and PEF are TIFFs, recognised by their tags.
_SIGNATURE = re.compile(
    rb"II\*\0....CR\x02|....ftypcrx |IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|II\x1a\0\0\0HEAPCCDR|FOVb", re.DOTALL
)


def has_raw_signature(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def make_raw_error() -> InvalidImage:
    return InvalidImage(
        "The file is a camera raw file (such as DNG), which is not supported. "
        "Export it at full size as JPEG, PNG or RGB TIFF."
    )
