"""Renders one random labelled image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wingice.synth import overlays
from wingice.synth.coating import mark_slivers_unsure
from wingice.synth.effects import LOOKS, camera_effects, simulate_clean_scan
from wingice.synth.ice import GROUND_ICE_KINDS, ICE_KINDS, LIQUIDS, RESERVED_ICE_KINDS, Deposit
from wingice.synth.labels import UNSURE, WING, ByteArray, LabelledImage, check_name, check_size, get_ice_tag
from wingice.synth.lighting import LIGHTS, RESERVED_LIGHTS
from wingice.synth.maths import Array, Rng, blur, choose_uniform, choose_weighted, log_uniform
from wingice.synth.scene import Scene
from wingice.synth.skin import RESERVED_SURFACES, SURFACES
from wingice.synth.staging import find_focus_station
from wingice.synth.variants import choose_variant
from wingice.synth.views import VIEWS

ICED_PROBABILITY = 0.6
WET_PROBABILITY = 0.16
MIST_PROBABILITY = 0.12
EARLY_ICE_PROBABILITY = 0.15
_SECTION_VIEWS = ("tunnel_side", "tunnel_section")


def check_style(ice: str | None, light: str | None, surface: str | None) -> None:
    check_name("ice", ice, ("none", *ICE_KINDS, *RESERVED_ICE_KINDS))
    check_name("light", light, (*LIGHTS, *RESERVED_LIGHTS))
    check_name("surface", surface, (*SURFACES, *RESERVED_SURFACES))


def _get_kind_weights(view: str) -> dict[str, float]:
    """Return ice kind weights for `view`: ground ice is common from above and rare in a tunnel."""
    ground_gain = (
        0.15
        if view.startswith("tunnel")
        else {"ramp": 3, "stand": 8, "cabin": 2.5, "aircraft": 3}.get(view, 0.6)
    )
    return {
        kind: weight * (ground_gain if kind in GROUND_ICE_KINDS else 1) for kind, weight in ICE_KINDS.items()
    }


def _random_deposit(rng: Rng, kind: str, view: str, pixel: float) -> Deposit:
    deposit = Deposit.random(rng, kind, pixel)
    if view in _SECTION_VIEWS:  # Section views are taken of thick ice.
        deposit = replace(deposit, thickness=deposit.thickness**0.5 * 0.3)
    if rng.random() < EARLY_ICE_PROBABILITY:
        deposit = deposit.with_progress(rng.uniform(0.25 if kind in GROUND_ICE_KINDS else 0.04, 0.7))
    return deposit


def _apply_lens_effects(rgb: ByteArray, labels: ByteArray, scene: Scene, view: str, rng: Rng) -> None:
    if scene.studio.backing == "card":
        overlays.draw_card_shadow(rgb, labels, rng)
    if view in ("closeup", "uav", "tunnel_section") and rng.random() < 0.25:
        overlays.apply_shallow_focus(rgb, scene.compute_defocus(), rng)
    if scene.shot.setting == "ground" and rng.random() < 0.08:
        overlays.draw_steam(rgb, labels, rng)


def picture(
    seed: int,
    size: tuple[int, int] = (448, 336),
    *,
    view: str | None = None,
    ice: str | None = None,
    light: str | None = None,
    surface: str | None = None,
    panoramas: Sequence[Array] | None = None,
    effects: bool = True,
    cluttered: bool = True,
) -> LabelledImage:
    """Render an image of `size` (width, height). Arguments left as None are drawn at random.

    Scene, ice and camera use separate random streams, so `ice="none"` gives the same image without ice.
    `cluttered` adds hardware, marks, unusual lighting and low-visibility ice variants.
    """
    check_size(size)
    check_name("view", view, VIEWS)
    check_style(ice, light, surface)
    choices, scenery, icing, lens, clutter, extras = np.random.default_rng(seed).spawn(6)
    drawn = [choose_weighted(choices, options) for options in (VIEWS, LIGHTS, SURFACES, LOOKS)]
    view, light, surface, look = view or drawn[0], light or drawn[1], surface or drawn[2], drawn[3]
    kind = choose_weighted(choices, _get_kind_weights(view))
    iced, wet, mirrored, misty = choices.random(4) < (
        ICED_PROBABILITY,
        WET_PROBABILITY,
        0.5,
        MIST_PROBABILITY,
    )
    contrast = (0.55 if misty else 1) * (0.75 if look == "scan" else 1) if effects else 1
    contrast *= 0.55 if cluttered and view == "aircraft" else 1  # Distant ice needs more contrast.
    kind = ice or (kind if iced else "none")

    wet = wet and view != "no_wing"
    liquid = choose_uniform(extras, LIQUIDS) if wet and cluttered and extras.random() < 0.75 else "none"
    scene = Scene(
        scenery, size, view, light, surface, panoramas, False, clutter if cluttered else None, liquid
    )
    radiance, labels = scene.radiance, scene.labels.copy()
    if wet and liquid == "none":  # Not painted on the material, so composite it as a deposit.
        liquid = choose_uniform(scenery, LIQUIDS)
        radiance, _ = scene.render_deposit(_random_deposit(scenery, liquid, view, scene.pixel_size), radiance)
    if view == "no_wing":
        if cluttered and ice != "none" and scene.shot.setting == "ground" and extras.random() < 0.55:
            snow = Deposit.random(icing, choose_uniform(icing, ("snow", "snow", "frost")), 0.002)
            radiance, labels = scene.render_deposit_on_bodies(snow, radiance, labels)
    elif kind != "none":
        deposit = _random_deposit(icing, kind, view, scene.pixel_size)
        if cluttered:
            deposit = choose_variant(icing, deposit, view in _SECTION_VIEWS)
            cut = find_focus_station(scene.shot)[0]
            if view == "tunnel_section" and cut < scene.shot.airframe.wings[0].length * 0.9:
                deposit = replace(deposit, v_limits=(cut - log_uniform(icing, 0.06, 0.6), cut))
        radiance, labels = scene.render_deposit(deposit, radiance, contrast)
        if cluttered:
            mark_slivers_unsure(labels, scene.labels, (6 if view == "aircraft" else 2.2) * scene.scale)
        if cluttered and icing.random() < (0.6 if kind in GROUND_ICE_KINDS else 0.3):
            radiance, labels = scene.render_deposit_on_bodies(deposit, radiance, labels)
    rgb = scene.expose_radiance(radiance)
    if scene.studio.beam is not None:  # Outside the flash beam, wing and background are both black.
        labels[(blur(rgb, 3 * scene.scale).max(2) < 6) & (labels == WING)] = UNSURE
    if cluttered and effects:
        _apply_lens_effects(rgb, labels, scene, view, extras)
    if mirrored:
        rgb, labels = np.ascontiguousarray(rgb[:, ::-1]), np.ascontiguousarray(labels[:, ::-1])
    if effects:
        if misty:
            overlays.draw_mist(rgb, lens)
        overlays.draw_random_overlays(
            rgb, labels, scene.labels[:, :: -1 if mirrored else 1], lens, view, look
        )
        clean = cluttered and look == "scan" and lens.random() < 0.65
        rgb = simulate_clean_scan(rgb, lens) if clean else camera_effects(rgb, lens, look)
    tags = {
        "view": view,
        "ice": get_ice_tag(labels, kind),
        "light": light,
        "surface": surface,
        "liquid": liquid,
    }
    return LabelledImage(rgb, labels, tags | {"look": look if effects else "none"})
