"""PNG encoding of masks and images."""

import functools
import itertools
import struct
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import pybase64
from isal import isal_zlib
from numpy.typing import NDArray

from wingice.domain.assessment import Raster
from wingice.domain.limits import MAX_IMAGE_BYTES
from wingice.errors import InvalidImage
from wingice.imaging.decode import Pixels

type Mask = NDArray[np.bool_]

_GREYSCALE, _TRUECOLOUR = 0, 2  # PNG colour types
_FILTER_UP = 2  # PNG filter type: each row minus the row above


@dataclass(frozen=True)
class PackedMask:
    """A mask with eight pixels per byte, most significant bit first, as a 1-bit PNG stores them."""

    rows: NDArray[np.uint8]
    width: int
    pixel_count: int  # of set pixels

    @classmethod
    def from_patch(cls, patch: Mask, left: int, top: int, width: int, height: int) -> Self:
        """Return a mask of `width` by `height` that is blank except for `patch` at (`left`, `top`)."""
        packed = np.packbits(np.pad(patch, ((0, 0), (left % 8, 0))) if left % 8 else patch, axis=1)
        rows = np.zeros((height, (width + 7) // 8), np.uint8)
        rows[top : top + packed.shape[0], left // 8 : left // 8 + packed.shape[1]] = packed
        return cls(rows, width, int(np.count_nonzero(patch)))

    def unpack(self) -> Mask:
        return np.unpackbits(self.rows, axis=1, count=self.width).view(np.bool_)

    def encode(self) -> Raster:
        scanlines = np.zeros((len(self.rows), 1 + self.rows.shape[1]), np.uint8)
        scanlines[:, 1:] = self.rows
        png = _write_png(scanlines, self.width, 1, _GREYSCALE)
        return Raster(width=self.width, height=len(self.rows), png_base64=pybase64.b64encode_as_string(png))


@functools.lru_cache(maxsize=16)
def get_blank_raster(width: int, height: int) -> Raster:
    return PackedMask.from_patch(np.zeros((1, 1), np.bool_), 0, 0, width, height).encode()


def encode_png(pixels: Pixels) -> bytes:
    """Encode an RGB image."""
    height, width, _ = pixels.shape
    rows, scanlines = pixels.reshape(height, 3 * width), np.empty((height, 1 + 3 * width), np.uint8)
    scanlines[:, 0], scanlines[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=scanlines[1:, 1:])
    return _write_png(scanlines, width, 8, _TRUECOLOUR)


def encode_lossless(pixels: Pixels) -> bytes:
    """Encode an RGB array as BMP, which costs only a copy, or as PNG if BMP would be too large."""
    is_array = isinstance(pixels, np.ndarray)
    if not is_array or pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        actual = f"a {pixels.dtype} array of shape {pixels.shape}" if is_array else type(pixels).__name__
        raise InvalidImage(
            f"image is {actual}. Pass a path, a file's bytes, or a uint8 RGB array of shape (height, width, 3)."
        )
    if pixels.nbytes > MAX_IMAGE_BYTES // 4:
        return encode_png(pixels)
    return cv2.imencode(".bmp", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def make_probe_image() -> bytes:
    """Return a grey 16:9 PNG for warm-up and readiness predictions."""
    return encode_png(np.full((90, 160, 3), 128, np.uint8))


def encode_image_raster(pixels: Pixels) -> Raster:
    height, width = pixels.shape[:2]
    return Raster(width=width, height=height, png_base64=pybase64.b64encode_as_string(encode_png(pixels)))


def mask_array(raster: Raster) -> Mask:
    """Decode a mask from a response as a boolean array."""
    return np.asarray(cv2.imdecode(np.frombuffer(raster.png, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0


def _write_png(scanlines: Pixels, width: int, bit_depth: int, colour_type: int) -> bytes:
    """Each scanline starts with its filter type. OpenCV and Pillow take at least four times as long."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, len(scanlines), bit_depth, colour_type, 0, 0, 0),
        b"IDAT" + isal_zlib.compress(scanlines.data, 1),
        b"IEND",
    )
    framed = (
        (struct.pack(">I", len(chunk) - 4), chunk, struct.pack(">I", isal_zlib.crc32(chunk)))
        for chunk in chunks
    )
    return b"".join(itertools.chain([b"\x89PNG\r\n\x1a\n"], *framed))
