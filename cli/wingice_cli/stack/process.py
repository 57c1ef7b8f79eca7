"""A supervised child process and its descendants."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

from wingice.errors import SetupError

_START_TIMEOUT_S = 300  # the first start may download the encoder
_STOP_TIMEOUT_S = 20


def find_free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def find_program(name: str, package: str, search_path: str | None = None) -> str:
    if path := shutil.which(name, path=search_path):
        return path
    raise SetupError(f"{name} is not installed. On Debian or Ubuntu: apt-get install {package}")


class ManagedProcess:
    """Runs in its own process group, so that Ctrl-C reaches only the parent, which stops children in order."""

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        is_ready: Callable[[], bool],
        stop_signal: signal.Signals = signal.SIGTERM,
        **popen: Any,
    ) -> None:
        self.name, self.is_ready, self._stop_signal = name, is_ready, stop_signal
        self.command, self._popen = [*map(str, command)], popen
        self.start()

    def start(self) -> None:
        # On Linux, the child is also signalled if its parent is killed.
        setpriv = shutil.which("setpriv")
        prefix = [setpriv, "--pdeathsig", self._stop_signal.name.removeprefix("SIG"), "--"] if setpriv else []
        self.process = subprocess.Popen(
            [*prefix, *self.command], stdin=subprocess.DEVNULL, start_new_session=True, **self._popen
        )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not self.is_ready():
            if self.process.poll() is not None:
                raise SetupError(f"{self.name} exited with status {self.process.returncode}. See its log.")
            if time.monotonic() > deadline:
                raise SetupError(f"{self.name} was not ready after {_START_TIMEOUT_S} s.")
            time.sleep(0.1)

    def stop(self) -> None:
        self.process.send_signal(self._stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_TIMEOUT_S)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)  # workers that outlived it
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.stop()
