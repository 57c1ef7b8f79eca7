"""Write path-traced images of clear and milky ice, with masks. Run again to resume."""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from wingice.synth import backdrop, skin, transport
from wingice.synth.airframe import Wing
from wingice.synth.dataset import run_with_progress, write_labelled_image
from wingice.synth.ice import LIQUIDS, Deposit
from wingice.synth.labels import ICE, UNSURE, WING, LabelledImage, check_size, get_ice_tag
from wingice.synth.lighting import LIGHTS, random_weather
from wingice.synth.maths import (
    Array,
    Rng,
    blur,
    blur_planes,
    choose_uniform,
    choose_weighted,
    compute_gradients,
    dot,
    log_uniform,
    mix,
    normalize,
    radiance_to_rgb,
    smoothstep,
)
from wingice.synth.noise import Noise
from wingice.synth.raster import Fragments, Mesh, rasterise
from wingice.synth.views import Shot, make_shot

VIEWS = {"closeup": 42, "tunnel_front": 17, "tunnel_oblique": 24, "tunnel_section": 5, "uav": 7, "tail": 5}
ICED_STATES = {"glaze": 21, "horns": 12, "runback": 8, "mixed": 9, "rime": 6, "sheet": 4}
ICE_FREE_STATES = {"dry": 19, "rain": 13, "fluid": 2, "polished": 6}
_SIZES = ((544, 304), (544, 304), (496, 336), (464, 352), (352, 464))


def _concentrate_stations(visible: Array, even: Array) -> Array:
    """Resample the stations `even` over the same range, more densely where `visible` values cluster."""
    visible = visible[(visible > even[0]) & (visible < even[-1])]
    extra = np.quantile(visible, np.linspace(0, 1, 2 * len(even))) if visible.size else visible
    values = np.quantile(np.concatenate([extra, even]), np.linspace(0, 1, len(even)))
    return blur(values[None].astype(np.float32), 2.5).ravel()


def _build_shell(wing: Wing, ice: Deposit, s_seen: Array, v_seen: Array) -> Mesh:
    """Build the displaced ice mesh, below the skin where uncovered. Coordinates: opacity and cover."""
    low, high = np.arcsinh(np.array(ice.s_range) / 0.02)
    s = _concentrate_stations(s_seen, np.sinh(np.linspace(low, high, 300)) * 0.02)
    end = min(v_seen.max() + 0.2, wing.length)
    v = _concentrate_stations(v_seen, np.linspace(max(min(v_seen.min(), end) - 0.2, 0), end, 480))
    v[-3:] = end
    grid_s, grid_v = np.meshgrid(s, v)
    layer, (x, z, normal_x, normal_z) = ice.sample_layer(grid_s, grid_v), wing.sample_profile(s)
    grow = np.stack([mix(normal_x, -1, ice.upstream), normal_z * (1 - ice.upstream)])
    outer = np.stack([x, z])[:, None] + blur(layer.height, 1) * (grow / np.hypot(*grow))[:, None]
    tangent = np.gradient(outer.mean(1), axis=1)
    strides = np.hypot(*tangent)
    along = np.tile(np.cumsum(strides) - np.cumsum(strides)[np.argmin(np.abs(s))], (len(v), 1))
    rng = np.random.default_rng([ice.seed, 2])
    noise, bead = Noise(rng), max(ice.grain * rng.uniform(0.4, 0.9), ice.pixel_size * 3.5)
    film, lift = ice.grain * 0.03, np.minimum(layer.relief, ice.grain * 1.5)
    if ice.kind not in LIQUIDS:
        beads = noise("lumps", along, grid_v, bead) * smoothstep(
            noise("fbm", along, grid_v, bead * 14), -1.5, 0.5
        )
        lumps = ice.sample_roughness(along, grid_v) * np.minimum(layer.height / ice.grain + 0.3, 1)
        film, lift = ice.grain * 0.12, lift + lumps + beads * bead * rng.uniform(0.1, 0.7)
    lift = blur(mix(-0.001, np.maximum(lift, -layer.height) + film, layer.cover), 0.6)
    outer += lift * (np.stack([-tangent[1], tangent[0]]) / strides)[:, None]
    outer[:, -1] = np.stack([x - normal_x * 0.001, z - normal_z * 0.001])  # The cut face at the tip.
    white = layer.opacity * np.exp(noise("rough", along, grid_v, ice.grain * 6) * 0.4 * (1 - ice.opacity))
    outward = wing.to_world(x + normal_x, z + normal_z, v) - wing.to_world(x, z, v)
    return Mesh.from_grid(
        wing.to_world(outer[0], outer[1], v), np.stack([np.clip(white, 0, 1), layer.cover]), outward
    )


def _random_deposit(rng: Rng, kind: str, pixel: float) -> Deposit:
    ice = Deposit.random(rng, kind, pixel)
    grain = max(ice.grain * rng.uniform(0.35, 1), pixel * 2.2)
    white = ice.opacity * (rng.uniform(0.2, 0.9) if kind in ("horns", "runback") else 1)
    return replace(
        ice, grain=grain, opacity=white, thickness=max(ice.thickness, grain), roughness=ice.roughness**0.6
    )


def _render_material_maps(seed: int, shot: Shot, fragments: Fragments, surface: str) -> Array:
    """Return RGB albedo, metalness and roughness maps, extended to background pixels by nearest neighbour."""
    wings, maps = shot.airframe.wings, np.zeros((5, fragments.mesh.size), np.float32)
    fields = [
        *fragments.coords[:2],
        *(cv2.magnitude(*compute_gradients(plane)) + 1e-6 for plane in fragments.coords[:2]),
    ]
    for index in np.unique(fragments.mesh[fragments.mesh >= 0]):
        pixels, rng = np.flatnonzero(fragments.mesh == index), np.random.default_rng([seed, 4])
        patch = skin.Patch(*(field.take(pixels) for field in fields))
        if index < len(wings):
            material = skin.make_wing_material(rng, surface, patch, wings[0].length)
        else:
            material = skin.make_body_material(rng, shot.airframe.bodies[index - len(wings)].finish, patch)
        maps[:3, pixels], maps[3, pixels], maps[4, pixels] = (
            material.albedo,
            material.metal,
            material.roughness**0.8,
        )
    empty = (fragments.mesh < 0).astype(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(empty, cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return np.asarray(
        np.clip(maps[:, np.append(0, np.flatnonzero(1 - empty))[nearest.astype(np.intp)]], 0, 0.97)
    )


def _render_environment(
    rng: Rng, shot: Shot, light: str, panoramas: Sequence[Array] | None
) -> tuple[Array, Array]:
    """Return the radiance along `transport.SKY_DIRECTIONS`, including lamps, and the background image."""
    camera, inside = shot.camera, shot.setting == "indoors"
    sky, seed = random_weather(rng, light, camera, inside), int(rng.integers(2**31))
    if panoramas and rng.random() < 0.75:
        radiance, longest = backdrop.make_panorama_backdrop(seed, panoramas, sky), 0.55
    else:
        radiance, longest = (
            backdrop.make_indoor_backdrop(seed, sky)
            if inside
            else backdrop.make_outdoor_backdrop(seed, sky, None),
            2,
        )
    dimmed = log_uniform(rng, 0.15, 1) if inside else 1
    sphere, lamps = (
        radiance(transport.SKY_DIRECTIONS) * dimmed,
        int(rng.integers(2, 6)) if inside or sky.night else 1,
    )
    for lamp in range(lamps):
        towards = normalize(sky.towards_key + rng.normal(0, 0.8, (3, 1)) * (lamp > 0))
        radius = log_uniform(rng, 0.04, 0.16)
        sphere = sphere + sky.key * (dot(transport.SKY_DIRECTIONS, towards) > math.cos(radius)) / (
            radius**2 * lamps
        )
    wide = replace(camera, focal_px=min(camera.focal_px, max(camera.size) * longest))
    behind = radiance(normalize(wide.rays)).reshape(3, *camera.size[::-1]) * dimmed
    return sphere, blur_planes(behind, log_uniform(rng, 0.6, 3))


def compose_stage(
    seed: int, size: tuple[int, int], panoramas: Sequence[Array] | None = None
) -> tuple[transport.Stage, dict[str, str]]:
    """Return the stage and tags for `seed`."""
    check_size(size)
    rng = np.random.default_rng([seed, 3])
    view, light, surface, kind = (
        choose_weighted(rng, odds) for odds in (VIEWS, LIGHTS, skin.SURFACES, ICED_STATES | ICE_FREE_STATES)
    )
    polished = kind == "polished" or (kind in ICED_STATES and rng.random() < 0.12)
    surface, shot = "metal" if polished else surface, make_shot(rng, view, size, False)
    shot = replace(shot, camera=replace(shot.camera, focal_px=shot.camera.focal_px * rng.uniform(1, 1.3)))
    wings, bodies = shot.airframe.wings, shot.airframe.bodies
    solids = [(wing.build_mesh(), True) for wing in wings] + [(body.mesh, body.is_wing) for body in bodies]
    fragments = rasterise([mesh for mesh, _ in solids], shot.camera)
    paint = _render_material_maps(seed, shot, fragments, surface)
    if polished or (kind != "dry" and rng.random() < 0.5):  # Wet skin shines, under ice or not.
        paint[4] = rng.uniform(0.06, 0.2)
    if polished:
        paint[3] = smoothstep(paint[3], 0.1, 0.55)
    stage = transport.Stage(shot.camera, solids, paint, *_render_environment(rng, shot, light, panoramas))
    if kind in (*ICED_STATES, *LIQUIDS):
        chord_m = wings[0].get_chord_m(wings[0].length / 2)
        ice = _random_deposit(rng, kind, shot.field_m / 448 / chord_m)
        coordinates = [
            (wing, fragments.coords[:2, fragments.mesh == index]) for index, wing in enumerate(wings)
        ]
        stage.shells = [_build_shell(wing, ice, *at) for wing, at in coordinates if at.shape[1] > 20]
        stage.roughness, stage.grain_m = (
            log_uniform(rng, 0.02, 0.06) + 0.1 * ice.opacity**2,
            ice.grain * chord_m,
        )
        stage.tint = mix(0.99, ice.colour / ice.colour.max(), 0.4 if kind == "fluid" else 0.2)
    return stage, {"view": view, "light": light, "surface": surface, "state": kind}


def trace_image(
    seed: int, size: tuple[int, int] = (544, 304), panoramas: Sequence[Array] | None = None
) -> LabelledImage:
    """Render an image of `size` (width, height), without camera effects."""
    stage, tags = compose_stage(seed, size, panoramas)
    radiance, on_wing, coated = transport.render_stage(stage, seed)
    # Meter exposure and white balance without the ice, so that they carry no information about it.
    card = stage.environment.mean(1)[:, None, None]
    metered = 0.6 * card.mean() + 1.5 * np.minimum(np.where(coated, card * 0.4, radiance), 2).mean()
    gain = np.random.default_rng([seed, 5]).uniform(0.8, 1.6) / metered * (card.mean() / card) ** 0.6
    rgb, labels = radiance_to_rgb((radiance * gain).astype(np.float32)), on_wing.astype(np.uint8) * WING
    if tags["state"] in ICED_STATES:  # Ice without local contrast (deep shade, glare) is UNSURE.
        grey, share = rgb.mean(2, dtype=np.float32), coated.astype(np.float32)
        shows = blur(np.abs(grey - blur(grey, 2)) * share, 10) > blur(share, 10) * 0.8
        labels[coated] = np.where(shows, ICE, UNSURE)[coated]
    return LabelledImage(rgb, labels, tags | {"ice": get_ice_tag(labels, tags["state"])})


def _write_dataset(directory: Path, seeds: range, panoramas: Path | None) -> Iterator[int]:
    skies = backdrop.load_panoramas(panoramas) if panoramas else None
    directory.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if not (stem := directory / f"{seed:07d}").with_suffix(".json").exists():
            write_labelled_image(
                stem, trace_image(seed, choose_uniform(np.random.default_rng([seed, 2]), _SIZES), skies), 85
            )
        yield seed


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m wingice.synth.traced", description=__doc__)
    parser.add_argument("out", type=Path, help="output directory")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default %(default)s)")
    parser.add_argument("--count", type=int, default=100, help="number of images (default %(default)s)")
    parser.add_argument(
        "--panoramas", type=Path, help="directory of .hdr panoramas, for light and backgrounds"
    )
    args = parser.parse_args(argv)
    if args.first < 0 or args.count < 1:
        parser.error("--count must be at least 1, and --first at least 0")
    cv2.setNumThreads(1)
    seeds = range(args.first, args.first + args.count)
    return run_with_progress(_write_dataset(args.out, seeds, args.panoramas), args.count, args.out)


if __name__ == "__main__":
    sys.exit(main())
