"""Each backend is killed or hung under load, behind one gateway that is never restarted."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest
import redis

from loadtests.frames import iter_distinct_frames
from tests.cluster.harness import copy_model, run_stack, wait_until
from tests.servers import run_gateway
from wingice.client import Client
from wingice.codecs.backend import SEGMENT_PATH, SegmentHeader
from wingice.domain.assessment import Segmentation
from wingice.errors import Unavailable
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, SegmentationManifest

DEADLINE_S = 3
IMAGE_FIELDS = set(Segmentation.model_fields)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("faults")
    settings = {"models": "fast", "batch_size": 4, "worker_timeout_s": DEADLINE_S + 1}
    with run_stack(directory, f"--deadline-s={DEADLINE_S}", **settings) as gateway:
        yield gateway


def assess_image(client, image, scene_index=0):
    flight = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_s": 300 * (scene_index + 1)}
    return client.segment(image, flight, include=["wing_mask"])


class LoadGenerator:
    """A sender for each scene. Every response is checked against that scene's result without faults."""

    def __init__(self, client, scenes):
        self.client, self.scenes, self.stopped = client, scenes, threading.Event()
        self.outcomes, self.longest_s = [], 0

    def send_requests(self, index, expected):
        for image in iter_distinct_frames([self.scenes[index]]):
            if self.stopped.wait(0.04):
                return
            started = time.monotonic()
            try:
                response = assess_image(self.client, image, index)
            except Unavailable as error:
                self.outcomes.append(str(error))
            else:
                check_response(response, expected)
                self.outcomes.append(" ".join(response.unavailable) or "complete")
            self.longest_s = max(self.longest_s, time.monotonic() - started)

    def wait_for_outcome(self, outcome, times=1):
        """Wait for `times` consecutive occurrences of `outcome`, counted from now."""
        start = len(self.outcomes)

        def has_occurred():
            for sender in self.senders:
                assert not sender.done(), sender.exception()
            return "|".join([outcome] * times) in "|".join(self.outcomes[start:])

        wait_until(has_occurred, f"{outcome} responses")


def check_response(response, expected):
    assert not response.cached
    if response.unavailable == ["segmentation"]:
        assert (response.verdict, response.coverage, response.mask) == ("cannot_assess", None, None)
        assert response.severity == expected.severity
    elif response.unavailable == ["severity"]:
        assert response.model_dump(include=IMAGE_FIELDS) == expected.model_dump(include=IMAGE_FIELDS)
        assert (response.severity.level, response.severity.max_thickness_mm) == ("unknown", None)
    else:
        assert response == expected


@contextmanager
def apply_load(gateway, scenes):
    with Client(gateway.rest) as client, ThreadPoolExecutor(len(scenes)) as pool:
        load = LoadGenerator(client, scenes)
        expected = [wait_for_complete_result(client, scene, index) for index, scene in enumerate(scenes)]
        load.senders = [pool.submit(load.send_requests, *each) for each in enumerate(expected)]
        try:
            load.wait_for_outcome("complete", 3)
            yield load
        finally:
            load.stopped.set()
    for sender in load.senders:
        sender.result()
    print(f"{len(load.outcomes)} requests, the longest {load.longest_s:.2f} s, the deadline {DEADLINE_S} s")


def wait_for_complete_result(client, scene, index=0):
    images = iter_distinct_frames([scene])
    return wait_until(
        lambda: (response := assess_image(client, next(images), index)).unavailable == [] and response
    )


@contextmanager
def inject_fault(service, fault):
    """The service is not restored before the block ends, so a response inside it came from a deadline or a refusal."""
    os.killpg(service.process.pid, signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    try:
        yield
    finally:
        if fault == "killed":
            service.stop()
            service.start()
            service.wait_until_ready()
        else:
            os.killpg(service.process.pid, signal.SIGCONT)


def is_cached_when_repeated(client, scene):
    image = next(iter_distinct_frames([scene]))
    return [assess_image(client, image).cached for _ in range(2)] == [False, True]


@pytest.mark.parametrize("fault", ["killed", "hung"])
def test_results_are_complete_without_redis_and_caching_resumes(stack, scenes, fault):
    with apply_load(stack, scenes) as load:
        with inject_fault(stack.backends.processes["redis"], fault):
            load.wait_for_outcome("complete", 10)
            assert not is_cached_when_repeated(load.client, scenes[0])
        wait_until(lambda: is_cached_when_repeated(load.client, scenes[0]), "caching")
    assert set(load.outcomes) == {"complete"}


def test_cache_hits_after_redis_closes_idle_connections(stack, scenes):
    image = next(iter_distinct_frames(scenes))
    with (
        Client(stack.rest) as client,
        redis.Redis.from_url(stack.backends.addresses["WINGICE_REDIS_URL"]) as cache,
    ):
        wait_until(lambda: assess_image(client, image).cached)
        assert cache.client_kill_filter(_type="normal", skipme=True) > 0
        assert assess_image(client, image).cached


@pytest.mark.parametrize("fault", ["killed", "hung"])
@pytest.mark.parametrize("name", ["segmentation", "severity"])
def test_result_is_partial_and_uncached_when_one_backend_fails(stack, scenes, name, fault):
    image = next(iter_distinct_frames(scenes))
    with apply_load(stack, scenes) as load:
        with inject_fault(stack.backends.processes[name], fault):
            load.wait_for_outcome(name, 6)
            assert assess_image(load.client, image).unavailable == [name]
            degraded = {"status": "degraded", "unavailable": [name]}
            wait_until(lambda: httpx.get(f"{stack.rest}/readyz", timeout=30).json() == degraded, "degraded")
        load.wait_for_outcome("complete", 10)
        again = assess_image(load.client, image)
    assert (again.cached, again.unavailable) == (False, [])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_failed_worker_is_replaced_while_the_other_responds(stack, scenes, fault):
    java = psutil.Process(stack.backends.processes["segmentation"].process.pid)
    with apply_load(stack, scenes) as load:
        worker = java.children()[0]
        worker.send_signal(fault)
        load.wait_for_outcome("complete", 10)
        wait_until(lambda: worker not in java.children() and len(java.children()) == 2, "a new worker")
        load.wait_for_outcome("complete", 10)
    assert set(load.outcomes) <= {"complete", "segmentation"}


def test_sigterm_finishes_the_requests_in_flight(stack, scenes, tmp_path):
    image, torchserve = next(iter_distinct_frames(scenes)), stack.backends.processes["segmentation"]
    with (
        run_gateway(tmp_path, "--drain-s=2", env=stack.backends.addresses) as gateway,
        Client(gateway.grpc) as rpc,
        apply_load(gateway, scenes) as load,
        ThreadPoolExecutor() as pool,
    ):
        with inject_fault(torchserve, "hung"):  # which holds the requests in flight
            calls_in_progress = [
                pool.submit(assess_image, load.client, image),
                pool.submit(assess_image, rpc, image + b"\0"),
            ]
            pending = f"wingice_pending_pictures {len(scenes) + len(calls_in_progress)}"
            wait_until(lambda: pending in httpx.get(f"{gateway.rest}/metrics").text, "requests in flight")
            gateway.process.terminate()
            wait_until(lambda: "draining" in gateway.log.read_text())
            assert httpx.get(f"{gateway.rest}/readyz").status_code == 503
        assert [each.result().unavailable for each in calls_in_progress] == [[], []]
        assert gateway.process.wait(60) == 0
    assert "segmentation" not in load.outcomes


def test_two_gateways_share_results_that_expire(stack, scenes, tmp_path):
    image, addresses = next(iter_distinct_frames(scenes)), stack.backends.addresses
    with redis.Redis.from_url(addresses["WINGICE_REDIS_URL"]) as cache:
        cache.flushall()
        with (
            run_gateway(tmp_path, "--cache-ttl-s=100", env=addresses) as second,
            Client(second.rest) as one,
            Client(stack.grpc) as other,
        ):
            computed, shared = assess_image(one, image), assess_image(other, image)
        assert [0 < cache.ttl(key) <= 100 for key in cache.keys()] == [True]  # noqa: SIM118
    assert not computed.cached
    assert shared == computed.model_copy(update={"cached": True})


def test_invalid_image_does_not_fail_the_rest_of_its_batch(stack, scenes):
    url = stack.backends.addresses["WINGICE_SEGMENTATION_URL"] + SEGMENT_PATH
    good, bad = (SegmentHeader(model="fast").encode_line() + each for each in (scenes[0], scenes[0][:3000]))
    bodies = [good, bad, good, b"no header"] * 6

    def has_mixed_batch():
        responses = list(pool.map(lambda body: http.post(url, content=body), bodies))
        assert [response.status_code for response in responses] == [200, 422] * 12
        return '"batch": 3, "ok": false' in stack.backends_log.read_text()

    with httpx.Client(timeout=60) as http, ThreadPoolExecutor(len(bodies)) as pool:
        wait_until(has_mixed_batch)


def test_full_queue_refuses_with_retry_after_and_then_recovers(stack, scenes, tmp_path):
    images = iter_distinct_frames(scenes)
    with run_gateway(tmp_path, "--max-pending=500", env=stack.backends.addresses) as gateway:
        http = httpx.Client(base_url=gateway.rest, timeout=90, limits=httpx.Limits(max_connections=None))
        with http, ThreadPoolExecutor(160) as pool:
            workers = psutil.Process(stack.backends.processes["segmentation"].process.pid).children()
            for worker in workers:
                worker.suspend()
            calls = [
                pool.submit(http.post, "/v1/ice/segment", files={"image": next(images)}) for _ in range(160)
            ]
            refusal = wait_until(lambda: next((call for call in calls if call.done()), None)).result()
            for worker in filter(psutil.Process.is_running, workers):
                worker.resume()
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert {call.result().status_code for call in calls} == {200, 503}
        with Client(gateway.rest) as client:
            wait_for_complete_result(client, scenes[0])


def test_cache_returns_no_stale_result_after_weights_change(stack, scenes, tmp_path):
    thresholds = SegmentationManifest.read(BUNDLED_MODELS_DIRECTORY / "fast").thresholds.model_dump() | {
        "ice_bias": 50
    }
    directories = {
        "segmentation": copy_model(
            BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "fast", thresholds=thresholds
        ),
        "severity": copy_model(
            BUNDLED_MODELS_DIRECTORY / "severity", tmp_path / "severity", interval_scale=3
        ),
    }
    image = next(iter_distinct_frames(scenes))
    with Client(stack.rest) as client:
        for name, directory in directories.items():
            old = wait_until(lambda: (response := assess_image(client, image)).cached and response)
            service = stack.backends.processes[name]
            service.stop()
            service.command.append(f"--model-dir={directory}")
            service.start()
            service.wait_until_ready()
            while True:  # from the moment the new one can answer, until its answer is cached
                new = assess_image(client, image)
                assert new.models.get(name) != old.models[name]
                if new.cached:
                    break
                time.sleep(0.1)
            assert (new.mask, new.severity) != (old.mask, old.severity)
