"""A model against labels, scored on the masks and verdicts that the server would return."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple, Protocol

import numpy as np
import simplejpeg

from wingice.domain.assessment import ICE, UNLABELLED, Verdict
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.window import Window, compute_fitted_size, resize_image
from wingice.spreadsheets import write_sheet
from wingice.video.observer import Observer, map_in_parallel
from wingice.video.report import add_caption
from wingice_training.metrics import ConfusionCounts

type Metrics = dict[str, Any]

_MIN_IOU_CHANGE = 0.005
_MIN_TOTAL_IOU_GAIN = 0.1  # summed over images, since one or two have no usable standard error
_REPORT_SIDE_PX = 640
_FOUND_RGB, _MISSED_RGB, _FALSE_RGB = (0, 158, 115), (255, 60, 0), (0, 140, 255)


class Example(Protocol):
    @property
    def name(self) -> str: ...

    def read_image(self) -> SourceImage: ...

    def read_labels(self, image: SourceImage, /) -> Pixels: ...


class Score(NamedTuple):
    example: Example
    verdict: Verdict
    counts: ConfusionCounts

    @property
    def is_iced(self) -> bool:
        return self.counts.positive_count > 0

    @property
    def is_detected(self) -> bool:
        return self.verdict == "ice_detected"


@dataclass(frozen=True)
class Evaluation:
    scores: list[Score]

    def list_ice_ious(self) -> list[float]:
        return [score.counts.iou for score in self.scores if score.is_iced]

    def compute_metrics(self) -> Metrics:
        """`ice_iou` is the mean over iced images. `pixels` pools all images, as the paper does."""
        ious = self.list_ice_ious()
        pooled = sum((score.counts for score in self.scores), ConfusionCounts()).compute_paper_metrics()
        return {
            "ice_iou": round(fmean(ious), 4) if ious else None,
            "iced": len(ious),
            "found": sum(score.is_detected for score in self.scores if score.is_iced),
            "ice_free": len(self.scores) - len(ious),
            "false_alarms": sum(score.is_detected for score in self.scores if not score.is_iced),
            "not_assessed": sum(score.verdict == "cannot_assess" for score in self.scores),
            "pixels": {name: round(value, 4) for name, value in pooled.items()} if ious else {},
        }

    def list_worst(self, count: int) -> list[Score]:
        """Return missed ice first, then false alarms, then the lowest IoU."""
        imperfect = [score for score in self.scores if score.counts.iou < 1]
        imperfect.sort(
            key=lambda score: (
                score.is_detected,
                score.is_iced,
                score.counts.iou,
                -score.counts.false_positive,
            )
        )
        return imperfect[:count]


def evaluate_model(observer: Observer, examples: Iterable[Example]) -> Evaluation:
    def score_example(example: Example) -> Score:
        image = example.read_image()
        observation = observer(image)
        counts = ConfusionCounts.from_mask(observation.ice, example.read_labels(image), ICE)
        return Score(example, observation.result.verdict, counts)

    return Evaluation(list(map_in_parallel(score_example, examples)))


def _list_count_regressions(new: Metrics, old: Metrics) -> list[str]:
    regressions = {
        "it misses more iced images": new["found"] < old["found"],
        "it raises more false alarms": new["false_alarms"] > old["false_alarms"],
        "it assesses fewer images": new["not_assessed"] > old["not_assessed"],
    }
    return [description for description, applies in regressions.items() if applies]


def list_regressions(new: Metrics, old: Metrics) -> list[str]:
    """Return each way in which `new` is worse than `old`. A gain in one metric offsets no loss in another."""
    has_lower_iou = (new["ice_iou"] or 0) < (old["ice_iou"] or 0) - _MIN_IOU_CHANGE
    return _list_count_regressions(new, old) + ["its ice IoU is lower"] * has_lower_iou


def is_improvement(new: Evaluation, old: Evaluation) -> bool:
    """Return whether `new` has no regression, and either a better count or an IoU gain above its noise.

    Both must score the same examples in the same order.
    """
    new_metrics, old_metrics = new.compute_metrics(), old.compute_metrics()
    if list_regressions(new_metrics, old_metrics):
        return False
    if _list_count_regressions(old_metrics, new_metrics):
        return True
    gains = [a - b for a, b in zip(new.list_ice_ious(), old.list_ice_ious(), strict=True)]
    standard_error = stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else 0
    return sum(gains) >= _MIN_TOTAL_IOU_GAIN and fmean(gains) > 2 * standard_error


def format_metrics_table(models: Sequence[tuple[str, Metrics]]) -> str:
    """Return the metrics of several named models, side by side."""
    columns = [
        [
            name,
            "-" if metrics["ice_iou"] is None else f"{metrics['ice_iou']:.3f}",
            f"{metrics['found']} of {metrics['iced']}",
            f"{metrics['false_alarms']} of {metrics['ice_free']}",
            str(metrics["not_assessed"]),
            *(f"{value:.3f}" for value in metrics["pixels"].values()),
        ]
        for name, metrics in models
    ]
    titles = ["", "Ice IoU, mean of images", "Iced images found", "False alarms", "Not assessed"]
    titles += [f"Pixel {'IoU' if name == 'iou' else name}" for name in models[0][1]["pixels"]]
    width = max(10, *(len(name) + 2 for name, _ in models))
    return "\n".join(
        f"{title:26}" + "".join(cell.rjust(width) for cell in cells)
        for title, *cells in zip(titles, *columns, strict=True)
    )


def write_report(
    evaluation: Evaluation, observer: Observer, output_directory: Path, worst_count: int
) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    metrics = {"model": observer.manifest.hash, **evaluation.compute_metrics()}
    (output_directory / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
    header = ["picture", "verdict", "ice_iou", "labelled_px", "missed_px", "false_px"]
    rows = [
        [
            example.name,
            verdict,
            round(counts.iou, 4) if counts.positive_count else None,
            counts.positive_count,
            counts.false_negative,
            counts.false_positive,
        ]
        for example, verdict, counts in evaluation.scores
    ]
    write_sheet(output_directory / "pictures.csv", [header, *rows])
    for stale_path in output_directory.glob("worst_[0-9][0-9].jpg"):
        stale_path.unlink()
    for rank, score in enumerate(evaluation.list_worst(worst_count), 1):
        jpeg = simplejpeg.encode_jpeg(_draw_errors(score, observer), 90)
        (output_directory / f"worst_{rank:02d}.jpg").write_bytes(jpeg)


def _draw_errors(score: Score, observer: Observer) -> Pixels:
    image = score.example.read_image()
    predicted, labels = observer(image).ice, score.example.read_labels(image)
    size = compute_fitted_size(image.width, image.height, _REPORT_SIDE_PX)
    window, original = (
        Window.from_region(image.width, image.height),
        resize_image(image.decode_pixels(), size),
    )
    marked, expected = original.copy(), labels == ICE
    for mask, colour in (
        (predicted & expected, _FOUND_RGB),
        (~predicted & expected, _MISSED_RGB),
        (predicted & ~expected & (labels != UNLABELLED), _FALSE_RGB),
    ):
        projected = window.project_mask(mask, size)
        marked[projected] = 0.4 * original[projected] + 0.6 * np.array(colour)
    caption = (
        f"{score.example.name[-50:]}   IoU {score.counts.iou:.2f}   green: found, red: missed, blue: false"
    )
    return add_caption(np.hstack([original, marked]), caption)
