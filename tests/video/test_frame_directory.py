import pytest
from PIL import ExifTags, Image

from tests.videos import read_frame_number, render_numbered_frame
from wingice.errors import InvalidInput
from wingice.video.frame_directory import FrameDirectory


def write_frames(tmp_path, names):
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(render_numbered_frame(number)).save(tmp_path / name)
    return tmp_path


def read_samples(source, every_s=3):
    return [
        (each.time_s, read_frame_number(each.image.decode_pixels())) for each in source.iter_samples(every_s)
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["t_0s.png", "t_2s.png", "t_3.5s.png", "t_10s.png"],
        [f"chord_1m_{time}s.png" for time in (0, 2, 3.5, 10)],
        ["0ms.JPG", "2000ms.JPG", "3500ms.JPG", "10000ms.JPG"],
        ["20260131_235958.png", "20260201_000000.png", "20260201_000001_500.png", "20260201_000008.png"],
        [f"cam 2026-01-31T12-00-{second}.png" for second in ("00.0", "02.0", "03.5", "10.0")],
        [f"cam_2026-01-31_{time}.png" for time in ("11h59m58s", "12h00m00s", "12h00m01.5s", "12h00m08s")],
        ["1767225600000.jpg", "1767225602000.jpg", "1767225603500.jpg", "1767225610000.jpg"],
    ],
)
def test_frame_directory_reads_times_from_names(tmp_path, names):
    assert read_samples(FrameDirectory(write_frames(tmp_path, names))) == [(0, 0), (3.5, 2), (10, 3)]


@pytest.mark.parametrize(
    ("name", "time_s"),
    [
        ("t_1m30s", 90),
        ("2min_05s", 125),
        ("1h02m03s", 3723),
        ("4s_250ms", 4.25),
        ("cam2_1.5min", 90),
        ("2m", 1),
    ],
)
def test_frame_directory_sums_every_unit_of_duration_in_name(tmp_path, name, time_s):
    first = "0s.png" if time_s > 1 else "1m.png"
    assert read_samples(FrameDirectory(write_frames(tmp_path, [first, f"{name}.png"])))[-1] == (time_s, 1)


def test_frame_directory_takes_time_order_and_orientation_from_exif(tmp_path):
    for number, (name, second, fraction) in enumerate([("9998", 0, "0"), ("9999", 3, "25"), ("0001", 7, "")]):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        exif.get_ifd(ExifTags.IFD.Exif).update(
            {
                ExifTags.Base.DateTimeOriginal: f"2026:01:31 12:00:0{second}",
                ExifTags.Base.SubsecTimeOriginal: fraction,
            }
        )
        Image.fromarray(render_numbered_frame(number)).rotate(90, expand=True).save(
            tmp_path / f"DSC_{name}.JPG", exif=exif
        )
    assert read_samples(FrameDirectory(tmp_path)) == [(0, 0), (3.25, 1), (7, 2)]


def test_frame_directory_keeps_gaps_in_frame_numbers(tmp_path):
    directory = write_frames(tmp_path, [f"frame{number}.png" for number in (1, 2, 3, 4, 8, 9, 10, 13)])
    assert read_samples(FrameDirectory(directory, fps=2)) == [(0, 0), (3.5, 4), (6, 7)]


def test_frame_directory_warns_of_unrelated_image(tmp_path):
    (warning,) = FrameDirectory(write_frames(tmp_path, ["f0.png", "f90.png", "setup.png"]), fps=30).warnings
    assert "setup.png" in warning


def test_frame_directory_yields_every_frame_without_timestamps(tmp_path):
    source = FrameDirectory(
        write_frames(tmp_path, [f"20260131_120000_frame{number}.png" for number in (9, 10, 11)])
    )
    assert [number for _, number in read_samples(source)] == [0, 1, 2]
    assert not source.has_timestamps
    assert "--fps" in source.warnings[0]


def test_frame_directory_skips_damaged_frame_with_warning(tmp_path):
    directory = write_frames(tmp_path, ["0s.jpg", "3s.jpg", "4s.jpg"])
    (directory / "3s.jpg").write_bytes((directory / "3s.jpg").read_bytes()[:900])
    source = FrameDirectory(directory)
    assert read_samples(source) == [(0, 0), (4, 2)]
    assert "3s.jpg" in source.warnings[0]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a/1.png", "b/1.png"], "several directories"),
        (["0s.png", "3s.png", "logo.png"], "logo.png has no timestamp"),
    ],
)
def test_frame_directory_rejects_ambiguous_layout_with_cause(tmp_path, names, cause):
    with pytest.raises(InvalidInput, match=cause):
        FrameDirectory(write_frames(tmp_path, names))


@pytest.mark.parametrize(
    ("names", "expected_times_s"),
    [
        (["IMG_9998", "IMG_9999", "IMG_0001", "IMG_0002"], [0, 1, 2, 3]),
        (["DSC99998", "DSC99999", "DSC00000", "DSC00002"], [0, 1, 2, 4]),
        (["100CANON/IMG_9998", "100CANON/IMG_9999", "101CANON/IMG_0001", "101CANON/IMG_0002"], [0, 1, 2, 3]),
        (["f65534", "f65535", "f0", "f1"], [0, 1, 2, 3]),
        (["f980", "f990", "f000", "f010"], [0, 10, 20, 30]),
        (["f000", "f300", "f600", "f900"], [0, 300, 600, 900]),
        (["f1", "f2", "f8", "f9"], [0, 1, 7, 8]),
    ],
)
def test_frame_directory_unwraps_counter_only_at_rollover(tmp_path, names, expected_times_s):
    directory = write_frames(tmp_path, [f"{name}.png" for name in names])
    source = FrameDirectory(directory, fps=1)
    assert read_samples(source, 1) == list(zip(expected_times_s, range(4), strict=True))
    assert source.warnings == []
    assert [number for _, number in read_samples(FrameDirectory(directory))] == [0, 1, 2, 3]


def test_frame_directory_warns_of_counter_reset(tmp_path):
    directory = write_frames(tmp_path, [f"IMG_{number:04}.png" for number in (4711, 4712, 1, 2)])
    (warning,) = FrameDirectory(directory, fps=1).warnings
    assert "gap between IMG_0002.png and IMG_4711.png" in warning


def test_frame_directory_applies_exif_utc_offset_across_daylight_saving_change(tmp_path):
    for number, (time, offset) in enumerate([("02:59:58", "+02:00"), ("02:00:01", "+01:00")]):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif).update(
            {ExifTags.Base.DateTimeOriginal: f"2026:10:25 {time}", ExifTags.Base.OffsetTimeOriginal: offset}
        )
        Image.fromarray(render_numbered_frame(number)).save(tmp_path / f"{number}.jpg", exif=exif)
    assert read_samples(FrameDirectory(tmp_path)) == [(0, 0), (3, 1)]
