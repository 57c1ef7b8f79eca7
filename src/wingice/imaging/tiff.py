"""TIFF decoding that follows the tags: subfile types, extra samples, sample format and bit depth."""

import io
import itertools
import math

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from wingice.domain.limits import MAX_PIXELS
from wingice.errors import InvalidImage, TooLarge
from wingice.imaging.raw import make_raw_error
from wingice.imaging.samples import DecodedImage, Samples, convert_samples

_MAX_INSPECTED_PAGES = 16
_MAX_DECODED_BYTES = 8 * MAX_PIXELS  # four 16-bit samples per pixel
_MAX_THUMBNAIL_SIDE_PX = 256
_GREY_PHOTOMETRICS = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE}
_RAW_PHOTOMETRICS = {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW}
# imagecodecs has dozens of decoders. Untrusted files reach only those that cameras and editors use.
_COMPRESSIONS = {
    COMPRESSION[name]
    for name in (
        *("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "JPEG"),
        *("ZSTD", "LZMA", "WEBP", "CCITTRLE", "CCITTFAX3", "CCITTFAX4"),
    )
}


class TiffImage:
    """The first full-resolution page of a TIFF. The constructor reads only the tags."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        file = tifffile.TiffFile(io.BytesIO(data))
        top_level_pages = [page.aspage() for page in itertools.islice(file.pages, _MAX_INSPECTED_PAGES)]
        pages = top_level_pages + [
            child.aspage()
            for page in top_level_pages
            for child in itertools.islice(page.pages or (), _MAX_INSPECTED_PAGES)
        ]
        if any(page.is_dng or page.photometric in _RAW_PHOTOMETRICS for page in pages):
            raise make_raw_error()
        largest_side_px = max(_get_longest_side_px(page) for page in pages)
        images = [page for page in pages if not _is_auxiliary(page, largest_side_px)]
        if not images:
            raise InvalidImage(
                "The TIFF has only a thumbnail or preview, as a raw file does. Export the full-size image."
            )
        self._page = page = images[0]
        self._has_more_pages = len(images) > 1 or page.imagedepth > 1
        self.size = page.imagewidth, page.imagelength
        self.orientation = int(page.tags.valueof(ExifTags.Base.Orientation, 1))

    def decode(self, white_level: int | None) -> DecodedImage:
        """Return the pixels in stored orientation. `white_level` overrides the tags of a 16-bit file."""
        page = self._page
        self._check_page()
        samples = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # [plane, height, width, sample]
        samples = samples[0] if len(samples) == 1 else np.moveaxis(samples[..., 0], 0, 2)
        colours, colour_count = self._get_colours(samples)
        # Extra samples follow the colours. Only those tagged as alpha are transparency.
        first_extra = samples.shape[2] - len(page.extrasamples)
        alpha_types = {index: kind for index, kind in enumerate(page.extrasamples, first_extra) if kind != 0}
        alpha_index = next((index for index in alpha_types if index >= colour_count), None)
        if colour_count == 1 and samples.shape[2] - len(alpha_types) > 2:
            raise InvalidImage(
                f"The TIFF has {samples.shape[2]} bands and does not declare which are red, green and blue. "
                "Export it as RGB (PHOTOMETRIC=RGB in GDAL), or export one visible band."
            )
        pixels, caveats = convert_samples(
            colours,
            self._get_white_level(colours, white_level),
            None if alpha_index is None else samples[..., alpha_index],
            alpha_index is not None and alpha_types[alpha_index] == EXTRASAMPLE.ASSOCALPHA,
        )
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = 255 - pixels
        return DecodedImage(pixels, [*caveats, "multiple_pages"] if self._has_more_pages else caveats)

    def _check_page(self) -> None:
        page = self._page
        if page.compression not in _COMPRESSIONS:
            name = getattr(page.compression, "name", page.compression)
            raise InvalidImage(f"TIFF compression {name} is not supported. Save it with LZW or Deflate.")
        tile_bytes = math.prod(page.chunks) * math.ceil(page.bitspersample / 8)
        if (size := max(page.nbytes, tile_bytes)) > _MAX_DECODED_BYTES:
            raise TooLarge(
                f"The TIFF decodes to {size // 10**6} MB. The limit is {_MAX_DECODED_BYTES // 10**6} MB."
            )
        # tifffile would fill a missing strip with zeros.
        segments = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if len(segments) < math.prod(page.chunked) or not all(
            offset and 0 < length <= len(self._data) - offset for offset, length in segments
        ):
            raise ValueError("a strip or tile is missing")

    def _get_colours(self, samples: Samples) -> tuple[Samples, int]:
        """Return grey or RGB samples, and the number of stored samples that they came from."""
        page = self._page
        is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR
        if page.photometric in _GREY_PHOTOMETRICS:
            return samples[..., :1], 1
        if page.photometric == PHOTOMETRIC.RGB or (is_ycbcr and page.compression == COMPRESSION.JPEG):
            return samples[..., :3], 3
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            return np.take(palette.astype(np.uint8), samples[..., 0], axis=0), 1
        mode = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}.get(
            PHOTOMETRIC(page.photometric)
        )
        if mode is None or samples.dtype.kind != "u" or page.bitspersample not in {8, 16}:
            name = PHOTOMETRIC(page.photometric).name
            raise InvalidImage(f"{page.bitspersample}-bit {name} TIFF is not supported. Export it as RGB.")
        count = Image.getmodebands(mode)
        channels = (samples[..., :count] >> (page.bitspersample - 8)).astype(np.uint8)
        return np.asarray(Image.frombytes(mode, self.size, channels.tobytes()).convert("RGB")), count

    def _get_white_level(self, colours: Samples, override: int | None) -> int | None:
        page = self._page
        if colours.dtype == np.uint8 and page.photometric not in {*_GREY_PHOTOMETRICS, PHOTOMETRIC.RGB}:
            return 255
        if page.bitspersample < 16:
            return None if colours.dtype.kind == "i" else int(2**page.bitspersample - 1)
        # Some writers store the image's own maximum, or the container's, which says nothing of the sensor.
        declared = np.max(page.tags.valueof("MaxSampleValue", page.tags.valueof("SMaxSampleValue", 0)))
        is_bit_depth = colours.dtype.kind == "u" and declared in {2**bits - 1 for bits in range(8, 16)}
        return override or (int(declared) if is_bit_depth else None)


def _get_longest_side_px(page: TiffPage) -> int:
    return max(page.imagewidth, page.imagelength)


def _is_auxiliary(page: TiffPage, largest_side_px: int) -> bool:
    """Return whether `page` is a thumbnail, a pyramid level or a transparency mask."""
    is_untagged_thumbnail = _get_longest_side_px(page) <= min(_MAX_THUMBNAIL_SIDE_PX, largest_side_px / 4)
    return page.is_reduced or page.is_mask or is_untagged_thumbnail
