"""Resending a gRPC stream's frames after the gateway has ended it."""

import asyncio
import queue
import threading
from collections import deque
from typing import Any

from wingice.client.operations import Outcome
from wingice.codecs import problems, proto
from wingice_protos.v1 import ice_pb2 as pb


class ReplayBuffer:
    """The frames sent but not yet answered. A reopened stream starts with them, so none is lost."""

    def __init__(self) -> None:
        self.unanswered: deque[pb.SegmentRequest] = deque()
        self._outgoing: Any = None
        self._lock = threading.Lock()

    def send(self, request: pb.SegmentRequest) -> None:
        with self._lock:
            self.unanswered.append(request)
            if self._outgoing:
                self._outgoing.put_nowait(request)

    def redirect[Q: (queue.SimpleQueue[Any], asyncio.Queue[Any])](self, outgoing: Q) -> Q:
        """End the current stream's queue with None, and continue in `outgoing`."""
        with self._lock:
            self.close()
            self._outgoing = outgoing
            for request in self.unanswered:
                outgoing.put_nowait(request)
        return outgoing

    def acknowledge(self, response: pb.SegmentResponse) -> Outcome:
        with self._lock:
            self.unanswered.popleft()
        if response.HasField("error"):
            return problems.decode_error(response.error.code, response.error.detail)
        return proto.decode_assessment(response)

    def close(self) -> None:
        if self._outgoing:
            self._outgoing.put_nowait(None)
