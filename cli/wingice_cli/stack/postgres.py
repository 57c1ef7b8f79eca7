"""A private PostgreSQL server on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from wingice.errors import SetupError
from wingice_cli.stack.process import ManagedProcess, find_free_ports, find_program

_USER = "wingice"


class Postgres(NamedTuple):
    url: str  # for SQLAlchemy, with the password
    server: ManagedProcess


@contextmanager
def run_postgres(directory: Path, port: int | None = None, log: IO[str] | None = None) -> Iterator[Postgres]:
    """Create a database in `directory`, or open the existing one, and serve it until the block ends."""
    port = port or find_free_ports(1)[0]
    bin_directory = _find_bin_directory(directory / "data")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _switch_owner(directory) as (server_directory, popen_options):
        if not (directory / "data").exists():
            _initialise_database(directory, server_directory, bin_directory, popen_options)
        settings = ["unix_socket_directories=", "listen_addresses=127.0.0.1", "log_checkpoints=off"]
        command = [
            bin_directory / "postgres",
            "-D",
            server_directory / "data",
            "-p",
            port,
            *(f"--{each}" for each in settings),
        ]

        def is_ready() -> bool:
            probe = [str(bin_directory / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", _USER]
            return subprocess.run([*probe, "-d", "postgres"], check=False).returncode == 0

        # SIGINT is its fast shutdown; after SIGTERM it would wait for every client to disconnect.
        with ManagedProcess(
            "PostgreSQL", command, is_ready, signal.SIGINT, stdout=log, stderr=log, **popen_options
        ) as server:
            server.wait_until_ready()
            password = (directory / "password").read_text()
            yield Postgres(f"postgresql+psycopg://{_USER}:{password}@127.0.0.1:{port}/postgres", server)


def _find_bin_directory(data: Path) -> Path:
    """Debian installs each version outside the PATH. An existing database needs the version that created it."""
    version = (data / "PG_VERSION").read_text().strip() if data.exists() else "*"
    debian_directories = sorted(Path("/usr/lib/postgresql").glob(f"{version}/bin"), reverse=True)
    search_path = os.pathsep.join([*map(str, debian_directories), os.environ.get("PATH", "")])
    return Path(find_program("initdb", "postgresql", search_path)).resolve().parent


@contextmanager
def _switch_owner(directory: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the directory's path as the server sees it, and the `Popen` options for its programs."""
    if os.geteuid() != 0:
        yield directory.resolve(), {}
        return
    # PostgreSQL refuses to run as root, and another user may be unable to traverse the parent
    # directories. An open descriptor bypasses them.
    try:
        owner = pwd.getpwnam("postgres")
    except KeyError:
        owner = pwd.getpwnam("nobody")
    os.chown(directory, owner.pw_uid, owner.pw_gid)
    descriptor = os.open(directory, os.O_RDONLY)
    identity = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
    try:
        yield Path(f"/proc/self/fd/{descriptor}"), {**identity, "pass_fds": [descriptor], "cwd": "/"}
    finally:
        os.close(descriptor)


def _initialise_database(
    directory: Path, server_directory: Path, bin_directory: Path, popen_options: dict[str, Any]
) -> None:
    """Initialise under a temporary name, so that an interrupted start leaves no partial database."""
    (directory / "password").write_text(secrets.token_hex(16))
    os.chown(directory / "password", directory.stat().st_uid, -1)
    shutil.rmtree(directory / "initialising", ignore_errors=True)
    options = [f"--username={_USER}", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
    command = [
        str(bin_directory / "initdb"),
        *options,
        f"--pwfile={server_directory / 'password'}",
        str(server_directory / "initialising"),
    ]
    completed = subprocess.run(command, capture_output=True, text=True, check=False, **popen_options)
    if completed.returncode:
        raise SetupError(f"PostgreSQL could not create a database in {directory}: {completed.stderr.strip()}")
    (directory / "initialising").rename(directory / "data")
