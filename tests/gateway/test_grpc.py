"""gRPC's memory use, accounting and stream age limit."""

import asyncio
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests.cluster.harness import wait_until
from tests.servers import run_gateway
from wingice import AsyncClient, Client
from wingice_protos.v1 import ice_pb2 as pb
from wingice_protos.v1.ice_pb2_grpc import IceServiceStub

STREAM_AGE_S = 0.3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_gateway(
        tmp_path_factory.mktemp("grpc"), "--models=fast", f"--stream-age-s={STREAM_AGE_S}"
    ) as server:
        yield server


def read_memory_bytes(server, field):
    return (
        int(Path(f"/proc/{server.process.pid}/status").read_text().partition(f"{field}:")[2].split()[0])
        * 1024
    )


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="peak memory is read from /proc")
def test_sixteen_concurrent_30_mb_calls_add_less_than_230_mb(server, iced):
    def send_request(index):
        with grpc.insecure_channel(server.grpc_target, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            try:
                request = pb.SegmentRequest(image=(iced + b"%d" % index).ljust(size, b"x"))
                return IceServiceStub(channel).Segment(request).verdict
            except grpc.RpcError as error:
                return dict(error.trailing_metadata())["wingice-code"]

    size = len(iced)
    send_request(0)
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak
    baseline_bytes, size = read_memory_bytes(server, "VmRSS"), 30_000_000
    with ThreadPoolExecutor(16) as pool:
        assert {"ice_detected"} <= set(pool.map(send_request, range(16))) <= {"ice_detected", "overloaded"}
    added_mb = (read_memory_bytes(server, "VmHWM") - baseline_bytes) / 1e6
    print(f"added {added_mb:.0f} MB")
    assert added_mb < 230


def test_timed_out_call_is_counted_as_504_and_not_as_200(server):
    def count_calls(**labels):
        return server.read_metric("wingice_requests_total", route="Severity", **labels)

    with grpc.insecure_channel(server.grpc_target) as channel:
        grpc.channel_ready_future(channel).result(30)
        messages = queue.SimpleQueue()  # the message is withheld until the deadline has passed
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            channel.stream_unary("/wingice.v1.IceService/Severity")(iter(messages.get, None), timeout=1)
        messages.put(None)
    wait_until(count_calls, "the call's metric")
    assert (count_calls(status="504"), count_calls(status="200")) == (1, 0)


def make_frames(iced):
    """Frames of distinct outcomes: one that is not an image follows every second valid one."""
    return [b"not an image" if index % 3 == 2 else iced + bytes(index) for index in range(12)]


def summarise_outcomes(outcomes):
    return [getattr(outcome, "code", None) or outcome.verdict for outcome in outcomes]


EXPECTED = ["ice_detected", "ice_detected", "invalid_image"] * 4


def test_client_stream_answers_each_frame_once_across_stream_age_limits(server, iced):
    def iter_frames():
        for frame in make_frames(iced):
            time.sleep(STREAM_AGE_S / 3)
            yield frame

    count_before = server.read_metric("wingice_assessments_total")
    with Client(server.grpc) as client:
        assert summarise_outcomes(client.segment_stream(iter_frames())) == EXPECTED
    assert server.read_metric("wingice_assessments_total") - count_before == 8


def test_async_client_stream_answers_each_frame_across_stream_age_limits(server, iced):
    async def iter_frames():
        for frame in make_frames(iced):
            await asyncio.sleep(STREAM_AGE_S / 3)
            yield frame

    async def collect_outcomes():
        async with AsyncClient(server.grpc) as client:
            return [outcome async for outcome in client.segment_stream(iter_frames())]

    assert summarise_outcomes(asyncio.run(collect_outcomes())) == EXPECTED
