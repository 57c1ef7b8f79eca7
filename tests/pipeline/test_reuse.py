"""Reuse of a camera's analysis, with a backend that returns a fixed verdict and a wing in the lower half."""

import asyncio

import cv2
import numpy as np
import pytest
import simplejpeg

from wingice.domain.assessment import Segmentation
from wingice.errors import InvalidImage, Unavailable
from wingice.imaging.encode import PackedMask
from wingice.pipeline.protocols import BackendResult, SegmentJob
from wingice.pipeline.reuse import AnalysisReuse, Frame

WIDTH, HEIGHT = 960, 540
WING_MASK = PackedMask.from_patch(np.ones((HEIGHT // 2, WIDTH), bool), 0, HEIGHT // 2, WIDTH, HEIGHT).encode()
SCENE = cv2.resize(np.random.default_rng(0).uniform(60, 200, (18, 32, 3)).astype(np.float32), (WIDTH, HEIGHT))
NOISE = np.random.default_rng(1).standard_normal((HEIGHT + 200, WIDTH, 3), np.float32)


class Camera:
    """Sends noisy frames one second apart. `send_frame` returns the age of a reused analysis, or None."""

    def __init__(self, verdict="no_ice_seen", confidence=0.95, noise_sigma=3, has_timestamps=True):
        self.result = Segmentation(verdict=verdict, confidence=confidence, wing_mask=WING_MASK)
        self.noise_sigma, self.has_timestamps = noise_sigma, has_timestamps
        self.time_s, self.frame_count, self.model_hash, self.error = 0.0, 0, "first", None
        self.reuse = AnalysisReuse(self.segment_image, lambda: 0 if has_timestamps else self.time_s)

    async def segment_image(self, job):
        self.last_focus = job.focus
        if self.error:
            raise self.error
        return BackendResult(self.result, self.model_hash)

    def send_frame(self, scene=SCENE, name="stand-1", truncate=False, **job):
        self.time_s, self.frame_count = self.time_s + 1, self.frame_count + 1
        noisy = scene + self.noise_sigma * NOISE[self.frame_count * 3 % 200 :][:HEIGHT]
        image = simplejpeg.encode_jpeg(noisy.clip(0, 255).astype(np.uint8), 85, colorsubsampling="420")
        frame = Frame(name, self.time_s if self.has_timestamps else None, self.model_hash)
        job = SegmentJob(image[: len(image) // 2] if truncate else image, "general", **job)
        self.last_result, age_s = asyncio.run(self.reuse.segment_frame(job, frame))
        return age_s

    def warm_up(self):
        """Send frames until the noise level is known and an analysis has been reused."""
        assert any(self.send_frame() for _ in range(4))
        return self


def add_patch(rows, columns, change):
    scene = SCENE.copy()
    scene[rows, columns] += change
    return scene


@pytest.mark.parametrize(
    ("settings", "max_age_s"),
    [
        ({"verdict": "ice_detected"}, 20),
        ({"verdict": "ice_detected", "has_timestamps": False}, 20),
        ({"noise_sigma": 8}, 10),
        ({"noise_sigma": 0}, 10),
    ],
)
def test_still_scene_is_reused_until_the_maximum_age(settings, max_age_s):
    camera = Camera(**settings).warm_up()
    ages = [camera.send_frame() for _ in range(max_age_s)]
    assert ages == [*range(2, max_age_s), None, 1]
    assert camera.last_result.value.wing_mask is None


@pytest.mark.parametrize(
    "change",
    [
        (slice(400, 420), slice(500, 520), 15),
        (slice(400, 440), slice(500, 580), 3),
        (slice(400, 440), slice(500, 580), np.array([-8, 0, 21])),
        (
            slice(400, 440),
            slice(496, 576),
            np.kron(np.indices((10, 20)).sum(0) % 2 * 24 - 12, np.ones((4, 4)))[..., None],
        ),
        (slice(0, 200), slice(None), 10),
    ],
    ids=[
        "small patch",
        "faint patch",
        "colour at equal luminance",
        "texture at equal mean",
        "most of the sky",
    ],
)
def test_change_forces_an_analysis_of_the_same_frame(change):
    assert Camera().warm_up().send_frame(add_patch(*change)) is None


def test_no_ice_seen_near_the_threshold_is_never_reused():
    camera = Camera(confidence=0.55)
    assert not any(camera.send_frame() for _ in range(6))


def test_reuse_resumes_after_a_moving_camera_stops():
    camera = Camera()
    assert not any(camera.send_frame(np.roll(SCENE, 30 * step, axis=1)) for step in range(1, 11))
    assert any(camera.send_frame() for _ in range(32))


@pytest.mark.parametrize(("verdict", "later_count"), [("ice_detected", 1), ("no_ice_seen", 0)])
def test_changed_spot_is_magnified_for_as_long_as_ice_is_detected(verdict, later_count):
    camera, scene = Camera().warm_up(), add_patch(slice(400, 440), slice(500, 580), 40)
    camera.result.verdict = verdict
    camera.send_frame(scene)
    assert camera.last_focus == (pytest.approx((540 / WIDTH, 420 / HEIGHT), abs=0.03),)
    camera.time_s += 30
    camera.send_frame(scene)
    assert len(camera.last_focus) == later_count


def test_no_ice_seen_is_not_reused_once_its_confidence_has_fallen():
    camera = Camera(confidence=0.9).warm_up()
    camera.result.confidence, camera.time_s = 0.75, camera.time_s + 10
    assert not any(camera.send_frame() for _ in range(4))


def test_slow_drift_accumulates_until_it_forces_an_analysis():
    camera = Camera("ice_detected").warm_up()
    ages = [
        camera.send_frame(add_patch(slice(350, 500), slice(200, 700), 0.2 * step)) for step in range(1, 9)
    ]
    assert ages[0] is not None and None in ages


def test_clock_overlay_is_ignored_but_a_larger_background_change_is_analysed_within_three_frames():
    camera = Camera().warm_up()
    assert all(camera.send_frame(add_patch(slice(20, 40), slice(200, 224), 50)) for _ in range(4))
    camera = Camera().warm_up()
    assert None in [camera.send_frame(add_patch(slice(100, 130), slice(200, 280), 50)) for _ in range(3)]


def test_whole_frame_is_watched_when_the_last_verdict_was_cannot_assess():
    camera = Camera("cannot_assess", None).warm_up()
    assert camera.send_frame(add_patch(slice(20, 40), slice(200, 224), 50)) is None


@pytest.mark.parametrize(
    "request_change", [{"name": "stand-2"}, {"region": [(0, 0), (1, 0), (1, 1)]}, {"include": ("overlay",)}]
)
def test_other_camera_region_or_overlay_is_not_answered_from_the_reference(request_change):
    assert Camera().warm_up().send_frame(**request_change) is None


@pytest.mark.parametrize(("attribute", "value"), [("model_hash", "second"), ("time_s", -50.0)])
def test_new_model_or_reset_clock_forces_an_analysis(attribute, value):
    camera = Camera().warm_up()
    setattr(camera, attribute, value)
    assert camera.send_frame() is None


def test_damaged_frame_is_refused_and_a_failed_analysis_discards_the_reference():
    camera = Camera().warm_up()
    with pytest.raises(InvalidImage):
        camera.send_frame(truncate=True)
    camera.error = Unavailable("down")
    for scene in (add_patch(slice(400, 440), slice(500, 580), 50), SCENE):
        with pytest.raises(Unavailable):
            camera.send_frame(scene)
