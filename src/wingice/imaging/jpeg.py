"""JPEG decoding that accepts irregular framing and rejects damaged pixel data.

libjpeg reports both as warnings, and only the first warning is visible. An irregular file is therefore
rewritten with standard framing, and its entropy-coded data is checked separately.
"""

import io
import re
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from wingice.imaging.samples import Pixels

_SOS, _EOI, _ADOBE_SEGMENT = 0xDA, 0xD9, 0xEE
_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAMES = {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # any marker but a restart
_RESTART_MARKER = re.compile(rb"\xff([\xd0-\xd7])")
_MAX_SEGMENT_COUNT = 2_000
_KEPT_ZERO_COUNT = 3  # a byte-stuffing zero, and the final blocks of a flat area
_ASCII_BYTES, _KEPT_ASCII_COUNT = bytes(range(128)), 48
_FILLER = b"\x5a" * 16
_MAX_SEAM_RATIO = 2.5
_SEAM_TOLERANCE = 2  # grey levels


class _Scan(NamedTuple):
    header: bytes  # the segments that precede the entropy-coded data
    intervals: list[bytes]  # entropy-coded data, split at restart markers


def decode_jpeg(data: bytes, min_width: int, min_height: int) -> Pixels:
    """Return RGB pixels of at least the given size. Raise ValueError if the pixel data is damaged."""
    try:
        return _decode(data, min_width, min_height, strict=True)
    except ValueError:
        scans = _parse_scans(data)
    normalized = _join_scans(scans)
    try:
        return _decode(normalized, min_width, min_height, strict=True)
    except ValueError as error:
        if "Could not determine subsampling" in str(error):  # valid factors that TurboJPEG has no name for
            return _decode_checked(scans, check_seams=False)
        if "extraneous bytes" not in str(error):
            raise
    # Surplus bytes are either padding, or real data that a desynchronised decoder never reached.
    intervals = [interval for scan in scans for interval in scan.intervals[:-1]]
    is_zero_padded = len(intervals) > 1 and all(interval.endswith(b"\0") for interval in intervals)
    _decode_checked(scans, check_seams=not is_zero_padded)
    return _decode(normalized, min_width, min_height, strict=False)


def _decode(data: bytes, min_width: int, min_height: int, strict: bool) -> Pixels:
    pixels: Pixels = simplejpeg.decode_jpeg(data, min_width=min_width, min_height=min_height, strict=strict)
    return pixels


def _parse_scans(data: bytes) -> list[_Scan]:
    """Return the scans without metadata, bytes between segments, or anything after the final scan."""
    scans: list[_Scan] = []
    header, position = [], 2
    is_progressive, missing_coefficient_count = False, 0
    for _ in range(_MAX_SEGMENT_COUNT):
        if not (match := _MARKER.search(data, position)) or (marker := match[0][1]) == _EOI:
            break
        position = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        segment = data[match.start() : position]
        if marker in _SEQUENTIAL_FRAMES | _PROGRESSIVE_FRAMES:
            is_progressive, missing_coefficient_count = marker in _PROGRESSIVE_FRAMES, 64 * segment[9]
        if marker != _SOS:
            is_colour_transform = marker == _ADOBE_SEGMENT and segment[15:16] in {b"\0", b"\1", b"\2"}
            if marker < 0xE0 or is_colour_transform:
                header.append(segment)
            continue
        if not is_progressive:  # some phones write zeros for these constants
            segment = segment[:-3] + b"\x00\x3f\x00"
        end = next_marker.start() if (next_marker := _MARKER.search(data, position)) else len(data)
        scans.append(_Scan(b"".join([*header, segment]), _split_intervals(data[position:end])))
        header, position = [], end
        first_coefficient, last_coefficient, approximation = segment[-3:]
        if approximation & 0x0F == 0:
            missing_coefficient_count -= segment[4] * (last_coefficient - first_coefficient + 1)
        if missing_coefficient_count <= 0:
            return scans
    raise ValueError("the file ends before its final scan")


def _split_intervals(entropy_data: bytes) -> list[bytes]:
    parts = _RESTART_MARKER.split(entropy_data)
    if any(marker[0] & 7 != index % 8 for index, marker in enumerate(parts[1::2])):
        raise ValueError("its restart markers are out of sequence")
    return [_trim_interval(interval) for interval in parts[::2]]


def _trim_interval(interval: bytes) -> bytes:
    """Remove trailing zeros and text. Both are valid entropy-coded data, so they would hide a truncation."""
    interval = interval.rstrip(b"\xff")
    interval = interval[: len(interval.rstrip(b"\0")) + _KEPT_ZERO_COUNT]
    return interval[: len(interval.rstrip(_ASCII_BYTES)) + _KEPT_ASCII_COUNT]


def _join_scans(scans: list[_Scan], filler: bytes = b"") -> bytes:
    parts = [b"\xff\xd8"]
    for scan in scans:
        parts.append(scan.header)
        for index, interval in enumerate(scan.intervals):
            parts += [bytes([0xFF, 0xD0 + (index - 1) % 8]) if index else b"", interval, filler]
    return b"".join([*parts, b"\xff\xd9"])


def _decode_checked(scans: list[_Scan], check_seams: bool) -> Pixels:
    """Decode while ignoring warnings. If every interval is complete, bytes appended to it change nothing."""
    pixels, with_filler = (
        np.asarray(Image.open(io.BytesIO(_join_scans(scans, filler)), formats=["JPEG"]).convert("RGB"))
        for filler in (b"", _FILLER)
    )
    if not np.array_equal(pixels, with_filler):
        raise ValueError("premature end of its pixel data")
    # Missing intervals are decoded as flat grey, without reading any data.
    if len(scans[-1].intervals) > 1 and (pixels[-4:, -8:] == 128).all():
        raise ValueError("its final restart intervals are missing")
    if check_seams and _has_seam(pixels):
        raise ValueError("its pixel data is corrupt")
    return pixels


def _has_seam(pixels: Pixels) -> bool:
    """Return whether the image changes abruptly at a block row, as it does where decoding desynchronised."""
    if len(pixels) < 16:
        return False
    differences = cv2.absdiff(pixels[1:], pixels[:-1]).reshape(len(pixels) - 1, -1)
    steps = np.asarray(cv2.reduce(differences, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)).ravel()
    boundaries = np.arange(7, len(steps) - 2, 8)
    interior_steps = (steps[boundaries - 2] + steps[boundaries + 2]) / 2
    return bool((steps[boundaries] > _MAX_SEAM_RATIO * interior_steps + _SEAM_TOLERANCE).any())
