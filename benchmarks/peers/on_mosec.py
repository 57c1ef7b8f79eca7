"""`STYLE=guide python -m benchmarks.peers.on_mosec --address 127.0.0.1 --port PORT`"""

import os

import mosec

from benchmarks.peers import handlers
from wingice.runtime import get_cpu_limit


class Worker(mosec.Worker):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handle = handlers.create_fast_handler(os.environ["STYLE"])

    def deserialize(self, data: bytes) -> bytes:
        return bytes(data)

    def forward(self, data: bytes) -> dict[str, object]:
        return self._handle(data)


if __name__ == "__main__":
    server = mosec.Server()
    server.append_worker(Worker, num=get_cpu_limit())
    server.run()
