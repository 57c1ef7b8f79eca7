import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.images import (
    compute_mean_error,
    encode_image,
    encode_tiff,
    make_gradient_scene,
    scale_to_bit_depth,
)
from wingice.errors import InvalidImage
from wingice.imaging.decode import SourceImage

RGB = make_gradient_scene()
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
RGB16 = scale_to_bit_depth(RGB, 16)
INFRARED = scale_to_bit_depth(255 - GREY, 16)
THUMBNAIL = RGB[::8, ::8]


def decode(data):
    image = SourceImage(data)
    return image.decode_pixels(), image.caveats


def encode_pages(*pages):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


EXACT_FILES = {
    "infrared-band": encode_tiff(np.dstack([RGB16, INFRARED]), photometric="rgb", extrasamples=[0]),
    "two-extra-bands": encode_tiff(np.dstack([RGB, GREY, GREY]), photometric="rgb", extrasamples=[0, 0]),
    "infrared-then-alpha": encode_tiff(
        np.dstack([RGB16, INFRARED, INFRARED | 65535]), photometric="rgb", extrasamples=[0, 2]
    ),
    "planar": encode_tiff(np.moveaxis(RGB16, 2, 0), photometric="rgb", planarconfig="separate"),
    "tiled-big-endian-bigtiff": encode_tiff(RGB16, tile=(64, 64), byteorder=">", bigtiff=True),
    "deflate-predictor": encode_tiff(RGB16, compression="zlib", predictor=True),
    "packed-12": encode_tiff(scale_to_bit_depth(RGB, 12), bitspersample=12),
    "float-normalized": encode_tiff((RGB / 255).astype(np.float32), photometric="rgb"),
    "half-float": encode_tiff((RGB / 255).astype(np.float16), photometric="rgb"),
    "cmyk": encode_image(RGB, "TIFF", "CMYK"),
    "pyramid": encode_pages((RGB, {}), (RGB[::2, ::2], {"subfiletype": 1})),
    "thumbnail-first": encode_pages((THUMBNAIL, {"subfiletype": 1}), (RGB, {})),
    "untagged-thumbnail-first": encode_pages((THUMBNAIL, {}), (RGB, {})),
    "image-in-subifd": encode_pages((THUMBNAIL, {"subfiletype": 1, "subifds": 1}), (RGB, {})),
}


@pytest.mark.parametrize("name", EXACT_FILES)
def test_tiff_yields_full_size_visible_bands_without_caveat(name):
    pixels, caveats = decode(EXACT_FILES[name])
    np.testing.assert_array_equal(pixels, RGB)
    assert caveats == []


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (encode_tiff(65535 - scale_to_bit_depth(GREY, 16), photometric="miniswhite"), GREY[..., None]),
        (encode_tiff(np.dstack([GREY, 255 - GREY]), photometric=1, extrasamples=[0]), GREY[..., None]),
        (encode_tiff(GREY.astype(np.float32)), GREY[..., None]),
        (encode_image(GREY > 127, "TIFF", compression="group4"), 255 * (GREY[..., None] > 127)),
        (encode_image(Image.fromarray(RGB).quantize(256), "TIFF"), RGB),
        (encode_image(RGB, "TIFF", compression="jpeg", quality=95), RGB),
        (encode_tiff(RGB, compression="jpeg"), RGB),
        (encode_image(RGB, "TIFF", "YCbCr"), RGB),
        (encode_image(RGB, "TIFF", "LAB"), RGB),
    ],
    ids=["miniswhite", "extra-band", "float-255", "bilevel", "palette", "jpeg", "jpeg-ycbcr", "ycbcr", "lab"],
)
def test_tiff_follows_photometric_interpretation(data, expected):
    assert compute_mean_error(decode(data)[0], expected) < 10


@pytest.mark.parametrize(
    "temperatures",
    [
        (-14 + GREY / 255 * 12).astype(np.float32),
        (-15 + GREY / 255 * 30).astype(np.float32),
        (2 + GREY / 255 * 15).astype(np.float64),
        (255 + GREY / 255 * 20).astype(np.float32),
        (-150 + GREY / 255 * 300).astype(np.int16),
        (25500 + GREY / 255 * 2000).astype(np.uint16),
    ],
    ids=["negative-c", "mixed-c", "positive-c", "kelvin", "decicelsius", "centikelvin"],
)
def test_tiff_rejects_temperature_data(temperatures):
    with pytest.raises(InvalidImage, match="temperature"):
        decode(encode_tiff(temperatures))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode_tiff(RGB, extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "raw"),
        (encode_pages((THUMBNAIL, {"subifds": 1}), (INFRARED, {"photometric": "cfa"})), "raw"),
        (encode_tiff(THUMBNAIL, subfiletype=1), "only a thumbnail"),
        (encode_tiff(np.dstack([INFRARED] * 5), photometric=1, planarconfig="contig"), "5 bands"),
    ],
    ids=["dng", "nef", "preview", "multispectral"],
)
def test_tiff_rejects_file_without_usable_image(data, cause):
    with pytest.raises(InvalidImage, match=cause):
        decode(data)
