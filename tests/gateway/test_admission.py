"""Traffic that names no camera cannot use up what cameras need: queue, streams, upload memory or rate."""

import contextlib
import itertools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest

from tests.cluster.harness import wait_until
from wingice import Client
from wingice.codecs.asgi import UploadBudget
from wingice.errors import Overloaded, RateLimited
from wingice_gateway.access import AccessControl, Caller
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

MIB = 2**20


def test_camera_frames_are_admitted_while_unnamed_requests_are_refused(keyed, iced):
    is_stopped, statuses, serial = threading.Event(), [], itertools.count()

    def post_image(**fields):
        files = {"image": iced + b"%d" % next(serial)}
        return http.post("/v1/ice/segment", files=files, data=fields).status_code

    def send_unnamed():
        while not is_stopped.is_set() and len(statuses) < 5_000:
            statuses.append(post_image())

    http = httpx.Client(base_url=keyed.rest, headers=keyed.headers["operator"], timeout=60)
    with http, ThreadPoolExecutor(24) as pool:  # three times --max-pending
        try:
            senders = [pool.submit(send_unnamed) for _ in range(24)]
            wait_until(lambda: 503 in statuses, "overload")
            camera_statuses = [post_image(camera="admitted") for _ in range(8)]
        finally:
            is_stopped.set()
    assert [sender.exception() for sender in senders] == [None] * 24
    assert camera_statuses == [200] * 8


def test_camera_stream_opens_when_unnamed_and_idle_streams_have_taken_all_they_can(keyed, iced):
    with contextlib.ExitStack() as stack:
        stub = IceServiceStub(stack.enter_context(grpc.insecure_channel(keyed.grpc_target)))

        def open_stream(*requests):
            frames = queue.SimpleQueue()
            for request in requests:
                frames.put(request)
            stack.callback(frames.put, None)
            return stub.SegmentStream(
                iter(frames.get, None), metadata=list(keyed.headers["operator"].items())
            )

        streams = [open_stream(), open_stream()]
        with pytest.raises(grpc.RpcError, match="open streams"):
            for _ in range(5):
                streams.append(open_stream(pb.SegmentRequest(image=iced)))
                next(streams[-1])
        client = stack.enter_context(Client(keyed.grpc, api_key=keyed.keys["operator"]))
        assert [each.verdict for each in client.segment_stream([iced], camera="streamed")] == ["ice_detected"]
    wait_until(
        lambda: keyed.read_metric("wingice_open_streams", keyed.headers["viewer"]) == 0, "closed streams"
    )
    wait_until(
        lambda: keyed.read_metric("wingice_upload_bytes", keyed.headers["viewer"]) == 0, "released uploads"
    )


def test_upload_budget_admits_camera_frames_when_other_uploads_have_filled_their_part():
    budget = UploadBudget(100 * MIB)
    with contextlib.ExitStack() as stack:

        def reserve(size_mib, is_camera=False):
            reservation = stack.enter_context(budget.reserve(is_camera))
            reservation.add(size_mib * MIB)
            return reservation

        reserve(50).mark_unnamed()
        with pytest.raises(Overloaded, match="50 MiB"):
            reserve(1).mark_unnamed()
        reserve(29)
        with pytest.raises(Overloaded, match="80 MiB"):
            reserve(5)
        reserve(4), reserve(4), reserve(12, is_camera=True)
        with pytest.raises(Overloaded, match="100 MiB"):
            reserve(1, is_camera=True)
    assert (budget.held_bytes, budget.unnamed_bytes) == (0, 0)


def test_rate_limit_is_separate_for_each_key_and_for_camera_frames():
    access, caller = AccessControl(rate_per_s=0.01), Caller("a", "operator", "hash a")
    access.check_rate_limit(caller)
    with pytest.raises(RateLimited, match=r"0\.01 requests a second"):
        access.check_rate_limit(caller)
    access.check_rate_limit(caller, is_camera=True)
    access.check_rate_limit(Caller("b", "viewer", "hash b"))
