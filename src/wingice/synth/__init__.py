"""Procedural images of wings, with exact wing and ice masks. Requires only NumPy and OpenCV."""

from wingice.synth.backdrop import load_panoramas
from wingice.synth.effects import LOOKS, camera_effects, relight
from wingice.synth.ice import ICE_KINDS, RESERVED_ICE_KINDS
from wingice.synth.labels import BACKGROUND, ICE, UNSURE, WING, LabelledImage
from wingice.synth.lighting import LIGHTS, RESERVED_LIGHTS
from wingice.synth.paste import paint_ice, swap_background, transplant_ice
from wingice.synth.sequence import Sequence
from wingice.synth.skin import RESERVED_SURFACES, SURFACES
from wingice.synth.stills import picture
from wingice.synth.views import VIEWS

__all__ = [
    "BACKGROUND", "ICE", "ICE_KINDS", "LIGHTS", "LOOKS", "RESERVED_ICE_KINDS", "RESERVED_LIGHTS",
    "RESERVED_SURFACES", "SURFACES", "UNSURE", "VIEWS", "WING", "LabelledImage", "Sequence", "camera_effects",
    "load_panoramas", "paint_ice", "picture", "relight", "swap_background", "transplant_ice",
]  # fmt: skip
