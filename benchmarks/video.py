"""Time and memory of `wingice video` on 1080p H.264, against decoding and inference alone. POSIX only."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av

from wingice import synth
from wingice.imaging.decode import ArrayImage
from wingice.imaging.video import FrameConverter, open_video
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.runtime import get_cpu_limit
from wingice.segmentation.analysis import analyse_image
from wingice.segmentation.network import Network

_FPS, _CLIP_DURATION_S, _SAMPLE_INTERVAL_S = 30, 6, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--models", nargs="+", default=["general", "fast"])
    parser.add_argument("--minutes", type=int, nargs="+", default=[5], help="the first also gets a baseline")
    parser.add_argument("--keyframe-interval-s", type=int, default=2, choices=(1, 2, 3, 6))
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    video_path, output_directory = args.directory / "run.mp4", args.directory / "results"
    if not (clip_path := args.directory / f"clip-{args.keyframe_interval_s}.mp4").exists():
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_write_clip, clip_path, args.keyframe_interval_s).result()
    for minutes in args.minutes:
        _repeat_clip(clip_path, video_path, minutes * 60 // _CLIP_DURATION_S)
        for model in args.models:
            wall_s, usage = _time_command(video_path, model, output_directory)
            print(f"{minutes} min, {model}: {wall_s:.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB", flush=True)
            if minutes == args.minutes[0]:
                with ProcessPoolExecutor(1) as pool:
                    baseline_s = pool.submit(_time_baseline_s, video_path, model, minutes * 60).result()
                print(f"  decoding and inference alone: {baseline_s:.1f} s; ratio {wall_s / baseline_s:.2f}")
        video_path.unlink()
        shutil.rmtree(output_directory)


def _write_clip(path: Path, keyframe_interval_s: int) -> None:
    sequence = synth.Sequence(1, (1920, 1080))
    stills = [av.VideoFrame.from_ndarray(sequence.frame(step / 6, step).rgb) for step in range(1, 7)]
    with av.open(path, "w") as container:
        keyframe_interval = str(keyframe_interval_s * _FPS)
        stream = container.add_stream(
            "libx264", _FPS, {"preset": "veryfast", "g": keyframe_interval, "sc_threshold": "0", "b": "4M"}
        )
        stream.cctx.width, stream.cctx.height = 1920, 1080
        for index in range(_FPS * _CLIP_DURATION_S):
            frame = stills[index // 5 % len(stills)].reformat(format="yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _repeat_clip(clip_path: Path, path: Path, repeat_count: int) -> None:
    with av.open(path, "w") as target:
        for index in range(repeat_count):
            source, stream = open_video(clip_path)
            with source:
                output = target.streams.video[0] if index else target.add_stream_from_template(stream)
                offset = round(index * _CLIP_DURATION_S / float(stream.time_base))
                for packet in source.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + offset,
                            packet.dts + offset,
                            output,
                        )
                        target.mux(packet)


def _time_command(path: Path, model: str, output_directory: Path) -> tuple[float, resource.struct_rusage]:
    """Time the whole command, including interpreter start-up."""
    command = [sys.executable, "-m", "wingice", "video", str(path), f"--model={model}"]
    command += [f"--out={output_directory}", "--overwrite"]
    started_s = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"wingice video failed with wait status {status}.")
    return time.perf_counter() - started_s, usage


def _time_baseline_s(path: Path, model: str, duration_s: int) -> float:
    """Seek to each sample's keyframe, decode up to the sample and analyse it, each on all cores."""
    network = Network(BUNDLED_MODELS_DIRECTORY / model, get_cpu_limit())
    started_s = time.perf_counter()
    container, stream = open_video(path)
    with container:
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", get_cpu_limit()
        convert = FrameConverter(stream)
        for time_s in range(0, duration_s, _SAMPLE_INTERVAL_S):
            container.seek(round(time_s / float(stream.time_base)), stream=stream)
            frame = next(each for each in container.decode(stream) if (each.time or 0) > time_s - 1e-3)
            analyse_image(network, ArrayImage(convert(frame)))
    return time.perf_counter() - started_s


if __name__ == "__main__":
    main()
