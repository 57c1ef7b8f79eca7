"""Authentication, roles and rate limits."""

import functools
import ipaddress
import time
from pathlib import Path
from typing import NamedTuple

from wingice.domain.validation import quote_value
from wingice.errors import Forbidden, RateLimited, Unauthenticated
from wingice_gateway.keys import KeyStore, Role, hash_secret

DEFAULT_RATE_PER_S = 500.0  # applies when keys are in use
_BURST_S = 2


class Caller(NamedTuple):
    """The holder of a key. A key with the camera role has its camera's name."""

    name: str
    role: Role
    key_sha256: str = ""

    def require_role(self, *roles: Role) -> None:
        """Raise `Forbidden` unless the caller is an operator or has one of `roles`."""
        if self.role != "operator" and self.role not in roles:
            allowed = " or ".join(dict.fromkeys((*roles, "operator")))
            raise Forbidden(f"This request needs a key with role {allowed}; this key has role {self.role}.")

    def resolve_camera(self, requested_camera: str | None) -> str | None:
        """Return the camera that a frame belongs to. A camera's key can post only as that camera."""
        self.require_role("camera")
        if self.role != "camera":
            return requested_camera
        if requested_camera not in {None, self.name}:
            raise Forbidden(
                f"This key belongs to camera {quote_value(self.name)} and cannot post as another."
            )
        return self.name


LOCAL_CALLER = Caller("local", "operator")


@functools.lru_cache(maxsize=8)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def extract_key(authorization: str | None, api_key: str | None) -> str | None:
    """Return the key in an `Authorization: Bearer` header, or else the `X-API-Key` header."""
    return authorization[7:] if authorization and authorization[:7].lower() == "bearer " else api_key


class AccessControl:
    """With a key file, every caller needs a key. Without one, the server is on loopback and trusts callers."""

    def __init__(self, key_file: Path | None = None, rate_per_s: float | None = None) -> None:
        self._keys = KeyStore(key_file) if key_file else None
        self._rate_per_s = rate_per_s or (DEFAULT_RATE_PER_S if key_file else None)
        # The generic cell rate algorithm's theoretical arrival time, by key and traffic class.
        self._next_arrival_s: dict[tuple[str, bool], float] = {}

    @property
    def requires_keys(self) -> bool:
        return self._keys is not None

    def is_key_file_valid(self) -> bool:
        if self._keys:
            self._keys.refresh()
        return self._keys is None or self._keys.is_valid

    def authenticate(self, key: str | None) -> Caller:
        if self._keys and not key:
            raise Unauthenticated("An API key is required. Send it as `Authorization: Bearer KEY`.")
        return self.resolve_key_hash(hash_secret(key.strip()) if key else "")

    def resolve_key_hash(self, key_sha256: str) -> Caller:
        """Return the key's current holder. Sessions and open streams call this, so revocation ends them."""
        if self._keys is None:
            return LOCAL_CALLER
        if entry := self._keys.get_entry(key_sha256):
            return Caller(entry.name, entry.role, key_sha256)
        raise Unauthenticated("This API key is unknown or has been revoked.")

    def check_rate_limit(self, caller: Caller, is_camera: bool = False) -> None:
        """Count one request. Camera frames have their own allowance, which other traffic cannot use up."""
        if self._rate_per_s is None:
            return
        now_s, bucket = time.monotonic(), (caller.key_sha256, is_camera)
        next_arrival_s = max(self._next_arrival_s.get(bucket, now_s), now_s)
        if next_arrival_s - now_s >= _BURST_S:
            raise RateLimited(f"This key exceeded {self._rate_per_s:g} requests a second; retry after 1 s.")
        self._next_arrival_s[bucket] = next_arrival_s + 1 / self._rate_per_s
