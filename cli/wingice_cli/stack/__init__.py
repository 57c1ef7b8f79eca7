"""`wingice stack`: the cluster deployment on one machine, in the foreground."""

import argparse
import importlib.util
import os
import signal
import sys
import time
from pathlib import Path

from wingice.errors import SetupError
from wingice.runtime import get_data_directory
from wingice_cli import options, serve, service
from wingice_cli.stack.backends import WINGICE_COMMAND, run_backends
from wingice_cli.stack.process import ManagedProcess
from wingice_gateway.settings import format_flag

_GATEWAY_SETTINGS = ("port", "grpc_port")
_SERVICE_SETTINGS = ("models", "workers", "batch_size", "worker_timeout_s", "device", "encoder_dir")
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    serve.add_setting_flags(parser, *_GATEWAY_SETTINGS)
    options.add_model_dir_flag(parser)
    options.add_encoder_flag(parser)
    service.add_serving_flags(parser)
    service.add_device_flag(parser)
    parser.add_argument(
        "--database-dir",
        type=lambda text: Path(text).expanduser(),
        default=options.get_environment_default("--database-dir", str(get_data_directory() / "postgres")),
        metavar="DIR",
        help="where PostgreSQL keeps the record between runs (default: %(default)s)",
    )
    parser.add_argument("gateway_flags", nargs="*", metavar="-- FLAG", help="any flag of `wingice serve`")


def run(args: argparse.Namespace) -> int:
    options.find_served_directories(args)  # report a bad directory now, and not in the services' logs
    for name in ("ts", "model_archiver", "aiohttp", "redis", "psycopg"):
        if importlib.util.find_spec(name) is None:
            raise SetupError(f"This needs {name}. In a clone, run: pip install '.[cluster,torchserve]'")
    settings = {f"WINGICE_{name.upper()}": str(getattr(args, name) or "") for name in _SERVICE_SETTINGS}
    settings["WINGICE_MODEL_DIR"] = os.pathsep.join(map(str, args.model_dir))
    for name in _SIGNALS:
        signal.signal(signal.Signals[name], _raise_interrupt)
    port_flags = [f"{format_flag(name)}={getattr(args, name)}" for name in _GATEWAY_SETTINGS if name in args]
    command = [*WINGICE_COMMAND, "serve", *port_flags, *args.gateway_flags]
    print(
        "Starting TorchServe, the severity service, Redis and PostgreSQL. Ctrl-C stops them.", file=sys.stderr
    )
    try:
        with run_backends(args.database_dir, settings) as backends:
            # A URL in the user's environment, such as their own database's, takes precedence.
            environment = backends.addresses | {
                k: v for k, v in os.environ.items() if v and k not in settings
            }
            with ManagedProcess("The gateway", command, lambda: True, env=environment) as gateway:
                return _supervise_processes(gateway, list(backends.processes.values()))
    except KeyboardInterrupt:
        return 0


def _raise_interrupt(*_: object) -> None:
    for name in _SIGNALS:  # a second signal would leave child processes running
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    raise KeyboardInterrupt


def _supervise_processes(gateway: ManagedProcess, backends: list[ManagedProcess]) -> int:
    """Restart any process that dies, until the gateway exits by itself. Return its exit status."""
    while (status := gateway.process.poll()) is None or status < 0:
        for child in (*backends, gateway):
            if child.process.poll() is not None and (child is not gateway or status is not None):
                print(
                    f"{child.name} exited with status {child.process.returncode}. Restarting it.",
                    file=sys.stderr,
                )
                child.stop()
                child.start()
        time.sleep(1)
    return status
