from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.images import encode_with_orientation
from tests.training.finetuning import label_exports
from tests.training.finetuning.label_exports import (
    HEIGHT,
    ICE,
    SHAPES,
    WIDTH,
    WING,
    draw_labels,
    make_image,
    make_labelme_document,
    write_file,
)
from wingice.errors import InvalidInput
from wingice_training.finetuning.classes import ClassNames
from wingice_training.finetuning.dataset import get_run_name, read_dataset
from wingice_training.finetuning.split import split_dataset
from wingice_training.labels import NOT_ICE

EXPECTED = [draw_labels(shapes) for shapes in SHAPES.values()]
ICE_ONLY_LABELS = np.where(draw_labels([("ice", ICE)]), 2, NOT_ICE)


def read_labels(path, images=None, classes=(), only_format=None):
    items = read_dataset(path, images, ClassNames(classes), only_format).items
    return [item.read_labels(item.read_image()) for item in items]


def write_labelme_image(directory, shapes, stem="a"):
    write_file(directory / f"{stem}.jpg", make_image())
    write_file(directory / f"{stem}.json", make_labelme_document(stem, shapes))
    return directory


@pytest.mark.parametrize("layout", label_exports.LAYOUTS, ids=lambda layout: layout.__name__)
def test_read_dataset_gives_same_labels_for_each_format(tmp_path, layout):
    layout(tmp_path)
    np.testing.assert_array_equal(read_labels(tmp_path), EXPECTED)


def test_read_dataset_rasterises_fractional_polygons_identically_in_each_format(tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "run1_01", [("ice", [(3.2, 4.7), (61.8, 11.3), (40.4, 47.6), (33.3, 20.9)])])
    masks = []
    for layout in (
        label_exports.write_labelme,
        label_exports.write_coco_polygons,
        label_exports.write_cvat_polygons,
        label_exports.write_voc_polygons,
        label_exports.write_yolo,
    ):
        layout(tmp_path / layout.__name__)
        masks.append(read_labels(tmp_path / layout.__name__)[0])
    assert np.sum(masks[0] == 2) == pytest.approx(
        790 + 163 / 2, rel=0.03
    )  # its area and half of its boundary
    assert all((mask == masks[0]).all() for mask in masks)


@pytest.mark.parametrize(
    ("layout", "part"),
    [
        (label_exports.write_coco_polygons, "annotations/instances_default.json"),
        (label_exports.write_cvat_polygons, "annotations.xml"),
        (label_exports.write_yolo, "data.yaml"),
        (label_exports.write_yolo, "labels"),
        (label_exports.write_labelme, "labels"),
        (label_exports.write_masks_numbered, "masks"),
    ],
)
def test_read_dataset_finds_images_when_given_only_label_path(tmp_path, layout, part):
    layout(tmp_path)
    np.testing.assert_array_equal(read_labels(tmp_path / part), EXPECTED)


@pytest.mark.parametrize(
    "layout",
    [label_exports.write_coco_polygons, label_exports.write_masks_numbered, label_exports.write_yolo],
)
def test_read_dataset_uses_separate_image_directory(tmp_path, layout):
    layout(tmp_path / "set")
    (tmp_path / "set/images").rename(tmp_path / "elsewhere")
    with pytest.raises(InvalidInput, match="--images"):
        read_labels(tmp_path / "set")
    np.testing.assert_array_equal(read_labels(tmp_path / "set", tmp_path / "elsewhere"), EXPECTED)


@pytest.mark.parametrize(
    "name", ["ice", "Ice", "ICING", " rime ice", "glaze_ice", "wingIce", "ice_2", "frost", "结冰"]
)
def test_read_dataset_recognises_ice_synonyms_and_leaves_wing_unknown(tmp_path, name):
    np.testing.assert_array_equal(
        read_labels(write_labelme_image(tmp_path, [(name, ICE)]))[0], ICE_ONLY_LABELS
    )


@pytest.mark.parametrize("name", ["no_ice", "ice-free", "de-icing boot", "iced wing", "device", "1", "water"])
def test_read_dataset_rejects_unknown_class_name_until_overridden(tmp_path, name):
    write_labelme_image(tmp_path, [(name, ICE)])
    with pytest.raises(InvalidInput, match=f"--class '{name}=ice'"):
        read_labels(tmp_path)
    np.testing.assert_array_equal(read_labels(tmp_path, classes=[f"{name.upper()}=Ice"])[0], ICE_ONLY_LABELS)


def test_labelme_circle_is_drawn_and_background_shape_cuts_hole(tmp_path):
    circle = {"label": "ice", "shape_type": "circle", "points": [[40, 25], [40, 45]]}
    hole = ("_background_", [(38, 23), (42, 23), (42, 27), (38, 27)])
    (labels,) = read_labels(write_labelme_image(tmp_path, [circle, hole]))
    assert np.sum(labels == 2) == pytest.approx(np.pi * 20.5**2 - 25, rel=0.03)
    assert labels[25, 40] != 2


@pytest.mark.parametrize("drawn_upright", [True, False])
def test_labels_align_with_exif_rotated_image(tmp_path, drawn_upright):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # shown a quarter turn clockwise
    write_file(tmp_path / "a.json", make_labelme_document("a", [("ice", ICE)]))
    write_file(
        tmp_path / "a.jpg", make_image().rotate(90, expand=True) if drawn_upright else make_image(), exif=exif
    )
    np.testing.assert_array_equal(
        read_labels(tmp_path)[0], ICE_ONLY_LABELS if drawn_upright else np.rot90(ICE_ONLY_LABELS, -1)
    )


def make_reversed_palette_mask(mask):
    image = Image.fromarray((~mask).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


@pytest.mark.parametrize(
    "encode_mask",
    [
        Image.fromarray,
        lambda mask: Image.fromarray(mask.astype(np.uint8)),
        lambda mask: Image.fromarray(mask * np.uint8(255)).convert("RGB"),
        lambda mask: Image.fromarray(mask * np.uint16(65535)),
        lambda mask: Image.fromarray(mask[..., None] * np.array([128, 0, 0], np.uint8)),
        lambda mask: Image.fromarray(mask[..., None] * np.array([0, 0, 0, 255], np.uint8)),
        lambda mask: Image.fromarray(mask[..., None] * np.array([255, 0, 0, 100], np.uint8)),
        lambda mask: Image.fromarray((mask * 235 + np.arange(WIDTH) % 20).astype(np.uint8)),
        make_reversed_palette_mask,
    ],
)
def test_single_class_mask_is_ice_in_any_encoding(tmp_path, encode_mask):
    write_file(tmp_path / "images/a.jpg", make_image())
    write_file(tmp_path / "masks/a.png", encode_mask(ICE_ONLY_LABELS == 2))
    np.testing.assert_array_equal(read_labels(tmp_path)[0], ICE_ONLY_LABELS)


@pytest.mark.parametrize(
    ("values", "cause", "classes"),
    [
        ({"ice": 1, "wing": 2}, "which is the ice", ["1=ice", "2=wing"]),
        ({"ice": 255, "wing": 128}, "--class '128=ice'", ["255=ice", "128=wing"]),
    ],
)
def test_read_dataset_rejects_ambiguous_mask_values_until_overridden(tmp_path, values, cause, classes):
    write_file(tmp_path / "a.jpg", make_image())
    write_file(tmp_path / "a_mask.png", Image.fromarray(draw_labels([("ice", ICE), ("wing", WING)], values)))
    with pytest.raises(InvalidInput, match=cause):
        read_labels(tmp_path)
    np.testing.assert_array_equal(read_labels(tmp_path, classes=classes)[0], EXPECTED[0])


def test_unlabelled_image_is_skipped_except_in_yolo(tmp_path):
    for layout, directory, count in (
        (label_exports.write_labelme, "imgs", 2),
        (label_exports.write_yolo, "images/train", 3),
    ):
        layout(root := tmp_path / layout.__name__)
        write_file(root / directory / "extra.jpg", make_image())
        dataset = read_dataset(root)
        assert len(dataset.items) == count
        assert "extra.jpg" in dataset.format_summary()


@pytest.mark.parametrize(
    ("layout", "file", "content", "cause"),
    [
        (label_exports.write_voc_boxes, "notes.md", "", "only a bounding box"),
        (label_exports.write_yolo, "labels/val/run2_01.txt", "0 0.5 0.5 0.2 0.2", "only a bounding box"),
        (label_exports.write_yolo, "labels/val/run2_01.txt", "0 10 10 30 10 30 30", "in pixels"),
        (label_exports.write_yolo, "labels/val/run2_01.txt", "5 0 0 1 0 1 1", "class 5"),
        (label_exports.write_yolo, "labels/val/run2_01.txt", "0 0,1 0,1 0,9 0,1 0,9 0,9", "decimal points"),
        (label_exports.write_labelme, "labels/run2_01.json", '{"shapes": [', "run2_01.json cannot be read"),
        (
            label_exports.write_labelme,
            "imgs/run2_01.jpg",
            Image.new("RGB", (HEIGHT, WIDTH)),
            "80x50 pixels, but",
        ),
        (
            label_exports.write_labelme,
            "masks/run2_01.png",
            Image.new("L", (WIDTH, HEIGHT)),
            "labelme and masks",
        ),
        (
            label_exports.write_labelme,
            "again/run2_01.json",
            make_labelme_document("run2_01", []),
            "labelled twice",
        ),
        (
            label_exports.write_labelme,
            "labels/run2_01.json",
            make_labelme_document("run2_01", [{"label": "ice", "shape_type": "linestrip", "points": ICE}]),
            "no area",
        ),
        (
            label_exports.write_cvat_polygons,
            "annotations.xml",
            '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>',
            "cannot be read",
        ),
    ],
)
def test_read_dataset_rejects_invalid_label_with_cause(tmp_path, layout, file, content, cause):
    layout(tmp_path)
    write_file(tmp_path / file, content)
    with pytest.raises(InvalidInput, match=cause):
        read_labels(tmp_path)


def test_read_dataset_matches_masks_by_directory_when_file_names_repeat(tmp_path):
    for run, shapes in SHAPES.items():
        write_file(tmp_path / "images" / run / "001.jpg", make_image())
        write_file(tmp_path / "masks" / run / "001.png", Image.fromarray(draw_labels(shapes)))
    np.testing.assert_array_equal(read_labels(tmp_path), EXPECTED)


@pytest.mark.parametrize(
    ("path", "run"),
    [
        ("run3/frame_012.jpg", "run3/frame"),
        ("images/train/run3_0012.jpg", "run3"),
        ("valid/images/run3_mp4-12_jpg.rf.0a1b2c.jpg", "run3_mp4"),
        ("images/default/test2/00003000ms.jpg", "test2"),
        ("0001.png", "all"),
    ],
)
def test_get_run_name_drops_frame_number_and_generic_directories(path, run):
    assert get_run_name(Path(path)) == run


def test_split_dataset_keeps_runs_whole_and_ice_on_both_sides(tmp_path):
    for run in range(7):
        for frame in range(3):
            write_labelme_image(tmp_path, [("ice", ICE)] * (run < 2), f"run{run}_{frame}")
    dataset = read_dataset(tmp_path)
    training, held_out, _ = split_dataset(dataset)
    assert {each.run for each in training}.isdisjoint(each.run for each in held_out)
    assert len(training) + len(held_out) == 21
    assert all(dataset.iced_names & {each.name for each in side} for side in (training, held_out))
    assert {each.run for each in split_dataset(dataset, ["run0", "run5"]).held_out} == {"run0", "run5"}
    with pytest.raises(InvalidInput, match="ice on both sides"):
        split_dataset(dataset, ["run0", "run1"])


def test_split_dataset_holds_out_intervals_of_single_run(tmp_path):
    for frame in range(20):
        write_labelme_image(tmp_path, [("ice", ICE)], f"frame{frame}")
    _, held_out, description = split_dataset(read_dataset(tmp_path))
    assert [each.name for each in held_out] == [f"frame{n}.jpg" for n in (6, 7, 14, 15)]
    assert "optimistic" in description


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_label_studio_coco_polygons_align_with_exif_rotated_image(tmp_path, orientation):
    (tmp_path / "a.jpg").write_bytes(encode_with_orientation(np.asarray(make_image()), orientation, "JPEG"))
    width, height = Image.open(tmp_path / "a.jpg").size
    points = np.divide(ICE, (WIDTH, HEIGHT)) * (width, height)
    document = {
        "info": {"contributor": "Label Studio"},
        "categories": [{"id": 0, "name": "ice"}],
        "images": [{"id": 0, "file_name": "a.jpg", "width": width, "height": height}],
        "annotations": [{"image_id": 0, "category_id": 0, "segmentation": [points.ravel().tolist()]}],
    }
    write_file(tmp_path / "result.json", document)
    np.testing.assert_array_equal(read_labels(tmp_path)[0], ICE_ONLY_LABELS)


@pytest.mark.parametrize(
    ("config", "line", "cause"),
    [
        ("kpt_shape: [3, 2]", "0 0.5 0.5 0.6 0.6 0.3 0.3 0.7 0.3 0.5 0.7", "pose"),
        ("", "0 0.5 0.5 0.6 0.6 0.3 0.3 2 0.7 0.3 1", "pose"),
        ("", "0 0.2 0.3 0.6 0.1 0.7 0.4 0.3 0.6", "oriented"),
        ("task: obb", "0 0.2 0.2 0.6 0.2 0.6 0.4 0.2 0.4", "task=obb"),
    ],
)
def test_read_dataset_rejects_other_yolo_tasks(tmp_path, config, line, cause):
    write_file(tmp_path / "data.yaml", f"names: [ice]\n{config}")
    write_file(tmp_path / "images/a.jpg", make_image())
    write_file(tmp_path / "labels/a.txt", line)
    with pytest.raises(InvalidInput, match=cause):
        read_labels(tmp_path)


def test_read_dataset_accepts_yolo_parallelogram_when_task_is_segment(tmp_path):
    write_file(tmp_path / "data.yaml", "names: [ice]\ntask: segment")
    write_file(tmp_path / "images/a.jpg", make_image())
    write_file(tmp_path / "labels/a.txt", "0 0.2 0.3 0.6 0.1 0.7 0.4 0.3 0.6")
    assert np.mean(read_labels(tmp_path)[0] == 2) == pytest.approx(0.14, abs=0.02)


def test_read_dataset_rejects_coco_polygon_that_fits_only_transposed_image(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode_with_orientation(np.asarray(make_image()), 6, "JPEG"))
    document = {
        "categories": [{"id": 0, "name": "wing"}],
        "images": [{"id": 0, "file_name": "a.jpg", "width": HEIGHT, "height": WIDTH}],
        "annotations": [{"image_id": 0, "category_id": 0, "segmentation": [np.ravel(WING).tolist()]}],
    }
    write_file(tmp_path / "labels.json", document)
    with pytest.raises(InvalidInput, match="EXIF-rotated"):
        read_labels(tmp_path)
