import av
import numpy as np
import pytest

from tests.images import encode_tiff
from tests.videos import read_frame_number, render_numbered_frame, write_numbered_video, write_video
from wingice.errors import InvalidInput
from wingice.video.decoder import SkippingDecoder
from wingice.video.video_file import VideoFile

TIMES_S = np.arange(130) / 10
FAST_START = {"movflags": "faststart"}


def read_samples(path, every_s=3, after_s=None, fps=None):
    source = VideoFile(path, fps)
    pairs = [
        (round(s.time_s, 3), read_frame_number(s.image.decode_pixels()))
        for s in source.iter_samples(every_s, after_s)
    ]
    return pairs, " ".join(source.warnings)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"run.{suffix}", "libx264") for suffix in ("mp4", "mov", "mkv", "avi", "ts", "flv")),
        *((f"run.{suffix}", "libx265") for suffix in ("mp4", "mkv", "ts")),
        *((f"run.{suffix}", "mjpeg") for suffix in ("avi", "mov", "mkv")),
        ("run.avi", "mpeg4"),
        ("run.webm", "libvpx-vp9"),
        ("run.wmv", "wmv2"),
        ("run 12:30 %d.mp4", "libx264"),
    ],
)
def test_video_file_yields_frame_at_each_sample_time_for_each_codec(tmp_path, name, codec):
    path = write_numbered_video(tmp_path / name, TIMES_S, codec, rate=10)
    assert read_samples(path) == ([(0, 0), (3, 30), (6, 60), (9, 90), (12, 120)], "")
    assert read_samples(path, 1.9)[0] == [(round(n / 10, 3), n) for n in range(0, 130, 19)]
    assert read_samples(path, 0.01)[0] == [(n / 10, n) for n in range(130)]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mjpeg"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_video_file_samples_variable_frame_rate_by_time_without_repeats(tmp_path, codec, suffix):
    times_s = np.concatenate([np.arange(80) / 20, 4.25 + np.arange(6) / 2, 16.5 + np.arange(20) / 10])
    path = write_numbered_video(tmp_path / f"run.{suffix}", times_s, codec)
    assert read_samples(path) == ([(0, 0), (3, 60), (6.25, 84), (16.5, 86), (18, 101)], "")


@pytest.mark.parametrize("rotation_deg", [90, 180, -90])
@pytest.mark.parametrize(("codec", "mirrored"), [("libx264", False), ("libx264", True), ("libx265", False)])
def test_video_file_applies_display_matrix(tmp_path, rotation_deg, codec, mirrored):
    path = write_numbered_video(tmp_path / "phone.mov", TIMES_S[:35], codec, rotation_deg, mirrored)
    assert read_samples(path)[0] == [(0, 0), (3, 30)]
    assert next(VideoFile(path).iter_samples(3)).image.decode_pixels().shape == (96, 160, 3)


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
def test_video_file_counts_time_from_first_frame(tmp_path, suffix):
    path = write_numbered_video(tmp_path / f"run.{suffix}", 500 + TIMES_S[:70])
    assert read_samples(path) == ([(0, 0), (3, 30), (6, 60)], "")


def test_video_file_honours_edit_list(tmp_path):
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S[:70] - 1.3)
    assert read_samples(path) == ([(0, 13), (3, 43)], "")


@pytest.mark.parametrize(
    "starts_s", [(0, 0), (100, 0), (5000, 4990), (0, 100), (10, 60_000), (95_441, 95_446)]
)
def test_video_file_joins_parts_when_clock_restarts(tmp_path, starts_s):
    """The last case is one recording across the 33-bit overflow of the clock, at 95,443.7 s."""
    parts = [
        write_video(
            tmp_path / f"{first}.ts",
            map(render_numbered_frame, range(first, first + 50)),
            start_s + TIMES_S[:50],
            rate=10,
        )
        for first, start_s in zip((0, 50), starts_s, strict=True)
    ]
    (joined := tmp_path / "run.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    pairs, warnings = read_samples(joined)
    assert pairs == [(0, 0), (3, 30), (6, 60), (9, 90)]
    assert "clock restarts" in warnings and "truncated" not in warnings


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("run.mp4", "libx264", FAST_START),
        ("run.mp4", "libx265", FAST_START),
        ("run.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("run.mkv", "libx264", None),
        ("run.mkv", "libx264", {"live": "1"}),
        ("run.ts", "libx264", None),
        ("run.avi", "mjpeg", None),
    ],
)
def test_video_file_keeps_intact_part_and_warns_when_truncated(tmp_path, name, codec, muxer):
    path = write_numbered_video(tmp_path / name, TIMES_S, codec, muxer=muxer, rate=10)
    with av.open(str(path)) as container:
        packet = [each for each in container.demux() if each.size and each.pos][75]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2 + 1])
    pairs, warnings = read_samples(path)
    assert pairs == [(0, 0), (3, 30), (6, 60)]
    assert "truncated" in warnings


def test_video_file_rejects_mp4_without_index(tmp_path):
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InvalidInput, match="truncated"):
        VideoFile(path)


def test_video_file_skips_frames_predicted_from_damage(tmp_path):
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S, rate=10, sc_threshold="0")
    with av.open(str(path)) as container:
        keyframe = [each for each in container.demux() if each.is_keyframe][1]  # at 2 s
    data = bytearray(path.read_bytes())
    data[keyframe.pos + keyframe.size // 2 : keyframe.pos + keyframe.size] = bytes(
        keyframe.size - keyframe.size // 2
    )
    path.write_bytes(data)
    pairs, warnings = read_samples(path)
    assert pairs == [(0, 0), (4, 40), (6, 60), (9, 90), (12, 120)]
    assert "damaged" in warnings


@pytest.mark.parametrize(
    ("name", "codec"), [("run.h264", "libx264"), ("run.mjpeg", "mjpeg"), ("run.mjpg", "mjpeg")]
)
def test_video_file_requires_fps_for_raw_stream(tmp_path, name, codec):
    path = write_numbered_video(tmp_path / name, TIMES_S[:50], codec, rate=10)
    with pytest.raises(InvalidInput, match="--fps"):
        VideoFile(path)
    assert read_samples(path, fps=5) == ([(0, 0), (3, 15), (6, 30), (9, 45)], "")


def test_video_file_uses_fps_instead_of_timestamps(tmp_path):
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S[:50])
    assert read_samples(path, 60, fps=1 / 4) == ([(0, 0), (60, 15), (120, 30), (180, 45)], "")


def test_video_file_resumes_after_given_time(tmp_path):
    assert read_samples(write_numbered_video(tmp_path / "run.mp4", TIMES_S), after_s=6)[0] == [
        (9, 90),
        (12, 120),
    ]


def test_video_file_does_not_decode_between_samples(tmp_path, monkeypatch):
    path = write_numbered_video(tmp_path / "run.mp4", np.arange(610) / 10, sc_threshold="0")
    decoded, decode = [], SkippingDecoder._decode_packet
    monkeypatch.setattr(SkippingDecoder, "_decode_packet", lambda *args: decoded.append(1) or decode(*args))
    assert read_samples(path, 20)[0] == [(0, 0), (20, 200), (40, 400), (60, 600)]
    assert len(decoded) < 60


@pytest.mark.parametrize(("name", "content"), [("run.mp4", b""), ("notes.txt", b"ice at noon\n" * 500)])
def test_video_file_rejects_non_video_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=name):
        VideoFile(tmp_path / name)


def test_video_file_stretches_non_square_pixels(tmp_path):
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S[:3], **{"x264-params": "sar=3/2"})
    assert next(VideoFile(path).iter_samples(3)).image.decode_pixels().shape == (96, 240, 3)


def test_video_file_does_not_warn_when_audio_is_longer(tmp_path):
    for suffix in ("mp4", "mkv", "ts"):
        with av.open(str(path := tmp_path / f"run.{suffix}"), "w") as container:
            audio, video = (
                container.add_stream("aac", 8000),
                container.add_stream("libx264", 10, width=160, height=96),
            )
            for number in range(40):
                container.mux(video.encode(av.VideoFrame.from_ndarray(render_numbered_frame(number))))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 7), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*video.encode(), *audio.encode(silence), *audio.encode()])
        assert read_samples(path) == ([(0, 0), (3, 30)], "")


def test_video_file_keeps_one_field_of_interlaced_frame(tmp_path):
    interlaced = render_numbered_frame(0)
    interlaced[1::2] = render_numbered_frame(1023)[1::2]
    path = write_video(
        tmp_path / "run.ts", [interlaced] * 3, TIMES_S[:3], rate=10, flags="+ildct+ilme", crf="10"
    )
    assert np.ptp(next(VideoFile(path).iter_samples(3)).image.decode_pixels()[60:90, :, 1]) < 40


def test_video_file_keeps_short_dropout_in_transport_stream(tmp_path):
    path = write_numbered_video(tmp_path / "run.ts", np.append(TIMES_S[:20], 30 + TIMES_S[:20]), rate=10)
    assert read_samples(path) == ([(0, 0), (30, 20)], "")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_video_file_samples_every_interval_with_intra_refresh(tmp_path, codec, suffix):
    parameters = "intra-refresh=1:bframes=0:scenecut=0:keyint=40" + ":log-level=none" * (codec == "libx265")
    path = write_numbered_video(
        tmp_path / f"run.{suffix}", TIMES_S, codec, rate=10, **{f"{codec[3:]}-params": parameters}
    )
    for every_s in (1, 3, 5):
        assert read_samples(path, every_s) == (
            [(time_s, 10 * time_s) for time_s in range(0, 13, every_s)],
            "",
        )


def test_video_file_recovers_from_damage_after_one_intra_refresh_cycle(tmp_path):
    parameters = {"x264-params": "intra-refresh=1:bframes=0:scenecut=0"}
    path = write_numbered_video(tmp_path / "run.mp4", TIMES_S, rate=10, **parameters)
    with av.open(str(path)) as container:
        packet = list(container.demux())[16]
    data = bytearray(path.read_bytes())
    data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)
    pairs, warnings = read_samples(path)
    assert pairs[-3:] == [(6, 60), (9, 90), (12, 120)]
    assert "damaged" in warnings


@pytest.mark.parametrize(
    ("capture_fps", "duration_s"), [("0.1", 600), ("2", 30), ("240", 0.25), ("30", 2), ("60", 2)]
)
def test_video_file_uses_declared_capture_rate_of_time_lapse_and_slow_motion(
    tmp_path, capture_fps, duration_s
):
    path = write_numbered_video(
        tmp_path / "run.mp4",
        np.arange(61) / 30,
        rate=30,
        muxer={"movflags": "use_metadata_tags"},
        metadata={"com.android.capture.fps": capture_fps},
    )
    assert read_samples(path, duration_s)[0] == [(0, 0), (duration_s, 60)]
    assert read_samples(path, 60, fps=1)[0] == [(0, 0), (60, 60)]


def test_video_file_asks_for_fps_when_time_lapse_declares_no_rate(tmp_path):
    assert "--fps" in read_samples(write_numbered_video(tmp_path / "Timelapse.mp4", TIMES_S[:2]))[1]
    path = write_numbered_video(
        tmp_path / "run.mov",
        TIMES_S[:2],
        muxer={"movflags": "use_metadata_tags"},
        metadata={"com.apple.photos.captureMode": "Time-lapse"},
    )
    with pytest.raises(InvalidInput, match="--fps"):
        VideoFile(path)


def test_video_file_rejects_image_stack_even_with_fps(tmp_path):
    (path := tmp_path / "stack.tif").write_bytes(encode_tiff(np.stack([render_numbered_frame(0)] * 5)))
    with pytest.raises(InvalidInput, match="one file per frame"):
        VideoFile(path, fps=1)
