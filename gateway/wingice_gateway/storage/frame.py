"""A camera's frame with its mask, and the preview of both that the board shows."""

from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from wingice.domain.assessment import Raster
from wingice.errors import InvalidInput
from wingice.imaging import draw
from wingice.imaging.decode import SourceImage
from wingice.imaging.window import decode_thumbnail

_PREVIEW_SIDE_PX = 960
_PREVIEW_QUALITY = 78


def decode_mask(png: bytes) -> NDArray[np.uint8]:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


@dataclass
class Frame:
    image: bytes
    mask: Raster | None = None
    iced: bool = False
    preview_jpeg: bytes | None = None

    def render_preview(self) -> bytes:
        """Return a cached JPEG with the ice marked. It is empty if the image cannot be decoded."""
        if self.preview_jpeg is None:
            try:
                self.preview_jpeg = self._encode_preview()
            except InvalidInput:  # with the model down, this is the first decode
                self.preview_jpeg = b""
        return self.preview_jpeg

    def _encode_preview(self) -> bytes:
        image = SourceImage(self.image)
        with image.get_memory_lock():
            pixels = decode_thumbnail(image, _PREVIEW_SIDE_PX)
            if self.iced and self.mask:
                # Any ice in a pixel marks it, so that a thin line survives the reduction.
                size = pixels.shape[1], pixels.shape[0]
                ice = cv2.resize(decode_mask(self.mask.png), size, interpolation=cv2.INTER_AREA) > 0
                pixels = draw.draw_overlay(pixels, ice)
        jpeg: bytes = simplejpeg.encode_jpeg(pixels, _PREVIEW_QUALITY, colorsubsampling="420")
        return jpeg
