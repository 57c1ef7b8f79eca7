"""Dynamic batching of the requests that many threads send to one device."""

import queue
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

type Collect[R] = Callable[[], Sequence[R]]  # waits for a launched batch and returns its results in order
type Launch[T, R] = Callable[[Sequence[T]], Collect[R]]  # starts a batch without waiting for the device


class _Request[T, R](NamedTuple):
    group: tuple[Launch[T, R], Hashable]
    item: T
    future: Future[R]


class Batcher[T, R]:
    """Runs all device work on one thread, which stages the next batch while the device computes the last.

    A batch is whatever is queued, so a single request does not wait. Callers block on their futures, so the
    size of their thread pool bounds the queue.
    """

    def __init__(self, max_batch_size: int) -> None:
        self._max_batch_size = max_batch_size
        self._queue: queue.SimpleQueue[list[_Request[T, R]]] = queue.SimpleQueue()
        self._backlog: list[_Request[T, R]] = []
        threading.Thread(target=self._run_forever, name="device", daemon=True).start()

    def run_items(self, launch: Launch[T, R], key: Hashable, items: Sequence[T]) -> list[R]:
        """Return a result for each item. Items share a batch only if their `launch` and `key` are equal."""
        requests = [_Request((launch, key), item, Future[R]()) for item in items]
        self._queue.put(requests)
        return [request.future.result() for request in requests]

    def _run_forever(self) -> None:
        finish_previous: Callable[[], None] | None = None
        while True:
            batch = self._take_batch(should_block=finish_previous is None)
            finish_current = _launch_batch(batch) if batch else None
            if finish_previous:
                finish_previous()
            finish_previous = finish_current

    def _take_batch(self, should_block: bool) -> list[_Request[T, R]]:
        """Return the oldest request and the others of its group, up to `max_batch_size`."""
        while (should_block and not self._backlog) or not self._queue.empty():
            self._backlog += self._queue.get()
        batch: list[_Request[T, R]] = []
        remaining: list[_Request[T, R]] = []
        for request in self._backlog:
            fits = request.group == self._backlog[0].group and len(batch) < self._max_batch_size
            (batch if fits else remaining).append(request)
        self._backlog = remaining
        return batch


def _launch_batch[T, R](batch: list[_Request[T, R]]) -> Callable[[], None] | None:
    """Return a function that resolves the futures of `batch`, or None if the launch has failed them."""

    def fail_batch(error: Exception) -> None:
        for request in batch:
            request.future.set_exception(error)

    def finish_batch() -> None:
        try:
            pairs = list(zip(batch, collect(), strict=True))
        except Exception as error:
            fail_batch(error)
        else:
            for request, result in pairs:
                request.future.set_result(result)

    try:
        collect = batch[0].group[0]([request.item for request in batch])
    except Exception as error:
        fail_batch(error)
        return None
    return finish_batch
