"""Image decoding. The format is identified from the content, and a damaged file is rejected."""

import functools
import io
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from wingice.domain.assessment import Reason
from wingice.domain.limits import MAX_PIXELS, MAX_SIDE_PX, check_image_bytes
from wingice.errors import InvalidImage, TooLarge, WingiceError
from wingice.imaging.jpeg import decode_jpeg
from wingice.imaging.raw import has_raw_signature, make_raw_error
from wingice.imaging.samples import BACKDROP_LEVEL, DecodedImage, convert_samples
from wingice.imaging.samples import Pixels as Pixels

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TRANSPOSED_ORIENTATIONS = {5, 6, 7, 8}
_LARGE_PIXEL_COUNT = 16_000_000
_large_image_lock = threading.RLock()


class SourceImage:
    """An image file with a validated header. No pixel is decoded until `decode_pixels` is called.

    After decoding, `caveats` lists the reasons why the pixels cannot support the verdict `no_ice_seen`.
    """

    def __init__(self, data: bytes, bit_depth: int | None = None) -> None:
        """`bit_depth` declares how many bits of a 16-bit file's samples are significant."""
        check_image_bytes(len(data))
        if has_raw_signature(data):
            raise make_raw_error()
        self._data, self._tiff = data, None
        self._white_level: int | None = 2**bit_depth - 1 if bit_depth else None
        self.caveats: list[Reason] = []
        with _translate_decoder_errors():
            if data.startswith(_TIFF_SIGNATURES):
                from wingice.imaging.tiff import TiffImage  # tifffile is slow to import

                self._tiff = tiff = TiffImage(data)
                self.format, size, self._orientation = "TIFF", tiff.size, tiff.orientation
            else:
                image = self._open()
                self.format, size = "JPEG" if image.format == "MPO" else str(image.format), image.size
                # libheif applies the orientation itself. The base class's getexif reads only the header,
                # whereas PNG's override would decode the image.
                exif = {} if self.format == "HEIF" else Image.Image.getexif(image)
                self._orientation = exif.get(ExifTags.Base.Orientation, 1)
            if size[0] * size[1] > MAX_PIXELS or max(size) > MAX_SIDE_PX:
                raise _make_size_error(f"is {size[0]}x{size[1]}")
            if min(size) < 1:
                raise ValueError(f"its size is {size[0]}x{size[1]}")
        self._stored_size = size
        self.width, self.height = size[::-1] if self.is_transposed else size
        self.is_large = self.width * self.height > _LARGE_PIXEL_COUNT

    @property
    def is_transposed(self) -> bool:
        """Whether the EXIF orientation swaps the stored width and height."""
        return self._orientation in _TRANSPOSED_ORIENTATIONS

    def get_memory_lock(self) -> AbstractContextManager[object]:
        """Return the lock for full-size work. Large images are serialised, which bounds a server's memory."""
        return _large_image_lock if self.is_large else nullcontext()

    def decode_pixels(self, scale: float = 1.0) -> Pixels:
        """Return upright RGB pixels at `scale` of the full size, or larger where that is cheaper."""
        with self.get_memory_lock(), _translate_decoder_errors():
            if self.format == "JPEG":
                divisor = next((each for each in (8, 4, 2) if scale * each <= 1), 1)  # these have SIMD paths
                pixels = decode_jpeg(self._data, *(-(-side // divisor) for side in self._stored_size))
            elif self._tiff:
                pixels, self.caveats = self._tiff.decode(self._white_level)
            else:
                pixels, self.caveats = self._decode_with_pillow(scale)
        return self.apply_orientation(pixels)

    def apply_orientation(self, array: Pixels) -> Pixels:
        """Rotate and flip pixels or labels from the stored orientation to upright."""
        if self.is_transposed:
            array = np.asarray(cv2.transpose(array))
        for flip_code, orientations in ((1, (2, 6)), (-1, (3, 7)), (0, (4, 8))):
            if self._orientation in orientations:
                array = np.asarray(cv2.flip(array, flip_code))
        return array

    def _open(self) -> Image.Image:
        if self._data[4:8] == b"ftyp":
            register_heif_opener()
            return Image.open(io.BytesIO(self._data), formats=("AVIF", "HEIF"))
        return Image.open(io.BytesIO(self._data), formats=("JPEG", "PNG", "BMP", "WEBP"))

    def _decode_with_pillow(self, scale: float) -> DecodedImage:
        if self.format == "PNG":
            self._open().verify()  # `load` skips the checksums
        image = self._open()
        caveats: list[Reason] = ["multiple_pages"] if getattr(image, "is_animated", False) else []
        if self.format == "WEBP" and image.mode == "RGB" and not caveats:  # Pillow would hold four copies
            flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
            return DecodedImage(_decode_with_opencv(self._data, flags), [])
        if self.format == "PNG" and self._data[24] == 16:  # Pillow would keep only the high byte
            pixels, depth_caveats = _decode_png16(self._data, self._white_level)
            return DecodedImage(pixels, depth_caveats + caveats)
        if image.mode not in {"RGB", "RGBA", "L"} or "transparency" in image.info:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        # Twice the requested size leaves the final step to the same filter for every format.
        if (divisor := int(0.5 / scale)) > 1:
            size = max(image.width // divisor, 1), max(image.height // divisor, 1)
            image = image.resize(size, Image.Resampling.BOX)
        if image.mode == "RGBA":
            backdrop = Image.new("RGB", image.size, (BACKDROP_LEVEL,) * 3)
            backdrop.paste(image, mask=image)
            image = backdrop
        return DecodedImage(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), caveats)


class ArrayImage(SourceImage):
    """Decoded RGB pixels behind the `SourceImage` interface."""

    def __init__(self, rgb: Pixels, caveats: Iterable[Reason] = ()) -> None:
        self._rgb, self.format, self.is_large, self._orientation = rgb, "RGB", False, 1
        self.height, self.width = rgb.shape[:2]
        self.caveats = list(caveats)

    def decode_pixels(self, scale: float = 1.0) -> Pixels:
        return self._rgb


@functools.cache
def register_heif_opener() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _decode_with_opencv(data: bytes, flags: int) -> NDArray[Any]:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError("its pixel data cannot be decoded")
    return pixels


def _decode_png16(data: bytes, white_level: int | None) -> DecodedImage:
    samples = np.atleast_3d(_decode_with_opencv(data, cv2.IMREAD_UNCHANGED))  # grey, BGR or BGRA
    colours, alpha = samples[..., :3], samples[..., 3] if samples.shape[2] == 4 else None
    if white_level is None and (position := data.find(b"sBIT", 0, data.find(b"IDAT"))) >= 0:
        bit_depth = min(max(data[position + 4], 1), 16)
        # The standard scales samples up to 16 bits, but some cameras declare sBIT and leave them unscaled.
        probe = colours[::3, ::3]
        is_unscaled = np.mean(probe >> bit_depth > 0) < 0.005 and np.mean(probe & 1) > 0.2
        white_level = 2 ** (bit_depth if is_unscaled else 16) - 1
    pixels, caveats = convert_samples(colours, white_level, alpha)
    return DecodedImage(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels), np.uint8), caveats)


def _make_size_error(description: str) -> TooLarge:
    return TooLarge(
        f"The image {description}. The limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE_PX} pixels "
        "per side."
    )


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except WingiceError, MemoryError:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise _make_size_error("declares too many pixels") from None
    except UnidentifiedImageError:
        raise InvalidImage(
            "The file is not a JPEG, PNG, WebP, TIFF, BMP, HEIC or AVIF image, or its header is damaged."
        ) from None
    except Exception as error:  # decoders report damage with many unrelated exception types
        raise InvalidImage(f"The image is damaged or truncated: {str(error).strip().rstrip('.')}.") from None
