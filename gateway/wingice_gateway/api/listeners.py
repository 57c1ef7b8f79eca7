"""The REST and gRPC listeners, on one event loop."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import Callable, Iterator

import grpc
import uvicorn
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wingice.codecs import asgi, proto
from wingice.errors import SetupError
from wingice_gateway.api.grpc_interceptor import RequestInterceptor
from wingice_gateway.api.grpc_servicer import ICE_SERVICE, HealthServicer, IceServicer
from wingice_gateway.api.http_protocol import BoundedHttpProtocol
from wingice_gateway.api.rest import create_app
from wingice_gateway.dataplane import DataPlane
from wingice_gateway.settings import GatewaySettings
from wingice_protos.v1 import ice_pb2_grpc

_SHUTDOWN_TIMEOUT_S = 10  # for requests in progress, after the ports close

log = logging.getLogger(__name__)


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve_requests` handles signals for both listeners


async def serve_requests(dataplane: DataPlane, on_listening: Callable[[str, str], None]) -> None:
    """Serve until SIGINT or SIGTERM, then drain. `on_listening` receives the REST and gRPC URLs."""
    settings, loop = dataplane.settings, asyncio.get_running_loop()
    http_server, http_socket = _create_http_server(dataplane), _bind_http_socket(settings)
    grpc_server, grpc_port = _create_grpc_server(dataplane)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: loop.call_soon_threadsafe(dataplane.draining.set))

    async def stop_after_draining() -> None:
        await dataplane.draining.wait()
        log.info("draining")
        http_server.should_exit = True
        await asyncio.sleep(settings.drain_s)
        await grpc_server.stop(_SHUTDOWN_TIMEOUT_S)

    await grpc_server.start()
    scheme_suffix = "s" if settings.tls_cert else ""
    on_listening(
        f"http{scheme_suffix}://{settings.format_address(http_socket.getsockname()[1])}",
        f"grpc{scheme_suffix}://{settings.format_address(grpc_port)}",
    )
    await asyncio.gather(http_server.serve([http_socket]), stop_after_draining())


def _create_http_server(dataplane: DataPlane) -> uvicorn.Server:
    settings = dataplane.settings
    config = uvicorn.Config(
        create_app(dataplane),
        http=BoundedHttpProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than a load balancer's idle timeout, so that it closes first
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        timeout_lame_duck=settings.drain_s,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise SetupError(f"--tls-cert or --tls-key cannot be loaded: {error}.") from None
    return _HttpServer(config)


def _bind_http_socket(settings: GatewaySettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        address = settings.format_address(settings.port)
        raise SetupError(
            f"REST cannot listen on {address}: {error.strerror}. Choose another --port."
        ) from None


def _create_grpc_server(dataplane: DataPlane) -> tuple[grpc.aio.Server, int]:
    settings = dataplane.settings
    options = [
        *proto.CHANNEL_OPTIONS,
        ("grpc.so_reuseport", 0),  # otherwise a second gateway silently shares the port
        # A fixed flow-control window leaves a large message with its sender until it is read.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", 2**20),
        ("grpc.keepalive_time_ms", 30_000),
        ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
        ("grpc.server_handshake_timeout_ms", int(asgi.GRACE_S * 1000)),
    ]
    if settings.stream_age_s:
        options.append(("grpc.max_connection_age_ms", int(settings.stream_age_s * 1000)))
    server = grpc.aio.server(interceptors=[RequestInterceptor(dataplane)], options=options)
    ice_pb2_grpc.add_IceServiceServicer_to_server(IceServicer(dataplane), server)
    health_pb2_grpc.add_HealthServicer_to_server(HealthServicer(dataplane), server)
    reflection.enable_server_reflection(
        [ICE_SERVICE, "grpc.health.v1.Health", reflection.SERVICE_NAME], server
    )
    address = settings.format_address(settings.grpc_port)
    try:
        if settings.tls_cert and settings.tls_key:
            key_pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            return server, server.add_secure_port(address, grpc.ssl_server_credentials([key_pair]))
        return server, server.add_insecure_port(address)
    except RuntimeError:
        raise SetupError(
            f"gRPC cannot listen on {address}; the port may be in use. Choose another --grpc-port."
        ) from None
