"""Compositing: generated or real ice on a photographed wing, and a wing on another background."""

import math

import cv2
import numpy as np

from wingice.errors import InvalidInput
from wingice.synth import coating
from wingice.synth.backdrop import Weather
from wingice.synth.ice import GROUND_ICE_KINDS, ICE_KINDS, RESERVED_ICE_KINDS
from wingice.synth.labels import BACKGROUND, ICE, WING, ByteArray, LabelledImage, check_name, get_ice_tag
from wingice.synth.lighting import Lighting
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    choose_uniform,
    choose_weighted,
    compute_gradients,
    mix,
    normalize,
    radiance_to_rgb,
    rgb_to_radiance,
    sample_texture,
    scatter,
    vec,
)  # fmt: skip
from wingice.synth.outline import SITES, WingOutline, compute_distance_to, compute_principal_axis
from wingice.synth.raster import Camera

MIN_REGION_PX = 50


def _validate_labels(rgb: ByteArray, mask: Array) -> ByteArray:
    if rgb.dtype != np.uint8 or rgb.shape != (*mask.shape, 3):
        raise InvalidInput(
            f"rgb is {rgb.shape} {rgb.dtype}; for this mask it must be {(*mask.shape, 3)} uint8."
        )
    labels = mask.astype(np.uint8)
    # A binary mask saved as an image has only 0 and 255, where 255 is the wing.
    return labels if ((labels == WING) | (labels == ICE)).any() else (labels > 0).astype(np.uint8)


def match_saturation(image: ByteArray, photograph: ByteArray) -> ByteArray:
    """Return `image` in grey if `photograph` is grey, so that colour does not reveal what was added."""
    if np.ptp(photograph[::8, ::8], axis=2).mean() > 2:
        return image
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))


def _estimate_lighting(
    radiance: Array, wing: Array, rng: Rng, camera: Camera, covers_wing: bool
) -> tuple[Lighting, Array]:
    """Return lighting with the image's colour and level, and a gain that follows the wing's shading."""
    small = radiance[:, ::4, ::4]
    level = max(float(np.percentile(small.mean(0), 92)), float(radiance[1][wing].mean()))
    if covers_wing:  # A cover over the whole wing is lit as the wing is, which may be far less than the sky.
        level = min(level, 4 * float(radiance[1][wing].mean()))
    level = float(np.clip(level * rng.uniform(0.6, 1.5), 0.15, 1.7))
    mean = np.minimum(small, 1.5).mean((1, 2))[:, None] + 1e-3
    colour = mix(mean / mean.mean(), 1, 0.55) * level
    key_direction = normalize(vec(*rng.normal(0, 0.6, 3)) - camera.axes[2][:, None] + vec(0, 0, 0.6))
    direct, texture = rng.uniform(0.25, 0.75), cv2.merge(list(small))

    def sample_environment(rays: Array) -> Array:
        reflected = sample_texture(
            texture, (rays[1] + 1) * texture.shape[1] / 2, (1 - rays[2]) * texture.shape[0] / 2
        )
        return np.asarray(reflected * 0.3 + colour * (1 - direct) * (0.9 + 0.6 * rays[2]))

    weather = Weather(colour, colour, 0, key_direction, colour * direct * 1.2, False)
    weight, sigma_px = wing.astype(np.float32), max(wing.shape) / 25
    shading = (blur(radiance[1] * weight, sigma_px) + 1e-4) / (blur(weight, sigma_px) + 1e-3)
    gain = np.clip(np.abs(shading / (float(shading[wing].mean()) + 1e-4)) ** 0.4, 0.5, 1.4)
    return Lighting(sample_environment, weather, vec(0, 0, 0), 1, near=False), gain


def paint_ice(
    rgb: ByteArray, wing_mask: Array, rng: Rng, ice: str | None = None, site: str | None = None
) -> LabelledImage:
    """Draw generated ice on a photographed wing. `wing_mask` is a binary mask, or labels, whose ice is kept.

    `site` says where the leading edge is: along an "edge" of the mask, down its "middle" (facing the
    camera), or at its "nose" (reflected along the span). If the mask has no free edge or end, it is the middle.
    """
    check_name("ice", ice, (*ICE_KINDS, *RESERVED_ICE_KINDS))
    check_name("site", site, SITES)
    labels, kind, uniform = (
        _validate_labels(rgb, wing_mask),
        ice or choose_weighted(rng, ICE_KINDS),
        rng.uniform,
    )
    wing = (labels == WING) | (labels == ICE)
    if wing.sum() < MIN_REGION_PX:
        return LabelledImage(rgb.copy(), labels, {"view": "painted", "ice": get_ice_tag(labels, "real")})
    if site == "nose" and ice is None:
        kind = choose_uniform(rng, ("rime", "rime", "horns", "mixed", "glaze"))
    outline = WingOutline(labels)
    placement = outline.place_deposit(rng, kind, site or choose_weighted(rng, SITES))
    deposit, chord_px, region, scale = placement.deposit, placement.chord_px, placement.region, outline.scale
    pixels = np.flatnonzero(
        (region > 0) & (placement.s > deposit.s_range[0]) & (placement.s < deposit.s_range[1])
    )
    s, v = placement.s.take(pixels), placement.v.take(pixels)
    layer = deposit.sample_layer(s, v)
    relief = layer.relief + layer.height * 0.35
    images = np.zeros((4, *wing.shape), np.float32)
    if placement.along is None:
        fields = [layer.cover, layer.opacity, relief + deposit.sample_roughness(s, v), layer.height]
    else:
        lumps, one = deposit.sample_roughness(placement.along.take(pixels), v), np.ones_like(s)
        fields = [one, one * max(deposit.opacity, 0.5), lumps, one * deposit.thickness]
    scatter(images, pixels, np.stack(fields) * vec(1, 1, chord_px, chord_px))

    radiance = rgb_to_radiance(rgb)
    camera = Camera.look_at(vec(-1, 0, 0.6), vec(0, 0, 0), 50, (wing.shape[1], wing.shape[0]))
    lighting, gain = _estimate_lighting(radiance, wing, rng, camera, covers_wing=kind in GROUND_ICE_KINDS)
    right, down, forward = camera.axes[:, :, None, None]
    slope_x, slope_y = compute_gradients(blur(np.sqrt(outline.inside_px * outline.width_px) * 0.3, 3 * scale))
    normals = -forward - right * slope_x - down * slope_y
    coat = coating.CoatingMaps(
        images[0] * region, images[1], images[2], images[3], np.ones_like(region), normals, gain
    )
    iced = coating.shade_deposit(
        radiance, coat, deposit, max(deposit.grain * chord_px, 1.5), camera, lighting
    )
    # Blur the change, so that sharpness does not distinguish the ice from the photograph.
    change = cv2.subtract(match_saturation(radiance_to_rgb(iced), rgb), rgb, dtype=cv2.CV_32F)
    painted: Array = cv2.add(rgb, blur(change, uniform(0.4, 0.9)), dtype=cv2.CV_8U)
    result_labels = coating.label_visible_ice(labels, coat.cover, radiance, iced, scale)
    result_labels[labels == ICE] = ICE
    return LabelledImage(painted, result_labels, {"view": "painted", "ice": get_ice_tag(result_labels, kind)})


def _composite(front: Array, back: ByteArray, alpha: Array) -> ByteArray:
    alpha = blur(alpha.astype(np.float32), 0.7)
    return np.asarray(cv2.blendLinear(np.clip(front, 0, 255).astype(np.uint8), back, alpha, 1 - alpha))


def transplant_ice(
    rgb: ByteArray, labels: Array, donor_rgb: ByteArray, donor_labels: Array, rng: Rng
) -> LabelledImage:
    """Paste the donor's ice, rotated and scaled to lie along this wing, in the colour of this image's light."""
    labels, donor_labels = _validate_labels(rgb, labels), _validate_labels(donor_rgb, donor_labels)
    wing, ice = (labels == WING) | (labels == ICE), donor_labels == ICE
    if min(wing.sum(), ice.sum()) < MIN_REGION_PX:
        return LabelledImage(rgb.copy(), labels, {"view": "transplanted", "ice": get_ice_tag(labels, "real")})
    edge, along, _ = WingOutline(labels).choose_leading_edge(rng)
    site = edge if edge.any() and rng.random() < 0.65 else wing
    x, y, angle = compute_principal_axis(site)
    donor_x, donor_y, donor_angle = compute_principal_axis(ice)
    rows, columns = np.nonzero(ice)
    length_px = np.ptp(columns * math.cos(donor_angle) + rows * math.sin(donor_angle)) + 1
    zoom = min(
        np.ptp(along[site]) / length_px * rng.uniform(0.6, 1.1), math.sqrt(0.6 * wing.sum() / ice.sum()), 2
    )
    rotation_deg = math.degrees(donor_angle - angle) + choose_uniform(rng, (0, 180))
    matrix: Array = cv2.getRotationMatrix2D((donor_x, donor_y), rotation_deg, float(zoom))
    matrix[:, 2] += (x - donor_x, y - donor_y)
    size = (wing.shape[1], wing.shape[0])
    warped = cv2.warpAffine(donor_rgb, matrix, size, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    pasted_mask = (cv2.warpAffine(ice.astype(np.float32), matrix, size) > 0.5) & (
        compute_distance_to(wing) < max(size) * 0.04
    )
    if pasted_mask.any():
        cast = rgb[::4, ::4].mean((0, 1)) + 1
        target_level = np.clip(np.percentile(rgb[::4, ::4], 90) * rng.uniform(0.8, 1.15), 90, 225)
        grey = warped.mean(2, keepdims=True)
        warped = (
            mix(warped, grey, 0.7)
            * np.sqrt(cast / cast.mean())
            * (target_level / (grey[pasted_mask].mean() + 1)) ** 0.7
        )
    pasted = _composite(warped, rgb, pasted_mask)
    result_labels = coating.label_visible_ice(
        labels, pasted_mask.astype(np.float32), rgb_to_radiance(rgb), rgb_to_radiance(pasted), 1
    )
    result_labels[labels == ICE] = ICE
    return LabelledImage(
        pasted, result_labels, {"view": "transplanted", "ice": get_ice_tag(result_labels, "real")}
    )


def swap_background(rgb: ByteArray, labels: Array, background_rgb: ByteArray, rng: Rng) -> LabelledImage:
    """Paste the wing and its ice on a random crop of `background_rgb`, which must show neither."""
    labels = _validate_labels(rgb, labels)
    height, width = labels.shape
    available = np.array(background_rgb.shape[:2])
    crop = np.maximum(
        np.array([height, width]) * min(available / (height, width)) * rng.uniform(0.6, 1), 1
    ).astype(int)
    top, left = rng.integers(available - crop + 1)
    background: Array = cv2.resize(
        background_rgb[top : top + crop[0], left : left + crop[1]], (width, height)
    )
    tags = {"view": "swapped", "ice": get_ice_tag(labels, "real")}
    return LabelledImage(
        _composite(rgb, match_saturation(background, rgb), labels != BACKGROUND), labels, tags
    )
