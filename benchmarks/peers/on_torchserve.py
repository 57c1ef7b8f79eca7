"""The paper's network as a TorchServe handler with a module-level entry point."""

import functools
import os
from typing import Any

from benchmarks.peers import handlers

_get_handler = functools.cache(handlers.create_paper_handler)


def handle(data: list[dict[str, Any]] | None, context: object) -> list[dict[str, object]]:
    handler = _get_handler(os.environ["PEER_DEVICE"])
    return [handler(bytes(row["body"])) for row in data or ()]
