"""A result cache in this process."""

from cachetools import TTLCache

_ENTRY_OVERHEAD_BYTES = 300


class MemoryCache:
    """Bounded by `max_bytes` and `ttl_s`; evicts the least recently used result."""

    def __init__(self, max_bytes: int = 32 * 2**20, ttl_s: float = 300) -> None:
        self._max_entry_bytes = max_bytes // 4
        self._entries: TTLCache[str, bytes] = TTLCache(
            max_bytes, ttl_s, getsizeof=lambda value: len(value) + _ENTRY_OVERHEAD_BYTES
        )

    async def get(self, key: str) -> bytes | None:
        return self._entries.get(key)

    async def put(self, key: str, value: bytes) -> None:
        if len(value) <= self._max_entry_bytes:
            self._entries[key] = value

    async def aclose(self) -> None:
        self._entries.clear()
