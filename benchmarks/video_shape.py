"""Error of the ice shape that `wingice video` measures, against the exact labels of generated side views."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import simplejpeg

from wingice import synth
from wingice.domain.assessment import ICE, WING
from wingice.physics.ice_shape import measure_ice
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.video.observer import Observer
from wingice.video.outlines import trace_outlines
from wingice.video.run import RunAnalyser, RunSettings

_SIZE = (960, 540)
_FIRST_SEED = 500
_METRES_PER_PX, _MIN_THICKNESS_M = 0.001, 0.0015  # so that figures in millimetres are pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=24)
    scene_count = parser.parse_args().scenes
    observer = Observer(BUNDLED_MODELS_DIRECTORY / "general")
    errors: dict[str, list[float]] = defaultdict(list)
    measured_count = 0
    for seed in range(_FIRST_SEED, _FIRST_SEED + scene_count):
        sequence = synth.Sequence(seed, _SIZE, "tunnel_side")
        bare, iced = sequence.frame(0, 0), sequence.frame(1, 1)
        with tempfile.TemporaryDirectory() as directory:
            for name, frame in (("0s.jpg", bare), ("3s.jpg", iced)):
                Path(directory, name).write_bytes(simplejpeg.encode_jpeg(frame.rgb, 90))
            analyser = RunAnalyser(
                Path(directory), Path(directory, "out"), observer, RunSettings(mm_per_px=1)
            )
            analyser.analyse()
        wing = bare.labels == WING
        outlines = trace_outlines(wing, (iced.labels == ICE) & ~wing, _METRES_PER_PX)
        if not (outlines and (shape := analyser.store.state.shape)):
            continue
        measured_count += 1
        for name, expected in measure_ice(*outlines, _MIN_THICKNESS_M).to_dict().items():
            if expected is not None and (actual := shape.measured[name]) is not None:
                quantity = name.removeprefix("upper_").removeprefix("lower_").replace("_mm", "_px")
                scale = 100 / expected if name == "area_mm2" else 1
                errors[quantity.replace("px2", "percent")].append(abs(actual - expected) * scale)
    print(f"A shape was measured in {measured_count} of {scene_count} scenes.")
    for quantity, values in errors.items():
        print(
            f"{quantity}: median error {np.median(values):.1f}, 90th percentile {np.percentile(values, 90):.1f}"
        )


if __name__ == "__main__":
    main()
