"""Surface features that are not ice. They are drawn before, and independently of, any deposit."""

from dataclasses import dataclass

import numpy as np

from wingice.synth.maths import (
    Array,
    Rng,
    choose_uniform,
    compute_line_coverage,
    distance_to_multiple,
    gaussian,
    log_uniform,
    mix,
    random_livery,
    smoothstep,
    vec,
)
from wingice.synth.noise import Noise
from wingice.synth.skin import Material, Patch

MARK_PROBABILITIES = {
    "boot": 0.08, "panels": 0.35, "polish": 0.22, "inserts": 0.22, "tape": 0.18, "taps": 0.12, "tufts": 0.05,
    "bay": 0.1, "lamp": 0.05, "erosion": 0.1, "stains": 0.35,
}  # fmt: skip
LIQUID_MARKS = {"rain": ("beads", "beads", "beads", "runs"), "fluid": ("runs", "runs", "beads", "foam")}


@dataclass
class MarkPainter:
    """Paints features on `material` near station `v`, scaled to a field of view of `field` chords."""

    rng: Rng
    material: Material
    patch: Patch
    v: float
    field: float

    def paint_marks(self, liquid: str) -> None:
        self._noise, self._px = Noise(self.rng), self.field / 448
        names = [name for name, probability in MARK_PROBABILITIES.items() if self.rng.random() < probability]
        for name in names + (
            [choose_uniform(self.rng, LIQUID_MARKS[liquid])] if liquid in LIQUID_MARKS else []
        ):
            getattr(self, f"paint_{name}")()

    def _random_size(self, low: float, high: float, min_px: float) -> float:
        return max(log_uniform(self.rng, low, high), self._px * min_px)

    def _random_position(self) -> tuple[float, float]:
        reach = min(self.field, 1.5)
        return self.rng.normal(0.08, 0.15) * reach, self.v + self.rng.normal(0, 0.25) * reach

    def _compute_box_mask(self, s: float, v: float, half_s: float, half_v: float) -> Array:
        spanwise = compute_line_coverage(np.abs(self.patch.v - v), 2 * half_v, self.patch.pixel_v)
        return np.asarray(self.patch.compute_band_mask(s - half_s, s + half_s) * spanwise)

    def _compute_dot_mask(self, across: Array, along: Array, size: float) -> Array:
        distance = np.sqrt(across * across + along * along)
        return compute_line_coverage(distance, size, (self.patch.pixel_s + self.patch.pixel_v) / 2)

    def _random_pale_colour(self) -> Array:
        return vec(*choose_uniform(self.rng, ((1, 1, 1), (1, 1, 1), (1, 0.9, 0.65)))) * self.rng.uniform(
            0.35, 0.85
        )

    def paint_boot(self) -> None:
        """Paint a wide, scuffed de-icing boot with embossed tubes."""
        u, patch = self.rng.uniform, self.patch
        rubber = patch.compute_band_mask(-u(0.1, 0.6), u(0.1, 0.6))
        scuffs = self._noise("rough", patch.s, patch.v, u(0.1, 1), u(0.02, 0.2)) * u(0.05, 0.3)
        self.material.paint(np.exp(scuffs) * u(0.008, 0.04), rubber)
        pitch = self._random_size(0.012, 0.04, 6)
        self.material.add_relief(
            np.sin(choose_uniform(self.rng, (patch.s, patch.v)) * (6.3 / pitch)) * rubber * pitch * u(0, 0.03)
        )

    def paint_panels(self) -> None:
        """Emboss skin sag between ribs, and protruding rivets."""
        u, patch = self.rng.uniform, self.patch
        bay, pitch = self._random_size(0.06, 0.3, 14), self._random_size(0.008, 0.03, 4)
        ribs, spars = (
            distance_to_multiple(patch.v, bay),
            distance_to_multiple(np.abs(patch.s) - 0.07, bay * u(0.7, 3)),
        )
        sag = smoothstep(ribs, 0, bay / 2) * (smoothstep(spars, 0, bay / 3) if self.rng.random() < 0.6 else 1)
        self.material.add_relief(sag * -bay * u(0, 0.025) * smoothstep(np.abs(patch.s), 0.02, 0.1))
        if self.rng.random() < 0.6:
            heads = self._compute_dot_mask(
                *choose_uniform(
                    self.rng,
                    (
                        (ribs, distance_to_multiple(patch.s, pitch)),
                        (spars, distance_to_multiple(patch.v, pitch)),
                    ),
                ),
                pitch * 0.4,
            )
            self.material.add_relief(heads * pitch * u(-0.1, 0.2))
            self.material.albedo *= 1 - heads * u(0, 0.6)

    def paint_polish(self) -> None:
        """Paint polished metal with dents and buffing marks."""
        u, patch = self.rng.uniform, self.patch
        edge = choose_uniform(self.rng, (u(0.04, 0.2), u(0.04, 0.2), 2))
        bright = patch.compute_band_mask(-edge, edge)
        buffing = self._noise("rough", patch.s, patch.v, u(0.05, 0.6), log_uniform(self.rng, 0.02, 0.3))
        self.material.paint(
            np.exp(buffing * u(0, 0.12)) * u(0.45, 0.85), bright * (0.7 if edge > 1 else 1), 1
        )
        size = self._random_size(0.02, 0.2, 10)
        self.material.add_relief(
            self._noise("smooth", patch.s, patch.v, size) * bright * size * u(0, 0.12) ** 2
        )
        self.material.add_gloss(bright * u(0.4, 1))

    def paint_inserts(self) -> None:
        """Paint plates, heater mats and repairs, with outlines and screws."""
        u, patch = self.rng.uniform, self.patch
        colour = choose_uniform(
            self.rng,
            (
                self._random_pale_colour(),
                self._random_pale_colour(),
                self._random_pale_colour(),
                vec(0.04),
                vec(0.5, 0.2, 0.05),
            ),
        )
        for _ in range(int(self.rng.integers(1, 4))):
            (s, v), line = self._random_position(), self._random_size(0.001, 0.004, 0.8)
            half_s, half_v = self._random_size(0.01, 0.25, 4), self._random_size(0.015, 0.6, 4)
            s = choose_uniform(self.rng, (s, s, 0))
            plate = self._compute_box_mask(s, v, half_s, half_v)
            self.material.paint(
                0.03, (self._compute_box_mask(s, v, half_s + line, half_v + line) - plate) * u(0, 1)
            )
            if self.rng.random() < 0.8:
                self.material.paint(colour, plate, choose_uniform(self.rng, (0, 0, 0.8)))
                rim = np.abs(patch.s - s) - half_s + line * 4
                self.material.paint(
                    0.05,
                    self._compute_dot_mask(rim, distance_to_multiple(patch.v, line * 10), line * 3)
                    * plate
                    * u(0, 1),
                )

    def paint_tape(self) -> None:
        u, patch = self.rng.uniform, self.patch
        colour, metal = choose_uniform(
            self.rng,
            (
                (self._random_pale_colour(), 0),
                (self._random_pale_colour(), 0),
                (vec(0.7), 0.85),
                (random_livery(self.rng), 0),
            ),
        )
        for _ in range(int(self.rng.integers(1, 4))):
            (s, v), width = self._random_position(), self._random_size(0.004, 0.05, 1.5)
            if self.rng.random() < 0.5:
                strip = compute_line_coverage(
                    np.abs(patch.v - v + patch.s * u(-0.2, 0.2)), width, patch.pixel_v
                )
            else:  # Along the span, and sometimes cut in a zigzag to trip the flow.
                teeth = distance_to_multiple(patch.v, width * 1.5) * (self.rng.random() < 0.2) * 2
                strip = compute_line_coverage(
                    np.abs(patch.s - choose_uniform(self.rng, (s, 0)) + teeth), width, patch.pixel_s
                )
            self.material.paint(colour, strip, metal)
        if metal:
            self.material.add_relief(self._noise("cells", patch.s, patch.v, width) * strip * width * 0.03)

    def paint_taps(self) -> None:
        patch, pitch = self.patch, self._random_size(0.006, 0.04, 4)
        across, along = choose_uniform(
            self.rng, ((patch.s, patch.v), (patch.v + patch.s * self.rng.uniform(-0.4, 0.4), patch.s))
        )
        rows = distance_to_multiple(across - self.rng.random(), pitch * self.rng.uniform(2, 12))
        holes = self._compute_dot_mask(
            rows, distance_to_multiple(along, pitch), pitch * self.rng.uniform(0.2, 0.5)
        )
        self.material.paint(choose_uniform(self.rng, (0.02, 0.02, 0.7)), holes)

    def paint_tufts(self) -> None:
        patch, pitch = self.patch, self._random_size(0.03, 0.1, 14)
        aft = patch.s / pitch - np.floor(patch.s / pitch)
        sway = self._noise("smooth", patch.s, patch.v, pitch) * aft * pitch * 0.15
        wool = compute_line_coverage(
            distance_to_multiple(patch.v + sway, pitch), pitch * 0.08, patch.pixel_v
        ) * (aft < 0.65)
        self.material.paint(
            choose_uniform(self.rng, (vec(0.02), vec(0.8), random_livery(self.rng))),
            wool * (np.abs(patch.s) > 0.04),
        )

    def paint_bay(self) -> None:
        """Paint an open bay: ribs with lightening holes, corrugations and fittings."""
        u, patch = self.rng.uniform, self.patch
        opening = self._compute_box_mask(
            *self._random_position(), self._random_size(0.03, 0.25, 12), self._random_size(0.06, 0.8, 20)
        )
        pitch = self._random_size(0.02, 0.15, 12)
        parts = self._noise("blocks", patch.s, patch.v, pitch * u(1, 4)) ** u(1, 3)
        if self.rng.random() < 0.5:
            parts = mix(
                parts,
                np.sin(choose_uniform(self.rng, (patch.s, patch.v)) * (u(12, 30) / pitch)) * 0.4 + 0.5,
                0.7,
            )
        parts *= 1 - self._compute_dot_mask(
            distance_to_multiple(patch.s, pitch),
            distance_to_multiple(patch.v + pitch, pitch * 2),
            pitch * u(0, 0.7),
        )
        parts = np.maximum(
            parts * u(0.2, 1),
            compute_line_coverage(distance_to_multiple(patch.v, pitch * 2), pitch * 0.25, patch.pixel_v),
        )
        colour = choose_uniform(
            self.rng, (self._random_pale_colour(), self._random_pale_colour(), vec(0.35, 0.42, 0.12))
        )
        self.material.paint(colour * parts, opening, u(0, 0.6))
        self.material.add_relief((parts - 1) * opening * pitch * 0.08)

    def paint_lamp(self) -> None:
        patch, radius, v = self.patch, self.rng.uniform(0.02, 0.045), self._random_position()[1]
        lens = self._compute_box_mask(0, v, radius * 1.5, radius * 2.4)
        bowls = self._compute_dot_mask(patch.s, np.abs(patch.v - v) - radius * 1.1, radius * 1.8)
        facets = self._noise("cells", patch.s, patch.v, radius * 0.4)
        self.material.paint(
            0.04 + bowls * (0.4 + facets) * choose_uniform(self.rng, (0.4, 0.5, 0.6, 8)), lens, 0.8
        )
        self.material.add_gloss(lens)

    def paint_erosion(self) -> None:
        """Paint leading-edge erosion as flat layers with sharp boundaries."""
        u, patch = self.rng.uniform, self.patch
        size = self._random_size(0.02, 0.15, 12)
        wear = (
            self._noise("fbm", patch.s, patch.v, size, size * u(1, 4))
            + u(-1, 0.5)
            - np.abs(patch.s) * u(25, 90)
        )
        primer = choose_uniform(
            self.rng, (vec(0.4, 0.42, 0.12), vec(0.3, 0.12, 0.06), vec(0.12), vec(0.45, 0.38, 0.25))
        )
        self.material.chip_paint(primer, smoothstep(wear, 0, 0.06))
        self.material.chip_paint(u(0.05, 0.4), smoothstep(wear - u(0.1, 0.8), 0, 0.06), 0.7)

    def paint_stains(self) -> None:
        """Paint oil and soot streaks, and chalked paint."""
        u, patch = self.rng.uniform, self.patch
        blots = self._noise("fbm", patch.s, patch.v, u(0.2, 1.5))
        streaks = self._noise("fbm", patch.s, patch.v, u(1, 6), self._random_size(0.03, 0.3, 12))
        aft = np.abs(patch.s) - u(0, 0.5)
        soot = smoothstep(streaks + blots * u(0.2, 1), u(-0.5, 1), 2.6) * (
            smoothstep(aft, 0, 0.01) if u() < 0.5 else 1
        )
        self.material.albedo *= 1 - soot * vec(0.85, 0.92, 1) * u(0.3, 0.9)
        if self.rng.random() < 0.4:
            self.material.paint(
                self._random_pale_colour(), smoothstep(streaks * u(0, 1) - blots, -0.5, 3) * u(0.03, 0.2)
            )

    def _paint_liquid(self, depth: Array, size: float, colour: Array) -> None:
        """Paint a liquid of `depth`: glossy, and darker than the skin, most at its boundary."""
        wet = smoothstep(depth, 0.02, 0.12)
        rim = wet * smoothstep(depth, 0.5, 0.1) * self.rng.uniform(0.1, 0.55) * min(size / self._px / 2, 1)
        self.material.albedo = (
            self.material.albedo * mix(1, colour, depth * self.rng.uniform(0.4, 1)) * (1 - rim)
        )
        self.material.add_relief(depth * size)
        self.material.add_gloss(wet * (1 - 0.6 * self.material.metal))

    def _random_dye(self) -> Array:
        return choose_uniform(
            self.rng, (vec(0.5, 0.9, 0.35), vec(0.95, 0.6, 0.35), vec(0.9, 0.85, 0.55), vec(0.8))
        )

    def paint_beads(self) -> None:
        """Paint rain drops, or fluid from a porous leading edge."""
        u, patch, size = (
            self.rng.uniform,
            self.patch,
            self._px * log_uniform(self.rng, 5, 30 / max(self.field, 1) ** 0.5 + 1),
        )
        drops = self._noise("drops", patch.s, patch.v, size * u(1, 1.6), size)
        if self.rng.random() < 0.6:
            drops = np.maximum(drops, self._noise("drops", patch.s, patch.v, size * 0.45) * 0.45)
        if self.rng.random() < 0.35:
            panel, pores = patch.compute_band_mask(-u(0.05, 0.15), u(0.04, 0.12)), u(1, 2) / self._px
            self.material.paint(
                (1 + 0.2 * np.sin(patch.s * pores) * np.sin(patch.v * pores)) * u(0.3, 0.6), panel, 0.7
            )
            drops *= panel
        self._paint_liquid(drops, size * u(0.25, 0.6), vec(u(0.75, 1)))

    def paint_runs(self) -> None:
        """Paint a liquid film that drains in rivulets."""
        u, patch, size = self.rng.uniform, self.patch, self._random_size(0.008, 0.05, 6)
        wander = patch.v + self._noise("smooth", patch.s, patch.v, size * 4) * size * u(0, 0.3)
        film = self._noise("smooth", patch.s, wander, size * u(6, 30), size) + self._noise(
            "fbm", patch.s, patch.v, 1
        )
        self._paint_liquid(smoothstep(film + u(-1, 1.5), 0, 1), size * u(0.02, 0.08), self._random_dye())

    def paint_foam(self) -> None:
        """Paint dyed foam on a film of sprayed fluid."""
        u, patch, dye = self.rng.uniform, self.patch, self._random_dye() * vec(1, 0.95, 0.8)
        film = self._noise("fbm", patch.s, patch.v, u(0.5, 2), u(0.15, 0.5)) + u(0, 1)
        self._paint_liquid(smoothstep(film, -0.5, 0), self._px, dye)
        lace = gaussian((film - 0.8) * u(4, 10)) * smoothstep(
            self._noise("drops", patch.s, patch.v, self._px * 5), 0.2, 0
        )
        self.material.paint(mix(dye, 0.8, 0.4), lace * u(0.3, 0.7))
