"""Summaries of a run's rows: the onset of ice, a plot and an overlay video."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import simplejpeg

from wingice.imaging.decode import Pixels
from wingice.imaging.window import resize_image
from wingice.runtime import replace_atomically
from wingice.video.results import Disagreement, Onset, Row, RunState

_OVERLAY_FPS = 5
_MAX_MARKER_COUNT = 300
_COLUMNS = ("coverage", "thickness_mm", "predicted_thickness_mm", "predicted_low_mm", "predicted_high_mm")


class TimeSeries:
    """A run's columns, with NaN for missing values. Without timestamps, `time_s` holds frame indices."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.has_timestamps = True
        self.disagreement_times_s: dict[Disagreement, list[float]] = {}
        values = []
        for index, row in enumerate(rows):
            self.has_timestamps = row.time_s is not None
            time_s = index if row.time_s is None else row.time_s
            values.append([time_s, row.verdict == "ice_detected", *(getattr(row, name) for name in _COLUMNS)])
            if row.disagreement:
                self.disagreement_times_s.setdefault(row.disagreement, []).append(time_s)
        columns = np.array(values, float).reshape(-1, 2 + len(_COLUMNS)).T
        self.time_s, self.is_iced = columns[0], columns[1] > 0
        self.coverage, self.thickness_mm, self.predicted_mm, self.low_mm, self.high_mm = columns[2:]
        self.is_assessed = ~np.isnan(self.coverage)

    def find_onset(self) -> Onset | None:
        """Return the first detection that the next assessed sample confirms, or that ends the run."""
        time_s, is_iced = self.time_s[self.is_assessed], self.is_iced[self.is_assessed]
        confirmed = np.flatnonzero(is_iced & np.append(is_iced[1:], True))
        if not len(confirmed):
            return None
        return Onset(after_s=time_s[confirmed[0] - 1] if confirmed[0] else None, by_s=time_s[confirmed[0]])

    def format_time(self, time_s: float) -> str:
        return f"{time_s:g} s" if self.has_timestamps else f"frame {time_s:g}"


def format_provenance(state: RunState) -> list[str]:
    """Return one line on the models and, if there are conditions, one on them."""
    hashes = dict(state.models)
    models = [f"{state.segmentation_model} {hashes.pop('segmentation')}", *map(" ".join, hashes.items())]
    lines = [f"Models: {', '.join(models)} (wingice {state.wingice_version})."]
    if state.conditions:
        rows = [row for row in state.conditions if row.get("icing", True)]
        names = dict.fromkeys(name for row in rows for name in row if name != "time_s")
        ranges = [f"{name}={_format_range([row[name] for row in rows if name in row])}" for name in names]
        lines.append(f"Conditions: {', '.join(ranges) or 'no icing'}.")
    return lines


def _format_range(values: list[Any]) -> str:
    if isinstance(values[0], str | bool):
        return "/".join(map(str, dict.fromkeys(values)))
    return f"{values[0]:g}" if min(values) == max(values) else f"{min(values):g}..{max(values):g}"


def write_plot(series: TimeSeries, caption_lines: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    is_measured, is_predicted = (
        not np.isnan(each).all() for each in (series.thickness_mm, series.predicted_mm)
    )
    panel_count = 1 + (is_measured or is_predicted)
    figure = Figure((8, 1.5 + 2.8 * panel_count))
    axes = figure.subplots(panel_count, sharex=True, squeeze=False)[:, 0]
    caption = "\n".join(textwrap.fill(line, 115) for line in caption_lines)
    axes[0].set_title(caption, fontsize=7, loc="left", parse_math=False)
    marker = "." if len(series.time_s) <= _MAX_MARKER_COUNT else None
    axes[0].plot(series.time_s, 100 * series.coverage, marker=marker, label="ice detected")
    axes[0].set_ylabel("Coverage of the wing (%)")
    if not series.is_assessed.all():
        times_s, transform = series.time_s[~series.is_assessed], axes[0].get_xaxis_transform()
        axes[0].vlines(times_s, 0, 1, "0.85", transform=transform, label="cannot assess", zorder=0)
    if (onset := series.find_onset()) and onset.after_s is not None:
        axes[0].axvline(
            onset.by_s, color="C3", linestyle="--", label=f"onset, by {series.format_time(onset.by_s)}"
        )
    if is_measured:
        axes[1].plot(series.time_s, series.thickness_mm, marker=marker, label="measured")
    if is_predicted:
        axes[1].plot(series.time_s, series.predicted_mm, "C1", label="predicted")
        axes[1].fill_between(
            series.time_s, series.low_mm, series.high_mm, color="C1", alpha=0.2, label="90% interval"
        )
    if times := [time_s for each in series.disagreement_times_s.values() for time_s in each]:
        transform = axes[1].get_xaxis_transform()
        axes[1].vlines(times, 0, 0.04, "C3", transform=transform, label="disagreement")
    if panel_count > 1:
        axes[1].set_ylabel("Maximum thickness (mm)")
    for panel in axes:
        top = max(panel.get_ylim()[1], 1)
        panel.set_ylim(-0.02 * top, top)
        panel.grid(alpha=0.3)
        panel.legend(loc="upper left")
    axes[-1].set_xlabel("Time (s)" if series.has_timestamps else "Frame")
    figure.subplots_adjust(0.09, 0.14 / panel_count, 0.98, 1 - 0.14 / panel_count, hspace=0.08)
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=120)


def add_caption(rgb: Pixels, text: str) -> Pixels:
    """Return `rgb` with `text` in a bar above it, where it hides no ice."""
    scale = min(rgb.shape[1] / 640, 1)
    bar = np.zeros((math.ceil(28 * scale), rgb.shape[1], 3), np.uint8)
    origin, printable = (round(8 * scale), round(20 * scale)), text.encode(errors="backslashreplace").decode()
    cv2.putText(
        bar, printable, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.6 * scale, (255, 255, 255), 1, cv2.LINE_AA
    )
    return np.vstack([bar, rgb])


@contextmanager
def open_overlay_video(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that appends a JPEG to an H.264 video. The file appears only when it is complete."""
    with replace_atomically(path) as temporary_path, av.open(temporary_path, "w", format="mp4") as container:
        stream = container.add_stream("libx264", _OVERLAY_FPS, {"preset": "ultrafast", "crf": "24"})
        codec = stream.cctx
        codec.thread_count = 1

        def append_jpeg(jpeg: bytes) -> None:
            rgb = simplejpeg.decode_jpeg(jpeg)
            if not codec.is_open:  # 4:2:0 requires even dimensions
                codec.width, codec.height = rgb.shape[1] + 1 & ~1, rgb.shape[0] + 1 & ~1
            planes = cv2.cvtColor(resize_image(rgb, (codec.width, codec.height)), cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), "yuv420p")))

        yield append_jpeg
        container.mux(stream.encode())
