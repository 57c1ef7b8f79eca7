"""Generated videos whose frames encode their own number and orientation."""

from fractions import Fraction

import av
import numpy as np

NUMBER_BITS = 10


def render_numbered_frame(number, width=160, height=96):
    """Return a frame with a red top-left corner, and `number` in binary stripes along the bottom."""
    rgb = np.full((height, width, 3), 110, np.uint8)
    rgb[: height // 3, : width // 4] = (220, 30, 30)
    stripes = (number >> (np.arange(width) * NUMBER_BITS // width)) & 1
    rgb[height // 2 :] = (20 + 215 * stripes)[:, None]
    return rgb


def read_frame_number(rgb):
    height, width = rgb.shape[:2]
    assert rgb[height // 8, width // 8, 0] > 180 > 80 > rgb[height // 8, width // 8, 1], "not upright"
    row = rgb[height * 3 // 4, ((np.arange(NUMBER_BITS) + 0.5) * width / NUMBER_BITS).astype(int), 1]
    return int(((row > 128) << np.arange(NUMBER_BITS)).sum())


def write_video(
    path,
    frames,
    times_s,
    codec="libx264",
    rotation_deg=0,
    mirrored=False,
    muxer=None,
    rate=None,
    metadata=(),
    **options,
):
    """Store the frames rotated, as a phone does, with the display matrix that makes them upright."""
    time_base = Fraction(1, rate or 1000)
    if codec == "libx265":
        options.setdefault("x265-params", "log-level=none:pools=none:keyint=20:open-gop=1")
    defaults = {"g": "20", "bf": "3", "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(str(path), "w", options=muxer) as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, rate=rate or 10, options=defaults | options, time_base=time_base)
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation_deg or mirrored:
            stream.set_display_rotation(rotation_deg, hflip=mirrored)
        for index, (rgb, time_s) in enumerate(zip(frames, times_s, strict=True)):
            stored = np.ascontiguousarray(np.rot90(rgb[:, ::-1] if mirrored else rgb, -rotation_deg // 90))
            if not index:
                stream.cctx.height, stream.cctx.width = stored.shape[:2]
            frame = av.VideoFrame.from_ndarray(stored)
            frame.pts, frame.time_base = round(time_s / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered_video(path, times_s, *args, **options):
    return write_video(path, map(render_numbered_frame, range(len(times_s))), times_s, *args, **options)


def render_side_view(thickness_px, shift=(0, 0)):
    """Return a grey wing with a round nose, and a white cap that extends `thickness_px` upstream."""
    y, x = np.indices((360, 640)) - np.array(shift[::-1])[:, None, None]
    rgb = (30 + 8 * ((x // 23 + y // 17) % 2)).astype(np.uint8)
    rgb[np.hypot(x - 200 + thickness_px, y - 180) <= 60] = 240
    rgb[np.hypot(np.minimum(x - 200, 0), y - 180) <= 60] = 125
    rgb[(x % 40 < 2) & (x > 200) & (abs(y - 180) < 55)] = 90
    return np.dstack([rgb] * 3)
