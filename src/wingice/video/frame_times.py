"""Capture times and frame numbers from the EXIF data and names of image files."""

import functools
import itertools
import os
import re
import statistics
from datetime import UTC, datetime
from pathlib import Path

from PIL import ExifTags, Image

from wingice.errors import InvalidInput
from wingice.imaging.decode import register_heif_opener

_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_AMOUNT = r"(?:(?P<{}>[0-9]+(?:[.,][0-9]+)?)[ _]?(?:{})[ _-]?)?"
_DURATION = re.compile(  # 12.5s, 1500ms or 1m30s; a final m may be metres
    r"(?<![0-9.,])(?=[0-9])"
    + "".join(map(_AMOUNT.format, _SECONDS_PER_UNIT, ("h", "min|m", "sec|s", "ms"), strict=True))
    + "(?<=[scn])$",
    re.IGNORECASE,
)
_DATE_AND_TIME = re.compile(
    r"(?<![0-9])(20[0-9]{2})[-_:]?([01][0-9])[-_:]?([0-3][0-9])[-_ T]?"
    r"([0-2][0-9])[-_.:h]?([0-5][0-9])[-_.:m]?([0-5][0-9])(?:[.,]([0-9]+)|[-_]?([0-9]{6}|[0-9]{3}))?(?![0-9])"
)
_UNIX_TIME = re.compile(r"(?<![0-9.])(1[3-9][0-9]{8})(?:\.([0-9]+)|((?:[0-9]{3}){0,3}))$")
_UTC_OFFSET = re.compile(r"([-+])([0-9]{2}):([0-9]{2})")
_BINARY_COUNTER_MODULI = [2**bits for bits in (8, 12, 15, 16, 24, 32)]
_MIN_ROLLOVER_GAP_RATIO = 10


def read_timestamps_s(paths: list[Path]) -> list[float] | None:
    """Return each frame's time into the run, from EXIF or else from its name. None if neither has one."""
    prefix = os.path.commonprefix([path.stem for path in paths]) if paths[1:] else ""  # noqa: RUF071
    parse_name = functools.partial(_parse_name_time_s, prefix_length=len(prefix.rstrip("0123456789.,")))
    for read_time_s in (_read_exif_time_s, parse_name):
        if read_time_s(paths[0]) is None and read_time_s(paths[-1]) is None:
            continue
        times_s = [read_time_s(path) for path in paths]
        known_s = [time_s for time_s in times_s if time_s is not None]
        if len(known_s) > 1 and len(set(known_s)) == 1:  # every frame carries the run's start time
            continue
        if None in times_s:
            raise InvalidInput(
                f"{paths[times_s.index(None)]} has no timestamp, though other frames do. "
                "Remove it, or pass --fps."
            )
        origin_s = min(known_s) if min(known_s) > 1e8 else 0  # dates, or times into the run
        return [time_s - origin_s for time_s in known_s]
    return None


def parse_frame_numbers(paths: list[Path]) -> list[int] | None:
    """Return each frame's number from 0, keeping gaps. None unless the names differ only in one counter."""
    fields = [re.split(r"([0-9]+)", path.stem.lower()) for path in paths]
    varying = [column for column in itertools.zip_longest(*fields, fillvalue="") if len(set(column)) > 1]
    if len(varying) != 1 or not all(map(str.isdecimal, varying[0])) or _parse_name_time_s(paths[-1]):
        return None
    numbers = _unwrap_counter([int(digits) for digits in varying[0]])
    first = min(numbers)
    return [number - first for number in numbers]


def _unwrap_counter(numbers: list[int]) -> list[int]:
    """Undo a rollover, such as 9999 to 0001: one gap is far wider than the others and than the wrap."""
    ordered = sorted(set(numbers))
    if len(ordered) < 2:
        return numbers
    *other_gaps, (gap, last_wrapped) = sorted((high - low, low) for low, high in itertools.pairwise(ordered))
    decimal_modulus = 10 ** len(str(ordered[-1]))
    modulus = min(each for each in [decimal_modulus, *_BINARY_COUNTER_MODULI] if each > ordered[-1])
    if modulus == decimal_modulus and ordered[0] > 0:  # cameras' file counters skip zero
        modulus -= 1
    wrap_gap = ordered[0] + modulus - ordered[-1]
    usual_gap = statistics.median(size for size, _ in other_gaps) if other_gaps else 1
    is_rollover = gap > _MIN_ROLLOVER_GAP_RATIO * max(wrap_gap, usual_gap) and wrap_gap <= 20 * usual_gap
    return [number + modulus * (is_rollover and number <= last_wrapped) for number in numbers]


def _parse_name_time_s(path: Path, prefix_length: int = 0) -> float | None:
    """The first `prefix_length` characters, such as chord_1m_, are common to all names and not a duration."""
    match, date = _DURATION.search(path.stem, prefix_length), _DATE_AND_TIME.search(path.stem)
    if match and not (date and date.end() > match.start()):  # 2026-01-31_12h00m03s is a time of day
        amounts = match.groupdict("0").items()
        return sum(float(amount.replace(",", ".")) * _SECONDS_PER_UNIT[unit] for unit, amount in amounts)
    if match := _UNIX_TIME.search(path.stem):
        return float(f"{match[1]}.{match[2] or match[3]}")
    return _parse_date_s(path.stem)


def _read_exif_time_s(path: Path) -> float | None:
    if path.suffix.lower() in {".heic", ".heif", ".hif"}:
        register_heif_opener()
    try:
        with Image.open(path) as image:
            exif = image.getexif() if image.format == "TIFF" else Image.Image.getexif(image)
            tags = exif.get_ifd(ExifTags.IFD.Exif)
    except Exception:  # a damaged file fails in many ways, and is reported when it is decoded
        return None
    fraction = str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")).strip("\0 ") or 0
    time_s = _parse_date_s(f"{tags.get(ExifTags.Base.DateTimeOriginal)}.{fraction}")
    if time_s is not None and (offset := _UTC_OFFSET.match(str(tags.get(ExifTags.Base.OffsetTimeOriginal)))):
        time_s -= int(f"{offset[1]}1") * (3600 * int(offset[2]) + 60 * int(offset[3]))
    return time_s


def _parse_date_s(text: str) -> float | None:
    if not (match := _DATE_AND_TIME.search(text)):
        return None
    try:
        moment = datetime.strptime("".join(match.groups()[:6]), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None
    return moment.timestamp() + float(f"0.{match[7] or match[8] or 0}")
