"""Occluders and printed annotations. Every function modifies its image in place."""

import cv2
import numpy as np

from wingice.synth.labels import BACKGROUND, ICE, UNSURE, WING, ByteArray
from wingice.synth.maths import Array, Rng, blur, choose_uniform, log_uniform, shift_image, smoothstep
from wingice.synth.noise import Noise, random_text


def _blend(rgb: ByteArray, level: float, alpha: Array) -> None:
    alpha = alpha.astype(np.float32)
    rgb[:] = cv2.blendLinear(rgb, np.full_like(rgb, int(level)), 1 - alpha, alpha)


def draw_window_frame(rgb: ByteArray, labels: ByteArray, rng: Rng) -> None:
    u, (height, width) = rng.uniform, labels.shape
    x = np.abs(np.linspace(-1, 1, width, dtype=np.float32) + u(-0.3, 0.3)) / u(0.8, 1.2)
    y = np.abs(np.linspace(-1, 1, height, dtype=np.float32) + u(-0.3, 0.3)) / u(1, 1.5)
    radius = x**3 + y[:, None] ** 3
    frame = smoothstep(radius, 1 - u(0.02, 0.15), 1.05)
    _blend(rgb, choose_uniform(rng, (8, 25, 70, 150)), frame)
    _blend(rgb, u(5, 120), smoothstep(radius, 1.3, 1.6) * 0.7)
    labels[frame > 0.5] = BACKGROUND


def draw_precipitation(rgb: ByteArray, rng: Rng) -> None:
    """Draw falling snow or rain, or drops on a window."""
    height, width = rgb.shape[:2]
    scale = max(height, width) / 448
    marks = np.zeros((height, width), np.uint8)
    fall = rng.normal((0, 1), 0.5) * choose_uniform(rng, (0, 2, 9)) * scale
    for start in rng.random((int(log_uniform(rng, 30, 400)), 2)) * (width, height):
        ends = (start.astype(int).tolist(), (start + fall * rng.random()).astype(int).tolist())
        cv2.line(marks, *ends, int(rng.integers(40, 220)), max(int(rng.uniform(1, 2.4) * scale), 1))
    _blend(rgb, 235, blur(marks, rng.uniform(0.6, 1.3) * scale) / 255)


def draw_mist(rgb: ByteArray, rng: Rng) -> None:
    """Draw fog, spray or window haze, with alpha at most 0.45 so that the wing stays visible."""
    alpha = cv2.resize(rng.random((3, 4), np.float32), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    _blend(rgb, rng.uniform(110, 240), np.clip(alpha, 0, 1) * rng.uniform(0.15, 0.45))


def draw_steam(rgb: ByteArray, labels: ByteArray, rng: Rng) -> None:
    """Draw a de-icing plume. Wing pixels with alpha above 0.6 become UNSURE."""
    u, noise, size = rng.uniform, Noise(rng), labels.shape[::-1]
    x, y = np.meshgrid(*(np.linspace(-1, 1, side // 2, dtype=np.float32) * side / max(size) for side in size))
    turned = (x - u(-0.5, 0.5) + 1j * (y - u(-0.3, 0.3))) * np.complex64(np.exp(1j * u(0, 6.3)))
    along, across = turned.real + u(0.3, 0.8), turned.imag
    width = 0.004 + np.maximum(along, 0) ** 2 * u(0.1, 0.5)
    billows = noise("fbm", along, across, u(0.4, 1.5), u(0.3, 0.7))
    plume = np.exp(-np.minimum((across / width + billows * 0.3) ** 2, 20)) * smoothstep(along, 0, 0.05)
    alpha = cv2.resize(np.clip(plume * smoothstep(along, 2, 0.6) * (u(0.5, 1) + billows * 0.15), 0, 1), size)
    _blend(rgb, u(170, 250), alpha)
    labels[(alpha > 0.6) & (labels != BACKGROUND)] = UNSURE


def draw_card_shadow(rgb: ByteArray, labels: ByteArray, rng: Rng) -> None:
    """Draw the shadow that the model and its ice cast on a backing card."""
    solid = ((labels == WING) | (labels == ICE)).astype(np.float32)
    dx, dy = (rng.normal(0, 0.025, 2) * max(labels.shape)).tolist()
    shadow = blur(shift_image(solid, dx, dy), max(labels.shape) * rng.uniform(0.002, 0.012))
    _blend(rgb, 10, shadow * (labels == BACKGROUND) * rng.uniform(0, 0.8))


def apply_shallow_focus(rgb: ByteArray, defocus: Array, rng: Rng) -> None:
    soft = blur(rgb, max(defocus.shape) * rng.uniform(0.002, 0.005))
    rgb[:] = cv2.blendLinear(rgb, soft, 1 - defocus, defocus)


def draw_measuring_grid(rgb: ByteArray, bare: ByteArray, rng: Rng) -> None:
    """Draw the reference grid of tunnel section photographs.

    Its extent depends only on the `bare` labels, so it carries no information about the ice.
    """
    pitch = max(int(max(bare.shape) * rng.uniform(0.022, 0.05)), 3)
    wires = np.zeros(bare.shape, np.float32)
    wires[int(rng.integers(pitch)) :: pitch] = wires[:, int(rng.integers(pitch)) :: pitch] = 1
    _blend(
        rgb,
        choose_uniform(rng, (20, 40, 200)),
        np.minimum(blur(wires, 0.6) * rng.uniform(0.6, 1.4), 1) * ((bare != WING) | (rng.random() < 0.3)),
    )


def draw_captions(rgb: ByteArray, labels: ByteArray, rng: Rng) -> None:
    """Draw timestamps, plate numbers and call-outs with arrows."""
    height, width = labels.shape
    size, font = max(height, width) / 448 * rng.uniform(0.35, 0.7), int(rng.integers(4))
    ink, boxed = choose_uniform(rng, (15, 245)), rng.random() < 0.5
    for _ in range(int(rng.integers(1, 4))):
        text = random_text(rng)
        (length, tall), _ = cv2.getTextSize(text, font, size, 1)
        x, y = int(rng.uniform(0, 0.8) * width), int(choose_uniform(rng, (0.08, 0.96, rng.random())) * height)
        if rng.random() < 0.4:
            tip = (int(rng.integers(width)), int(rng.integers(height)))
            cv2.arrowedLine(rgb, (x, y), tip, (ink,) * 3, 1, cv2.LINE_AA, tipLength=0.05)
        if boxed:
            corners = (x - 3, y - tall - 3), (x + length + 3, y + 4)
            cv2.rectangle(rgb, *corners, (255 - ink,) * 3, -1)
            cv2.rectangle(labels, *corners, UNSURE, -1)
        cv2.putText(rgb, text, (x, y), font, size, (ink,) * 3, 1, cv2.LINE_AA)


def draw_random_overlays(
    rgb: ByteArray, labels: ByteArray, bare: ByteArray, rng: Rng, view: str, look: str
) -> None:
    if rng.random() < 0.12:
        draw_precipitation(rgb, rng)
    if view in ("cabin", "no_wing") and rng.random() < 0.2:
        draw_window_frame(rgb, labels, rng)
    if view in ("tunnel_side", "tunnel_section") and rng.random() < 0.5:
        draw_measuring_grid(rgb, bare, rng)
    if rng.random() < (0.45 if look == "scan" else 0.08):
        draw_captions(rgb, labels, rng)
