"""Samples from a directory of frames, timed by a frame rate, their EXIF data or their names."""

import hashlib
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from wingice.errors import InvalidInput
from wingice.imaging.files import list_images, read_image
from wingice.video.frame_times import parse_frame_numbers, read_timestamps_s
from wingice.video.source import Sample, compute_next_due_s

_DCF_DIRECTORY = re.compile(r"[1-9][0-9]{2}[A-Z_][A-Z0-9_]{4}")  # a camera continues 100CANON in 101CANON
_MAX_GAP_RATIO = 30  # to the median interval between frames


class FrameDirectory:
    """Modification times are never used, because copying changes them."""

    def __init__(
        self,
        directory: Path,
        fps: float | None = None,
        output_directory: Path | None = None,
        bit_depth: int | None = None,
    ) -> None:
        self._bit_depth = bit_depth
        self.warnings: list[str] = []
        paths = _list_frames(directory, output_directory)
        if numbers := parse_frame_numbers(paths):
            paths = [path for _, path in sorted(zip(numbers, paths, strict=True))]
            numbers.sort()
        times_s = self._compute_times_s(paths, numbers, fps) if fps else read_timestamps_s(paths)
        self.has_timestamps = times_s is not None
        if times_s is None:
            self.warnings.append(
                "The frames have no timestamps, so each was analysed and time_s is empty. "
                "Pass their rate as --fps."
            )
        elif numbers and times_s != sorted(times_s):
            self.warnings.append(
                "The frames' timestamps and numbers give different orders, and the timestamps were used. "
                "If the camera's clock was changed during the run, pass --fps."
            )
        self._frames = sorted(zip(times_s or range(len(paths)), paths, strict=True), key=lambda pair: pair[0])
        self.duration_s: float | None = self._frames[-1][0]
        if times_s or numbers:
            self._warn_of_gap(sorted(times_s or numbers or []))

    def compute_fingerprint(self) -> str:
        listing = [(time_s, path.name, path.stat().st_size) for time_s, path in self._frames]
        return hashlib.sha256(ascii(listing).encode() + self._frames[-1][1].read_bytes()).hexdigest()

    def iter_samples(self, every_s: float, after_s: float | None = None) -> Iterator[Sample]:
        every_s = every_s if self.has_timestamps else 1
        due_s, errors = compute_next_due_s(after_s, every_s), []
        for exact_time_s, path in self._frames:
            if (time_s := round(exact_time_s, 6)) < due_s:
                continue
            try:
                image = read_image(path, self._bit_depth)
            except InvalidInput as error:
                errors.append(error)
                self.warnings.append(f"A frame was skipped. {error}")
                continue
            yield Sample(time_s, image, path.name)
            due_s = compute_next_due_s(time_s, every_s)
        if len(errors) == len(self._frames):
            raise InvalidInput(f"No frame can be read. {errors[0]}")

    def _compute_times_s(self, paths: list[Path], numbers: list[int] | None, fps: float) -> list[float]:
        if numbers and len(set(numbers)) < len(paths):
            raise InvalidInput(f"Two images in {paths[0].parent} have the same frame number.")
        if not numbers and len(paths) > 1:
            self.warnings.append(
                f"The names, from {paths[0].name} to {paths[-1].name}, differ in more than a frame number. "
                "The images were treated as consecutive frames."
            )
        return [number / fps for number in numbers or range(len(paths))]

    def _warn_of_gap(self, positions: Sequence[float]) -> None:
        gaps = [later - earlier for earlier, later in itertools.pairwise(positions)]
        nonzero_gaps = [gap for gap in gaps if gap]
        if nonzero_gaps and (ratio := max(gaps) / statistics.median_low(nonzero_gaps)) > _MAX_GAP_RATIO:
            index = gaps.index(max(gaps))
            before, after = (path.name for _, path in self._frames[index : index + 2])
            self.warnings.append(
                f"The gap between {before} and {after} is {ratio:.0f} times the usual interval. "
                "If the camera's counter or clock was reset there, rename the frames and pass --fps."
            )


def _list_frames(directory: Path, output_directory: Path | None) -> list[Path]:
    paths = list_images(directory)
    if output_directory is not None and output_directory.resolve().is_relative_to(directory.resolve()):
        excluded = directory / output_directory.resolve().relative_to(directory.resolve())
        paths = [path for path in paths if not path.is_relative_to(excluded)]
    if not paths:
        raise InvalidInput(f"The results would be mixed with the frames in {directory}. Pass another --out.")
    paths = [path for path in paths if path.parent == directory] or paths
    parents = sorted({path.parent for path in paths})
    if len(parents) > 1 and not all(_DCF_DIRECTORY.fullmatch(parent.name) for parent in parents):
        raise InvalidInput(
            f"{directory} has images in several directories, such as {parents[0]} and {parents[1]}. "
            "Pass the one that contains the run."
        )
    return paths
