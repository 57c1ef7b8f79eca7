"""Encoders for every image format that cameras, phones and editors write."""

import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, PngImagePlugin

# The transposition that each EXIF orientation undoes (EXIF 2.3, table 9).
STORED_TRANSPOSITIONS = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def make_gradient_scene(width=192, height=128):
    """Return a smooth, colourful, asymmetric image, on which any rotation or channel swap is visible."""
    coarse = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def decode_rgb(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def encode_image(pixels, image_format="PNG", mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, image_format, **options)
    return file.getvalue()


def encode_with_orientation(rgb, orientation, image_format, **options):
    image, exif = Image.fromarray(rgb), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image if orientation == 1 else image.transpose(STORED_TRANSPOSITIONS[orientation])
    if image_format == "HEIC":
        return encode_heic(np.asarray(stored), exif=exif.tobytes())
    return encode_image(stored, image_format, exif=exif.tobytes(), **options)


def scale_to_bit_depth(pixels, bit_depth):
    return np.round(pixels / 255 * (2**bit_depth - 1)).astype(np.uint16)


def encode_png16(samples, significant_bits=None):
    data = cv2.imencode(".png", samples[..., ::-1] if samples.ndim == 3 else samples)[1].tobytes()
    if significant_bits is None:
        return data
    PngImagePlugin.putchunk(
        chunk := io.BytesIO(), b"sBIT", bytes([significant_bits] * (samples.ndim * 2 - 3))
    )
    return data[:33] + chunk.getvalue() + data[33:]


def encode_tiff(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def encode_heic(rgb, **options):
    file = io.BytesIO()
    image = pillow_heif.from_bytes("RGB", rgb.shape[1::-1], rgb.tobytes())
    image.save(file, quality=80, enc_params={"preset": "ultrafast"}, **options)
    return file.getvalue()


def encode_mpo(rgb):
    return encode_image(rgb, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (64, 48))])


LOSSLESS_ENCODERS = {
    "png": encode_image,
    "png-alpha": lambda rgb: encode_image(rgb, mode="RGBA"),
    "png-16": lambda rgb: encode_png16(scale_to_bit_depth(rgb, 16)),
    "png-12-in-16": lambda rgb: encode_png16(scale_to_bit_depth(rgb, 12), 12),
    "png-10-in-16": lambda rgb: encode_png16(scale_to_bit_depth(rgb, 10), 10),
    "png-rotated": lambda rgb: encode_with_orientation(rgb, 6, "PNG"),
    "tiff": lambda rgb: encode_image(rgb, "TIFF", compression="tiff_lzw"),
    "tiff-12-in-16": lambda rgb: encode_tiff(
        scale_to_bit_depth(rgb, 12), compression="lzw", extratags=[(281, "H", 3, [4095] * 3)]
    ),
    "tiff-rotated": lambda rgb: encode_with_orientation(rgb, 6, "TIFF"),
    "bmp": lambda rgb: encode_image(rgb, "BMP"),
    "webp-lossless": lambda rgb: encode_image(rgb, "WEBP", lossless=True, method=0),
    "webp-rotated": lambda rgb: encode_with_orientation(rgb, 8, "WEBP", lossless=True, method=0),
}
ROTATED_ENCODERS = {
    f"jpeg-exif-{n}": lambda rgb, n=n: encode_with_orientation(rgb, n, "JPEG", quality=97)
    for n in STORED_TRANSPOSITIONS
}
LOSSY_ENCODERS = {
    "jpeg-progressive": lambda rgb: encode_image(rgb, "JPEG", quality=95, progressive=True),
    "jpeg-cmyk": lambda rgb: encode_image(rgb, "JPEG", "CMYK", quality=95),
    "mpo": encode_mpo,
    "png-palette": lambda rgb: encode_image(Image.fromarray(rgb).quantize(256)),
    "webp": lambda rgb: encode_image(rgb, "WEBP", quality=95),
    "heic": encode_heic,
    "heic-rotated": lambda rgb: encode_with_orientation(rgb, 6, "HEIC"),
    "avif": lambda rgb: encode_image(rgb, "AVIF", quality=90, speed=10),
    "avif-rotated": lambda rgb: encode_with_orientation(rgb, 6, "AVIF", quality=90, speed=10),
}
GREY_ENCODERS = {
    "jpeg-grey": lambda rgb: encode_image(rgb, "JPEG", "L", quality=95),
    "png-grey-alpha": lambda rgb: encode_image(rgb, mode="LA"),
    "png-grey-12-in-16": lambda rgb: encode_png16(
        scale_to_bit_depth(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 12), 12
    ),
}
ENCODERS = LOSSLESS_ENCODERS | ROTATED_ENCODERS | LOSSY_ENCODERS | GREY_ENCODERS


def make_png_with_declared_size(width, height):
    """Return a PNG of about 100 bytes whose header declares the given size."""
    small = encode_image(np.zeros((1, 1, 3), np.uint8))
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def compute_mean_error(actual, expected):
    return np.abs(actual.astype(int) - expected).mean()
