"""JPEG frames that miss the result cache."""

import itertools
import secrets
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import get_jpegs


def load_frames(directory: str | Path | None) -> list[bytes]:
    """Return the JPEG files in `directory`, or generated 1080p scenes, half of them iced."""
    if not directory:
        return [*get_jpegs(is_iced=True), *get_jpegs(is_iced=False)]
    paths = sorted(path for path in Path(directory).iterdir() if path.suffix.lower() in {".jpg", ".jpeg"})
    if not paths:
        raise SystemExit(f"--frames={directory} contains no JPEG file.")
    return [path.read_bytes() for path in paths]


def iter_distinct_frames(scenes: list[bytes]) -> Iterator[bytes]:
    """Cycle through `scenes`, giving each frame a random JPEG comment, which changes its cache key."""
    for scene in itertools.cycle(scenes):
        yield b"".join((scene[:2], b"\xff\xfe\x00\x12", secrets.token_bytes(16), memoryview(scene)[2:]))
