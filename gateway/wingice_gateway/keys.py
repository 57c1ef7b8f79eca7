"""The API key file. It stores hashes only, so reading it discloses no key."""

import hashlib
import logging
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

import yaml
from filelock import FileLock
from pydantic import Field, field_validator, model_validator

from wingice.domain.request import Name
from wingice.domain.validation import InputModel, quote_value, validate_input
from wingice.errors import InvalidInput, NotFound, SetupError
from wingice.runtime import write_atomically

Role = Literal["camera", "viewer", "operator"]

log = logging.getLogger(__name__)


class KeyEntry(InputModel):
    name: Name
    role: Role
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class KeyFile(InputModel):
    format_version: Literal[1] = 1
    keys: list[KeyEntry]

    @field_validator("keys", mode="before")
    @classmethod
    def _default_to_empty(cls, value: object) -> object:
        return [] if value is None else value  # `keys:` after its last entry is deleted

    @model_validator(mode="after")
    def _check_unique(self) -> Self:
        if len({key.sha256 for key in self.keys}) < len(self.keys):
            raise ValueError("Two entries have the same sha256.")
        return self


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def add_key(path: Path, name: str, role: Role) -> str:
    """Generate a key, add its hash to the file, and return the key."""
    secret = "wi_" + secrets.token_urlsafe(32)
    entry = validate_input(KeyEntry, {"name": name, "role": role, "sha256": hash_secret(secret)})
    _update_file(path, lambda entries: [*entries, entry])
    return secret


def revoke_keys(path: Path, name: str) -> None:
    """Remove every key named `name` from the file."""

    def remove_entries(entries: list[KeyEntry]) -> list[KeyEntry]:
        if all(entry.name != name for entry in entries):
            raise NotFound(f"{path} has no key named {quote_value(name)}.")
        return [entry for entry in entries if entry.name != name]

    _update_file(path, remove_entries)


class KeyStore:
    """The file's current entries. Each lookup costs one `stat`, so a change applies to the next request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._signature = self._get_signature()
        self._last_valid = self._entries = _parse_entries(path, _read_file(path))
        self.is_valid = True

    def get_entry(self, sha256: str) -> KeyEntry | None:
        self.refresh()
        return self._entries.get(sha256)

    def refresh(self) -> None:
        """Reload a changed file. An invalid edit adds no key, but still revokes those that it removed."""
        if (signature := self._get_signature()) == self._signature:
            return
        self._signature, content = signature, None
        try:
            content = _read_file(self._path)
            self._last_valid = self._entries = _parse_entries(self._path, content)
            self.is_valid = True
            log.info("key file reloaded", extra={"fields": {"key_count": len(self._entries)}})
        except SetupError as error:
            if content is not None:
                lines = b" ".join(line.partition(b"#")[0] for line in content.splitlines())
                self._entries = {h: entry for h, entry in self._last_valid.items() if h.encode() in lines}
            self.is_valid = False
            log.error("%s %d earlier keys remain valid.", error, len(self._entries))

    def _get_signature(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"The key file {path} cannot be read: {error.strerror}.") from None


def _parse_entries(path: Path, content: bytes) -> dict[str, KeyEntry]:
    try:
        return {entry.sha256: entry for entry in validate_input(KeyFile, yaml.safe_load(content)).keys}
    except yaml.YAMLError, InvalidInput:  # their messages could quote a key that was pasted into the file
        raise SetupError(
            f"{path} is not a key file. It must list `keys`, each with a name, a role (camera, viewer or "
            "operator) and a distinct sha256. `wingice key` writes one."
        ) from None


def _update_file(path: Path, update: Callable[[list[KeyEntry]], list[KeyEntry]]) -> None:
    with FileLock(path.with_name(f".{path.name}.lock")):  # concurrent commands must not undo each other
        entries = list(_parse_entries(path, _read_file(path)).values()) if path.exists() else []
        content = KeyFile(keys=update(entries)).model_dump()
        write_atomically(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
