"""`adapt`: a model fitted to a fixed camera without labels, by painting ice on its ice-free frames."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg

from wingice import synth
from wingice.domain.assessment import ICE, WING
from wingice.domain.flight import Point
from wingice.errors import InvalidInput
from wingice.imaging import draw
from wingice.imaging.decode import ArrayImage, Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import Window, compute_fitted_size, resize_image
from wingice.registry.manifest import MANIFEST_FILE, SegmentationManifest
from wingice.synth.maths import choose_weighted
from wingice.video.observer import Observer
from wingice_training.finetuning.tuning import (
    WORK_DIRECTORY_NAME,
    TrainingSet,
    TuningJob,
    can_enlarge_input,
    tune_model,
)
from wingice_training.finetuning.wing import find_wing
from wingice_training.views import View, jitter_view

WING_IMAGE_NAME = "wing.jpg"

_MAX_VIEW_COUNT = 500
_SIDE_PX = 640
_MAX_TEST_COUNT = 24
_DETAIL = 1.5  # the first ice on a nose is too thin for the usual input
_ICE_BIAS = 2.0  # favours ice: the model was trained on this wing bare, but only on painted ice
_KIND_WEIGHTS = {"painted": 0.6, "ice-free": 0.15, "rendered": 0.25}
_SITE_WEIGHTS = {"edge": 0.5, "middle": 0.15, "nose": 0.35}
_IN_FLIGHT_KINDS = ("rime", "rime", "mixed", "glaze", "horns")


@dataclass(frozen=True)
class PaintedExample:
    """A test image, in memory."""

    name: str
    view: View

    def read_image(self) -> SourceImage:
        return ArrayImage(self.view[0])

    def read_labels(self, image: SourceImage) -> Pixels:
        return self.view[1]


def adapt_model(
    job: TuningJob, frames: Sequence[Pixels], wing_finder: Observer, wing: list[Point] | None = None
) -> str:
    """Write the adapted model and return a report. The polygon `wing` replaces `wing_finder`'s mask."""
    frames = [resize_image(rgb, compute_fitted_size(rgb.shape[1], rgb.shape[0], _SIDE_PX)) for rgb in frames]
    # A close-up of a bare leading edge may be classified as a pipe, so fall back to the base model.
    views = _label_frames(frames, wing_finder, wing) or _label_frames(
        frames, Observer(job.base_directory, job.encoder_dir), wing
    )
    if not views:
        raise InvalidInput(
            "No wing was found in these frames. Use clearer ones, or outline it "
            "with --wing '[[x,y],[x,y],...]', from 0 to 1."
        )
    rgb, labels = views[0]
    wing_image_path = job.output_directory / WING_IMAGE_NAME
    is_model_directory = any(
        (job.output_directory / name).exists() for name in (WORK_DIRECTORY_NAME, MANIFEST_FILE)
    )
    if wing_image_path.exists() and not is_model_directory:
        raise InvalidInput(f"{wing_image_path} would be overwritten. Choose another --out.")
    (job.output_directory / WORK_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
    wing_image_path.write_bytes(
        simplejpeg.encode_jpeg(draw.draw_overlay(rgb, labels == ICE, labels == WING), 90)
    )
    training = views[:-1] or views

    def make_view(index: int, rng: np.random.Generator) -> View:
        return _make_training_view(training[index % len(training)], choose_weighted(rng, _KIND_WEIGHTS), rng)

    tests = [
        PaintedExample(
            str(index),
            _make_training_view(
                views[-1], "painted" if index % 3 else "ice-free", np.random.default_rng([0, index])
            ),
        )
        for index in range(min(_MAX_TEST_COUNT, 3 + job.steps // 4))
    ]
    digest = hashlib.sha256(b"".join(each.tobytes() for view in views for each in view)).hexdigest()
    manifest = job.build_manifest(
        job.detail or (_DETAIL if can_enlarge_input(SegmentationManifest.read(job.base_directory)) else 1),
        "wingice adapt",
        f"{len(training)} ice-free frames, with generated ice",
        ice_bias=_ICE_BIAS,
        ice_peak=0.0,
        min_presence_logit=None,
    )
    report = tune_model(
        job,
        manifest,
        TrainingSet(
            min(_MAX_VIEW_COUNT, 2 * job.steps), make_view, digest, learning_rate=1e-3, tuned_weight=0.5
        ),
        tests,
    )
    return "Scored on held-out painted ice. Only labelled frames can score it on real ice.\n" + report


def _label_frames(frames: Sequence[Pixels], finder: Observer, outline: list[Point] | None) -> list[View]:
    views = ((rgb, _label_wing(rgb, finder, outline)) for rgb in frames)
    return [view for view in views if view[1].mean() >= finder.manifest.thresholds.min_wing_share]


def _label_wing(rgb: Pixels, wing_finder: Observer, outline: list[Point] | None) -> Pixels:
    height, width = rgb.shape[:2]
    if outline:
        return (
            Window(width, height, 0, 0, width, height, outline)
            .get_region_mask((width, height))
            .astype(np.uint8)
        )
    return find_wing(wing_finder, rgb).astype(np.uint8)


def _make_training_view(view: View, kind: str, rng: np.random.Generator) -> View:
    rgb, labels = jitter_view(*view, rng)
    if kind == "rendered":  # whole scenes preserve the detection of ice that painting cannot imitate
        generated = synth.picture(int(rng.integers(2**31)), (rgb.shape[1], rgb.shape[0]), effects=False)
        cast = (rgb.mean(axis=(0, 1)) + 10) / (rgb.mean() + 10)
        rgb, labels = (
            np.asarray(cv2.transform(generated.rgb, np.diag(cast ** rng.random())), np.uint8),
            generated.labels,
        )
    elif kind == "painted":
        site = choose_weighted(rng, _SITE_WEIGHTS)
        ice = str(rng.choice(_IN_FLIGHT_KINDS)) if site == "nose" or rng.random() < 0.35 else None
        generated = synth.paint_ice(rgb, labels, rng, ice, site)
        rgb, labels = (
            _match_appearance(generated.rgb, generated.labels == ICE, rgb, labels == WING, rng),
            generated.labels,
        )
    if rng.random() < 0.5:
        rgb = synth.relight(rgb, rng)
    if rng.random() < 0.4:
        rgb = synth.camera_effects(rgb, rng, str(rng.choice(["sharp", "video"])))
    return rgb, labels


def _match_appearance(
    painted: Pixels, ice: Mask, bare: Pixels, wing: Mask, rng: np.random.Generator
) -> Pixels:
    """Real ice takes the lamp's colour and the wing's shading, and may be thin.

    Without this, the model would learn to detect painted ice by its tint alone.
    """
    if not ice.any() or not wing.any():
        return painted
    weight, iced = np.dstack([ice.astype(np.float32)] * 3), painted.astype(np.float32)
    draw_value = rng.random()
    if draw_value < 0.35:  # the shade of the skin beneath, so that only texture distinguishes the ice
        kernel_px = 2 * int(rng.integers(6, 25)) + 1
        on_wing = weight * wing[..., None]
        skin_colour, ice_colour = (
            cv2.blur(each * on_wing, (kernel_px, kernel_px)) + 2 for each in (bare.astype(np.float32), iced)
        )
        iced *= np.asarray(skin_colour / ice_colour, np.float32) ** rng.uniform(0.5, 1) * rng.uniform(
            0.92, 1.12
        )
    elif draw_value < 0.8:  # the colour of the wing's palest part
        skin = bare[wing][::7].astype(np.float32)
        palest = (
            skin[skin.min(axis=1) >= np.percentile(skin.min(axis=1), rng.uniform(70, 97))].mean(axis=0) + 5
        )
        ice_colour = np.percentile(painted[ice][::3], 60, axis=0) + 5
        level = max(float(palest.max()), float(ice_colour.max()) * rng.uniform(0.6, 1))
        iced *= (palest / palest.max() * level / ice_colour).astype(np.float32)
    weight = np.asarray(cv2.GaussianBlur(weight, (0, 0), 0.6))
    mixed = painted + (iced - painted) * weight
    opacity = rng.uniform(0.45, 1) if rng.random() < 0.3 else 1
    return np.asarray(np.clip(bare + (mixed - bare) * opacity, 0, 255), np.uint8)
