"""Renders an ice-free scene once, and composites deposits on it at a fraction of that cost."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from wingice.synth import backdrop, coating, skin, staging
from wingice.synth.airframe import Wing
from wingice.synth.ice import GROUND_ICE_KINDS, LIQUIDS, Deposit
from wingice.synth.labels import BACKGROUND, UNSURE, WING, ByteArray
from wingice.synth.lighting import Lighting, random_weather
from wingice.synth.marks import MarkPainter
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    blur_planes,
    choose_uniform,
    compute_gradients,
    mix,
    normalize,
    radiance_to_rgb,
    scatter,
    shift_image,
    smoothstep,
)
from wingice.synth.noise import Noise
from wingice.synth.raster import FAR_M, Camera, Fragments, Mesh, rasterise
from wingice.synth.studio import Studio
from wingice.synth.views import make_shot

NOMINAL_SIDE_PX = 448
"""Reference image size for features, so that a seed gives the same scene at any resolution."""


def _soften_edges(radiance: Array, regions: Array) -> Array:
    """Anti-alias the boundaries between `regions`, in place."""
    edges = np.flatnonzero(cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    scatter(radiance, edges, blur_planes(np.minimum(radiance, 4), 0.7).reshape(3, -1).take(edges, 1))
    return radiance


class Scene:
    def __init__(
        self,
        rng: Rng,
        size: tuple[int, int],
        view: str,
        light: str,
        surface: str,
        panoramas: Sequence[Array] | None = None,
        reserved: bool = False,
        clutter: Rng | None = None,
        liquid: str = "none",
    ) -> None:
        """`clutter` is the only random stream for clutter and `liquid`, so it leaves other draws unchanged."""
        shot = make_shot(rng, view, size, reserved)
        plain_wings = len(shot.airframe.wings)
        self.shot = shot = staging.restage_shot(clutter, shot, view) if clutter else shot
        self.studio = Studio.random(clutter, view, size) if clutter else Studio()
        self._clutter, self._liquid = clutter, liquid
        self.camera = shot.camera
        self.scale = max(size) / NOMINAL_SIDE_PX
        wings, bodies = shot.airframe.wings, shot.airframe.bodies
        meshes = [wing.build_mesh() for wing in wings] + [body.mesh for body in bodies]
        surroundings = self._set_up_lighting(rng, light, panoramas)
        if clutter and clutter.random() < 0.15:
            self.lighting.dapple_seed = int(clutter.integers(2**31))
        if shot.setting != "indoors" and meshes:
            self.lighting.cast_shadows(meshes)
        if meshes:
            self._fragments = fragments = rasterise(meshes, self.camera)
        else:
            zeros = np.zeros((3, size[1], size[0]), np.float32)
            self._fragments = fragments = Fragments(
                zeros[0].astype(np.int16) - 1, zeros[0] + FAR_M, zeros, zeros
            )
        radiance = self._render_background(rng, surroundings)
        if clutter:
            radiance = self.studio.apply_backing(
                clutter, radiance, float(self.lighting.weather.daylight.mean())
            )
        self._shade_surfaces(radiance, int(rng.integers(2**31)), surface)
        is_wing = [True] * len(wings) + [body.is_wing for body in bodies] + [False]
        self.labels: ByteArray = (np.array(is_wing, np.uint8) * WING)[fragments.mesh]
        if clutter:
            self._add_contact_shadows(radiance, (fragments.mesh >= plain_wings) & (self.labels == WING))
        self.radiance = _soften_edges(radiance, fragments.mesh)
        # Exposure is metered before ice is added, so that it carries no information about the ice.
        metered = float(np.minimum(radiance[:, ::8, ::8], 3).mean())
        card = float(self.lighting.weather.daylight.mean() + 0.3 * self.lighting.weather.key.mean())
        self.exposure = rng.uniform(0.8, 1.6) / (0.42 * card + 1.4 * metered)
        if self.studio.beam is not None and self.labels.any():  # Flash exposure is metered on the model.
            lit = float(np.minimum(radiance[1][self.labels == WING], 1).mean()) * self.exposure
            self.exposure *= float(np.clip(0.5 / (lit + 1e-6), 0.8, 3))

    def _add_contact_shadows(self, radiance: Array, fittings: Array) -> None:
        """Darken the skin beside `fittings`, which the shadow map cannot resolve."""
        if fittings.any():
            dx, dy = ((self.camera.axes @ self.lighting.weather.towards_key)[:2, 0] * 6 * self.scale).tolist()
            shadow = blur(shift_image(fittings.astype(np.float32), dx, dy), 2 * self.scale)
            radiance *= 1 - 0.7 * shadow * (~fittings & (self.labels == WING))

    def _set_up_lighting(self, rng: Rng, light: str, panoramas: Sequence[Array] | None) -> backdrop.Backdrop:
        shot, inside = self.shot, self.shot.setting == "indoors"
        sky, seed = random_weather(rng, light, self.camera, inside), int(rng.integers(2**31))
        self._ground_m: float | None = None
        self._from_panorama = rng.random() < 0.3 and bool(panoramas)
        if panoramas and self._from_panorama:
            surroundings = backdrop.make_panorama_backdrop(seed, panoramas, sky)
        elif inside:
            surroundings = backdrop.make_indoor_backdrop(seed, sky)
        else:
            if shot.setting == "ground":
                self._ground_m = max(float(self.camera.position[2, 0]) - shot.airframe.ground_m, 0.4)
            surroundings = backdrop.make_outdoor_backdrop(seed, sky, self._ground_m)
        self.lighting = Lighting(surroundings, sky, shot.target, shot.field_m, inside or sky.night)
        return surroundings

    def _render_background(self, rng: Rng, surroundings: backdrop.Backdrop) -> Array:
        camera, (width, height) = self.camera, self.camera.size
        # Limit the focal length, or the backdrop would be magnified to a single texel.
        longest_px = max(width, height) * (0.55 if self._from_panorama else 2)
        lens = camera if camera.focal_px <= longest_px else replace(camera, focal_px=longest_px)
        defocus_px = rng.uniform(0.8, 3) * self.scale * (rng.random() < 0.4 and self.shot.field_m < 4)
        is_background: Array = (self._fragments.mesh < 0).astype(np.uint8)
        if defocus_px:
            is_background = cv2.dilate(is_background, np.ones((int(defocus_px * 3) * 2 + 1,) * 2, np.uint8))
        pixels = np.flatnonzero(is_background)
        rays = normalize(lens.rays.take(pixels, 1))
        colour = surroundings(rays)
        if self._ground_m:
            points = camera.position + rays * (self._ground_m / np.maximum(-rays[2], 1e-3))
            sky = self.lighting.weather
            direct = np.minimum(sky.key * sky.towards_key[2] / sky.daylight + 0.2, 0.85)
            colour *= 1 - direct * ((1 - self.lighting.compute_visibility(points)) * (rays[2] < -0.01))
        radiance = np.zeros((3, height, width), np.float32)
        scatter(radiance, pixels, colour)
        return blur_planes(radiance, defocus_px) if defocus_px else radiance

    def _shade_surfaces(self, radiance: Array, seed: int, surface: str) -> None:
        fragments, frame = self._fragments, self.shot.airframe
        footprints = [cv2.magnitude(*compute_gradients(plane)) + 1e-6 for plane in fragments.coords[:2]]
        finishes = ["wing"] * len(frame.wings) + [body.finish for body in frame.bodies]
        names = sorted(set(finishes))
        groups = np.array([names.index(finish) for finish in finishes] + [-1], np.int8)[fragments.mesh]
        for group, finish in enumerate(names):
            pixels = np.flatnonzero(groups == group)
            if not pixels.size:
                continue
            rng = np.random.default_rng([seed, finish == "wing"])
            patch = skin.Patch(*(image.take(pixels) for image in (*fragments.coords[:2], *footprints)))
            if finish == "wing":
                material = skin.make_wing_material(
                    rng, surface, patch, frame.wings[0].length, not self._clutter
                )
            else:
                material = skin.make_body_material(rng, finish, patch)
            rays, normals = self.camera.rays.take(pixels, 1), fragments.normals.reshape(3, -1).take(pixels, 1)
            if self._clutter and finish == "wing":
                MarkPainter(
                    self._clutter, material, patch, *staging.find_focus_station(self.shot)
                ).paint_marks(self._liquid)
            if material.relief is not None:
                relief = np.zeros(fragments.mesh.shape, np.float32)
                relief.put(pixels, material.relief)
                tilt = np.stack([slope.take(pixels) for slope in compute_gradients(relief)])
                tilt /= np.sqrt(patch.pixel_s * patch.pixel_v)
                normals = normals - self.camera.axes[:2].T @ np.clip(tilt, -1.5, 1.5)
            points = self.camera.position + rays * fragments.depth_m.take(pixels)
            scatter(
                radiance,
                pixels,
                skin.shade_material(material, points, normals, normalize(rays), self.lighting),
            )

    @property
    def pixel_size(self) -> float:
        """The size of a nominal pixel at the target, in chords."""
        wing = self.shot.airframe.wings[0]
        return self.shot.field_m / NOMINAL_SIDE_PX / wing.get_chord_m(wing.length / 2)

    def _choose_stations(self, index: int, wing: Wing) -> Array:
        """Return v stations for the ice mesh, denser where the wing covers more pixels."""
        v = self._fragments.coords[1][::2, ::2][self._fragments.mesh[::2, ::2] == index]
        if v.size < 15:
            return np.empty(0)
        v = np.minimum(v, wing.length)
        count = int(np.clip(np.sqrt(v.size) * 1.6, 24, 150 * self.scale**0.7))
        low, high = max(float(v.min()) - 0.15, 0), min(float(v.max()) + 0.15, wing.length)
        low, high = max(low, wing.v_limits[0]), min(high, wing.v_limits[1])
        crowded = np.sort(v)[np.linspace(0, v.size - 1, count).astype(int)]
        return np.asarray(0.5 * crowded + 0.5 * np.linspace(low, high, count))

    def build_ice_meshes(self, ice: Deposit) -> dict[int, Mesh]:
        """Return ice meshes by wing index. Coordinates: s, v, arc length on the ice, and height."""
        meshes = {}
        for index, wing in enumerate(self.shot.airframe.wings):
            v = self._choose_stations(index, wing)
            if v.size and not (ice.kind == "snow" and wing.dihedral_deg > 45):
                meshes[index] = _build_ice_mesh(wing, ice, v.astype(np.float32))
        return meshes

    def render_deposit(
        self, ice: Deposit, radiance: Array | None = None, contrast: float = 1
    ) -> tuple[Array, ByteArray]:
        """Return the radiance and labels with `ice` on every wing."""
        radiance = self.radiance if radiance is None else radiance
        meshes = self.build_ice_meshes(ice) if ice.progress > 0 else {}
        if not meshes:
            return radiance, self.labels
        window, camera = _find_window(list(meshes.values()), self.camera, int(12 * self.scale))
        if min(camera.size) < 2:
            return radiance, self.labels
        fragments = rasterise(list(meshes.values()), camera)
        chord_m = self.shot.field_m / NOMINAL_SIDE_PX / self.pixel_size
        own_wing = np.array([*meshes, -2])[fragments.mesh] == self._fragments.mesh[window]
        in_front = fragments.depth_m < self._fragments.depth_m[window] + own_wing * np.float32(0.03 * chord_m)
        pixels = np.flatnonzero((fragments.mesh >= 0) & in_front)
        s, v, along, height = (plane.take(pixels) for plane in fragments.coords)
        chord_px = chord_m * camera.focal_px / fragments.depth_m.take(pixels)
        layer = ice.sample_layer(s, v)
        standing = smoothstep(height * chord_px, 1.5 * self.scale, 3 * self.scale) * (ice.kind != "snow")
        cut_face = (height < 0).astype(np.float32)
        cover = np.maximum(np.maximum(layer.cover, standing), cut_face)
        opacity = mix(layer.opacity, max(ice.opacity, 0.5), cut_face)
        relief = (layer.relief * (1 - cut_face) + ice.sample_roughness(along, v)) * chord_px
        images = np.zeros((4, *fragments.mesh.shape), np.float32)
        scatter(images, pixels, np.stack([cover, opacity, relief, np.abs(height) * chord_px]))
        coat = coating.CoatingMaps(
            images[0], images[1], images[2], images[3], fragments.depth_m, fragments.normals
        )
        before = np.ascontiguousarray(radiance[:, window[0], window[1]])
        grain_px = max(ice.grain / self.pixel_size * self.scale, 1.5)
        after = coating.shade_deposit(before, coat, ice, grain_px, camera, self.lighting)
        radiance, labels = radiance.copy(), self.labels.copy()
        if ice.kind not in LIQUIDS:
            after = _soften_edges(after, ((coat.cover > 0.5) & (labels[window] != WING)).astype(np.uint8))
            labels[window] = coating.label_visible_ice(
                labels[window],
                coat.cover,
                self.studio.apply_beam_and_gamma(before * self.exposure, window),
                self.studio.apply_beam_and_gamma(after * self.exposure, window),
                self.scale,
                contrast,
                include_sparse=self._clutter is not None,
            )
        radiance[:, window[0], window[1]] = after
        return radiance, labels

    def render_deposit_on_bodies(
        self, ice: Deposit, radiance: Array, labels: ByteArray
    ) -> tuple[Array, ByteArray]:
        """Coat non-wing bodies: ground ice on upward faces, in-flight ice on upstream faces.

        Coated pixels are UNSURE in a scene with a wing, and BACKGROUND otherwise.
        """
        fragments, rng = self._fragments, np.random.default_rng([ice.seed, 2])
        facing = fragments.normals[2] + 0.35 if ice.kind in GROUND_ICE_KINDS else -fragments.normals[0]
        exposed = (fragments.mesh >= len(self.shot.airframe.wings)) & (labels <= WING) & (facing > 0.7)
        left, top, width, height = cv2.boundingRect(exposed.astype(np.uint8))
        if min(width, height) < 2:
            return radiance, labels
        window = slice(top, top + height), slice(left, left + width)
        camera, pixels = (
            self.camera.crop(left, top, left + width, top + height),
            np.flatnonzero(exposed[window]),
        )
        points = camera.position + camera.rays.take(pixels, 1) * fragments.depth_m[window].take(pixels)
        x, y, noise = (
            (points[0] + points[2] / 2) / self.shot.field_m,
            (points[1] + points[2] * 0.7) / self.shot.field_m,
            Noise(rng),
        )
        grains = noise("rough", x, y, rng.uniform(0.03, 0.1))
        lying = facing[window].take(pixels) + noise("fbm", x, y, 0.4) * rng.uniform(0.02, 0.2) + grains * 0.02
        depth = smoothstep(lying, 0.8, 1.1 if ice.kind in GROUND_ICE_KINDS else 0.9)
        relief = depth * (
            grains * rng.uniform(0.1, 0.6) + noise("lumps", x, y, 0.04) * rng.uniform(0, 2) ** 2
        )
        if not self.shot.airframe.wings:  # Drifts and footprints.
            relief += noise("fbm", x, y, rng.uniform(0.3, 2)) * depth * rng.uniform(0, 6)
            relief -= noise("drops", x, y, rng.uniform(0.03, 0.12)) * depth * choose_uniform(rng, (0, 0, 6))
        opacity = depth * ice.opacity * (0.6 if ice.kind == "frost" else 1.1)
        images = np.zeros((3, height, width), np.float32)
        scatter(images, pixels, np.stack([smoothstep(depth, 0, 0.3), opacity, relief * self.scale]))
        normals = fragments.normals[:, window[0], window[1]]
        coat = coating.CoatingMaps(
            images[0], images[1], images[2], images[0], fragments.depth_m[window], normals
        )
        radiance, labels, planes = radiance.copy(), labels.copy(), (slice(None), *window)
        radiance[planes] = coating.shade_deposit(
            radiance[planes].copy(), coat, ice, 4 * self.scale, camera, self.lighting
        )
        labels[window][coat.cover > 0.2] = UNSURE if self.shot.airframe.wings else BACKGROUND
        return radiance, labels

    def compute_defocus(self) -> Array:
        """Return the defocus weight: 0 at the target's depth, rising to 1 away from it."""
        distance_m = float(np.linalg.norm(self.shot.target - self.camera.position))
        return smoothstep(np.abs(distance_m / self._fragments.depth_m - 1), 0.1, 0.5)

    def expose_radiance(self, radiance: Array) -> ByteArray:
        """Apply exposure, bloom and tone mapping."""
        exposed = self.studio.apply_beam_and_gamma(radiance * self.exposure, (slice(None), slice(None)))
        excess = np.clip(exposed[1, ::4, ::4] - 2.5, 0, 12)
        if excess.any():
            exposed += cv2.resize(blur(excess, 3 * self.scale) * 0.25, self.camera.size)
        return radiance_to_rgb(exposed)


def _find_window(meshes: list[Mesh], camera: Camera, margin_px: int) -> tuple[tuple[slice, slice], Camera]:
    """Return the bounding window of the projected `meshes`, and `camera` cropped to it."""
    x, y, _ = camera.project(np.hstack([mesh.points.reshape(3, -1) for mesh in meshes]))
    left, right = np.clip([x.min() - margin_px, x.max() + margin_px], 0, camera.size[0]).astype(int).tolist()
    top, bottom = np.clip([y.min() - margin_px, y.max() + margin_px], 0, camera.size[1]).astype(int).tolist()
    return (slice(top, bottom), slice(left, right)), camera.crop(left, top, right, bottom)


def _build_ice_mesh(wing: Wing, ice: Deposit, v: Array) -> Mesh:
    low, high = max(ice.s_range[0], wing.s_limits[0]), min(ice.s_range[1], wing.s_limits[1])
    crowding = 0.1 if ice.kind in (*GROUND_ICE_KINDS, *LIQUIDS, "runback") else min(ice.width * 0.5, 0.03)
    s = (
        np.sinh(np.linspace(math.asinh(low / crowding), math.asinh(high / crowding), 72, dtype=np.float32))
        * crowding
    )
    x, z, normal_x, normal_z = wing.sample_profile(s)
    grid_s, grid_v = np.meshgrid(s, v)
    height = ice.sample_layer(grid_s, grid_v).height
    if ice.kind == "snow":
        height = blur(height, 1.2)
    if ice.kind in GROUND_ICE_KINDS:
        grow_x, grow_z = normal_x * 0.3, normal_z
    else:
        grow_x, grow_z = mix(normal_x, -1, ice.upstream), normal_z * (1 - ice.upstream)
    length = np.hypot(grow_x, grow_z)
    outer_x, outer_z = x + height * (grow_x / length), z + height * (grow_z / length)
    step_x, step_z = np.gradient(outer_x.mean(0)), np.gradient(outer_z.mean(0))
    strides = np.hypot(step_x, step_z)
    along = np.tile(np.cumsum(strides) - np.cumsum(strides)[np.argmin(np.abs(s))], (len(v), 1))
    lumps = ice.sample_roughness(along, grid_v) * np.minimum(height / ice.grain, 1)
    grids = np.stack([
        outer_x, outer_z, outer_x - lumps * step_z / strides, outer_z + lumps * step_x / strides,
        grid_s, grid_v, along, height,
    ])  # fmt: skip
    if v[-1] > wing.length - 1e-3:  # The face of the ice at the tip, marked by a negative height.
        face = np.repeat(grids[:, -1:], 2, axis=1)
        face[:4, 1] = x, z, x, z
        face[5], face[6], face[7] = face[3], face[2], -height[-1]
        grids, v = np.concatenate([grids, face], axis=1), np.append(v, [v[-1]] * 2)
    outward = wing.to_world(x + normal_x, z + normal_z, v) - wing.to_world(x, z, v)
    smooth = Mesh.from_grid(wing.to_world(grids[0], grids[1], v), grids[4:], outward)
    return replace(smooth, points=wing.to_world(grids[2], grids[3], v))
