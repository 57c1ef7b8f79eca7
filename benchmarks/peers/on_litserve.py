"""`python -m benchmarks.peers.on_litserve PORT STYLE`"""

import sys

import litserve
from fastapi import Request, UploadFile

from benchmarks.peers import handlers
from wingice.runtime import get_cpu_limit


class Api(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def setup(self, device: str) -> None:
        self._handle = handlers.create_fast_handler(self._style)

    def decode_request(self, request: Request) -> bytes:
        upload: UploadFile = request["image"]
        return upload.file.read()

    def predict(self, image: bytes) -> dict[str, object]:
        return self._handle(image)


if __name__ == "__main__":
    server = litserve.LitServer(
        Api(sys.argv[2]), accelerator="cpu", workers_per_device=get_cpu_limit(), fast_queue=True
    )
    server.run(host="127.0.0.1", port=sys.argv[1], log_level="warning", generate_client_file=False)
