import subprocess
import sys

import cv2
import numpy as np
import pytest

from wingice import synth
from wingice.errors import InvalidInput
from wingice.synth import coating, marks

SMALL = (128, 96)


def dilate_mask(mask, pixels):
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


@pytest.fixture(scope="module")
def random_images():
    return [synth.picture(seed, (96, 64)) for seed in range(100)]


def test_picture_is_deterministic_for_a_seed():
    first, again, other = (synth.picture(seed, SMALL) for seed in (5, 5, 6))
    assert np.array_equal(first.rgb, again.rgb)
    assert np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.rgb, other.rgb)


def test_picture_tags_agree_with_labels(random_images):
    for image in random_images:
        assert image.rgb.shape == (64, 96, 3)
        assert set(np.unique(image.labels)) <= {0, 1, 2, 255}
        assert (image.tags["ice"] != "none") == (image.labels == 2).any()
        assert image.tags["view"] != "no_wing" or not np.isin(image.labels, (1, 2)).any()
    assert 30 < sum(image.tags["ice"] != "none" for image in random_images) < 70


def test_picture_uses_no_reserved_style_by_default(random_images):
    reserved = {*synth.RESERVED_ICE_KINDS, *synth.RESERVED_LIGHTS, *synth.RESERVED_SURFACES}
    assert not reserved & {tag for image in random_images for tag in image.tags.values()}


@pytest.mark.parametrize("view", [view for view in synth.VIEWS if view != "no_wing"])
def test_picture_contains_wing_pixels_in_every_view(view):
    image = synth.picture(3, SMALL, view=view, ice="none")
    assert (image.labels == 1).mean() > 0.005
    assert not (image.labels == 2).any()


@pytest.mark.parametrize("kind", [*synth.ICE_KINDS, *synth.RESERVED_ICE_KINDS])
def test_picture_ice_mask_matches_difference_from_ice_free_image(kind):
    style = {"view": "tunnel_oblique", "surface": "composite", "light": "overcast", "effects": False}
    marked_px = 0
    for seed in (1, 2, 3):
        iced, bare = (synth.picture(seed, (224, 168), ice=ice, **style) for ice in (kind, "none"))
        change = cv2.absdiff(iced.rgb, bare.rgb).max(2)
        assert ((change > 40) & ~dilate_mask(iced.labels >= 2, 4)).mean() < 0.01
        assert ((iced.labels == 2) & ~dilate_mask(change > 3, 2)).mean() < 0.005
        marked_px += (iced.labels == 2).sum()
    assert marked_px > 200


@pytest.mark.parametrize("seed", range(6))
def test_picture_equals_ice_free_image_away_from_ice(seed):
    iced, bare = (synth.picture(seed, (224, 168), view="closeup", ice=ice) for ice in ("rime", "none"))
    assert iced.tags | {"ice": "none"} == bare.tags
    away = ~dilate_mask(iced.labels >= 2, 20)
    assert (cv2.absdiff(iced.rgb, bare.rgb)[away] > 0).mean() < 0.05


def test_label_visible_ice_returns_unsure_for_low_contrast():
    wing, before = np.ones((60, 120), np.uint8), np.full((3, 60, 120), 0.3, np.float32)
    cover, after = np.zeros((60, 120), np.float32), before.copy()
    cover[:, :30] = cover[:, 90:] = 1
    after[:, :, :30], after[:, :, 90:] = 0.31, 0.9
    assert coating.label_visible_ice(wing, cover, before, after, 1)[30, [10, 60, 110]].tolist() == [255, 1, 2]


@pytest.mark.parametrize("look", synth.LOOKS)
def test_camera_effects_preserve_edge_positions(look):
    rgb = np.full((64, 96, 3), 40, np.uint8)
    rgb[:, 48:] = 200
    for seed in range(5):
        rng = np.random.default_rng(seed)
        profile = synth.camera_effects(synth.relight(rgb, rng), rng, look).mean((0, 2))
        assert abs(np.argmax(np.diff(profile)) - 47) <= 2


def test_picture_uses_panoramas_as_backgrounds(tmp_path):
    cv2.imwrite(str(tmp_path / "RED.HDR"), np.full((16, 32, 3), (0, 0, 5), np.float32))
    options = {"view": "no_wing", "effects": False, "panoramas": synth.load_panoramas(tmp_path)}
    corners = [synth.picture(seed, (32, 32), **options).rgb[0, 0].tolist() for seed in range(12)]
    assert any(red > 0 and green == blue == 0 for red, green, blue in corners)


def test_load_panoramas_names_missing_or_corrupt_file(tmp_path):
    with pytest.raises(InvalidInput, match=r"contains no \.hdr"):
        synth.load_panoramas(tmp_path)
    (tmp_path / "cut.hdr").write_bytes(b"#?RADIANCE\n")
    with pytest.raises(InvalidInput, match=r"cut\.hdr"):
        synth.load_panoramas(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ice": "slush"}, "rime"), ({"view": "roof"}, "cabin"), ({"size": (9000, 90)}, "4096")],
)
def test_picture_error_lists_valid_values(options, message):
    with pytest.raises(InvalidInput, match=message):
        synth.picture(0, **options)


def test_sequence_renders_without_optional_dependencies():
    code = (
        "import sys; sys.modules.update(torch=None, numba=None, scipy=None)\n"
        "from wingice import synth; print(synth.Sequence(0, (64, 48)).frame(1).rgb.shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(48, 64, 3)"


def test_mark_slivers_unsure_relabels_only_thin_ice_on_outline():
    bare = np.zeros((60, 60), np.uint8)
    bare[20:] = 1
    labels = bare.copy()
    labels[19, :20] = labels[40, :20] = labels[14:22, 40:] = 2
    coating.mark_slivers_unsure(labels, bare, 3)
    assert [labels[19, 5], labels[40, 5], labels[14, 50]] == [255, 2, 2]


def test_label_visible_ice_keeps_high_contrast_one_pixel_streak():
    wing, before = np.ones((80, 80), np.uint8), np.full((3, 80, 80), 0.02, np.float32)
    cover = np.zeros((80, 80), np.float32)
    cover[40] = 1
    assert coating.label_visible_ice(wing, cover, before, before + cover, 2, include_sparse=True)[40, 40] == 2


@pytest.mark.parametrize("mark", [*marks.MARK_PROBABILITIES, "beads", "runs", "foam"])
def test_mark_changes_wing_pixels_without_ice_label(mark, monkeypatch):
    style = {"view": "tunnel_front", "ice": "none", "surface": "white", "light": "day", "effects": False}
    changed_px = 0
    for seed in range(3):
        monkeypatch.setattr(marks, "MARK_PROBABILITIES", {})
        plain = synth.picture(seed, SMALL, **style)
        monkeypatch.setattr(marks, "MARK_PROBABILITIES", {mark: 1})
        marked = synth.picture(seed, SMALL, **style)
        assert not (marked.labels == 2).any()
        changed_px += (cv2.absdiff(plain.rgb, marked.rgb).max(2)[marked.labels == 1] > 10).sum()
    assert changed_px > 20


def test_snow_on_bodies_is_not_labelled_background():
    for seed in range(12):
        iced, bare = (
            synth.picture(seed, (224, 168), view="stand", ice=ice, effects=False) for ice in ("snow", "none")
        )
        whitened = cv2.subtract(iced.rgb, bare.rgb).max(2) > 60
        assert (whitened & ~dilate_mask(iced.labels >= 2, 2)).mean() < 0.001
