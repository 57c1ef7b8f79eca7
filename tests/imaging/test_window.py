import io

import numpy as np
import pytest
from PIL import Image

from tests import images
from wingice.imaging.decode import SourceImage
from wingice.imaging.encode import PackedMask, encode_png, mask_array
from wingice.imaging.window import Window

BOX = [(0.5, 0.25), (0.6, 0.25), (0.6, 0.35), (0.5, 0.35)]


@pytest.mark.parametrize("left", [0, 3, 8, 13])
def test_mask_png_decodes_exactly_in_pillow(left):
    patch = np.random.default_rng(left).random((9, 21)) > 0.5
    expected = np.zeros((20, 34), bool)
    expected[5:14, left : left + 21] = patch
    raster = PackedMask.from_patch(patch, left, 5, 34, 20).encode()
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(raster.png))), expected)
    assert np.array_equal(mask_array(raster), expected)


@pytest.mark.parametrize("rows", [1, 37])
def test_colour_png_decodes_exactly_in_pillow(rows):
    pixels = np.random.default_rng(rows).integers(0, 256, (rows, 50, 3), np.uint8)[:, ::2, ::-1]
    Image.open(io.BytesIO(encode_png(pixels))).verify()
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(encode_png(pixels)))), pixels)


@pytest.mark.parametrize("size", [(1920, 1080), (1080, 1920), (640, 480), (8000, 1000)])
def test_input_size_keeps_aspect_ratio_and_area(size):
    width, height = Window.from_region(*size).compute_input_size(448 * 252, 14)
    assert width % 14 == height % 14 == 0
    assert width / height == pytest.approx(size[0] / size[1], rel=0.1)
    assert width * height == pytest.approx(448 * 252, rel=0.1)


def test_small_region_is_read_at_its_own_resolution():
    stripes = np.zeros((2000, 3000, 3), np.uint8)
    stripes[:, ::4] = stripes[:, 1::4] = 255  # they would blur to grey if the frame were shrunk first
    image = SourceImage(images.encode_image(stripes, "JPEG", quality=95))
    window = Window.from_region(3000, 2000, BOX)
    assert window.read_pixels(image, window.compute_input_size(448 * 252, 14)).std() > 90
    assert Window.from_region(3000, 2000).read_pixels(image, (420, 280)).std() < 20


def test_upsampled_mask_fills_exactly_its_region():
    window = Window.from_region(3000, 2000, BOX)
    mask = mask_array(window.pack_mask(window.upsample_mask(np.ones((30, 40), np.float32))).encode())
    expected = np.zeros((2000, 3000), bool)
    expected[500:700, 1500:1800] = True
    assert images.compute_iou(mask, expected) > 0.98
