"""Screen-space shading and labelling of ice, for both rendered and photographed wings."""

from dataclasses import dataclass

import cv2
import numpy as np

from wingice.synth.ice import LIQUIDS, Deposit
from wingice.synth.labels import ICE, UNSURE, ByteArray
from wingice.synth.lighting import Lighting
from wingice.synth.maths import (
    Array,
    blur,
    compute_gradients,
    dot,
    mix,
    normalize,
    sample_texture,
    scatter,
    shift_image,
    smoothstep,
    tone_map,
    vec,
)
from wingice.synth.noise import Noise
from wingice.synth.raster import Camera

MIN_VISIBLE_CONTRAST = 0.055
"""Minimum tone difference (0 to 1), with texture weighted 3x, for a pixel to be labelled ICE."""


@dataclass(frozen=True)
class CoatingMaps:
    """Screen-space maps of a deposit. All fields have the same height and width."""

    cover: Array
    opacity: Array
    relief_px: Array
    thickness_px: Array
    depth_m: Array
    normals: Array
    gain: Array | None = None
    """Per-pixel illumination factor that `Lighting` does not model."""


def _compute_shadows(coat: CoatingMaps, light_xy: Array, grain_px: float) -> tuple[Array, Array, Array]:
    """Return ambient occlusion, self-shadowing and the shadow cast on the skin."""
    relief = coat.relief_px
    occlusion = np.clip(1 + (relief - blur(relief, grain_px * 0.6)) * (2.2 / grain_px), 0.45, 1.12)
    dx, dy = (float(part) * grain_px * 0.45 for part in light_xy)
    self_shadow = smoothstep(shift_image(relief, dx, dy) - relief, grain_px * 0.4, grain_px * 0.05)
    standing = coat.cover * coat.opacity * np.minimum(coat.thickness_px + np.abs(relief) * 2, 3) / 3
    reach = float(np.clip(coat.thickness_px.max() * 0.4, 1.5, grain_px * 2))
    cast_shadow = blur(shift_image(standing, light_xy[0] * reach, light_xy[1] * reach), reach * 0.5)
    return occlusion, self_shadow, cast_shadow


def shade_deposit(
    radiance: Array, coat: CoatingMaps, ice: Deposit, grain_px: float, camera: Camera, lighting: Lighting
) -> Array:
    """Return `radiance` (3, height, width) with the deposit composited on it."""
    pixels = np.flatnonzero(coat.cover > 0.004)
    occlusion, self_shadow, cast_shadow = _compute_shadows(
        coat, (camera.axes @ lighting.weather.towards_key)[:2, 0], grain_px
    )
    result = radiance * (1 - 0.45 * cast_shadow)
    slope_x, slope_y, cover, opacity, thickness_px, depth_m, occlusion, self_shadow = (
        image.take(pixels)
        for image in (
            *compute_gradients(coat.relief_px),
            coat.cover,
            coat.opacity,
            coat.thickness_px,
            coat.depth_m,
            occlusion,
            self_shadow,
        )
    )
    steepness = np.sqrt(slope_x * slope_x + slope_y * slope_y)
    slope_x, slope_y = (slope / (1 + 0.4 * steepness) for slope in (slope_x, slope_y))
    right, down, _ = camera.axes[:, :, None]
    smooth, tilt = normalize(coat.normals.reshape(3, -1).take(pixels, 1)), right * slope_x + down * slope_y
    normals, softened = normalize(smooth - tilt), normalize(smooth - tilt * ice.relief_contrast)
    rays = camera.rays.take(pixels, 1)
    key = lighting.sample_key_light(camera.position + rays * depth_m)
    rays = normalize(rays)

    # Subsurface scattering: wrap lighting past the terminator, and tint occluded areas blue.
    wrapped = (
        np.maximum(dot(softened, key[0]) + 0.4, 0)
        * (1 / 1.3)
        * key[1]
        * mix(1, self_shadow, 0.55 * ice.relief_contrast)
    )
    scattered = lighting.sample_ambient(softened) * 1.15 + lighting.weather.key * (wrapped + 0.06 * key[1])
    scattered *= ice.colour * (1 + (occlusion - 1) * vec(1.05, 1, 0.88) * ice.relief_contrast)
    reflected, grazing = lighting.compute_specular(rays, normals, key, 0.07 if ice.opacity < 0.6 else 0.2)
    if coat.gain is not None:
        scattered, reflected = scattered * coat.gain.take(pixels), reflected * coat.gain.take(pixels)

    # Refraction displaces the skin; steep facets reflect the environment instead.
    row = pixels // radiance.shape[2]
    bend = np.minimum(thickness_px, grain_px * 2) + grain_px * 0.5
    x = (pixels - row * radiance.shape[2]).astype(np.float32) + slope_x * bend
    y = row.astype(np.float32) + slope_y * bend
    transmitted = np.stack([sample_texture(plane, x, y) for plane in radiance])
    facets = smoothstep(steepness, 0.1, 0.9)
    if ice.kind in LIQUIDS:
        colour = transmitted * (ice.colour if ice.kind == "fluid" else 1 - 0.45 * facets)
        colour = mix(colour, reflected, 0.04 + 0.5 * grazing)
    else:
        if ice.opacity < 0.85:
            bulk = 1 - np.exp(thickness_px * (-0.7 / grain_px))
            inner = lighting.sample_reflection(
                normalize(normals * vec(-1, 1, 1) + rays * 0.4 + vec(0, 0, 0.3)), 0.05
            )
            transmitted = mix(
                transmitted * vec(0.8, 0.86, 0.89) * occlusion, inner * 0.6, facets * 0.35 + bulk * 0.25
            )
            # Internal reflection produces bright and dark bands that follow the surface normal.
            bands = Noise(np.random.default_rng(ice.seed))("smooth", normals[0] + normals[1], normals[2], 0.5)
            transmitted *= 1 - 0.55 * smoothstep(bands, -0.2, -1.2) * np.maximum(facets, bulk)
            transmitted += scattered * (smoothstep(bands, 0.9, 1.9) * (0.35 + facets))
            opacity = opacity + (facets * 0.08 + bulk * 0.12) * (1 - opacity)
        opacity = np.clip(opacity, 0, 1)
        shine = (0.06 + 0.7 * grazing) * (1 - 0.8 * opacity) * (0.4 if ice.opacity > 0.85 else 1)
        colour = mix(mix(transmitted, scattered, opacity), reflected, shine)
    scatter(result, pixels, mix(result.reshape(3, -1).take(pixels, 1), colour, cover))
    return np.asarray(result)


def label_visible_ice(
    labels: ByteArray, cover: Array, before: Array, after: Array, scale: float, contrast: float = 1,
    include_sparse: bool = False,
) -> ByteArray:  # fmt: skip
    """Label visible ice as ICE, and low-contrast or sparse ice as UNSURE.

    `contrast` is the fraction of a tone difference that survives mist and camera effects. With
    `include_sparse`, sparse ice of high contrast is also labelled ICE.
    """
    solid = cover > 0.5
    difference = tone_map(after) - tone_map(before)
    texture = np.abs(difference[1] - blur(difference[1], 2 * scale))
    change = (np.abs(difference).max(0) + 2 * texture) * solid
    ice_fraction = blur(solid.astype(np.float32), 5 * scale)
    is_visible = blur(change, 5 * scale) * contrast > MIN_VISIBLE_CONTRAST * ice_fraction
    closed = cv2.morphologyEx(solid.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    marked = labels.copy()
    marked[closed] = UNSURE
    marked[closed & is_visible & (ice_fraction > 0.06)] = ICE
    if include_sparse:
        marked[
            closed
            & (ice_fraction > 0.02)
            & (blur(change, 5 * scale) * contrast > 3 * MIN_VISIBLE_CONTRAST * ice_fraction)
        ] = ICE
    return marked


def mark_slivers_unsure(labels: ByteArray, bare: ByteArray, width_px: float) -> None:
    """Relabel as UNSURE, in place, ice narrower than `width_px` on the outline of the `bare` wing."""
    side = max(round(width_px), 2)
    ice, square = (labels == ICE).astype(np.uint8), np.ones((side, side), np.uint8)
    around = np.ones((2 * side + 1,) * 2, np.uint8)
    broad = cv2.dilate(cv2.erode(ice, square), around)
    labels[(ice > broad) & (cv2.morphologyEx(bare, cv2.MORPH_GRADIENT, around) > 0)] = UNSURE
