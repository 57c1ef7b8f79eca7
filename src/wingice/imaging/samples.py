"""Conversion of decoded samples of any bit depth to 8-bit RGB."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.domain.assessment import Reason
from wingice.errors import InvalidImage

Pixels = NDArray[np.uint8]
type Samples = NDArray[Any]  # [height, width, 1 or 3]

BACKDROP_LEVEL = 128  # behind transparency: white would resemble ice, and black a de-icing boot

_BIT_DEPTHS = (8, 10, 12, 14, 16, 24, 32)
_OUTLIER_PERCENT = 0.5  # covers hot pixels and a defective column
_PERCENTILE_PIXEL_COUNT = 250_000
_NORMALIZED_RANGE = (-0.05, 1.05)  # resampling overshoots [0, 1]
# On an absolute scale, -40 C is 77% of +30 C. Visible light has far more contrast than that.
_MIN_RADIOMETRIC_RATIO = 0.75


class DecodedImage(NamedTuple):
    pixels: Pixels
    caveats: list[Reason]


def convert_samples(
    samples: Samples, white_level: float | None, alpha: Samples | None = None, is_premultiplied: bool = False
) -> DecodedImage:
    """Scale `samples` so that `white_level` becomes 255, and composite them over grey.

    If `white_level` is None it is inferred. Cameras store 10, 12 or 14 bits in 16, and such a file cannot
    be told from an underexposed 16-bit one, so an inferred level adds the caveat `unknown_bit_depth`.
    """
    caveats: list[Reason] = []
    if samples.dtype != np.uint8:
        low, high = _compute_range(samples)
        if white_level is None:
            white_level, is_certain = _infer_white_level(samples, low, high)
            caveats = [] if is_certain else ["unknown_bit_depth"]
        if samples.shape[2] == 1 and _MIN_RADIOMETRIC_RATIO * high < low < high < 0.9 * white_level:
            raise _make_thermal_error(samples, low, high)
    pixels = _scale_to_uint8(samples, white_level or 255)
    if pixels.ndim == 2:
        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
    if alpha is not None:
        opaque_level = 1 if alpha.dtype.kind in "bf" else _round_up_to_white_level(alpha.max())
        opacity = cv2.cvtColor(_scale_to_uint8(alpha, opaque_level), cv2.COLOR_GRAY2RGB)
        foreground = pixels if is_premultiplied else cv2.multiply(pixels, opacity, scale=1 / 255)
        backdrop = cv2.convertScaleAbs(cv2.bitwise_not(opacity), alpha=BACKDROP_LEVEL / 255)
        pixels = np.asarray(cv2.add(foreground, backdrop), np.uint8)
    return DecodedImage(pixels, caveats)


def _compute_range(samples: Samples) -> tuple[float, float]:
    """Return the lowest and highest sample values, ignoring outliers."""
    stride = math.isqrt(samples.shape[0] * samples.shape[1] // _PERCENTILE_PIXEL_COUNT) | 1
    values = samples[::stride, ::stride].astype(np.float32).ravel()
    values = values[np.isfinite(values)]
    if not values.size:
        raise InvalidImage("The image has no finite floating-point sample.")
    low, high = np.percentile(values, (_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT), method="nearest")
    return float(low), float(high)


def _infer_white_level(samples: Samples, low: float, high: float) -> tuple[float, bool]:
    """Return the white level, and whether it is certain."""
    is_float = samples.dtype.kind == "f"
    if is_float and _NORMALIZED_RANGE[0] <= low and high <= _NORMALIZED_RANGE[1]:
        return 1, True
    # Editors keep the integer scale when they convert to floating point. Temperatures are fractional.
    if low < 0 or (is_float and not (np.nan_to_num(samples[::7, ::7]) % 1 == 0).all()):
        raise _make_thermal_error(samples, low, high)
    white_level = _round_up_to_white_level(high)
    return white_level, not is_float and white_level == np.iinfo(samples.dtype).max


def _round_up_to_white_level(value: float) -> float:
    return float(next((2**bits - 1 for bits in _BIT_DEPTHS if value < 2**bits), value))


def _scale_to_uint8(samples: Samples, white_level: float) -> Pixels:
    if samples.dtype not in (np.uint8, np.uint16):
        # NaN marks missing data, so it is treated as transparent.
        samples = np.nan_to_num(samples.astype(np.float32), copy=False, nan=white_level / 2)
        np.clip(samples, 0, white_level, out=samples)
    return np.asarray(cv2.convertScaleAbs(samples, alpha=255 / white_level), np.uint8).reshape(
        samples.shape if samples.shape[2:] == (3,) else samples.shape[:2]
    )


def _make_thermal_error(samples: Samples, low: float, high: float) -> InvalidImage:
    return InvalidImage(
        f"The image's {samples.dtype.name} samples range from {low:.5g} to {high:.5g}, which indicates "
        "temperature or other measurement data, not brightness from 0. Thermal images are not supported: "
        "use a visible-light image with integer samples, or floating-point samples in [0, 1]."
    )
