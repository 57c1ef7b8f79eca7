"""Procedural materials of wings and bodies, and their shading."""

from dataclasses import dataclass

import numpy as np

from wingice.synth.lighting import Lighting
from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    compute_line_coverage,
    distance_to_multiple,
    dot,
    gaussian,
    log_uniform,
    mix,
    normalize,
    random_livery,
    random_tint,
    smoothstep,
    vec,
)  # fmt: skip
from wingice.synth.noise import Noise

SURFACES = {"white": 25, "grey": 20, "colour": 10, "metal": 23, "boots": 15, "composite": 7}
RESERVED_SURFACES = ("chequered", "camouflage")


@dataclass
class Material:
    albedo: Array
    metal: Array
    roughness: float
    dents: Array | None = None
    relief: Array | None = None
    """In chords."""
    gloss: Array | None = None
    """Weight of a sharp specular layer, independent of `roughness`."""

    def add_relief(self, relief: Array) -> None:
        self.relief = relief if self.relief is None else self.relief + relief

    def chip_paint(self, under: Array | float, alpha: Array, metal: float = 0) -> None:
        """Expose `under`, at most 1.2x the paint's albedo: brighter flakes would resemble residual ice."""
        self.paint(np.minimum(under, self.albedo * 1.2), alpha, metal)

    def add_gloss(self, gloss: Array) -> None:
        self.gloss = gloss if self.gloss is None else np.maximum(self.gloss, gloss)

    def paint(self, colour: Array | float, alpha: Array, metal: float = 0) -> None:
        self.albedo, self.metal = mix(self.albedo, colour, alpha), mix(self.metal, metal, alpha)
        if self.gloss is not None:
            self.gloss = self.gloss * (1 - alpha)


@dataclass(frozen=True)
class Patch:
    """Points on a surface, with the size of a pixel in each texture coordinate."""

    s: Array
    v: Array
    pixel_s: Array
    pixel_v: Array

    def compute_band_mask(self, start: float, end: float) -> Array:
        """Return the anti-aliased mask of s between `start` and `end`."""
        return np.asarray(np.clip(np.minimum(self.s - start, end - self.s) / self.pixel_s + 0.5, 0, 1))


def _make_uniform_material(colour: Array, like: Array, metal: float, roughness: float) -> Material:
    return Material(colour * np.ones_like(like), np.full_like(like, metal), roughness)


def _make_base_material(rng: Rng, surface: str, patch: Patch) -> Material:
    u = rng.uniform
    white, gloss = random_tint(rng, 0.025) * u(0.65, 0.85), log_uniform(rng, 0.05, 0.5)
    if surface == "metal":
        return _make_uniform_material(
            random_tint(rng, 0.03) * u(0.35, 0.75), patch.s, u(0.55, 0.95), u(0.12, 0.5)
        )
    if surface == "composite":
        weave = np.sin(patch.s * 500) * np.sin(patch.v * 500) * smoothstep(patch.pixel_s, 0.005, 0.002)
        return (
            _make_uniform_material(random_tint(rng, 0.05) * log_uniform(rng, 0.012, 0.07), patch.s, 0, gloss)
            if u() < 0.5
            else Material(vec(0.03, 0.03, 0.033) * (1 + 0.5 * weave), np.zeros_like(patch.s), gloss)
        )
    if surface == "chequered":
        squares = smoothstep(np.sin(patch.s * 14 + 0.8) * np.sin(patch.v * 14), -0.02, 0.02)
        return _make_uniform_material(
            mix(vec(0.6, 0.12, 0.3), vec(0.3, 0.42, 0.08), squares), patch.s, 0, gloss
        )
    if surface == "camouflage":
        blots = smoothstep(Noise(rng)("smooth", patch.s, patch.v, 0.25), -0.05, 0.05)
        return _make_uniform_material(mix(vec(0.07, 0.1, 0.04), vec(0.3, 0.22, 0.12), blots), patch.s, 0, 0.5)
    grey = vec(0.96, 1, 1.05) * u(0.15, 0.55)
    colour = {
        "white": white,
        "grey": grey,
        "colour": random_livery(rng),
        "boots": choose_uniform(rng, (white, white, grey)),
    }
    return _make_uniform_material(colour[surface], patch.s, 0, gloss)


def _add_structure(rng: Rng, material: Material, patch: Patch) -> None:
    """Add panels, control surfaces and rivets."""
    u, aft = rng.uniform, np.abs(patch.s)
    bay, hinge, slat = u(0.25, 0.8), u(0.68, 0.8), u(0.1, 0.22)
    spar = u(0.4, 0.6)
    panel = np.floor(patch.v / bay) * 3.7 + np.float32(1.3) * (aft > slat) + np.float32(2.9) * (aft > spar)
    material.albedo *= 1 + np.sin(panel * 12.9) * u(0, 0.1)
    width = log_uniform(rng, 0.0015, 0.005)
    seams = compute_line_coverage(np.minimum(np.abs(aft - slat), np.abs(aft - spar)), width, patch.pixel_s)
    seams += compute_line_coverage(distance_to_multiple(patch.v, bay), width, patch.pixel_v)
    gaps = compute_line_coverage(np.abs(aft - hinge), width * 3, patch.pixel_s)
    gaps += compute_line_coverage(distance_to_multiple(patch.v, bay * 2), width * 3, patch.pixel_v) * (
        aft > hinge
    )
    material.albedo *= 1 - np.minimum(seams * u(0.3, 0.9) + gaps * 0.9, 0.93)
    if rng.random() < 0.7:
        pitch = log_uniform(rng, 0.012, 0.04)
        ribs = (
            distance_to_multiple(patch.v + pitch, bay / choose_uniform(rng, (1, 2, 3))) ** 2
            + distance_to_multiple(patch.s, pitch) ** 2
        )
        stringers = (
            distance_to_multiple(aft - slat - pitch * 0.6, u(0.08, 0.4)) ** 2
            + distance_to_multiple(patch.v, pitch) ** 2
        )
        heads = compute_line_coverage(
            np.sqrt(np.minimum(ribs, stringers)), pitch * u(0.2, 0.4), (patch.pixel_s + patch.pixel_v) / 2
        )
        material.paint(choose_uniform(rng, (0.04, 0.15, 0.3, 0.8)), heads * u(0.4, 1))


def _add_markings(rng: Rng, material: Material, patch: Patch, length: float) -> None:
    u, noise = rng.uniform, Noise(rng)
    ink = choose_uniform(
        rng, (vec(0.02, 0.02, 0.02), vec(0.02, 0.02, 0.02), vec(0.8, 0.8, 0.8), random_livery(rng))
    )
    if rng.random() < 0.4:
        words = noise("text", patch.v, patch.s * choose_uniform(rng, (1, -1)), log_uniform(rng, 0.02, 0.2))
        material.paint(ink, words * patch.compute_band_mask(0.15, 0.7))
    if rng.random() < 0.4:
        material.paint(random_livery(rng), smoothstep(patch.v, length * 0.78, length * 0.781 + u(0, 0.01)))
    if rng.random() < 0.3:
        material.paint(
            ink, compute_line_coverage(np.abs(patch.s - u(0.03, 0.5)), u(0.003, 0.02), patch.pixel_s)
        )
    if rng.random() < 0.25:
        material.paint(
            ink,
            compute_line_coverage(
                distance_to_multiple(patch.v + u(0, 1), u(0.2, 2)), u(0.003, 0.05), patch.pixel_v
            ),
        )
    if rng.random() < 0.3:  # A walkway, or the darker paint between the spars.
        material.paint(u(0.03, 0.4), patch.compute_band_mask(0.2, 0.62) * (patch.v < length * u(0.1, 0.8)))
    if rng.random() < 0.35:  # Filler caps and inspection covers.
        radius = np.hypot(distance_to_multiple(patch.v + u(0, 1), u(0.4, 2)), np.abs(patch.s) - u(0.2, 0.4))
        material.paint(
            ink,
            compute_line_coverage(np.abs(radius - 0.03), choose_uniform(rng, (0.004, 0.06)), patch.pixel_v),
        )
    if rng.random() < 0.15:  # Vortex generators.
        vanes = compute_line_coverage(distance_to_multiple(patch.v, 0.06), 0.008, patch.pixel_v)
        material.paint(choose_uniform(rng, (0.05, 0.8)), vanes * patch.compute_band_mask(0.24, 0.27))


def _add_wear(rng: Rng, material: Material, patch: Patch, pale_chips: bool) -> None:
    u, noise = rng.uniform, Noise(rng)
    grime = noise("fbm", patch.s, patch.v, u(0.3, 2.5), log_uniform(rng, 0.06, 0.5))
    material.albedo *= np.exp(grime * vec(0.9, 1, 1.15) * log_uniform(rng, 0.015, 0.2))
    material.dents = noise("smooth", patch.s, patch.v, u(0.1, 0.4), u(0.08, 0.2)) * log_uniform(
        rng, 0.004, 0.035
    )
    if rng.random() < 0.3:
        material.paint(
            choose_uniform(rng, (0.1, 0.5)), noise("scratches", patch.s, patch.v, u(0.1, 0.4)) * u(0.1, 0.5)
        )
    if rng.random() < 0.14:  # Peeling paint, worst at the leading edge.
        flakes = noise("fbm", patch.s, patch.v, u(0.05, 0.2)) + gaussian(patch.s * 12) * u(0, 1)
        under = choose_uniform(
            rng, (vec(0.25, 0.3, 0.1), vec(0.3, 0.3, 0.31), vec(0.2, 0.09, 0.04), vec(0.06, 0.06, 0.06))
        )
        (material.paint if pale_chips else material.chip_paint)(under, smoothstep(flakes, 1.6, 1.68), 0.3)
    if rng.random() < 0.15:  # Insects.
        material.paint(
            0.04, smoothstep(noise("drops", patch.s, patch.v, 0.008), 0.5, 0.7) * gaussian(patch.s * 12)
        )


def make_wing_material(
    rng: Rng, surface: str, patch: Patch, length: float, pale_chips: bool = True
) -> Material:
    material = _make_base_material(rng, surface, patch)
    _add_markings(rng, material, patch, length)
    edge = rng.uniform(0.05, 0.17)
    nose = patch.compute_band_mask(-edge * 1.2, edge)
    if surface != "boots" and rng.random() < 0.45:  # A bare slat, or a strip of paint or tape.
        polished, dull, white = (vec(0.7), 0.9), (vec(0.55), 0.6), (vec(0.8), 0.0)
        colour, metal = choose_uniform(rng, (polished, polished, dull, white, (random_livery(rng), 0.0)))
        material.paint(colour, nose, metal)
    if rng.random() < 0.8:
        _add_structure(rng, material, patch)
    if surface == "boots":
        tubes = 1 + 0.25 * np.sin(patch.s * 300) * smoothstep(patch.pixel_s, 0.008, 0.003)
        material.paint(tubes * rng.uniform(0.01, 0.035), nose * (patch.v < length * 0.96))
    _add_wear(rng, material, patch, pale_chips)
    return material


def make_body_material(rng: Rng, finish: str, patch: Patch) -> Material:
    u, noise = rng.uniform, Noise(rng)
    bare = rng.random() < 0.2
    paint, trim = (
        random_tint(rng, 0.02) * u(0.6, 0.85) if rng.random() < 0.75 else random_livery(rng),
        random_livery(rng),
    )
    if finish in ("rubber", "steel"):
        return _make_uniform_material(
            vec(1, 1, 1) * (0.025 if finish == "rubber" else 0.4), patch.s, (finish == "steel") * 0.8, 0.35
        )
    material = _make_uniform_material(paint, patch.s, bare * 0.8, u(0.1, 0.35))
    around = np.abs(patch.s)
    if finish == "coarse":
        grain = noise(
            choose_uniform(rng, ("blocks", "cells", "crystals", "lumps")), patch.s, patch.v, u(0.02, 0.15)
        )
        material.paint(trim, grain * u(0.3, 1))
    elif finish == "nacelle":
        material.paint(trim, np.full_like(patch.s, rng.random() < 0.4))
        material.paint(0.6, smoothstep(patch.v, 0.07, 0.06) + smoothstep(patch.v, 0.74, 0.76) * 0.9, 0.9)
    elif finish == "fuselage":
        material.paint(
            trim,
            compute_line_coverage(
                np.abs(around - choose_uniform(rng, (0.24, 0.3, 0.5))), u(0.01, 0.3) ** 1.3, patch.pixel_s
            ),
        )
        material.paint(trim, noise("text", patch.v * 3, around, 0.07) * (np.abs(around - 0.14) < 0.06))
        pitch = choose_uniform(rng, (0.014, 0.014, 0.06))
        panes = compute_line_coverage(distance_to_multiple(patch.v, pitch), pitch * 0.55, patch.pixel_v) * (
            np.abs(patch.v - 0.42) < 0.27
        )
        cockpit = (np.abs(patch.v - 0.065) < 0.018) & (around < 0.18)
        material.paint(
            0.015,
            np.maximum(panes * compute_line_coverage(np.abs(around - 0.21), 0.03, patch.pixel_s), cockpit),
        )
    material.albedo *= np.exp(noise("fbm", patch.s, patch.v, 0.3) * 0.04)
    return material


def shade_material(
    material: Material, points: Array, normals: Array, rays: Array, lighting: Lighting
) -> Array:
    if material.dents is not None:
        normals = normals + vec(0.7, 0.7, 0.1) * material.dents
    normals = normalize(normals)
    key = lighting.sample_key_light(points)
    diffuse = lighting.sample_ambient(normals) + lighting.weather.key * (
        np.maximum(dot(normals, key[0]), 0) * key[1]
    )
    mirrored, grazing = lighting.compute_specular(rays, normals, key, material.roughness)
    coat = 0.04 + grazing * (0.85 - material.roughness)
    colour = mix(material.albedo * mix(diffuse, mirrored, material.metal), mirrored, coat)
    if material.gloss is None:
        return colour
    sharp = lighting.compute_specular(rays, normals, key, 0.06, sharp=True)[0] * mix(
        1, material.albedo, material.metal
    )
    return mix(colour, sharp, material.gloss * np.maximum(material.metal, 0.06 + 0.8 * grazing))
