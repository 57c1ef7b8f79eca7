"""A gateway with a real server and real storage but scripted verdicts, which starts without imports."""

import contextlib
import multiprocessing
import os
from types import SimpleNamespace

import httpx

from tests.camera.harness import wait_until
from tests.gateway.monitoring.harness import GatewayClient
from tests.gateway.monitoring.simulation import ScriptedSegmenter, StoppableSeverityBackend
from wingice.pipeline.memory_cache import MemoryCache
from wingice_cli.stack.process import find_free_ports
from wingice_gateway.server import run_gateway
from wingice_gateway.settings import GatewaySettings
from wingice_gateway.storage import outbox

_PRELOADED = [__name__, "wingice_gateway.monitoring.webhooks", "alembic.command", "psycopg"]


def _serve_scripted(directory, database_url, port, lease_s):
    async def create_backends():
        return ScriptedSegmenter(), StoppableSeverityBackend(), MemoryCache()

    os.environ["XDG_DATA_HOME"], outbox.LEASE_S = str(directory), lease_s
    os.dup2(os.open(directory / "gateway.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    fields = {"cameras": directory / "gateway.yaml", "database_url": database_url, "log_level": "warning"}
    run_gateway(GatewaySettings(port=port, grpc_port=0, **fields), create_backends)


class ScriptedGateway:
    """Serves directory/gateway.yaml. Each run is a new process, forked from a preloaded parent."""

    def __init__(self, directory, database_url, lease_s=outbox.LEASE_S):
        (port,) = find_free_ports(1)
        self._arguments, self._log = (directory, database_url, port, lease_s), directory / "gateway.log"
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_PRELOADED)
        self.url = f"http://127.0.0.1:{port}"
        self.client = GatewayClient(SimpleNamespace(rest=self.url))

    @contextlib.contextmanager
    def run(self):
        """Leaving the block sends SIGKILL."""

        def is_listening():
            assert process.is_alive(), self._log.read_text()
            with contextlib.suppress(httpx.TransportError):
                return self.client.http.get("/healthz")

        (process := self._context.Process(target=_serve_scripted, args=self._arguments)).start()
        try:
            wait_until(is_listening, 60)
            yield
        finally:
            process.kill()
            process.join()
