import contextlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests import images
from tests.images import compute_mean_error, encode_image, encode_png16, encode_tiff, scale_to_bit_depth
from wingice.errors import InvalidImage, InvalidInput, TooLarge
from wingice.imaging.decode import SourceImage
from wingice.imaging.files import list_images

RGB = images.make_gradient_scene()
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
FILES = {name: encode(RGB) for name, encode in images.ENCODERS.items()}


def decode(data, **options):
    image = SourceImage(data, **options)
    return image.decode_pixels(), image.caveats


@pytest.mark.parametrize("encoding", images.LOSSLESS_ENCODERS)
def test_decode_returns_exact_pixels_for_lossless_formats(encoding):
    image = SourceImage(FILES[encoding])
    assert (image.width, image.height) == (192, 128)
    assert np.array_equal(image.decode_pixels(), RGB)
    assert image.caveats == []


@pytest.mark.parametrize("encoding", images.ROTATED_ENCODERS | images.LOSSY_ENCODERS | images.GREY_ENCODERS)
def test_decode_preserves_orientation_and_colour_for_lossy_formats(encoding):
    image = SourceImage(FILES[encoding])
    assert (image.width, image.height) == (192, 128)
    assert image.decode_pixels().shape == RGB.shape
    expected = GREY[..., None] if encoding in images.GREY_ENCODERS else RGB
    assert compute_mean_error(image.decode_pixels(), expected) < 10
    assert image.caveats == []


@pytest.mark.parametrize("encoding", FILES)
def test_decode_is_never_smaller_than_requested_scale(encoding):
    height, width, _ = SourceImage(FILES[encoding]).decode_pixels(0.2).shape
    assert width >= 0.2 * 192 and height >= 0.2 * 128
    assert width / height == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize("encoding", FILES)
def test_decode_rejects_truncated_file(encoding):
    with pytest.raises(InvalidImage, match="damaged"):
        SourceImage(FILES[encoding][: len(FILES[encoding]) * 2 // 3]).decode_pixels(0.25)


@pytest.mark.parametrize("encoding", ["jpeg-exif-1", "jpeg-progressive", "png", "png-16"])
def test_decode_rejects_file_with_missing_middle(encoding):
    data = FILES[encoding]
    with pytest.raises(InvalidImage, match="damaged"):
        decode(data[: len(data) // 2] + data[len(data) * 3 // 4 :])


def test_decode_hides_colours_under_transparency():
    rgba = np.dstack([RGB, np.zeros(RGB.shape[:2], np.uint8)])
    for data in (
        encode_image(rgba),
        encode_image(rgba, "WEBP", lossless=True, exact=True),
        encode_image(rgba, "TIFF"),
        cv2.imencode(".png", scale_to_bit_depth(rgba, 16))[1].tobytes(),
    ):
        assert (decode(data)[0] == 128).all()


@pytest.mark.parametrize("encode", [encode_png16, encode_tiff])
@pytest.mark.parametrize("bit_depth", [8, 10, 12, 14])
def test_decode_infers_bit_depth_despite_hot_pixels_and_adds_caveat(encode, bit_depth):
    samples = scale_to_bit_depth(RGB, bit_depth)
    samples[5, 5:25] = 65535
    pixels, caveats = decode(encode(samples))
    assert np.array_equal(pixels[6:], RGB[6:])
    assert caveats == ["unknown_bit_depth"]
    assert decode(encode(samples), bit_depth=bit_depth)[1] == []


@pytest.mark.parametrize("significant_bits", [12, 16])
def test_decode_keeps_underexposed_png_dark_when_bit_depth_is_declared(significant_bits):
    samples = (scale_to_bit_depth(RGB, significant_bits) * 0.015).astype(np.uint16) << (16 - significant_bits)
    pixels, caveats = decode(encode_png16(samples, significant_bits))
    assert (pixels.max(), caveats) == (4, [])


@pytest.mark.parametrize(
    ("image_format", "options"),
    [("TIFF", {}), ("PNG", {}), ("WEBP", {"lossless": True}), ("AVIF", {"speed": 10, "quality": 90})],
)
def test_decode_adds_caveat_when_file_has_several_pages(image_format, options):
    second_page = Image.fromarray(255 - RGB)
    pixels, caveats = decode(
        encode_image(RGB, image_format, save_all=True, append_images=[second_page], **options)
    )
    assert compute_mean_error(pixels, RGB) < 8
    assert caveats == ["multiple_pages"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"not an image\n", "not a JPEG"),
        (b"%PDF-1.7", "not a JPEG"),
        (b"II*\0\x10\0\0\0CR\x02\0" + FILES["tiff"], "raw"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1crx isom", "raw"),
        (b"FUJIFILMCCD-RAW 0201" + FILES["jpeg-exif-1"], "raw"),
        (b"IIRO" + FILES["tiff"][4:], "raw"),
        (b"IIU\0" + FILES["tiff"][4:], "raw"),
    ],
    ids=["empty", "text", "pdf", "cr2", "cr3", "raf", "orf", "rw2"],
)
def test_source_image_rejects_other_files_with_cause(data, cause):
    with pytest.raises(InvalidImage, match=cause):
        SourceImage(data)


@pytest.mark.parametrize("size", [(40_000, 25_000), (10_000, 10_000), (9_000, 8_000), (40_000, 1)])
def test_source_image_rejects_excessive_size_from_header(size):
    with pytest.raises(TooLarge, match="64 megapixels"):
        SourceImage(images.make_png_with_declared_size(*size))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(sorted(FILES)), st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=4)
)
@pytest.mark.filterwarnings("ignore")
def test_decode_returns_declared_size_or_rejects_when_header_is_corrupt(encoding, edits):
    data = bytearray(FILES[encoding])
    for position, value in edits:
        data[position % len(data)] = value
    with contextlib.suppress(InvalidInput):
        image = SourceImage(bytes(data))
        assert image.decode_pixels().shape == (image.height, image.width, 3)


def test_list_images_sorts_naturally_and_keeps_only_undeveloped_raw_files(tmp_path):
    for name in ("f10.JPG", "f10.DNG", "F2.png", "f3.nef", ".f1.jpg", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["F2.png", "f3.nef", "f10.JPG"]
