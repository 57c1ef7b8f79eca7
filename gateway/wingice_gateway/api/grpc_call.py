"""The state of one gRPC call, and reading its messages within the upload budget."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, Message

from wingice.codecs import proto
from wingice.codecs.asgi import UploadBudget, UploadReservation
from wingice.domain.limits import MAX_MESSAGE_BYTES
from wingice.errors import InvalidInput, Overloaded, TooSlow
from wingice_gateway.access import Caller

_UNARY_READ_TIMEOUT_S = 30
_SMALL_MESSAGE_BYTES = 2**22
_READ_COPIES = 4  # the network buffers, their chunks in Python, the joined bytes and the parsed message
_MAX_RESERVED_BYTES = 112 * 2**20
# How long one read may keep others waiting, if it is expected to be small and if large.
_SHORT_LEASE_S, _LONG_LEASE_S = 0.25, 2.0


class MissingMessage(InvalidInput):
    """A unary call ended before its message arrived."""


class CallState(NamedTuple):
    caller: Caller
    metadata: Mapping[str, str]
    reservation: UploadReservation

    @property
    def declared_size(self) -> int | None:
        """The size of the call's first message, which wingice's own clients send as metadata."""
        text = self.metadata.get(proto.SIZE_METADATA, "")
        return min(int(text), MAX_MESSAGE_BYTES) if text.isdecimal() and len(text) < 12 else None


current_call: ContextVar[CallState] = ContextVar("current_call")


def get_cancellation_status(context: Any) -> int:
    """Return the HTTP status under which a cancelled call is counted: 504 for a timeout, otherwise 499."""
    remaining_s = context.time_remaining()
    # The client's timer starts first, so it cancels slightly before the server's deadline.
    return 504 if remaining_s is not None and remaining_s < 0.25 else 499


def parse_message[M: Message](message_type: type[M], data: bytes) -> M:
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise InvalidInput(f"The message is not a valid {message_type.__name__}.") from None


class MessageReader:
    """Reads messages that may be large one at a time, each after reserving memory for it.

    gRPC reveals a message's size only after it has buffered it, so the size is taken from metadata, from the
    stream's previous frame, or else from the last message read here. Until a message is read, HTTP/2 flow
    control leaves all but 1 MiB of it with the sender, so waiting calls use little memory.
    """

    def __init__(self, budget: UploadBudget) -> None:
        self._budget = budget
        self._locks = {is_camera: asyncio.Lock() for is_camera in (False, True)}
        self._last_size = 0

    async def read_first_message(self, context: Any) -> bytes | None:
        """Return the call's first message, or None if it has none."""
        call = current_call.get()
        if call.declared_size is not None and call.declared_size <= _SMALL_MESSAGE_BYTES:
            return _as_message(await context.read())
        async with self._locks[call.caller.role == "camera"]:
            size = call.declared_size or self._last_size
            read = await self._start_read(
                context, size, _LONG_LEASE_S if size > _SMALL_MESSAGE_BYTES else _SHORT_LEASE_S
            )
            if size > _SMALL_MESSAGE_BYTES and not read.done():
                self._last_size = 0  # an idle stream or a slow link, which is no reason to delay others
        if data := _as_message(await read):
            self._last_size = len(data)
        return data

    async def read_next_message(self, context: Any, previous_size: int) -> bytes | None:
        """Return a stream's next message, or None at its end. It takes no lock, since a camera is mostly idle."""
        if previous_size <= _SMALL_MESSAGE_BYTES:
            return _as_message(await context.read())
        return _as_message(await (await self._start_read(context, previous_size, _SHORT_LEASE_S)))

    async def read_request[M: Message](self, context: Any, message_type: type[M]) -> M:
        """Read and parse a unary call's message, and add it to the call's reservation."""
        call = current_call.get()
        try:
            async with asyncio.timeout(_UNARY_READ_TIMEOUT_S):
                data = await self.read_first_message(context)
        except TimeoutError:
            raise TooSlow(f"The message did not arrive within {_UNARY_READ_TIMEOUT_S} s.") from None
        if data is None:
            raise MissingMessage("The call ended without a message.")
        call.reservation.add(len(data))
        return parse_message(message_type, data)

    async def _start_read(self, context: Any, expected_size: int, lease_s: float) -> asyncio.Future[Any]:
        """Start a read, and hold memory for it until it completes or `lease_s` has passed."""
        with self._budget.reserve(current_call.get().caller.role == "camera") as buffers:
            if expected_size > _SMALL_MESSAGE_BYTES:
                await _wait_for_reservation(buffers, min(_READ_COPIES * expected_size, _MAX_RESERVED_BYTES))
            read: asyncio.Future[Any] = asyncio.ensure_future(context.read())
            try:
                await asyncio.wait([read], timeout=lease_s)
            except asyncio.CancelledError:
                read.cancel()
                raise
            return read


def _as_message(result: object) -> bytes | None:
    return result if isinstance(result, bytes) else None  # otherwise it is grpc.aio.EOF


async def _wait_for_reservation(reservation: UploadReservation, byte_count: int) -> None:
    """The size is an estimate, so after `_LONG_LEASE_S` the message is read anyway, and judged by its real size."""
    deadline_s = time.monotonic() + _LONG_LEASE_S
    while time.monotonic() < deadline_s:
        with contextlib.suppress(Overloaded):
            return reservation.add(byte_count)
        await asyncio.sleep(0.02)
    return None
