"""Recovery of an SQLite database whose file is deleted while it is open."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from wingice.runtime import replace_atomically

log = logging.getLogger(__name__)


class SqliteFile:
    """SQLite keeps writing to a deleted file without an error, and all of it is lost on exit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None  # keeps the content alive
        self._inode: int | None = None

    def create(self) -> None:
        """Create the file, private to the user, if it is missing: with the content it had, if it was open."""
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if self._connection and self.get_inode() is None:
            log.error("%s was deleted while in use, and is being restored", self._path)
            for suffix in ("-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            with replace_atomically(self._path) as temporary_path:
                temporary_path.touch(0o600)
                with closing(sqlite3.connect(temporary_path)) as copy:
                    self._connection.backup(copy)
        elif not self._path.exists():
            self._path.touch(0o600)
        self.close()

    def hold(self) -> None:
        """Call once the database is in WAL mode: the read opens the log file too."""
        self._inode = self.get_inode()
        self._connection = sqlite3.connect(self._path, check_same_thread=False)
        self._connection.execute("PRAGMA schema_version").fetchall()

    def get_inode(self) -> int | None:
        """Return None if the file is missing or empty, as it is after a connection has recreated it."""
        try:
            status = self._path.stat()
        except FileNotFoundError, NotADirectoryError:
            return None
        return status.st_ino if status.st_size else None

    def was_replaced(self) -> bool:
        return self.get_inode() != self._inode

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
