"""`wingice camera`: stream the cameras of a file to a gateway."""

import argparse
import os
import signal
import threading
from pathlib import Path

from wingice.errors import InvalidInput
from wingice_cli import options

_CONNECT_TIMEOUT_S = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A camera without a key of its own uses $WINGICE_API_KEY. The smallest file is: "
        "cameras: [{name: Stand 1, source: 'rtsp://HOST/PATH', parked: true}]"
    )
    parser.add_argument("file", type=Path, help="the cameras, in YAML; edits take effect while it runs")
    options.add_setting(parser, "--server", str, "grpc://127.0.0.1:50051", "the gateway; grpcs:// for TLS")
    options.add_ca_flag(parser)


def run(args: argparse.Namespace) -> int:
    server = args.server if "://" in args.server else f"grpc://{args.server}"
    if not server.startswith(("grpc://", "grpcs://")):
        raise InvalidInput("--server must be the gateway's gRPC address, such as grpc://127.0.0.1:50051.")
    import cv2

    from wingice.camera.supervisor import SenderSupervisor
    from wingice.client.grpc_transport import GrpcTransport
    from wingice.codecs.logs import configure_json_logging

    def connect(key: str | None) -> GrpcTransport:
        return GrpcTransport(
            server, key or os.environ.get("WINGICE_API_KEY"), _CONNECT_TIMEOUT_S, args.ca_file
        )

    configure_json_logging()
    cv2.setNumThreads(0)
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    SenderSupervisor(args.file, connect, args.ca_file).run(stop)
    return 0
