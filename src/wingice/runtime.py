"""Process-level utilities: CPU limits, user directories, atomic writes and bounded concurrency."""

import gc
import math
import os
import shutil
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import platformdirs.unix


def get_cpu_limit(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the number of usable cores, which a container's CPU quota may reduce."""
    core_count = os.process_cpu_count() or 1
    for file_names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / file_names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in file_names).split()
            if quota.isdigit():
                return min(core_count, math.ceil(int(quota) / int(period)))
    return core_count


def get_cache_directory() -> Path:
    """Return the directory for files that can be downloaded or rebuilt."""
    if override := os.environ.get("WINGICE_CACHE_DIR"):
        return Path(override)
    return platformdirs.user_cache_path("wingice", appauthor=False, opinion=False)


def get_data_directory() -> Path:
    """Return the directory for the record. It follows the XDG specification on every platform."""
    return platformdirs.unix.Unix("wingice").user_data_path


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, for a file or a directory, that replaces `path` if the block succeeds.

    The temporary path is hidden and unique, and ends with `path`'s suffix. A replaced file keeps its
    permissions, and a symbolic link is written through.
    """
    path = path.resolve()
    temporary_path = path.with_name(f".tmp-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary_path
        if temporary_path.is_file():
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes | str) -> None:
    """Write `data` (text as UTF-8) so that readers see either the old content or all of the new."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data.encode() if isinstance(data, str) else data)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Keep batch time linear: rows allocate many acyclic objects, which each collection would traverse."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def map_ordered[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int, max_pending: int
) -> Iterator[R]:
    """Apply `function` in a thread pool and yield results in input order, holding at most `max_pending`."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) >= max_pending or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
