"""Changes of colour, tone and content that give other views of one labelled image."""

import cv2
import numpy as np
from numpy.typing import NDArray

from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED
from wingice.imaging.decode import Pixels
from wingice.imaging.encode import Mask
from wingice.imaging.window import resize_image
from wingice_training.labels import OCCLUDED
from wingice_training.views import choose_pixel


def convert_to_grey(rgb: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), np.uint8)


def colourise(rgb: Pixels, labels: Pixels, rng: np.random.Generator) -> Pixels:
    """Tint a black-and-white scan, so that grey does not predict ice. Ice stays pale."""
    palette = np.tile(rng.normal(0, rng.choice([0.05, 0.3]), 3), (256, 1))
    palette[BACKGROUND], palette[ICE] = rng.normal(0, 0.25, 3), rng.normal(0, 0.02, 3)
    tint = cv2.GaussianBlur(palette.astype(np.float32)[labels[::4, ::4]], (0, 0), rng.uniform(0.7, 4))
    tint = tint + cv2.resize(rng.normal(0, 0.05, (3, 4, 3)).astype(np.float32), tint.shape[1::-1])
    tint = cv2.resize(tint - tint.mean(axis=2, keepdims=True), labels.shape[::-1])
    grey = rgb.astype(np.float32)
    return np.asarray(cv2.convertScaleAbs(grey + tint * np.minimum(grey, 1.5 * (270 - grey))), np.uint8)


def apply_tone_curve(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Apply a random exposure and gamma and, half the time, remove the raised black level of a scan."""
    black = np.percentile(rgb[::8, ::8], 1) * rng.uniform(0.3, 1) * (rng.random() < 0.5)
    levels = np.clip((np.arange(256) - black) / (255 - black), 0, 1) ** np.exp(rng.normal(0, 0.22))
    # The gain stops short of clipping, which would erase white ice that is still labelled.
    gain = min(np.exp(rng.normal(0, 0.18)), 1 / max(levels[int(np.percentile(rgb[::8, ::8], 90))], 0.1))
    curve = np.clip(255 * levels * gain, 0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(rgb, curve), np.uint8)


def reduce_resolution(rgb: Pixels, factor: float) -> Pixels:
    """Downsample by `factor` and upsample again, as happens to a small image."""
    height, width = rgb.shape[:2]
    return resize_image(resize_image(rgb, (round(width / factor), round(height / factor))), (width, height))


def paste_clutter(rgb: Pixels, surface: Mask, donor: Pixels, rng: np.random.Generator) -> tuple[Pixels, Mask]:
    """Paste strips of the donor's most detailed parts on `surface`; also return the pixels that they cover."""
    covered = np.zeros(surface.shape, np.uint8)
    detail = cv2.blur(np.abs(cv2.Laplacian(donor[::4, ::4, 1], cv2.CV_32F)), (7, 7)).astype(float) ** 3 + 1e-6
    if np.ptp(rgb[::8, ::8], axis=2).mean() < 2:
        donor = convert_to_grey(donor)
    for _ in range(rng.integers(2, 6) if surface[::4, ::4].any() else 0):
        source = 4 * np.array(
            np.unravel_index(rng.choice(detail.size, p=detail.ravel() / detail.sum()), detail.shape)
        )
        target = np.array(choose_pixel(surface, rng))
        matrix = cv2.getRotationMatrix2D(source[::-1].tolist(), rng.uniform(0, 360), rng.uniform(0.6, 1.3))
        matrix[:, 2] += (target - source)[::-1]
        warped = cv2.warpAffine(donor, matrix, surface.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        strip, axes = np.zeros_like(covered), [int(rng.uniform(30, 150)), int(rng.uniform(8, 45))]
        cv2.ellipse(strip, target[::-1].tolist(), axes, rng.uniform(0, 180), 0, 360, 1, -1)
        alpha = cv2.GaussianBlur((strip * surface).astype(np.float32), (0, 0), rng.uniform(0.7, 4))
        rgb = np.asarray(cv2.blendLinear(warped, rgb, alpha, 1 - alpha), np.uint8)
        covered |= strip * surface
    return rgb, covered > 0


def crop_randomly(rgb: Pixels, size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    """Return a random crop of the image at `size`."""
    available, shape = np.array(rgb.shape[:2]), np.array(size[::-1])
    height, width = crop_shape = (shape * min(available / shape) * min(rng.uniform(0.35, 1.2), 1)).astype(int)
    top, left = rng.integers(available - crop_shape + 1)
    return resize_image(rgb[top : top + height, left : left + width], size)


def add_texture(rgb: Pixels, mask: Mask, donor: Pixels, strength: float) -> Pixels:
    """Add the donor's fine detail, faintly, inside `mask`."""
    grey = donor[..., 1].astype(np.float32)
    detail = (grey - cv2.blur(grey, (41, 41))) * mask * np.float32(strength)
    return np.asarray(cv2.add(rgb, cv2.merge([detail] * 3), dtype=cv2.CV_8U), np.uint8)


_OCCLUDER_COLOURS = (
    (12, 12, 14),
    (70, 70, 75),
    (205, 210, 220),
    (150, 155, 160),
    (170, 105, 85),
    (90, 45, 35),
    (150, 130, 60),
)


def occlude_lens(rgb: Pixels, labels: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Draw something too near to focus on over part of the lens: a glove, a finger, snow, slush or fluid."""
    size = labels.shape[::-1]

    def sample_smooth_noise(cells: int) -> NDArray[np.float32]:
        noise = rng.standard_normal((cells, cells), np.float32)
        return np.asarray(cv2.resize(noise, (64, 64), interpolation=cv2.INTER_CUBIC), np.float32)

    field = sample_smooth_noise(2) * rng.uniform(0, 2) + sample_smooth_noise(
        int(rng.integers(3, 7))
    ) * rng.uniform(0.1, 1)
    inside = (field > np.quantile(field, rng.uniform(0.15, 0.9))).astype(np.float32)
    alpha = cv2.resize(cv2.GaussianBlur(inside, (0, 0), rng.uniform(0.6, 3)), size)
    colour = np.multiply(
        _OCCLUDER_COLOURS[rng.integers(len(_OCCLUDER_COLOURS))],
        np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.03, 3)),
    )
    cover = colour * np.exp(sample_smooth_noise(int(rng.integers(3, 12))) * rng.uniform(0, 0.15))[..., None]
    behind = cv2.GaussianBlur(resize_image(rgb, (64, 64)), (0, 0), rng.uniform(2.5, 6))
    cover += (behind - cover) * rng.choice([0, rng.uniform(0, 0.9)])
    front = np.asarray(cv2.resize(cv2.convertScaleAbs(cover), size), np.uint8)
    blended = np.asarray(cv2.blendLinear(front, rgb, alpha, 1 - alpha), np.uint8)
    labels = np.where((alpha > 0.4) & (labels != BACKGROUND), np.uint8(UNLABELLED), labels)
    return blended, np.where(alpha > 0.7, np.uint8(OCCLUDED), labels)


def project_panorama(
    panorama: NDArray[np.float32], size: tuple[int, int], rng: np.random.Generator
) -> Pixels:
    """Return a random camera's view from the centre of an equirectangular panorama of radiance."""
    width, height = size
    focal_px, pitch = max(size) * rng.uniform(0.45, 1.4), rng.normal(0, 0.45)
    right, up = np.meshgrid(np.arange(width) - width / 2, height / 2 - np.arange(height))
    forward, up = focal_px * np.cos(pitch) - up * np.sin(pitch), focal_px * np.sin(pitch) + up * np.cos(pitch)
    column = (np.arctan2(right, forward) / (2 * np.pi) + rng.random()) % 1 * panorama.shape[1]
    row = (0.5 - np.arctan2(up, np.hypot(right, forward)) / np.pi) * (panorama.shape[0] - 1)
    radiance = cv2.remap(
        panorama,
        column.astype(np.float32),
        row.astype(np.float32),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_WRAP,
    )
    exposed = radiance * (rng.uniform(0.25, 0.9) / (np.percentile(radiance[::8, ::8], 75) + 1e-6))
    return np.asarray(255 * (1 - np.exp(-exposed.clip(0))) ** (1 / 2.2), np.uint8)
