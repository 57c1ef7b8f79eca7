import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from tests.training.finetuning.label_exports import write_file
from tests.videos import render_side_view, write_video
from wingice_training.finetuning.evaluation import Evaluation, Score, is_improvement, list_regressions
from wingice_training.metrics import ConfusionCounts


def make_box_mask(left, right):
    mask = np.zeros((192, 320), np.bool_)
    mask[60:100, left:right] = True
    return mask


def draw_wing(ice):
    rgb = np.full((192, 320, 3), 30, np.uint8)
    rgb[40:150, 20:300] = 125
    rgb[110:140, 40:280:20] = 85
    rgb[ice] = 235
    return Image.fromarray(rgb)


def test_evaluate_matches_worked_case_and_lists_misses_first(wingice, by_brightness, tmp_path):
    cases = {  # what the image shows, and what its label says
        "half": (make_box_mask(40, 80), make_box_mask(60, 100)),
        "exact": (make_box_mask(40, 80), make_box_mask(40, 80)),
        "missed": (make_box_mask(0, 0), make_box_mask(40, 60)),
        "false": (make_box_mask(40, 50), make_box_mask(0, 0)),
        "clear": (make_box_mask(0, 0), make_box_mask(0, 0)),
    }
    for name, (shown, label) in cases.items():
        write_file(tmp_path / f"set/images/{name}.png", draw_wing(shown))
        write_file(tmp_path / f"set/masks/{name}.png", Image.fromarray(label))
    output = wingice(
        "evaluate", tmp_path / "set", "--model", by_brightness, "--out", tmp_path / "out", "--worst", 3
    )
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    true_positive, false, missed = 2400, 1200, 1600
    assert metrics["ice_iou"] == pytest.approx((1 / 3 + 1 + 0) / 3, abs=0.01)
    assert (metrics["found"], metrics["iced"], metrics["false_alarms"], metrics["ice_free"]) == (2, 3, 1, 2)
    assert metrics["pixels"] == pytest.approx(
        {
            "accuracy": 1 - (false + missed) / (5 * 320 * 192),
            "iou": true_positive / (true_positive + false + missed),
            "precision": true_positive / (true_positive + false),
            "recall": true_positive / (true_positive + missed),
            "dice": 2 * true_positive / (2 * true_positive + false + missed),
        },
        abs=0.01,
    )
    assert output.index("missed.png") < output.index("false.png") < output.index("half.png")
    assert len(list((tmp_path / "out").glob("worst_*.jpg"))) == 3


@pytest.mark.parametrize(
    "change", [{"found": 9}, {"false_alarms": 2}, {"ice_iou": 0.79}, {"not_assessed": 1}]
)
def test_list_regressions_reports_a_loss_despite_gains_in_other_metrics(change):
    old = {"ice_iou": 0.8, "found": 10, "false_alarms": 1, "not_assessed": 0}
    better = old | {"ice_iou": 0.95, "false_alarms": 0}
    assert not list_regressions(better, old)
    assert len(list_regressions(better | change, old)) == 1


def make_evaluation(iou_percents, false_alarm_count=0):
    iced = [Score(None, "ice_detected", ConfusionCounts(iou, 0, 100 - iou, 0)) for iou in iou_percents]
    return Evaluation(iced + [Score(None, "ice_detected", ConfusionCounts(0, 9, 0, 91))] * false_alarm_count)


@pytest.mark.parametrize(
    ("iou_percents", "expected"),
    [([55, 66, 74], True), ([52, 62, 72], False), ([80, 55, 65], False), ([50, 60, 70], False)],
    ids=["consistent gain", "gain too small", "gain within noise", "no change"],
)
def test_is_improvement_requires_iou_gain_above_noise(iou_percents, expected):
    assert is_improvement(make_evaluation(iou_percents), make_evaluation([50, 60, 70])) is expected


def test_is_improvement_is_decided_by_false_alarms_before_iou():
    assert is_improvement(make_evaluation([50]), make_evaluation([50], false_alarm_count=1))
    assert not is_improvement(make_evaluation([90], false_alarm_count=1), make_evaluation([50]))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pycocotools' own, on every mask
def test_export_writes_coco_that_pycocotools_and_evaluate_read(wingice, by_brightness, tmp_path, capsys):
    ring = make_box_mask(40, 120)
    ring[70:90, 60:100] = False
    write_file(tmp_path / "photos/ring.png", draw_wing(ring | make_box_mask(200, 260)))
    run = write_video(tmp_path / "run7.mp4", map(render_side_view, [0, 30]), [0, 3])
    flags = ["--model", by_brightness, "--out", tmp_path / "coco"]
    wingice("export", tmp_path / "photos", run, *flags)
    coco = COCO(tmp_path / "coco/annotations/instances_default.json")
    names = [each["file_name"] for each in coco.imgs.values()]
    assert names == ["photos/ring.jpg", "run7/00000000ms.jpg", "run7/00003000ms.jpg"]
    shapes = coco.loadAnns(coco.getAnnIds(imgIds=1, catIds=coco.getCatIds("ice")))
    assert [each["iscrowd"] for each in shapes] == [1, 0]
    assert np.sum(coco.annToMask(shapes[0]) != ring) < 20

    capsys.readouterr()
    output = wingice("evaluate", tmp_path / "coco", "--model", by_brightness, "--json")
    assert json.loads(output.splitlines()[0])["ice_iou"] > 0.98
    assert "your corrections" in wingice("export", run, *flags, status=2)


def test_export_samples_frame_directory_at_given_interval(wingice, by_brightness, tmp_path):
    for second in range(5):
        write_file(tmp_path / f"run/{second}s.png", draw_wing(make_box_mask(40, 120)))
    wingice("export", tmp_path / "run", "--every", 4, "--model", by_brightness, "--out", tmp_path / "coco")
    assert sorted(path.name for path in (tmp_path / "coco/images/default/run").iterdir()) == [
        "0s.jpg",
        "4s.jpg",
    ]
