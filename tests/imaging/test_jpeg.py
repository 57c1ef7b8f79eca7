import re

import numpy as np
import pytest

from tests.images import encode_image, make_gradient_scene
from wingice.errors import InvalidImage
from wingice.imaging.decode import SourceImage

RANDOM = np.random.default_rng(1)
RGB = (make_gradient_scene(320, 240) * 0.9 + RANDOM.integers(0, 20, (240, 320, 1))).astype(np.uint8)
JUNK = RANDOM.integers(1, 255, 4000, np.uint8).tobytes()
FILES = {
    "baseline": encode_image(RGB, "JPEG", quality=90),
    "restart": encode_image(RGB, "JPEG", quality=90, restart_marker_rows=1),
    "progressive": encode_image(RGB, "JPEG", quality=90, progressive=True),
}


def pad_restart_markers(data, padding):
    header, marker, scan = data.partition(b"\xff\xda")
    return header + marker + re.sub(rb"\xff[\xd0-\xd7]", lambda match: padding + match[0], scan)


IRREGULARITIES = {
    "none": lambda data: data,
    "bytes-between-segments": lambda data: data.replace(b"\xff\xda", b"\0\0\xff\xda", 1),
    "unknown-jfif-version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "zero-scan-parameters": lambda data: data.replace(b"\x11\x00\x3f\x00", b"\x11\x00\x00\x00", 1),
    "zeros-before-end-marker": lambda data: data[:-2] + bytes(64) + data[-2:],
    "junk-before-end-marker": lambda data: data[:-2] + JUNK[:100] + data[-2:],
    "no-end-marker": lambda data: data[:-2],
    "trailer-replaces-end-marker": lambda data: data[:-2] + b"vendor trailer\xff\xe1\0\4" * 20,
    "trailer-after-end-marker": lambda data: data + b"a motion photo's video",
    "zero-before-restart": lambda data: pad_restart_markers(data, b"\0"),
    "zeros-before-restart": lambda data: pad_restart_markers(data, bytes(20)),
    "junk-before-restart": lambda data: pad_restart_markers(data, JUNK[:12]),
}
CORRUPTIONS = {
    "truncated": lambda data: data[: len(data) // 2] + data[-2:],
    "zero-filled": lambda data: data[: len(data) // 2] + bytes(10 * len(data)) + data[-2:],
    "text-filled": lambda data: data[: len(data) // 2] + b"vendor trailer" * len(data) + data[-2:],
    "missing-middle": lambda data: data[: len(data) // 2] + data[len(data) * 3 // 4 :],
    "inserted-junk": lambda data: data[: len(data) // 2] + JUNK + data[len(data) // 2 :],
}


@pytest.mark.parametrize("irregularity", IRREGULARITIES)
@pytest.mark.parametrize("encoding", FILES)
def test_jpeg_with_irregular_framing_decodes_to_identical_pixels(encoding, irregularity):
    data = FILES[encoding]
    for scale in (1, 0.5):
        actual = SourceImage(IRREGULARITIES[irregularity](data)).decode_pixels(scale)
        np.testing.assert_array_equal(actual, SourceImage(data).decode_pixels(scale))


@pytest.mark.parametrize("irregularity", ["none", "bytes-between-segments", "trailer-replaces-end-marker"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("encoding", ["baseline", "restart"])
def test_jpeg_with_corrupt_pixel_data_is_rejected_whatever_its_framing(encoding, corruption, irregularity):
    data = IRREGULARITIES[irregularity](CORRUPTIONS[corruption](FILES[encoding]))
    with pytest.raises(InvalidImage, match="damaged"):
        SourceImage(data).decode_pixels()


@pytest.mark.parametrize("end_offset", [0, 200])
def test_jpeg_restart_padding_does_not_hide_truncation(end_offset):
    data = pad_restart_markers(FILES["restart"], bytes(20))
    with pytest.raises(InvalidImage, match="damaged"):
        SourceImage(data[: data.rindex(b"\xff\xd2") + end_offset] + b"\xff\xd9").decode_pixels()


def test_progressive_jpeg_without_final_scan_is_rejected():
    data = FILES["progressive"]
    with pytest.raises(InvalidImage, match="final scan"):
        SourceImage(data[: data.rindex(b"\xff\xc4")]).decode_pixels()
