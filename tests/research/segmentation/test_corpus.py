import cv2
import numpy as np
import pytest

from research.segmentation import compositing, corpus, dataset
from research.segmentation.canvas import Canvas
from research.segmentation.deposits import DEPOSITS
from research.segmentation.distractors import DISTRACTORS
from research.segmentation.photos import FOLDS, RESERVED_GROUPS, BarePhoto, read_photos
from research.segmentation.recipe import IMAGE_KINDS, Recipe
from research.segmentation.sources import Sources
from wingice.domain.assessment import ICE, UNLABELLED, WING
from wingice.errors import SetupError


def test_dataset_excludes_fold_even_as_donor(tmp_path):
    folds_by_kind = {"photo": [[0], [1], [2]], "transplanted": [[0, 1], [3, 0], [2, 3]], "wingless": [[]]}
    grey_level = 0
    for kind, samples in folds_by_kind.items():
        for index, folds in enumerate(samples):
            grey_level += 10
            labels = np.full((9, 16) if index else (12, 9), grey_level + 1, np.uint8)
            dataset.write_sample(tmp_path / kind, index, np.dstack([labels - 1] * 3), labels, folds)
    sample_batch = dataset.TrainingDataset(tmp_path, dict.fromkeys(folds_by_kind, 1), (1, 2), batch_size=4)
    sampled_levels = set()
    for seed in range(12):
        pixels, labels, _ = sample_batch(np.random.default_rng(seed))
        assert (pixels[..., 2] + 1 == labels).all()
        sampled_levels |= set(pixels[:, 0, 0, 0].tolist())
    assert sampled_levels == {10, 50, 70}


def test_recipe_lists_only_missing_images(tmp_path):
    recipe = Recipe(Sources(tmp_path, tmp_path))
    before = set(recipe.list_missing_images(for_pretraining=False))
    rgb = np.zeros((9, 9, 3), np.uint8)
    dataset.write_sample(recipe.sources.image_directory / "photo", 7, rgb, rgb[..., 0], [2])
    assert before - set(recipe.list_missing_images(for_pretraining=False)) == {("photo", 7)}


@pytest.fixture(scope="module")
def sample_corpus(shared_data, tmp_path_factory, ice_free):
    work_directory = tmp_path_factory.mktemp("work")
    for name in ("scenes/train/0.jpg", "scenes/ice/0.jpg"):
        (work_directory / name).parent.mkdir(parents=True)
        (work_directory / name).write_bytes(ice_free)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            BarePhoto, "labels", property(lambda photo: np.full(photo.rgb.shape[:2], WING, np.uint8))
        )
        yield corpus.Corpus(Sources(shared_data, work_directory))


@pytest.mark.parametrize("kind", sorted(IMAGE_KINDS.keys() - {"traced", "tunnel"}))
def test_sample_declares_its_photographs_and_uses_no_held_out_image(sample_corpus, kind, monkeypatch):
    sampled_photos = []
    sample_photo = sample_corpus._sample_photo

    def record_sample(*arguments):
        sample = sample_photo(*arguments)
        sampled_photos.extend(sample.photos)
        return sample

    monkeypatch.setattr(sample_corpus, "_sample_photo", record_sample)
    sample = sample_corpus.make_sample(kind, 0)
    assert sample.rgb.shape == (*sample.labels.shape, 3)
    # A host without enough wing is discarded, so the first and the last photograph are the ones in the image.
    used = sampled_photos[-1:] + sampled_photos[: kind in ("transplanted", "cluttered")]
    assert {photo.path for photo in used} <= {photo.path for photo in sample.photos}
    is_pretraining_kind = IMAGE_KINDS[kind][1] > 0
    assert bool(sampled_photos) != is_pretraining_kind


def test_corpus_excludes_reserved_validation_and_test_images(sample_corpus, shared_data):
    assert set(RESERVED_GROUPS) <= {photo.group for photo in read_photos(shared_data / "photos")}
    assert not {photo.group for photo in sample_corpus._photos} & set(RESERVED_GROUPS)
    assert {(photo.path.parent.name, photo.is_validation) for photo in sample_corpus._bare_photos} == {
        ("train", False)
    }


@pytest.mark.parametrize("draw", [*DEPOSITS, *DISTRACTORS], ids=lambda draw: draw.__name__)
def test_drawing_changes_surface_and_leaves_background(draw):
    rng, surface = np.random.default_rng(2), np.zeros((160, 240), np.bool_)
    surface[60:] = True
    rgb = cv2.resize(rng.integers(60, 140, (8, 12, 3), np.uint8), (240, 160))
    canvas = Canvas(rgb, surface, rng)
    draw(canvas, rng.standard_normal(surface.shape, np.float32)) if draw in DEPOSITS else draw(canvas)
    change = cv2.absdiff(canvas.to_pixels(), rgb).max(axis=2)
    assert np.isfinite(canvas.rgb).all()
    assert change[surface].max() > 10
    assert draw.__name__ == "draw_floodlight" or change[:40].max() <= 1


@pytest.mark.parametrize(("patch_level", "expected_label"), [(230, ICE), (100, UNLABELLED)])
def test_transplanted_patch_is_labelled_ice_only_when_visible(patch_level, expected_label, monkeypatch):
    monkeypatch.setattr(compositing, "_relight_patch", lambda patch_rgb, *_: patch_rgb)
    rgb, labels = np.full((120, 160, 3), 100, np.uint8), np.full((120, 160), WING, np.uint8)
    patch = np.full((50, 50, 3), patch_level, np.uint8)
    rng = np.random.default_rng(0)
    _, labels = compositing.transplant_patch(rgb, labels, patch, patch[..., 0] > 0, 30, rng, is_ice=True)
    assert np.count_nonzero(labels == expected_label) > 30 * 30 / 4
    assert (ICE in labels) == (expected_label == ICE)


def test_photos_keep_each_group_in_one_fold_and_outline_no_ice_on_clean_wings(shared_data):
    photos = read_photos(shared_data / "photos")
    assert {photo.fold for photo in photos} == set(FOLDS)
    assert len({(photo.group, photo.fold) for photo in photos}) == len({photo.group for photo in photos})
    outlined = [photo for photo in photos if photo.outlines]
    assert outlined
    assert not any(photo.mask_path for photo in outlined)
    assert not any((photo.labels == ICE).any() for photo in outlined if photo.kind == "clean")


def test_read_photos_names_missing_manifest(tmp_path):
    with pytest.raises(SetupError, match=r"manifest\.csv"):
        read_photos(tmp_path)
