"""Locust users for any wingice gateway. The run exits with 1 if an objective is missed.

    locust -f loadtests/locustfile.py --headless -u 1 -t 5m -H http://127.0.0.1:8000 --model fast --rate 25 Rest

Requests leave on a fixed schedule, whether or not earlier ones have been answered, and each is timed from
the moment that it was due. A client that waited for responses would reduce the load exactly when the server is slow.
"""

import functools
import itertools
import json
import math
import os
import random
import statistics
import time
from collections import deque
from urllib.parse import urlsplit

import gevent
import grpc
import grpc.experimental.gevent
from gevent.pool import Group
from gevent.queue import Queue
from geventhttpclient import HTTPClient
from locust import User, events, task
from locust.runners import WorkerRunner

from loadtests import frames
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

grpc.experimental.gevent.init_gevent()

CONDITIONS = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_s": 360}
P99_MS = {"fast": 150, "general": 400, "severity": 50, "cached": 50, "refused": 250}
AUTH_HEADERS = {"authorization": f"Bearer {key}"} if (key := os.environ.get("WINGICE_API_KEY")) else {}
SURGE_FACTOR, MIN_SURGE_SHARE, RECOVERY_S = 3, 0.8, 5

_BOUNDARY = "5f0c1b7e9d2a4c68"
_UNTIMED_PHASES = {"peak", "surge"}  # phases that fill the queue on purpose
_load_scenes = functools.cache(frames.load_frames)
_violations: list[str] = []


@events.init_command_line_parser.add_listener
def _add_options(parser):
    parser.add_argument("--rate", type=float, default=5, help="requests a second from each user")
    parser.add_argument("--model", default="general")
    parser.add_argument("--p99-ms", type=float, default=0, help="the objective, if not the usual one")
    parser.add_argument("--frames", default="", help="a directory of JPEG files (default: generated ones)")
    parser.add_argument("--grpc-host", default="grpc://127.0.0.1:50051")
    parser.add_argument("--phase-s", type=float, default=10, help="the length of each phase of Surge")


@events.init.add_listener
def _prepare_frames(environment, **_):
    _load_scenes(environment.parsed_options.frames)  # before the clock starts


@events.quitting.add_listener
def _check_objectives(environment, **_):
    if isinstance(environment.runner, WorkerRunner):
        return
    options, stats = environment.parsed_options, environment.stats
    if not stats.total.num_requests:
        _violations.append("no request was answered")
    for (name, kind), entry in stats.entries.items():
        p99_ms = entry.get_response_time_percentile(0.99)
        limit_ms = options.p99_ms or P99_MS.get(name) or P99_MS.get(options.model, P99_MS["general"])
        print(
            f"{kind} {name}: {entry.num_requests} requests, {entry.num_failures} failed, "
            f"median {entry.median_response_time} ms, p99 {p99_ms} ms, longest {entry.max_response_time:.0f} ms"
        )
        if entry.num_failures:
            _violations.append(f"{entry.num_failures} failures in {name}")
        if name not in _UNTIMED_PHASES and p99_ms >= limit_ms:
            _violations.append(f"p99 of {name} is {p99_ms} ms, not under {limit_ms:g}")
    for violation in _violations:
        print(f"FAILED: {violation}")
    environment.process_exit_code = int(bool(_violations or environment.runner.exceptions))


def iter_arrival_times(rate_per_s, duration_s=math.inf):
    """Yields the time at which each request is due, when it is due."""
    start = time.perf_counter() + random.random() / rate_per_s
    for index in itertools.takewhile(lambda index: index / rate_per_s < duration_s, itertools.count()):
        due_at = start + index / rate_per_s
        gevent.sleep(max(due_at - time.perf_counter(), 0))
        yield due_at


def find_response_error(cached, unavailable, should_be_cached=False):
    if unavailable:
        return f"no response from {', '.join(unavailable)}"
    return None if cached == should_be_cached else f"cached is {cached}"


class Scheduled(User):
    abstract = True
    transport = "REST"

    def on_start(self):
        self.options = self.environment.parsed_options
        self.frames = frames.iter_distinct_frames(_load_scenes(self.options.frames))
        self.unanswered = deque()
        self.calls = Group()

    def on_stop(self):
        """A request that is never answered must not drop out of the figures."""
        deadline = time.perf_counter() + RECOVERY_S
        while self.unanswered and time.perf_counter() < deadline:
            gevent.sleep(0.05)
        self.calls.kill()
        for due_at in list(self.unanswered):
            self.record_result("unanswered", due_at, "no response")

    def record_result(self, name, due_at, error=None):
        self.unanswered.remove(due_at)
        self.environment.events.request.fire(
            request_type=self.transport,
            name=name,
            response_time=(time.perf_counter() - due_at) * 1e3,
            response_length=0,
            exception=error and RuntimeError(error),
        )


class Http(Scheduled):
    abstract = True

    def on_start(self):
        super().on_start()
        # With several comma-separated hosts, each Locust process loads one of them.
        hosts = self.host.split(",")
        host = hosts[max(getattr(self.environment.runner, "worker_index", 0), 0) % len(hosts)]
        self.http = HTTPClient.from_url(host, concurrency=1000, network_timeout=60, headers=AUTH_HEADERS)
        fields = {"model": self.options.model, **CONDITIONS}
        part = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name="
        self.form = "".join(f'{part}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
        self.form += f'{part}"image"; filename="frame.jpg"\r\n\r\n'

    def send_at_rate(self, rate_per_s, send, duration_s=math.inf):
        for due_at in iter_arrival_times(rate_per_s, duration_s):
            self.unanswered.append(due_at)
            self.calls.spawn(send, due_at)

    def post_body(self, path, body, content_type):
        """The response's JSON, or a problem document of our own if there was none."""
        try:
            with self.http.post(path, body, {"content-type": content_type}) as response:
                return json.loads(response.read()) | {"retry_after": response.get("retry-after")}
        except Exception as error:
            return {"code": type(error).__name__}

    def post_image(self, image):
        body = b"".join((self.form.encode(), image, f"\r\n--{_BOUNDARY}--\r\n".encode()))
        return self.post_body("/v1/ice/segment", body, f"multipart/form-data; boundary={_BOUNDARY}")

    def send_frame(self, name, due_at, may_be_refused=False):
        response = self.post_image(next(self.frames))
        if (
            may_be_refused
            and response.get("code") in {"overloaded", "rate_limited"}
            and response["retry_after"]
        ):
            self.record_result("refused", due_at)
        else:
            self.record_result(
                name,
                due_at,
                response.get("code") or find_response_error(response["cached"], response["unavailable"]),
            )


class Rest(Http):
    """Distinct frames, each with conditions, so that both models work."""

    @task
    def run_schedule(self):
        self.send_at_rate(self.options.rate, functools.partial(self.send_frame, self.options.model))


class Cached(Http):
    """One frame again and again. It is sent for less time than the cache keeps it, then replaced."""

    @task
    def run_schedule(self):
        image = next(self.frames)
        self.post_image(image)

        def send(due_at):
            response = self.post_image(image)
            self.record_result(
                "cached",
                due_at,
                response.get("code")
                or find_response_error(response["cached"], response["unavailable"], True),
            )

        self.send_at_rate(self.options.rate, send, duration_s=60)


class Severity(Http):
    @task
    def run_schedule(self):
        def send(due_at):
            body = json.dumps(CONDITIONS | {"lwc_g_m3": random.uniform(0.2, 1.5)})
            response = self.post_body("/v1/ice/severity", body, "application/json")
            self.record_result("severity", due_at, response.get("code") or response["reason"])

        self.send_at_rate(self.options.rate, send)


class Surge(Http):
    """Finds the peak, offers three times that, waits 5 s, and expects normal service. Run it as one user."""

    @task
    def run_phases(self):
        phase_s = self.options.phase_s

        def measure_rates(name, load):
            """In each fifth of a phase but the first, when the queue is still filling."""
            running, entry, samples = gevent.spawn(load), self.environment.stats.get(name, "REST"), []
            for _ in range(5):
                gevent.sleep(phase_s / 5)
                samples.append((entry.num_requests, time.perf_counter()))
            running.get()
            return [
                (after - before) / (end - start)
                for (before, start), (after, end) in itertools.pairwise(samples)
            ]

        def send_back_to_back(until):
            while (due_at := time.perf_counter()) < until:
                self.unanswered.append(due_at)
                self.send_frame("peak", due_at)

        def find_peak():
            until = time.perf_counter() + phase_s
            for _ in range(8):
                self.calls.spawn(send_back_to_back, until)
            gevent.sleep(phase_s)

        peak = max(measure_rates("peak", find_peak))  # so that a stall cannot make the surge easier
        surge = functools.partial(self.send_frame, "surge", may_be_refused=True)
        sustained = statistics.mean(
            measure_rates("surge", lambda: self.send_at_rate(SURGE_FACTOR * peak, surge, phase_s))
        )
        print(
            f"peak {peak:.1f} a second; offered {SURGE_FACTOR * peak:.0f}; "
            f"sustained {sustained:.1f} ({sustained / peak:.0%})"
        )
        if sustained < MIN_SURGE_SHARE * peak:
            _violations.append(f"throughput fell to {sustained / peak:.0%} of its peak")
        gevent.sleep(RECOVERY_S)
        self.send_at_rate(
            self.options.rate, functools.partial(self.send_frame, self.options.model), phase_s / 2
        )
        gevent.spawn(self.environment.runner.quit)
        gevent.sleep(math.inf)


class GrpcStream(Scheduled):
    """One stream of distinct frames. When the gateway ends it, unanswered frames go again on another."""

    transport = "gRPC"

    @task
    def run_schedule(self):
        self.outbox = Queue()
        self.calls.spawn(self.stream_forever)
        for due_at in iter_arrival_times(self.options.rate):
            self.unanswered.append(due_at)
            self.outbox.put(due_at)

    def stream_forever(self):
        address = urlsplit(self.options.grpc_host)
        channel_options = [
            ("grpc.use_local_subchannel_pool", 1)
        ]  # a connection for each user, as each camera has
        if address.scheme == "grpcs":
            channel = grpc.secure_channel(address.netloc, grpc.ssl_channel_credentials(), channel_options)
        else:
            channel = grpc.insecure_channel(address.netloc, channel_options)
        fields = {"model": self.options.model, "conditions": pb.Conditions(**CONDITIONS)}
        while True:
            outbox = self.outbox = Queue(items=self.unanswered)
            requests = (pb.SegmentRequest(image=next(self.frames), **fields) for _ in outbox)
            try:
                for response in IceServiceStub(channel).SegmentStream(
                    requests, metadata=tuple(AUTH_HEADERS.items())
                ):
                    error = response.error.code or find_response_error(response.cached, response.unavailable)
                    self.record_result(self.options.model, self.unanswered[0], error)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE and self.unanswered:
                    self.record_result(self.options.model, self.unanswered[0], error.code().name)
                gevent.sleep(0.02)
            finally:
                outbox.put(StopIteration)
