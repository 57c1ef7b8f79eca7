"""`train`: a model fitted to labelled images."""

import hashlib
from collections.abc import Sequence

import cv2
import numpy as np

from wingice import synth
from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Window, compute_fitted_size, quantise_scores
from wingice.registry.manifest import SegmentationManifest
from wingice.video.observer import Observer
from wingice_training.finetuning.evaluation import Example
from wingice_training.finetuning.tuning import TrainingSet, TuningJob, can_enlarge_input, tune_model
from wingice_training.finetuning.wing import fill_wing_labels
from wingice_training.views import View, jitter_view, reframe_view, resize_view

_MIN_VIEW_COUNT = 300  # a small set is augmented up to this
_DETAILS = (1, 1.5, 2, 3)
_MIN_GRID_IOU = 0.97  # for the thinnest ice of the set
_FULL_RATE_IMAGE_COUNT = 40  # fewer images are easily memorised, so the weights move less
_MAX_REPLAY_SHARE = 0.25
# A model that has seen its one view bare may report a smaller patch, and need not recognise an aircraft.
_KNOWN_VIEW_THRESHOLDS = {"peak_share": 0.0001, "ice_peak": 1.0, "min_presence_logit": None}


def get_default_steps(image_count: int) -> int:
    return min(100 + 15 * image_count, 3000)


def train_model(job: TuningJob, training: Sequence[Example], held_out: Sequence[Example]) -> str:
    base = SegmentationManifest.read(job.base_directory)
    detail = job.detail or (select_detail(training, base) if can_enlarge_input(base) else 1)
    wing_finder = Observer(job.default_directory or job.base_directory, job.encoder_dir)
    longest_px = round(2 * detail * base.preprocessing.pixels**0.5)

    digest, sizes, has_ice_free = hashlib.sha256(), set(), False
    for example in training:
        image = example.read_image()
        labels = example.read_labels(image)
        digest.update(labels.tobytes() + image.decode_pixels(1 / 8).tobytes())
        sizes.add((image.width, image.height))
        has_ice_free |= ICE not in labels
    is_fixed_view = len(sizes) == 1
    thresholds = _KNOWN_VIEW_THRESHOLDS if has_ice_free and is_fixed_view else {}
    data = f"{len(training)} images labelled by the model's user"
    manifest = job.build_manifest(detail, "wingice train", data, ice_bias=0.0, **thresholds)
    sufficiency = min(len(training) / _FULL_RATE_IMAGE_COUNT, 1)

    def make_view(index: int, rng: np.random.Generator) -> View:
        is_augmented = index >= len(training)
        if is_augmented and rng.random() < _MAX_REPLAY_SHARE * (1 - sufficiency):
            # Generated scenes, mostly ice-free, stop a few iced images from teaching that every wing has ice.
            generated = synth.picture(int(rng.integers(2**31)), ice="none" if rng.random() < 0.6 else None)
            return generated.rgb, generated.labels
        example = training[index % len(training)]
        image = example.read_image()
        size = compute_fitted_size(image.width, image.height, longest_px)
        rgb, labels = resize_view(
            image.decode_pixels(size[0] / image.width), example.read_labels(image), size
        )
        labels = fill_wing_labels(labels, wing_finder, rgb)
        return _augment_view(rgb, labels, is_fixed_view, rng) if is_augmented else (rgb, labels)

    training_set = TrainingSet(
        view_count=max(min(_MIN_VIEW_COUNT, job.steps), len(training)),
        make_view=make_view,
        fingerprint=digest.hexdigest(),
        learning_rate=(1e-3 if base.encoder else 2e-3) * sufficiency**0.5,
        tuned_weight=max(sufficiency, 0.5),
    )
    return tune_model(job, manifest, training_set, held_out)


def _augment_view(rgb: Pixels, labels: Pixels, is_fixed_view: bool, rng: np.random.Generator) -> View:
    if rng.random() < 0.4:
        rgb = synth.relight(rgb, rng)
    if not is_fixed_view and rng.random() < 0.6:
        return reframe_view(rgb, labels, labels.size, rng)
    if rng.random() < 0.25:
        rgb, labels = rgb[:, ::-1].copy(), labels[:, ::-1].copy()
    return jitter_view(rgb, labels, rng)


def select_detail(examples: Sequence[Example], base: SegmentationManifest) -> float:
    """Return the smallest input scale whose output grid can represent these labels."""
    ious: dict[float, list[float]] = {detail: [] for detail in _DETAILS}
    for example in examples[:: max(len(examples) // 40, 1)]:
        image = example.read_image()
        ice, window = example.read_labels(image) == ICE, Window.from_region(image.width, image.height)
        for detail in _DETAILS if ice.any() else ():
            input_pixels = round(base.preprocessing.pixels * detail**2)
            width, height = window.compute_input_size(input_pixels, base.preprocessing.multiple)
            coarse = cv2.resize(
                ice.astype(np.float32), (width // 2, height // 2), interpolation=cv2.INTER_AREA
            )
            restored = window.upsample_mask(quantise_scores(np.asarray(coarse, np.float32) * 8 - 4))
            ious[detail].append(float((restored & ice).sum() / (restored | ice).sum()))
    if not ious[1]:
        return 1
    return next(
        (detail for detail in _DETAILS if np.percentile(ious[detail], 5) >= _MIN_GRID_IOU), _DETAILS[-1]
    )
