"""Builds the images in clean roots, and runs them as the Kubernetes manifests specify. Needs root.

Each container gets the manifest's arguments, environment, user, volumes and read-only root file system. They
run in a new network namespace with loopback only. Redis and PostgreSQL are the host's programs, not images.
"""

import argparse
import fcntl
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import psutil
import sqlalchemy as sa
import yaml

from deploy.clean_root import Image, build_images
from wingice import Client
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice_cli.stack.postgres import run_postgres
from wingice_cli.stack.process import ManagedProcess
from wingice_gateway.keys import add_key

ROOT = Path(__file__).parent.parent
_STAGES = {"wingice": "gateway", "wingice-segmentation": "segmentation"}
_FLIGHT = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 6}
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1

type Resource = dict[str, Any]


class Cluster:
    """The kubelet's part: it resolves each container's environment and volumes, and runs its probes."""

    def __init__(self, images: dict[str, Image], directory: Path, passwords: dict[str, str]) -> None:
        self._images, self._directory, self._passwords = images, directory, passwords
        output = subprocess.check_output(["kustomize", "build", ROOT / "k8s/overlays/cpu"])
        self._resources = {
            (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(output)
        }
        service_names = " ".join(name for kind, name in self._resources if kind == "Service")
        (directory / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} {service_names}\n")

    def start_pod(self, name: str) -> ManagedProcess:
        workload = self._resources.get(("Deployment", name)) or self._resources["StatefulSet", name]
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        environment: dict[str, str] = {}

        def expand(text: str) -> str:
            return re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], text)

        for variable in container.get("env", []):
            environment[variable["name"]] = expand(self._resolve_variable(variable, container))
        arguments = [expand(argument) for argument in container["args"]]
        if name == "redis":
            return ManagedProcess(name, ["redis-server", *arguments, "--loglevel", "warning"], lambda: True)

        image = self._images[_STAGES[container["image"].partition(":")[0]]]
        check(image.user == pod["securityContext"]["runAsUser"], f"{name} runs as the image's user")
        mounts = ["--ro-bind", str(self._directory / "hosts"), "/etc/hosts"]
        for mount in container["volumeMounts"]:
            volume = next((each for each in pod["volumes"] if each["name"] == mount["name"]), None)
            source = self._prepare_volume(volume, f"{name}-{mount['name']}", image.user)
            (image.root / mount["mountPath"].lstrip("/")).mkdir(
                parents=True, exist_ok=True
            )  # as a runtime does
            mounts += ["--ro-bind" if mount.get("readOnly") else "--bind", str(source), mount["mountPath"]]
        is_read_only = container["securityContext"]["readOnlyRootFilesystem"]
        command = image.make_command([*image.entrypoint, *arguments], environment, mounts, is_read_only)
        return ManagedProcess(name, command, lambda: _run_probes(container))

    def _resolve_variable(self, variable: Resource, container: Resource) -> str:
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": "passwords", "key": key}}}:
                return self._passwords[key]
            case {"valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}:
                return str(container["resources"]["requests"]["cpu"])
        return str(variable["value"])

    def _prepare_volume(self, volume: Resource | None, name: str, owner: int) -> Path:
        """A volume that the pod does not list is a claim, and so outlives the pod."""
        if volume and "secret" in volume:
            return self._directory / str(volume["secret"]["secretName"])
        path = self._directory / name
        if volume:
            shutil.rmtree(path, ignore_errors=True)
        path.mkdir(exist_ok=True)
        os.chown(path, owner, owner)
        if volume and "configMap" in volume:
            for file_name, text in self._resources["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (path / file_name).write_text(text)
        return path


def _run_probes(container: Resource) -> bool:
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[name]["httpGet"] for name in container if name.endswith("Probe")]
    try:
        return all(
            httpx.get(f"http://127.0.0.1:{ports[each['port']]}{each['path']}").is_success for each in probes
        )
    except httpx.TransportError:
        time.sleep(0.5)
        return False


def check(condition: object, description: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {description}")
    print(f"ok: {description}", flush=True)


def wait_until(get_value: Callable[[], object]) -> object:
    deadline_s = time.monotonic() + 60
    while not (value := get_value()) and time.monotonic() < deadline_s:
        time.sleep(0.2)
    return value


def terminate_pod(pod: ManagedProcess) -> int:
    """Send SIGTERM to the container's own process, below bubblewrap's two, and return its exit status."""
    psutil.Process(pod.process.pid).children()[0].children()[0].send_signal(signal.SIGTERM)
    return pod.process.wait(45)


def isolate_network() -> None:
    os.unshare(os.CLONE_NEWNET)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def check_deployment(images: dict[str, Image], directory: Path) -> None:
    (directory / "api-keys").mkdir()
    key = add_key(directory / "api-keys/keys.yaml", "check", "operator")
    iced_image = (BUNDLED_MODELS_DIRECTORY / "samples/iced-wing.jpg").read_bytes()
    with ExitStack() as stack:
        postgres = stack.enter_context(run_postgres(directory / "postgres", 5432))
        engine = sa.create_engine(postgres.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            connection.exec_driver_sql("CREATE DATABASE wingice")
        cluster = Cluster(
            images, directory, {"postgres": str(engine.url.password), "redis": os.urandom(16).hex()}
        )
        pods = {}
        for name in ("redis", "segmentation", "severity", "gateway"):
            pods[name] = stack.enter_context(cluster.start_pod(name))
            pods[name].wait_until_ready()
            check(pods[name].process.poll() is None, f"{name} is running and passes its HTTP probes, if any")

        for address in ("http://127.0.0.1:8000", "grpc://127.0.0.1:50051"):
            with Client(address, api_key=key) as client:
                for model in ("general", "fast"):
                    result = client.segment(iced_image, _FLIGHT, model=model)
                    is_complete = result.verdict == "ice_detected" and result.severity.max_thickness_mm
                    check(is_complete, f"{address} finds ice with {model}, and predicts its thickness")
        check(result.cached, "a repeated request is answered from Redis")

        postgres.server.stop()
        with Client("http://127.0.0.1:8000", api_key=key) as client:
            for index in range(4):
                client.segment(iced_image + bytes(index), camera="stand 1", model="fast")
                time.sleep(1)
        check(terminate_pod(pods["gateway"]) == 0, "the gateway exits with status 0 on SIGTERM")
        postgres.server.start()
        stack.enter_context(cluster.start_pod("gateway")).wait_until_ready()
        http = stack.enter_context(httpx.Client(base_url="http://127.0.0.1:8000", headers={"x-api-key": key}))
        check(
            wait_until(lambda: "ice_detected" in http.get("/v1/events").text),
            "ice seen while PostgreSQL was down is recorded by the replacement pod",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work-dir", type=Path, default=ROOT / "build/images", help="needs 10 GB")
    parser.add_argument("--context", type=Path, default=ROOT, help="the source tree to build")
    parser.add_argument("--build-only", action="store_true")
    args = parser.parse_args()
    args.work_dir.mkdir(parents=True, exist_ok=True)
    images = build_images(args.context / "deploy/Dockerfile", args.context, args.work_dir.resolve())
    if not args.build_only:
        isolate_network()
        with tempfile.TemporaryDirectory(prefix="wingice-images-") as directory:
            check_deployment(images, Path(directory))


if __name__ == "__main__":
    main()
