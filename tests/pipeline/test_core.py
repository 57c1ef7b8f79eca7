"""The pipeline's rules, with fake backends whose results and errors the test sets."""

import asyncio
import itertools

import pytest

from wingice.domain.assessment import Segmentation
from wingice.domain.models import ModelInfo
from wingice.domain.request import parse_options
from wingice.domain.severity import Severity
from wingice.errors import DeadlineExceeded, InvalidConditions, NotFound, Overloaded, Unavailable
from wingice.pipeline.core import Pipeline
from wingice.pipeline.memory_cache import MemoryCache
from wingice.pipeline.protocols import BackendResult

FLIGHT = {"setup": "paper", "lwc_g_m3": 1, "mvd_um": 20, "exposure_s": 60}
IN_FLIGHT = parse_options({"conditions": FLIGHT})
PLAIN = parse_options({})


class FakeBackend:
    def __init__(self, kind, value, delay_s=0):
        self.kind, self.value, self.delay_s = kind, value, delay_s
        self.hash, self.call_count = "first", 0

    def get_models(self):
        return {n: ModelInfo(name=n, kind=self.kind, hash=self.hash, default=n == "a") for n in "ab"}

    async def segment_image(self, _):
        self.call_count += 1
        await asyncio.sleep(self.delay_s)
        if isinstance(self.value, Exception):
            raise self.value
        return BackendResult(self.value, self.hash)

    predict = segment_image


def make_pipeline(verdict="ice_detected", level="moderate", delay_s=0, **limits):
    segmentation = verdict if isinstance(verdict, Exception) else Segmentation(verdict=verdict)
    thickness = 0 if level == "none" else 9
    predicted = level if isinstance(level, Exception) else [Severity(level=level, max_thickness_mm=thickness)]
    return Pipeline(
        FakeBackend("segmentation", segmentation, delay_s),
        FakeBackend("severity", predicted),
        MemoryCache(),
        **limits,
    )


def assess_image(subject, options=IN_FLIGHT, image=b"image"):
    return asyncio.run(subject.assess_image(image, options))


@pytest.mark.parametrize(
    ("predicted", "verdict", "level", "disagreement"),
    [
        ("none", "ice_detected", "unknown", True),
        ("none", "no_ice_seen", "none", False),
        ("none", "cannot_assess", "unknown", False),
        ("moderate", "ice_detected", "moderate", False),
        ("moderate", "no_ice_seen", "moderate", True),
        ("moderate", "cannot_assess", "moderate", False),
    ],
)
def test_assess_image_reports_disagreement_without_overriding_either_result(
    predicted, verdict, level, disagreement
):
    result = assess_image(make_pipeline(verdict, predicted))
    assert (result.verdict, result.severity.level, result.disagreement) == (verdict, level, disagreement)
    assert (result.severity.max_thickness_mm is None) == (level == "unknown") == bool(result.severity.reason)


@pytest.mark.parametrize("verdict", ["ice_detected", "no_ice_seen", "cannot_assess"])
@pytest.mark.parametrize(
    ("conditions", "reason"), [(None, "No flight conditions"), ({"parked": True}, "parked")]
)
def test_severity_is_unknown_without_flight_conditions(verdict, conditions, reason):
    result = assess_image(make_pipeline(verdict), parse_options({"conditions": conditions}))
    assert (result.severity.level, result.disagreement) == ("unknown", False)
    assert reason in result.severity.reason


def test_cache_key_covers_every_input_and_model():
    subject = make_pipeline()
    requests = [
        (PLAIN, b"one"),
        (PLAIN, b"two"),
        (IN_FLIGHT, b"one"),
        (parse_options({"conditions": FLIGHT | {"mvd_um": 21}}), b"one"),
        (parse_options({"conditions": {"parked": True}}), b"one"),
        (parse_options({"model": "b"}), b"one"),
        (parse_options({"include": ["overlay"]}), b"one"),
        (parse_options({"region": [[0, 0], [1, 0], [1, 1]]}), b"one"),
    ]
    assert not any(assess_image(subject, *request).cached for request in requests)
    assert all(assess_image(subject, *request).cached for request in requests)
    for backend in (subject.segmenter, subject.predictor):
        backend.hash = "second"
        assert not assess_image(subject, IN_FLIGHT, b"one").cached


@pytest.mark.parametrize("predicted", ["none", "moderate"])
def test_partial_response_is_never_no_ice_seen_and_is_never_cached(predicted):
    subject = make_pipeline(Unavailable("down"), predicted)
    for result in (assess_image(subject), assess_image(subject)):
        assert (result.verdict, result.coverage, result.unavailable) == (
            "cannot_assess",
            None,
            ["segmentation"],
        )
        assert result.severity.level == {"none": "unknown", "moderate": "moderate"}[predicted]
        assert not result.cached


def test_detected_ice_is_reported_when_severity_is_unavailable():
    result = assess_image(make_pipeline("ice_detected", Unavailable("down")))
    assert (result.verdict, result.severity.level, result.unavailable) == (
        "ice_detected",
        "unknown",
        ["severity"],
    )


def test_assess_image_raises_when_no_backend_responds():
    with pytest.raises(Unavailable):
        assess_image(make_pipeline(Unavailable("down"), Unavailable("down")))
    with pytest.raises(DeadlineExceeded):
        assess_image(make_pipeline(delay_s=60, deadline_s=0.01), PLAIN)


def test_identical_concurrent_requests_are_computed_once_when_the_first_caller_cancels():
    subject = make_pipeline(delay_s=0.05)

    async def send_concurrently():
        first, *others = (asyncio.create_task(subject.assess_image(b"image", PLAIN)) for _ in range(5))
        await asyncio.sleep(0.01)
        first.cancel()
        return await asyncio.gather(*others)

    assert [result.verdict for result in asyncio.run(send_concurrently())] == ["ice_detected"] * 4
    assert subject.segmenter.call_count == 1


def test_full_queue_refuses_requests_and_then_recovers():
    subject = make_pipeline(delay_s=0.05, max_pending=3)

    async def send_concurrently():
        return await asyncio.gather(
            *(subject.assess_image(b"%d" % n, IN_FLIGHT) for n in range(5)), return_exceptions=True
        )

    assert [isinstance(outcome, Overloaded) for outcome in asyncio.run(send_concurrently())] == [
        False
    ] * 3 + [True] * 2
    assert assess_image(subject).verdict == "ice_detected"


def test_batch_error_names_the_index_of_the_invalid_row():
    with pytest.raises(InvalidConditions, match=r"Row 1 .*mvd_um"):
        asyncio.run(make_pipeline().predict_severity_batch([FLIGHT, FLIGHT | {"mvd_um": -1}]))


def test_long_batch_keeps_its_order_and_fails_if_the_model_changes():
    subject, hashes = make_pipeline(), itertools.repeat("first")

    async def predict(flights):
        return BackendResult(
            [Severity(level="light", rate_mm_h=each.exposure_s) for each in flights], next(hashes)
        )

    subject.predictor.predict = predict
    rows = [FLIGHT | {"exposure_s": n} if n % 7 else {"parked": True} for n in range(2_500)]
    results = asyncio.run(subject.predict_severity_batch(rows))
    assert [result.rate_mm_h for result in results] == [row.get("exposure_s") for row in rows]
    hashes = iter(["first", "second"])
    with pytest.raises(Unavailable, match="changed from first to second"):
        asyncio.run(subject.predict_severity_batch(rows))


def test_chunks_of_a_batch_share_one_deadline():
    subject = make_pipeline(deadline_s=0.1)

    async def predict(flights):
        await asyncio.sleep(0.06)
        return BackendResult([Severity(level="light")] * len(flights), "first")

    subject.predictor.predict = predict
    with pytest.raises(DeadlineExceeded):
        asyncio.run(subject.predict_severity_batch([FLIGHT] * 1_999))


def test_memory_cache_evicts_least_recently_used_and_expired_entries():
    async def exercise_cache():
        cache = MemoryCache(max_bytes=40_000)
        for key in "abcd":
            await cache.put(key, bytes(9_000))
        await cache.get("a")
        await cache.put("e", bytes(9_000))
        expired = MemoryCache(ttl_s=-1)
        await expired.put("a", b"old")
        return [key for key in "abcde" if await cache.get(key)], await expired.get("a")

    assert asyncio.run(exercise_cache()) == (["a", "c", "d", "e"], None)


def test_pinned_hash_is_checked_against_the_listed_model_and_the_one_that_responded():
    subject = make_pipeline()
    assert assess_image(subject, parse_options({"model_hash": "first"})).verdict == "ice_detected"
    with pytest.raises(NotFound, match="has hash first"):
        assess_image(subject, parse_options({"model_hash": "second"}))
    assert subject.segmenter.call_count == 1

    async def segment_on_newer_replica(job):
        return BackendResult(Segmentation(verdict="no_ice_seen"), "second")

    subject.segmenter.segment_image = segment_on_newer_replica
    with pytest.raises(NotFound, match="has hash second"):
        assess_image(subject, parse_options({"model_hash": "first"}), b"another image")


def test_camera_frame_is_admitted_and_overtakes_a_full_queue_of_unnamed_requests(iced, monkeypatch):
    monkeypatch.setattr("wingice.pipeline.core.get_cpu_limit", lambda: 1)
    subject, camera = make_pipeline(max_pending=16), parse_options({"camera": "stand-1"})

    async def send_requests():
        await subject.assess_image(iced, camera)
        started_jobs, is_released = [], asyncio.Event()

        async def segment_image(job):
            started_jobs.append(job.image)
            if job.image.startswith(iced):
                is_released.set()
            await is_released.wait()
            return BackendResult(Segmentation(verdict="no_ice_seen"), "first")

        subject.segmenter.segment_image = segment_image
        unnamed = asyncio.gather(
            *(subject.assess_image(b"%d" % n, PLAIN) for n in range(16)), return_exceptions=True
        )
        await asyncio.sleep(0)  # lets the unnamed requests fill the queue
        await subject.assess_image(iced + b"2", camera.model_copy(update={"captured_at_s": 1}))
        return started_jobs.index(iced + b"2"), sum(isinstance(each, Overloaded) for each in await unnamed)

    assert asyncio.run(send_requests()) == (4, 4)


def test_reused_analysis_has_current_severity_and_never_enters_the_shared_cache(iced):
    subject = make_pipeline()
    first = assess_image(subject, parse_options({"camera": "stand-1", "captured_at_s": 0}), iced)
    options = parse_options({"camera": "stand-1", "captured_at_s": 15, "conditions": FLIGHT})
    second = assess_image(subject, options, iced + b"2")
    assert (first.reused, first.analysis_age_s, first.severity.level) == (False, None, "unknown")
    assert (second.reused, second.analysis_age_s, second.severity.level) == (True, 15, "moderate")
    unnamed = assess_image(subject, IN_FLIGHT, iced + b"2")
    assert (unnamed.reused, unnamed.cached, subject.segmenter.call_count) == (False, False, 2)
