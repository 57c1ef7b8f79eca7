"""The gateway's backends, on free loopback ports."""

import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import httpx

from wingice.codecs.backend import SEGMENT_PATH
from wingice_cli.stack.postgres import run_postgres
from wingice_cli.stack.process import ManagedProcess, find_free_ports, find_program

WINGICE_COMMAND = (sys.executable, "-m", "wingice")


class Backends(NamedTuple):
    processes: dict[str, ManagedProcess]  # segmentation, severity, redis and postgres
    addresses: dict[str, str]  # the gateway's environment, where passwords stay out of the process list


@contextmanager
def run_backends(
    database_dir: Path, settings: Mapping[str, str] = {}, log: IO[str] | None = None
) -> Iterator[Backends]:
    """Start the backends, and stop them when the block ends. `settings` extends their environment."""
    redis_server = find_program("redis-server", "redis-server")
    torchserve_port, severity_port, redis_port, postgres_port = find_free_ports(4)
    with ExitStack() as stack:
        temporary_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="wingice"))
        http = stack.enter_context(httpx.Client(trust_env=False, timeout=1))
        environment = {**os.environ, **settings, "TMPDIR": temporary_directory}

        def start_service(name: str, port: int, ready_path: str) -> ManagedProcess:
            def is_ready() -> bool:
                try:
                    return http.get(f"http://127.0.0.1:{port}{ready_path}").is_success
                except httpx.TransportError:
                    return False

            command: Sequence[object] = [
                *WINGICE_COMMAND,
                "service",
                name,
                "--host=127.0.0.1",
                f"--port={port}",
            ]
            process = ManagedProcess(
                f"The {name} service", command, is_ready, env=environment, stdout=log, stderr=log
            )
            return stack.enter_context(process)

        password, config = secrets.token_hex(16), Path(temporary_directory, "redis.conf")
        config.write_text(
            f'bind 127.0.0.1\nport {redis_port}\nrequirepass {password}\nsave ""\n'
            "maxmemory 64mb\nmaxmemory-policy allkeys-lru\nloglevel warning\n"
        )
        processes = {
            "segmentation": start_service("segmentation", torchserve_port, SEGMENT_PATH),
            "severity": start_service("severity", severity_port, "/readyz"),
            "redis": stack.enter_context(
                ManagedProcess(
                    "Redis",
                    [redis_server, config],
                    lambda: is_listening(redis_port),
                    cwd=temporary_directory,
                    stdout=log,
                )
            ),
        }
        database_url, processes["postgres"] = stack.enter_context(
            run_postgres(database_dir, postgres_port, log)
        )
        for process in processes.values():
            process.wait_until_ready()
        yield Backends(
            processes,
            {
                "WINGICE_SEGMENTATION_URL": f"http://127.0.0.1:{torchserve_port}",
                "WINGICE_SEVERITY_URL": f"http://127.0.0.1:{severity_port}",
                "WINGICE_REDIS_URL": f"redis://:{password}@127.0.0.1:{redis_port}",
                "WINGICE_DATABASE_URL": database_url,
            },
        )


def is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0
