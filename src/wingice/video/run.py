"""The analysis of one run, from its frames to its output directory."""

import importlib
import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from wingice.errors import InvalidInput
from wingice.imaging.encode import Mask, PackedMask, encode_png
from wingice.imaging.files import read_image
from wingice.registry.manifest import compute_sha256
from wingice.runtime import write_atomically
from wingice.version import __version__
from wingice.video import report, results
from wingice.video.forecast import Forecast, Prediction
from wingice.video.frame_directory import FrameDirectory
from wingice.video.observer import Observation, Observer, map_in_parallel
from wingice.video.results import ResultStore, Row, RunState
from wingice.video.shape import write_shape_report
from wingice.video.source import FrameSource, Sample
from wingice.video.thickness import ReferenceFrame
from wingice.video.video_file import VideoFile

_OVERLAY_SIDE_PX = 960
_THICKNESS_TOLERANCE_PX = 2
_NO_REFERENCE_WARNING = (
    "Thickness was not measured: the run has no ice-free start. Pass an image of the bare wing as --ice-free."
)
_MOVED_WARNING = "Some frames have no thickness: the camera or the wing has moved too far."
_NO_SILHOUETTE_WARNING = "Some frames have no thickness: their ice does not extend past the ice-free outline."


def open_frame_source(
    path: Path, fps: float | None = None, output_directory: Path | None = None, bit_depth: int | None = None
) -> FrameSource:
    return FrameDirectory(path, fps, output_directory, bit_depth) if path.is_dir() else VideoFile(path, fps)


@dataclass(frozen=True)
class RunSettings:
    every_s: float = 3
    fps: float | None = None
    mm_per_px: float | None = None
    reference_path: Path | None = None  # by default, the first assessed sample, if it is ice-free
    forecast: Forecast | None = None
    bit_depth: int | None = None


class RunAnalyser:
    """Resumes where an earlier analysis with the same input and settings stopped."""

    def __init__(
        self,
        path: Path,
        output_directory: Path,
        observer: Observer,
        settings: RunSettings,
        overwrite: bool = False,
    ) -> None:
        self._observer, self._settings, forecast = observer, settings, settings.forecast
        self.source = open_frame_source(path, settings.fps, output_directory, settings.bit_depth)
        if forecast and not self.source.has_timestamps:
            raise InvalidInput(
                f"The frames in {path} have no timestamps, which conditions require. Pass --fps."
            )
        self._warnings = [*forecast.warnings] if forecast else []
        self._reference = self._load_reference(settings.reference_path) if settings.reference_path else None
        self.store = ResultStore(output_directory, self._build_state(), overwrite)
        if self._reference is None and (output_directory / results.REFERENCE_FILE).exists():
            self._reference = self._load_reference(output_directory / results.REFERENCE_FILE)
        stored = report.TimeSeries(self.store.iter_rows())
        self.sample_count = len(stored.time_s)
        self._resume_after_s = float(stored.time_s[-1]) if self.sample_count else None
        self._has_seen_ice = bool(stored.is_iced.any())

    def analyse(self, report_progress: Callable[[float], object] = lambda time_s: None) -> report.TimeSeries:
        store, state = self.store, self.store.state
        # Importing Matplotlib takes as long as dozens of samples, so it runs concurrently.
        threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()
        with report.open_overlay_video(store.directory / results.VIDEO_FILE) as append_jpeg:
            for index in range(self.sample_count):
                if (path := store.get_sample_path(results.OVERLAY_DIRECTORY, index)).exists():
                    append_jpeg(path.read_bytes())
            if self.source.has_timestamps:
                samples = self.source.iter_samples(self._settings.every_s, self._resume_after_s)
            else:  # a skipped frame has no row, so rows are counted instead
                samples = itertools.islice(self.source.iter_samples(1), self.sample_count, None)
            for sample, observation, jpeg in map_in_parallel(self._observe_sample, samples):
                store.add_warnings(self.source.warnings)
                self._save_sample(sample, observation, jpeg)
                append_jpeg(jpeg)
                report_progress(sample.time_s)
        series = report.TimeSeries(store.iter_rows())
        report.write_plot(series, report.format_provenance(state), store.directory / results.PLOT_FILE)
        store.add_warnings(self.source.warnings + self._warnings)
        self._report_shape(series)
        state.disagreements = {kind: len(times_s) for kind, times_s in series.disagreement_times_s.items()}
        state.finished, state.onset = True, series.find_onset()
        store.save_state()
        return series

    def _build_state(self) -> RunState:
        settings, forecast, manifest = self._settings, self._settings.forecast, self._observer.manifest
        return RunState(
            settings={
                "run": self.source.compute_fingerprint(),
                "model": manifest.hash,
                "--every": settings.every_s,
                "--fps": settings.fps,
                "--region": self._observer.region,
                "--mm-per-px": settings.mm_per_px,
                "--ice-free": settings.reference_path and compute_sha256(settings.reference_path),
                "--bit-depth": settings.bit_depth,
                "set of conditions": forecast and forecast.fingerprint,
            },
            wingice_version=__version__,
            models={"segmentation": manifest.hash} | ({"severity": forecast.model_hash} if forecast else {}),
            segmentation_model=manifest.name,
            conditions=forecast.list_conditions() if forecast else None,
        )

    def _observe_sample(self, sample: Sample) -> tuple[Sample, Observation, bytes]:
        observation = self._observer(sample.image)
        result = observation.result
        labels = [f"{sample.time_s:g} s" if self.source.has_timestamps else sample.file]
        labels += [label.replace("_", " ") for label in (result.verdict, *result.reasons)]
        labels += [f"{result.coverage:.1%} of the wing"] if result.coverage else []
        overlay = observation.draw_overlay(sample.image.decode_pixels(), _OVERLAY_SIDE_PX)
        overlay = report.add_caption(overlay, "   ".join(labels))
        return sample, observation, simplejpeg.encode_jpeg(overlay, 88, colorsubsampling="420")

    def _save_sample(self, sample: Sample, observation: Observation, jpeg: bytes) -> None:
        result, forecast = observation.result, self._settings.forecast
        prediction = forecast.predict_thickness(sample.time_s) if forecast else None
        mask_path = self._write_mask(results.MASK_DIRECTORY, observation.ice)
        self.store.get_sample_path(results.OVERLAY_DIRECTORY, self.sample_count).write_bytes(jpeg)
        row = Row(
            time_s=sample.time_s if self.source.has_timestamps else None,
            verdict=result.verdict,
            coverage=result.coverage,
            confidence=result.confidence,
            reasons=" ".join(result.reasons),
            thickness_mm=self._measure_thickness_mm(sample, observation, prediction),
            mask=mask_path.relative_to(self.store.directory).as_posix(),
            file=sample.file,
        )
        if prediction:
            row.predicted_thickness_mm, row.predicted_low_mm, row.predicted_high_mm, row.predicted_level = (
                prediction
            )
            row.disagreement = row.find_disagreement(
                _THICKNESS_TOLERANCE_PX * (self._settings.mm_per_px or 0)
            )
        self.store.append_row(row)
        self.sample_count += 1

    def _write_mask(self, directory_name: str, mask: Mask) -> Path:
        path = self.store.get_sample_path(directory_name, self.sample_count)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(PackedMask.from_patch(mask, 0, 0, *mask.shape[::-1]).encode().png)
        return path

    def _measure_thickness_mm(
        self, sample: Sample, observation: Observation, prediction: Prediction | None
    ) -> float | None:
        """Return None unless ice is detected and measured: thin or clear ice can go undetected."""
        if (mm_per_px := self._settings.mm_per_px) is None:
            return None
        rgb = sample.image.decode_pixels()
        self._has_seen_ice |= observation.is_ice_detected
        may_be_iced = self._has_seen_ice or (prediction is not None and prediction.thickness_mm > mm_per_px)
        if self._reference is None and observation.result.verdict == "no_ice_seen" and not may_be_iced:
            write_atomically(self.store.directory / results.REFERENCE_FILE, encode_png(rgb))
            self._reference = ReferenceFrame(rgb, observation.wing)
        if self._reference is None or not observation.is_ice_detected:
            return None
        silhouette = self._reference.measure_silhouette(rgb, observation.ice)
        if not silhouette or not silhouette.thickness_px:
            self.store.add_warnings([_NO_SILHOUETTE_WARNING if silhouette else _MOVED_WARNING])
            return None
        self._write_mask(results.SILHOUETTE_DIRECTORY, silhouette.mask)
        return round(silhouette.thickness_px * mm_per_px, 3)

    def _load_reference(self, path: Path) -> ReferenceFrame:
        image = read_image(path, self._settings.bit_depth)
        observation = self._observer(image)
        if observation.is_ice_detected:
            raise InvalidInput(
                f"Ice is detected in --ice-free={path}, so every thickness would be too small. "
                "Pass an image of the bare wing. If this is one, fit a model to the view with `wingice adapt`."
            )
        if not observation.wing.any():
            raise InvalidInput(f"No wing is detected in --ice-free={path}.")
        if reasons := observation.result.reasons:
            self._warnings.append(
                f"{path} cannot be assessed ({', '.join(reasons)}). Check that it is ice-free."
            )
        return ReferenceFrame(image.decode_pixels(), observation.wing)

    def _report_shape(self, series: report.TimeSeries) -> None:
        mm_per_px, measured_indices = self._settings.mm_per_px, np.flatnonzero(series.thickness_mm > 0)
        if mm_per_px and self._reference is None:
            self.store.add_warnings([_NO_REFERENCE_WARNING])
        if not (mm_per_px and self._reference and len(measured_indices)):
            return
        index = int(measured_indices[-1])
        if not (path := self.store.get_sample_path(results.SILHOUETTE_DIRECTORY, index)).exists():
            return
        ice = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0
        time_s = float(series.time_s[index]) if series.has_timestamps else None
        self.store.state.shape, warnings = write_shape_report(
            self.store.directory, self._reference.wing, ice, mm_per_px, time_s, self._settings.forecast
        )
        self.store.add_warnings(warnings)
