"""Estimates wing surface coordinates from a mask, to place synthetic ice on a photographed wing."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wingice.synth.ice import GROUND_ICE_KINDS, Deposit
from wingice.synth.labels import BACKGROUND, ICE, WING, ByteArray
from wingice.synth.maths import Array, Rng, blur, compute_gradients, log_uniform, smoothstep
from wingice.synth.noise import Noise
from wingice.synth.scene import NOMINAL_SIDE_PX

SITES = {"edge": 62, "middle": 31, "nose": 7}


def compute_principal_axis(region: Array) -> tuple[float, float, float]:
    """Return the centroid (x, y) of `region` and the angle of its major axis."""
    m = cv2.moments(region.astype(np.uint8), True)
    return m["m10"] / m["m00"], m["m01"] / m["m00"], math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2


def make_pixel_grid(image: Array) -> Array:
    return np.indices(image.shape, np.float32)


def compute_distance_to(region: Array) -> Array:
    return cv2.distanceTransform((~region).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


@dataclass(frozen=True)
class Placement:
    deposit: Deposit
    chord_px: float
    s: Array
    v: Array
    region: Array
    """Upper bound on ice coverage per pixel, in [0, 1]."""
    along: Array | None = None
    """With `v`, the texture coordinates of solid ice seen in section; otherwise None."""


class WingOutline:
    def __init__(self, labels: ByteArray) -> None:
        self._labels = labels
        self._wing = (labels == WING) | (labels == ICE)
        self.scale = max(labels.shape) / NOMINAL_SIDE_PX
        # Fill holes left by captions and struts, so that their boundaries are not taken for edges.
        self._solid = np.zeros_like(labels)
        contours, _ = cv2.findContours(self._wing.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(self._solid, contours, -1, 1, -1)
        self._contour = max(contours, key=len)[:, 0].astype(np.float32)
        self.inside_px = compute_distance_to(np.pad(self._solid, 1) == 0)[1:-1, 1:-1]
        self.width_px = 2 * float(self.inside_px.max())

    def choose_leading_edge(self, rng: Rng) -> tuple[Array, Array, Array]:
        """Return the pixel mask of one wing edge, and each pixel's spanwise and chordwise coordinate."""
        x0, y0, angle = compute_principal_axis(self._solid)
        y, x = make_pixel_grid(self._solid)
        slope_x, slope_y = compute_gradients(blur(self._solid.astype(np.float32), 5 * self.scale))
        rim = self._solid > cv2.erode(self._solid, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(rim)
        if rows.size and rng.random() < 0.3:  # In a close-up the span need not be the long axis.
            index = int(rng.integers(rows.size))
            angle = math.atan2(-slope_x[rows[index], columns[index]], slope_y[rows[index], columns[index]])
        angle += math.pi * int(rng.integers(2))
        cos, sin = math.cos(angle), math.sin(angle)
        along, across = (x - x0) * cos + (y - y0) * sin, (y - y0) * cos - (x - x0) * sin
        for sign in (1, -1):
            facing = rim & ((slope_y * cos - slope_x * sin) * sign > 0.6 * np.hypot(slope_x, slope_y))
            _, pieces, stats, _ = cv2.connectedComponentsWithStats(facing.astype(np.uint8))
            lengths = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
            if lengths.max() > 0.4 * self.width_px:
                return (lengths > 0.6 * lengths.max())[pieces.astype(np.intp)], along, across * sign
        return np.zeros_like(rim), along, across

    def place_deposit(self, rng: Rng, kind: str, site: str) -> Placement:
        flat = kind in (*GROUND_ICE_KINDS, "runback")
        if site == "nose" and not flat and (placement := self._place_on_nose(rng, kind)):
            return placement
        u, (edge, along, across) = rng.uniform, self.choose_leading_edge(rng)
        chord_px = self.width_px * (u(1, 1.3) if flat else log_uniform(rng, 1.2, 6))
        deposit = Deposit.random(rng, kind, self.scale / chord_px)
        v, protrusion = along / chord_px, 0.0
        side = self._solid.astype(np.float32) * 2 - 1
        if edge.any() and (site == "edge" or kind in GROUND_ICE_KINDS):
            aft = blur(compute_distance_to(edge) * side, 1.2) / chord_px
            protrusion = 0 if flat else min(deposit.thickness * u(0.2, 0.9), deposit.width)
            s = np.maximum(aft + protrusion, 0) * (1 - 0.5 * protrusion / deposit.width) + deposit.centre
            s = s / max(float(s[self._wing].max()) / 0.95, 1) if kind in GROUND_ICE_KINDS else s
        elif kind in GROUND_ICE_KINDS:
            aft = s = np.clip(across / chord_px + 0.5, 0.05, 0.95)
        else:
            aft, offset = -compute_distance_to(self._wing) / chord_px, u(-0.25, 0.25)
            if (
                not flat and self.width_px < 0.5 * max(side.shape) and rng.random() < 0.4
            ):  # Wider than the wing itself.
                width = self.width_px / chord_px * u(0.5, 0.9)
                protrusion, offset = width * u(0.05, 0.35), offset * 0.3
                deposit = replace(deposit, width=width, thickness=width * u(0.4, 1))
            s = (across - offset * self.width_px) / chord_px
        region = self._wing.astype(np.float32)
        if protrusion:
            jagged = protrusion * (1 + 0.2 * Noise(rng).sample_1d("fbm", v, 0.15)) + deposit.sample_roughness(
                aft, v
            )
            beyond = smoothstep((aft + jagged) * chord_px, 0, 1) * (aft <= 0) * (self._labels == BACKGROUND)
            region = np.maximum(region, beyond)
        return Placement(deposit, chord_px, s, v, region)

    def _find_nose(self, rng: Rng) -> int | None:
        """Return the contour index of the blunter wing end that lies inside the image, if any."""
        _, _, angle = compute_principal_axis(self._solid)
        along = self._contour @ (math.cos(angle), math.sin(angle))
        last = np.array(self._solid.shape[::-1]) - 2
        ends = {}
        for reach in (along - along.min(), along.max() - along):
            near = self._contour[reach < 0.1 * self.width_px + 1]
            if (near > 1).all() and (near < last).all():
                tip = np.flatnonzero(reach < 1.5)
                ends[int(tip[len(tip) // 2])] = len(near) * rng.uniform(0.9, 1.1)
        return max(ends, key=lambda end: ends[end], default=None)

    def _place_on_nose(self, rng: Rng, kind: str) -> Placement | None:
        nose, count = self._find_nose(rng), len(self._contour)
        if nose is None or count < 20:
            return None
        loop = blur(np.roll(self._contour, count // 2 - nose, 0)[:, None], 2.4)[:, 0]
        chord_px = min(self.width_px / rng.uniform(0.1, 0.2), 3 * max(self._solid.shape))
        tangent = np.gradient(blur(loop[:, None], 4 * self.scale)[:, 0], axis=0)
        strides = np.hypot(*tangent.T) + 1e-6
        normals = tangent[:, ::-1] * (-1, 1) / strides[:, None]
        s = ((np.cumsum(strides) - strides[: count // 2].sum()) / chord_px * rng.choice((1, -1))).astype(
            np.float32
        )
        deposit = Deposit.random(rng, kind, self.scale / chord_px)
        deposit = replace(deposit, thickness=log_uniform(rng, 0.006, 0.11))
        growth = normals * (1 - deposit.upstream) + normals[count // 2] * deposit.upstream
        growth /= np.hypot(*growth.T)[:, None] + 1e-6
        shape = np.zeros_like(self._solid)
        for v in np.linspace(0, 0.5, 4):  # The silhouette of several stations along the span.
            height = deposit.sample_layer(s, np.full_like(s, v)).height
            height += deposit.sample_roughness(s * 2, np.full_like(s, v)) * np.minimum(
                height / deposit.grain, 1
            )
            cv2.fillPoly(shape, [np.rint(loop + growth * height[:, None] * chord_px).astype(np.int32)], 1)
        near = compute_distance_to(
            cv2.circle(np.zeros_like(shape), loop[count // 2].astype(int).tolist(), 1, 1) > 0
        )
        region = (shape > 0) & (self._labels == BACKGROUND) & (near < chord_px * (0.12 + deposit.width * 2))
        region = cv2.morphologyEx(region.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        y, x = make_pixel_grid(shape) / chord_px
        return Placement(deposit, chord_px, np.zeros_like(x), y, region.astype(np.float32), x)
