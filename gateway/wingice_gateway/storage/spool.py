"""Local files that carry events and open icing episodes over a restart while the database is unavailable."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field

from wingice.runtime import get_data_directory, replace_atomically
from wingice_gateway.cameras.state import CameraState
from wingice_gateway.storage.entries import PendingEvent
from wingice_gateway.storage.migrations.version_1 import upgrade_waiting_event

_RESERVE_BYTES = 2**20  # freed when the disk is full: room for about 250 events without their frames
_NO_FRAME_NOTE = "Its frame was not kept: the record was unavailable and the disk was full."

log = logging.getLogger(__name__)


class _EventFile(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format_version: Literal[2] = 2
    event: PendingEvent


class Checkpoint(BaseModel):
    format_version: Literal[1] = 1
    clock_offset_s: float = 0
    states: dict[str, CameraState] = Field(default_factory=dict)  # of the cameras with an open episode


class Spool:
    """Methods block on the disk, and only one thread may call them at a time."""

    def __init__(self, database_digest: str) -> None:
        root = get_data_directory()
        self.directory = root / f"waiting-{database_digest}"
        self._checkpoint_path = root / f"checkpoint-{database_digest}.json"
        self._reserve_path = root / "reserve"
        self._file_names: dict[str, str] = {}  # by the event's uid
        self._uids_without_frame: set[str] = set()

    @property
    def is_empty(self) -> bool:
        return not self._file_names

    def contains_event(self, event: PendingEvent) -> bool:
        return event.uid in self._file_names

    def load_events(self) -> list[PendingEvent]:
        """Return the events that an earlier gateway left, oldest first."""
        events = []
        for path in sorted(self.directory.glob("[0-9]*.json")):
            try:
                event = _parse_event_file(path.read_bytes())
            except OSError, ValueError, LookupError, TypeError:
                log.error("the waiting event in %s cannot be read, and is left there", path)
            else:
                self._file_names[event.uid] = path.name
                events.append(event)
        return sorted(events, key=lambda event: (event.transition.state.seen_s, event.transition.at_s))

    def save_events(self, events: Sequence[PendingEvent]) -> None:
        """Make the directory hold `events`. If that raises OSError, as many as possible are there."""
        names = {path.name for path in self.directory.glob("[0-9]*.json")}  # it may have been deleted
        self._file_names = {uid: name for uid, name in self._file_names.items() if name in names}
        events = sorted(events, key=lambda event: not event.transition.opens_episode)
        try:
            for event in events:
                if not self.contains_event(event) or event.uid in self._uids_without_frame:
                    self._write_event(event)
                    self._uids_without_frame.discard(event.uid)
        except OSError:
            if unsaved := [event for event in events if not self.contains_event(event)]:
                self._reserve_path.unlink(missing_ok=True)
            for event in unsaved:
                note = _NO_FRAME_NOTE if event.frame else event.note
                self._write_event(dataclasses.replace(event, frame=None, note=note))
                self._uids_without_frame.add(event.uid)

    def delete_other_events(self, events: Sequence[PendingEvent]) -> None:
        for uid in self._file_names.keys() - {event.uid for event in events}:
            self._uids_without_frame.discard(uid)
            with contextlib.suppress(OSError):  # a file that remains is recognised by its uid
                (self.directory / self._file_names.pop(uid)).unlink()

    def load_checkpoint(self) -> Checkpoint:
        try:
            return Checkpoint.model_validate_json(self._checkpoint_path.read_bytes())
        except FileNotFoundError:
            return Checkpoint()
        except (OSError, ValueError) as error:
            log.warning("%s is ignored: %s", self._checkpoint_path, type(error).__name__)
            return Checkpoint()

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        _write_private_file(self._checkpoint_path, checkpoint.model_dump_json(exclude_none=True).encode())

    def has_checkpoint(self) -> bool:
        return self._checkpoint_path.exists()

    def reserve_space(self) -> None:
        if not self._reserve_path.exists():
            _write_private_file(self._reserve_path, os.urandom(_RESERVE_BYTES))  # zeros could be compressed

    def _write_event(self, event: PendingEvent) -> None:
        name = f"{event.at:%Y%m%dT%H%M%S.%f}-{event.uid}.json"
        self.directory.parent.mkdir(0o700, parents=True, exist_ok=True)
        _write_private_file(self.directory / name, _EventFile(event=event).model_dump_json().encode())
        self._file_names[event.uid] = name


def _parse_event_file(data: bytes) -> PendingEvent:
    document: Any = pydantic_core.from_json(data)
    if document["format_version"] == 1:
        data = pydantic_core.to_json({"event": upgrade_waiting_event(document["event"])})
    return _EventFile.model_validate_json(data).event


def _write_private_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_bytes(data)
