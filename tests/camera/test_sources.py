import itertools
import socket
import ssl
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest
import simplejpeg

from tests.camera.harness import MOTION_JPEG_HEADERS, encode_part, run_http_camera
from tests.camera.rtsp import Feed, run_rtsp_server
from tests.servers import require_program
from tests.videos import read_frame_number, render_numbered_frame, write_numbered_video
from wingice.camera.config import CameraEntry
from wingice.camera.multipart import iter_parts
from wingice.camera.sources import CameraSource
from wingice.errors import SetupError, Unavailable

JPEGS = [simplejpeg.encode_jpeg(render_numbered_frame(number)) for number in range(3)]
SNAPSHOT = 200, {"content-type": "image/jpeg"}, JPEGS[0]


@pytest.fixture
def read_frames(tmp_path):
    def read(source, count=1, **fields):
        camera = CameraEntry(name="a", source=source, rate=30, **fields)
        with closing(CameraSource(camera, tmp_path, threading.Event()).iter_frames()) as frames:
            return list(itertools.islice(frames, count))

    return read


def get_numbers(frames):
    return [read_frame_number(simplejpeg.decode_jpeg(frame.encode())) for frame in frames]


def make_certificate(directory, name, *options):
    """Write name.pem, and return a server context that presents it."""
    certificate, key = directory / f"{name}.pem", directory / f"{name}.key"
    command = [require_program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}", *options]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True, cwd=directory)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def test_file_source_yields_each_frame_once_with_its_time(tmp_path, read_frames):
    write_numbered_video(tmp_path / "run.mp4", [0, 0.1, 0.2])
    frames = read_frames("run.mp4", 10)
    assert get_numbers(frames) == [0, 1, 2]
    assert np.diff([frame.captured_at_s for frame in frames]) == pytest.approx(0.1)


def test_device_source_is_opened_by_format(read_frames):
    (frame,) = read_frames("testsrc=size=320x240", format="lavfi")
    assert simplejpeg.decode_jpeg(frame.encode()).shape == (240, 320, 3)


def test_motion_jpeg_uses_one_request_and_invents_no_timestamps(read_frames):
    paths = []

    def respond(request):
        paths.append(request.path)
        return 200, MOTION_JPEG_HEADERS, map(encode_part, JPEGS)

    with run_http_camera(respond) as host:
        frames = read_frames(f"http://{host}/video", 3)
    assert [(frame.encode(), frame.captured_at_s) for frame in frames] == [(jpeg, None) for jpeg in JPEGS]
    assert paths == ["/video"]


@pytest.mark.parametrize("chunk_size", [1, 7, 10**6])
@pytest.mark.parametrize(
    ("declared_boundary", "template"),
    [
        ("b", b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: SIZE\r\n\r\nBODY\r\n"),
        ("--b", b"--b\r\nContent-Type: image/jpeg\r\n\r\nBODY\r\n"),
        ("other", b"\r\n--b\nContent-type: image/jpeg\n\nBODY"),
        ('"b"', b"Content-Type: image/jpeg\r\ncontent-length:SIZE\r\n\r\nBODY\r\n--b\r\n"),
        ("b", b"--b\r\nContent-Type: audio/basic\r\n\r\n1234\r\n--b\r\n\r\nBODY\r\n"),
    ],
)
def test_iter_parts_splits_each_multipart_dialect(declared_boundary, template, chunk_size):
    parts = [template.replace(b"SIZE", b"%d" % len(jpeg)).replace(b"BODY", jpeg) for jpeg in JPEGS]
    body = b"".join(parts) + (b"\r\n" if template.endswith(b"BODY") else b"") + b"--b--\r\n"
    chunks = (body[start : start + chunk_size] for start in range(0, len(body), chunk_size))
    actual = iter_parts(chunks, f"multipart/x-mixed-replace;boundary={declared_boundary}")
    assert list(actual) == JPEGS


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_snapshot_redirect_is_resolved_again_on_each_poll(read_frames, status):
    counter = itertools.count()

    def respond(request):
        if request.path == "/latest":
            return status, {"location": f"frames/{next(counter)}"}, b""
        return 200, {}, JPEGS[int(request.path.removeprefix("/frames/"))]

    with run_http_camera(respond) as host:
        assert get_numbers(read_frames(f"http://{host}/latest", 3)) == [0, 1, 2]


def test_digest_authentication_signs_redirect_target_and_never_sends_password(read_frames):
    authorizations = []

    def respond(request):
        if request.path == "/":
            return 302, {"location": "/video"}, b""
        if not request.headers["authorization"]:
            return 401, {"www-authenticate": 'Digest realm="r", nonce="n"'}, b""
        authorizations.append(request.headers["authorization"])
        return 200, MOTION_JPEG_HEADERS, encode_part(JPEGS[1])

    with run_http_camera(respond) as host:
        assert get_numbers(read_frames(f"http://admin:hunter2@{host}/")) == [1]
    (authorization,) = authorizations
    assert authorization.startswith('Digest username="admin"') and 'uri="/video"' in authorization


def test_credentials_are_not_sent_to_another_host_after_redirect(read_frames):
    authorizations = []

    def challenge(request):
        authorizations.append(request.headers["authorization"])
        return 401, {"www-authenticate": "Basic"}, b""

    def redirect(request):
        is_authorized = request.headers["authorization"]
        return (302, {"location": f"http://{other_host}/"}, b"") if is_authorized else (401, {}, b"")

    with (
        run_http_camera(challenge, host="localhost") as other_host,
        run_http_camera(redirect) as host,
        pytest.raises(Unavailable, match="401"),
    ):
        read_frames(f"http://admin:hunter2@{host}/")
    assert authorizations == [None]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((302, {"location": "/"}, b""), "redirected more than"),
        ((200, {"content-type": "text/html"}, b"<html>Log in</html>"), "web page"),
        ((200, {}, b"#EXTM3U\n#EXTINF:-1,Camera\nstream\n"), "playlist, but not HLS"),
        ((200, {}, b"#EXTM3U\n#EXT-X-TARGETDURATION:1\na.ts\n#EXT-X-ENDLIST\n"), "not a live stream"),
        ((200, {}, b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-KEY:METHOD=AES-128\na.ts\n"), "encrypted"),
    ],
)
def test_unusable_http_source_is_reported_with_cause(read_frames, response, cause):
    with run_http_camera(lambda _: response) as host, pytest.raises(Unavailable, match=cause):
        read_frames(f"http://{host}/")


@pytest.mark.parametrize("segment_type", ["mpegts", "fmp4"])
def test_hls_follows_master_playlist_and_plays_latest_segments(tmp_path, read_frames, segment_type):
    muxer = {"hls_time": "0.2", "hls_list_size": "0", "hls_segment_type": segment_type}
    write_numbered_video(tmp_path / "all.m3u8", np.arange(10) / 10, muxer=muxer, g="2", bf="0", rate=10)
    lines = (tmp_path / "all.m3u8").read_text().replace("DURATION:0", "DURATION:1").splitlines()
    # The first request is answered with three segments, and each later one with another.
    line_counts = itertools.count(lines.index("#EXT-X-ENDLIST") - 4, 2)

    def respond(request):
        if request.path == "/master":
            return 200, {}, b"#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=9\r\nhigh/live.m3u8\r\n"
        if request.path == "/high/live.m3u8":
            return 200, {}, "\n".join(lines[: next(line_counts)]).encode()
        return 200, {}, (tmp_path / request.path.removeprefix("/high/")).read_bytes()

    with run_http_camera(respond) as host:
        frames = read_frames(f"http://{host}/master", 4)
    assert get_numbers(frames) == [4, 5, 6, 7]
    assert np.diff([frame.captured_at_s for frame in frames]) == pytest.approx(0.1)


@pytest.mark.parametrize("suffix", ["ts", "flv"])
def test_continuous_http_video_is_decoded_whatever_its_content_type(tmp_path, read_frames, suffix):
    video = write_numbered_video(tmp_path / f"run.{suffix}", np.arange(20) / 10).read_bytes()
    with run_http_camera(lambda _: (200, {"content-type": "application/octet-stream"}, video)) as host:
        assert get_numbers(read_frames(f"http://{host}/", 3)) == [0, 1, 2]


def test_https_camera_with_self_signed_certificate_works_only_with_its_ca_file(tmp_path, read_frames):
    context = make_certificate(tmp_path, "camera")
    make_certificate(tmp_path, "other")
    with run_http_camera(lambda _: SNAPSHOT, context) as host:
        assert get_numbers(read_frames(f"https://{host}/", ca_file="camera.pem")) == [0]
        for ca_file in (None, "other.pem"):
            with pytest.raises(Unavailable, match="certificate was rejected"):
                read_frames(f"https://{host}/", ca_file=ca_file)
    with pytest.raises(SetupError, match="PEM"):
        read_frames(f"https://{host}/", ca_file="camera.key")


def test_https_camera_with_private_ca_must_match_host_name(tmp_path, read_frames):
    make_certificate(tmp_path, "ca")
    options = "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=DNS:localhost"
    with run_http_camera(lambda _: SNAPSHOT, make_certificate(tmp_path, "camera", *options)) as host:
        assert read_frames(f"https://{host.replace('127.0.0.1', 'localhost')}/", ca_file="ca.pem")
        with pytest.raises(Unavailable, match="mismatch"):
            read_frames(f"https://{host}/", ca_file="ca.pem")


def test_rtsps_camera_with_self_signed_certificate_works_only_with_its_ca_file(tmp_path, read_frames):
    context = make_certificate(tmp_path, "camera", "-addext", "subjectAltName=IP:127.0.0.1")
    with run_rtsp_server({"a": Feed(render_numbered_frame(5))}, ssl_context=context) as address:
        assert get_numbers(read_frames(f"{address}/a", ca_file="camera.pem")) == [5]
        with pytest.raises(Unavailable, match="certificate"):
            read_frames(f"{address}/a")


def test_rtsp_stream_with_intra_refresh_yields_frames_when_joined_without_keyframe(read_frames):
    class RefreshingFeed(Feed):
        def iter_frames(self):
            return itertools.islice(super().iter_frames(), 3, None)

    feed = RefreshingFeed(render_numbered_frame(5), fps=30)
    feed.encoding = {"x264-params": "intra-refresh=1:keyint=10:scenecut=0"}
    with run_rtsp_server({"a": feed}) as address:
        assert get_numbers(read_frames(f"{address}/a", 3)) == [5, 5, 5]


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_connection_error_does_not_contain_password(read_frames, scheme):
    with socket.socket() as closed_port, pytest.raises(Unavailable) as error:
        closed_port.bind(("127.0.0.1", 0))
        read_frames(f"{scheme}://admin:hunter2@127.0.0.1:{closed_port.getsockname()[1]}/a")
    assert "hunter2" not in str(error.value)
