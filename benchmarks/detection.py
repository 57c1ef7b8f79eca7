"""How reliably and how soon small or slowly growing ice is reported. Needs real photographs with masks.

python -m benchmarks.detection ../shared/data/photos --model-dir DIR --fold N
"""

import argparse
import bisect
import contextlib
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import inputs
from benchmarks.report import print_table
from wingice.domain.assessment import ICE, WING, Assessment
from wingice.domain.request import SegmentOptions
from wingice.embedded import Embedded
from wingice.imaging.decode import Pixels, SourceImage
from wingice.imaging.encode import Mask
from wingice.imaging.window import Scores
from wingice.registry.catalogue import find_segmentation_directories
from wingice.runtime import get_cpu_limit, map_ordered
from wingice.segmentation.analysis import analyse_image
from wingice.segmentation.network import Network

_PATCH_WIDTH_PX = 160
_MIN_PATCH_FILL = 0.25  # of a patch's square that is labelled ice
_FROST_DURATION_S = 600


class Patch(NamedTuple):
    pixels: Pixels
    alpha: Scores


class Wing(NamedTuple):
    pixels: Pixels
    mask: Mask


def load_photographs(directory: Path, kind: str, fold: int | None) -> Iterator[tuple[Pixels, Pixels]]:
    """Yield the pixels and labels of each masked photograph of `kind` in `fold` (None: every fold)."""
    with (directory / "manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == kind and row["mask"]]
    for row in rows:
        if fold in {None, int(row["fold"])}:
            labels = np.asarray(cv2.imread(str(directory / row["mask"]), cv2.IMREAD_GRAYSCALE), np.uint8)
            yield SourceImage((directory / row["file"]).read_bytes()).decode_pixels(), labels


def cut_patch(pixels: Pixels, labels: Pixels) -> Patch:
    """Cut out the square with the most ice, at the largest size that is _MIN_PATCH_FILL ice, and resize it."""
    ice = (labels == ICE).astype(np.float32)
    for side in (160, 120, 90, 64, 48, 32):
        fill = cv2.boxFilter(ice, -1, (side, side), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
        fill = fill[: max(len(ice) - side, 1), : max(ice.shape[1] - side, 1)]
        if fill.max() >= _MIN_PATCH_FILL:
            break
    top, left = np.unravel_index(fill.argmax(), fill.shape)
    box, size = np.s_[top : top + side, left : left + side], (_PATCH_WIDTH_PX, _PATCH_WIDTH_PX)
    alpha = cv2.GaussianBlur(cv2.resize(ice[box], size), (0, 0), 1.5, borderType=cv2.BORDER_CONSTANT)
    return Patch(
        np.asarray(cv2.resize(pixels[box], size, interpolation=cv2.INTER_CUBIC)),
        np.asarray(alpha, np.float32),
    )


def fit_wing(pixels: Pixels, labels: Pixels, size: tuple[int, int]) -> Wing:
    """Scale a photograph to cover `size`, and crop it around the wing's centre."""
    scale = max(size[0] / labels.shape[1], size[1] / labels.shape[0])
    rows, columns = np.nonzero(labels == WING)
    offsets = [
        -np.clip(centre * scale - side / 2, 0, max(length * scale - side, 0))
        for centre, side, length in zip((columns.mean(), rows.mean()), size, labels.shape[::-1], strict=True)
    ]
    transform = np.array([[scale, 0, offsets[0]], [0, scale, offsets[1]]])
    scaled = cv2.warpAffine(pixels, transform, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return Wing(np.asarray(scaled), cv2.warpAffine(labels, transform, size, flags=cv2.INTER_NEAREST) == WING)


def paste_patch(wing: Wing, patch: Patch, rng: np.random.Generator, opacity: float = 1.0) -> Pixels:
    """Paste `patch` at a random position among those that overlap the wing most."""
    step, side = 8, _PATCH_WIDTH_PX
    coarse = wing.mask[::step, ::step].astype(np.float32)
    overlap = cv2.boxFilter(coarse, -1, (side // step,) * 2, anchor=(0, 0))[: -side // step, : -side // step]
    positions = np.argwhere(overlap >= 0.95 * overlap.max()) * step
    top, left = positions[rng.integers(len(positions))]
    pixels, alpha = wing.pixels.copy(), opacity * patch.alpha[..., None]
    target = pixels[top : top + side, left : left + side]
    target[:] = np.rint(alpha * patch.pixels + (1 - alpha) * target)
    return pixels


def measure_small_ice(network: Network, wings: list[Wing], patches: list[Patch], trial_count: int) -> None:
    """Trials use only wings whose bare frame is no_ice_seen, so a false alarm cannot count as a find."""

    def get_verdicts(pixels: Pixels) -> tuple[str, bool]:
        analysis = analyse_image(network, inputs.encode_jpeg(pixels))
        return analysis.result.verdict, "refinement" in analysis.stage_seconds

    def map_frames(frames: Iterator[Pixels]) -> list[tuple[str, bool]]:
        return list(map_ordered(get_verdicts, frames, get_cpu_limit(), get_cpu_limit()))

    bare = [verdict for verdict, _ in map_frames(wing.pixels for wing in wings)]
    usable = [wing for wing, verdict in zip(wings, bare, strict=True) if verdict == "no_ice_seen"]
    rng = np.random.default_rng(0)
    trials = itertools.islice(zip(itertools.cycle(usable), itertools.cycle(patches)), trial_count)
    iced = map_frames(paste_patch(wing, patch, rng) for wing, patch in trials)
    found = [is_refined for verdict, is_refined in iced if verdict == "ice_detected"]
    counts = [
        f"{len(usable)} of {len(wings)}",
        bare.count("ice_detected"),
        f"{len(found)} of {len(iced)}",
        sum(found),
    ]
    header = ["Bare frames no_ice_seen", "False alarms", "Patches found", "By the second pass"]
    print_table(
        f"{_PATCH_WIDTH_PX} px of real ice in a 4K frame, `{network.manifest.name}`", header, [counts]
    )


class _Feed:
    """Sends noisy frames to the pipeline, as a named camera or as single photographs."""

    def __init__(self, embedded: Embedded, model: str, name: str) -> None:
        self._embedded, self._model, self._name = embedded, model, name

    def assess_frame(self, pixels: Pixels, time_s: int, is_named: bool = True) -> Assessment:
        jpeg = inputs.encode_jpeg(inputs.add_sensor_noise(pixels, np.random.default_rng(time_s)), 85)
        options = SegmentOptions(
            model=self._model, camera=self._name if is_named else None, captured_at_s=time_s
        )
        return self._embedded.submit(
            self._embedded.pipeline.assess_image(inputs.make_distinct(jpeg), options)
        ).result()


def measure_new_ice(embedded: Embedded, model: str, wings: list[Wing], patches: list[Patch]) -> None:
    delays, missed_count, rng = [], 0, np.random.default_rng(1)
    for index, (wing, patch) in enumerate(zip(wings, itertools.cycle(patches))):
        feed, iced = _Feed(embedded, model, f"new-ice-{index}"), paste_patch(wing, patch, rng)
        before = [feed.assess_frame(wing.pixels, time_s) for time_s in range(4)]
        if before[-1].verdict != "no_ice_seen" or not before[-1].reused:
            continue
        after = (feed.assess_frame(iced, time_s) for time_s in range(4, 7))
        delay = next(
            (count for count, result in enumerate(after, 1) if result.verdict == "ice_detected"), None
        )
        delays.append(delay)
        missed_count += delay is None and feed.assess_frame(iced, 4, is_named=False).verdict != "ice_detected"
    row = [len(delays), *(delays.count(count) for count in (1, 2, 3, None)), missed_count]
    header = [
        "Still cameras",
        "In frame 1",
        "Frame 2",
        "Frame 3",
        "Not reported",
        "Also missed without reuse",
    ]
    print_table(f"New ice {_PATCH_WIDTH_PX} px wide on a 1080p camera, `{model}`", header, [row])


def measure_frost(embedded: Embedded, model: str) -> None:
    """Fade generated ice in over ten minutes. Only the 40 s around the first detection are run frame by frame."""
    rows = []
    for index in range(inputs.SCENE_COUNT):
        feed = _Feed(embedded, model, f"frost-{index}")
        bare, iced = (inputs.load_scene(index, is_iced) for is_iced in (False, True))

        def is_detected(time_s: int, is_named: bool = False) -> bool:
            opacity = time_s / _FROST_DURATION_S
            pixels = np.asarray(cv2.addWeighted(iced, opacity, bare, 1 - opacity, 0), np.uint8)  # noqa: B023
            return feed.assess_frame(pixels, time_s, is_named).verdict == "ice_detected"  # noqa: B023

        onset_s = bisect.bisect(range(_FROST_DURATION_S), False, key=is_detected)
        times_s = range(max(onset_s - 25, 0), onset_s + 15)
        full_s, camera_s = (
            next((t for t in times_s if is_detected(t, is_named)), None) for is_named in (False, True)
        )
        rows.append([index, full_s, camera_s])
    print_table(
        f"First report of ice that grows over ten minutes, `{model}`",
        ["Scene", "Full analysis (s)", "Camera (s)"],
        rows,
    )


def main() -> None:
    sections = ("small-ice", "new-ice", "frost")
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory with manifest.csv, as for training")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--model", help="default: the one in --model-dir, or else general")
    parser.add_argument(
        "--model-dir", type=Path, action="append", default=[], help="a model trained without --fold"
    )
    parser.add_argument("--fold", type=int, help="take ice from this fold only")
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()
    cv2.setNumThreads(0)
    directories = find_segmentation_directories(args.model_dir)
    model = args.model or next(iter(directories))
    patches = [cut_patch(*photograph) for photograph in load_photographs(args.photos, "iced", args.fold)]
    bare = list(load_photographs(args.photos, "clean", None))
    if "small-ice" in args.only:
        wings = [fit_wing(*photograph, (3840, 2160)) for photograph in bare]
        measure_small_ice(Network(directories[model]), wings, patches, args.trials)
    with contextlib.closing(Embedded(args.model_dir)) as embedded:
        if "new-ice" in args.only:
            measure_new_ice(
                embedded, model, [fit_wing(*photograph, (1920, 1080)) for photograph in bare], patches
            )
        if "frost" in args.only:
            measure_frost(embedded, model)


if __name__ == "__main__":
    main()
