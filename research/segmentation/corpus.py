"""The training images of the bundled models: generated, real, and composited from both.

Every source of ice-free images is also a source of iced ones, so that colour, camera and place predict nothing.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from research.segmentation import compositing, dataset, views
from research.segmentation.photos import RESERVED_GROUPS, Photo, read_labels, read_rgb
from research.segmentation.sources import Sources
from research.segmentation.wingless import WINGLESS_GENERATORS
from wingice import synth
from wingice.domain.assessment import BACKGROUND, ICE, UNLABELLED, WING
from wingice.imaging.decode import Pixels
from wingice.synth.maths import Rng, choose_uniform, choose_weighted, log_uniform
from wingice.synth.overlays import draw_measuring_grid
from wingice_training.labels import NOT_ICE
from wingice_training.views import reframe_view

TUNNEL_VIEWS = ("tunnel_front", "tunnel_side")
FIRST_SEED = 1_000_000  # the generator's seeds below this are never trained on
_AREA_PX = dataset.SIZES[0][0] * dataset.SIZES[0][1]
_SIZE_PROBABILITIES = (0.42, 0.3, 0.16, 0.12)
_OCCLUDED_SHARE = 0.04
_HOST_WEIGHTS = {"skin": 40, "aircraft": 25, "photo": 23, "generated": 12}
_MAGNIFIED_HOST_WEIGHTS = {"skin": 15, "aircraft": 50, "photo": 35}

_read_rgb_cached = cache(read_rgb)


class Sample(NamedTuple):
    rgb: Pixels
    labels: Pixels
    photos: tuple[Photo, ...] = ()  # every cross-validated photograph that contributed


class Corpus:
    """Each kind of image has a method `make_KIND` that makes one from a random generator."""

    def __init__(self, sources: Sources) -> None:
        self._panoramas = synth.load_panoramas(sources.data_directory / "photos" / "backgrounds")
        self._scenes, self._ice_textures = sources.list_scenes("train"), sources.list_scenes("ice")
        self._traced = sources.list_traced_images()
        self._bare_photos = [photo for photo in sources.read_bare_photos() if not photo.is_validation]
        self._photos = [
            photo
            for photo in sources.read_photos()
            if (photo.mask_path or photo.outlines) and photo.group not in RESERVED_GROUPS
        ]
        self._group_sizes = Counter((photo.group, photo.kind) for photo in self._photos)

    def make_sample(self, kind: str, index: int) -> Sample:
        rng = np.random.default_rng([index, *kind.encode()])
        sample: Sample = getattr(self, f"make_{kind}")(rng)
        if rng.random() < _OCCLUDED_SHARE:
            return Sample(*views.occlude_lens(sample.rgb, sample.labels, rng), sample.photos)
        return sample

    def make_generated(self, rng: Rng, ice: str | None = None) -> Sample:
        # Small scans reach the network upsampled, so most images are rendered small, which is also faster.
        size = _sample_size(rng, choose_uniform(rng, (1, 0.75, 0.6)))
        image = synth.picture(_sample_seed(rng), size, ice=ice, panoramas=self._panoramas)
        # Without real texture here, the networks learn that whatever looks real is background.
        rgb, labels = image.rgb, image.labels
        if rng.random() < 0.25:
            rgb = views.add_texture(rgb, labels == WING, self._crop_scene(rng, size), rng.uniform(0.05, 0.25))
        if rng.random() < 0.3:
            rgb = views.add_texture(rgb, labels == ICE, self._crop_scene(rng, size), rng.uniform(0.1, 0.6))
        if rng.random() < 0.15:
            rgb = synth.swap_background(rgb, labels, self._crop_scene(rng, size), rng).rgb
        return Sample(rgb, labels)

    def make_tunnel(self, rng: Rng) -> Sample:
        """A fixed camera: before any ice, with the first of it, or later."""
        size = _sample_size(rng, 1) if rng.random() < 0.4 else (768, 432)
        view = choose_uniform(rng, TUNNEL_VIEWS)
        run = synth.Sequence(_sample_seed(rng), size, view, cluttered=rng.random() < 0.35)
        progress = rng.choice([0, np.exp(rng.uniform(-4, -1)), rng.uniform(0.1, 1)], p=[0.2, 0.3, 0.5])
        frame = run.frame(float(progress))
        return Sample(
            synth.camera_effects(frame.rgb, rng) if rng.random() < 0.25 else frame.rgb, frame.labels
        )

    def make_traced(self, rng: Rng) -> Sample:
        """A view of a path-traced image. Each takes seconds, so they are rendered beforehand."""
        path = choose_uniform(rng, self._traced)
        rgb, labels = reframe_view(read_rgb(path), read_labels(path.with_suffix(".png")), _AREA_PX, rng)
        return Sample(synth.camera_effects(rgb, rng), labels)

    def make_wingless(self, rng: Rng) -> Sample:
        size, draw = _sample_size(rng, 0.9), rng.random()
        if draw < 0.45:
            rgb = self._crop_scene(rng, size)
        elif draw < 0.62:
            rgb = views.project_panorama(choose_uniform(rng, self._panoramas), size, rng)
        elif draw < 0.72:
            rgb = synth.picture(_sample_seed(rng), size, view="no_wing", panoramas=self._panoramas).rgb
        else:
            rgb = choose_uniform(rng, WINGLESS_GENERATORS)(size, rng)
        return _apply_camera(Sample(rgb, np.zeros(rgb.shape[:2], np.uint8)), rng)

    def make_skin(self, rng: Rng) -> Sample:
        return self._make_coated(self._sample_bare_photo(rng, "skin"), rng)

    def make_aircraft(self, rng: Rng) -> Sample:
        return self._make_coated(self._sample_bare_photo(rng, "aircraft"), rng, iced_share=0.4)

    def make_coated(self, rng: Rng) -> Sample:
        """Close-up deposits and distractors on a generated wing."""
        return self._make_coated(self._sample_host(rng, "generated"), rng, iced_share=0.6)

    def make_photo(self, rng: Rng) -> Sample:
        return _apply_camera(self._sample_photo(rng, lambda photo: True), rng)

    def make_painted(self, rng: Rng) -> Sample:
        """A real wing, bare or with generated ice."""
        return self._make_coated(self._sample_host(rng, "photo"), rng, iced_share=0.55)

    def make_transplanted(self, rng: Rng) -> Sample:
        """A patch of real ice or, less often, of real bare surface, on another aircraft."""
        donor = self._sample_donor(rng)
        return self._transplant_ice(
            donor, self._sample_host(rng, choose_weighted(rng, _HOST_WEIGHTS)), rng, 26
        )

    def make_magnified(self, rng: Rng) -> Sample:
        """What a detail tile of the second pass shows. Without these, blurred rivets and lettering are ice."""
        source = choose_weighted(rng, _MAGNIFIED_HOST_WEIGHTS)
        host = self._sample_host(rng, source, log_uniform(rng, 4, 11) / (2 if source == "skin" else 1))
        if rng.random() < 0.6:
            return _apply_camera(host, rng)
        return self._transplant_ice(self._sample_donor(rng), host, rng, 120)

    def _sample_donor(self, rng: Rng) -> Sample:
        return self._sample_photo(rng, lambda photo: photo.kind != "clean" and ICE in photo.labels[::4, ::4])

    def _transplant_ice(self, donor: Sample, host: Sample, rng: Rng, min_width_px: float) -> Sample:
        rgb, labels, photos = host.rgb, host.labels, host.photos + donor.photos
        ice = donor.labels == ICE
        if np.count_nonzero(ice[::2, ::2]) < 20:
            return _apply_camera(host, rng)
        mask, width_px = compositing.cut_patch(ice, rng), log_uniform(rng, min_width_px, 650)
        if rng.random() < 0.82:
            rgb, labels = compositing.transplant_patch(
                rgb, labels, donor.rgb, mask, width_px, rng, is_ice=True
            )
        elif width_px > 60:
            bare = self._sample_host(rng, choose_uniform(rng, ("skin", "photo")))
            patch_rgb = np.asarray(cv2.resize(bare.rgb, mask.shape[::-1]), np.uint8)
            rgb, labels = compositing.transplant_patch(
                rgb, labels, patch_rgb, mask, width_px, rng, is_ice=False
            )
            photos += bare.photos
        return _apply_camera(Sample(rgb, labels, photos), rng)

    def make_swapped(self, rng: Rng) -> Sample:
        """A real wing, with its ice, on another background."""
        wing = self._sample_photo(
            rng, lambda photo: photo.mask is not None and (photo.mask[::8, ::8] == BACKGROUND).mean() > 0.2
        )
        background = self._crop_scene(rng, _sample_size(rng, 1))
        image = synth.swap_background(wing.rgb, _simplify_labels(wing.labels), background, rng)
        return _apply_camera(wing._replace(rgb=image.rgb), rng)

    def make_cluttered(self, rng: Rng) -> Sample:
        """Real hardware and lettering on a wing: pasted ice alone would teach that anything unusual is ice."""
        donor = self._sample_photo(rng, lambda photo: photo.kind == "clean")
        host = self._sample_host(rng, "photo" if rng.random() < 0.7 else "generated")
        rgb, covered = views.paste_clutter(host.rgb, host.labels == WING, donor.rgb, rng)
        labels = np.where(covered, np.uint8(NOT_ICE), host.labels)
        return _apply_camera(Sample(rgb, labels, host.photos + donor.photos), rng)

    def _make_coated(self, host: Sample, rng: Rng, iced_share: float = 0.5) -> Sample:
        rgb, labels = host.rgb, host.labels
        if compositing.has_surface(labels):
            if rng.random() < 0.3:
                rgb = compositing.add_distractor(rgb, labels, rng)
            if (draw := rng.random() / iced_share) < 0.25:
                painted = synth.paint_ice(rgb, compositing.get_surface(labels), rng)
                rgb, labels = painted.rgb, np.where(painted.labels > WING, painted.labels, labels)
            elif draw < 1:
                rgb, labels = compositing.add_deposit(
                    rgb, labels, self._sample_texture(rng, labels.shape), rng
                )
        return _apply_camera(Sample(rgb, labels, host.photos), rng)

    def _sample_texture(self, rng: Rng, shape: tuple[int, ...]) -> Pixels:
        texture = _read_rgb_cached(
            choose_uniform(rng, self._ice_textures if rng.random() < 0.7 else self._scenes)
        )
        matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.7, 2.2))
        return np.asarray(
            cv2.warpAffine(texture, matrix, shape[::-1], borderMode=cv2.BORDER_REFLECT), np.uint8
        )

    def _crop_scene(self, rng: Rng, size: tuple[int, int]) -> Pixels:
        return views.crop_randomly(_read_rgb_cached(choose_uniform(rng, self._scenes)), size, rng)

    def _sample_host(self, rng: Rng, source: str, zoom: float | None = None) -> Sample:
        """Return an ice-free view that has a surface to put ice on."""
        while True:
            if source == "photo":
                host = self._sample_photo(rng, lambda photo: photo.kind == "clean", zoom or _sample_zoom(rng))
            elif source == "generated":
                host = self.make_generated(rng, ice="none")
            else:
                host = self._sample_bare_photo(rng, source, zoom)
            if compositing.has_surface(host.labels):
                return host

    def _sample_bare_photo(self, rng: Rng, kind: str, zoom: float | None = None) -> Sample:
        photo = choose_uniform(rng, [photo for photo in self._bare_photos if photo.kind == kind])
        if kind == "aircraft":
            return Sample(*reframe_view(photo.rgb, photo.labels, _AREA_PX, rng, zoom or _sample_zoom(rng)))
        width, height = _sample_size(rng, 1)
        return Sample(*reframe_view(photo.rgb, photo.labels, _AREA_PX, rng, zoom, width / height))

    def _sample_photo(
        self, rng: Rng, predicate: Callable[[Photo], bool], zoom: float | None = None
    ) -> Sample:
        """Large groups of similar photographs get less weight each, and masked or colour ones more."""
        photos = [photo for photo in self._photos if predicate(photo)]
        weights = np.array([self._group_sizes[photo.group, photo.kind] ** -0.3 for photo in photos])
        weights *= [(2 if photo.mask_path else 1) * (1.5 if photo.is_colour else 1) for photo in photos]
        photo = photos[rng.choice(len(photos), p=weights / weights.sum())]
        rgb, labels = reframe_view(photo.rgb, photo.labels, _AREA_PX, rng, zoom)
        if photo.is_colour and rng.random() < 0.2:
            rgb = views.convert_to_grey(rgb)
        elif not photo.is_colour and rng.random() < 0.4:
            rgb = views.colourise(rgb, labels, rng)
        return Sample(rgb, labels, (photo,))


@cache
def _load_corpus(sources: Sources) -> Corpus:
    return Corpus(sources)


def render_sample(sources: Sources, output_directory: Path, kind: str, index: int) -> None:
    rgb, labels, photos = _load_corpus(sources).make_sample(kind, index)
    dataset.write_sample(output_directory / kind, index, rgb, labels, (photo.fold for photo in photos))


def _sample_size(rng: Rng, scale: float) -> tuple[int, int]:
    width, height = dataset.SIZES[rng.choice(len(dataset.SIZES), p=_SIZE_PROBABILITIES)]
    return round(width * scale), round(height * scale)


def _sample_seed(rng: Rng) -> int:
    return int(rng.integers(FIRST_SEED, 2**40))


def _sample_zoom(rng: Rng) -> float | None:
    """Return the zoom of a tile of the second pass, or None for an ordinary view."""
    return rng.uniform(1.8, 3.6) if rng.random() < 0.35 else None


def _simplify_labels(labels: Pixels) -> Pixels:
    """Return only the labels that `wingice.synth` accepts."""
    return np.where(labels > ICE, np.uint8(UNLABELLED), labels)


def _apply_camera(sample: Sample, rng: Rng) -> Sample:
    rgb, labels = views.apply_tone_curve(sample.rgb, rng), sample.labels.copy()
    if sample.photos and rng.random() < 0.06:
        draw_measuring_grid(rgb, labels, rng)
    if rng.random() < 0.15:
        rgb = views.reduce_resolution(rgb, rng.uniform(1.5, 3))
    elif rng.random() < 0.35:
        rgb = synth.camera_effects(rgb, rng)
    return Sample(rgb, labels, sample.photos)
