"""The manifests, against a real API server and scheduler."""

import argparse
import importlib
import json
import os
import subprocess

import pytest
import yaml

from tests.cluster.control_plane import run_control_plane
from tests.cluster.harness import wait_until
from tests.conftest import ROOT
from tests.servers import require_program
from wingice_cli import serve

OVERLAYS = sorted((ROOT / "k8s" / "overlays").iterdir())
BACKENDS = {"segmentation", "severity", "redis", "postgres"}
NAME = "app.kubernetes.io/name"


def build_manifests(directory):
    return subprocess.run(
        [require_program("kustomize"), "build", directory], capture_output=True, text=True, check=True
    ).stdout


def build_core_manifests(directory):
    """Omit the Gateway API's kinds, whose definitions a cluster gets from its controller."""
    resources = yaml.safe_load_all(build_manifests(directory))
    return yaml.safe_dump_all(each for each in resources if not each["apiVersion"].startswith("gateway."))


def get_workloads(directory=OVERLAYS[0]):
    return get_resources("Deployment", directory) | get_resources("StatefulSet", directory)


def get_resources(kind, directory=OVERLAYS[0]):
    return {
        each["metadata"]["name"]: each
        for each in yaml.safe_load_all(build_manifests(directory))
        if each["kind"] == kind
    }


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with run_control_plane(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        kubectl("apply", "-f", ROOT / "k8s" / "base" / "namespace.yaml")
        yield kubectl


def add_own_model(overlay, directory):
    resources, components = (
        [os.path.relpath(each, directory)] for each in (overlay, ROOT / "k8s/components/own-model")
    )
    (directory / "kustomization.yaml").write_text(
        json.dumps({"resources": resources, "components": components})
    )
    return directory


@pytest.mark.parametrize("overlay", OVERLAYS, ids=lambda overlay: overlay.name)
def test_api_server_accepts_each_overlay_under_restricted_pod_security(kubectl, overlay, tmp_path):
    for manifests in (
        build_core_manifests(overlay),
        own := build_core_manifests(add_own_model(overlay, tmp_path)),
    ):
        kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", input=manifests)
    assert own.count("--model-dir=") == 2
    with pytest.raises(AssertionError, match="PodSecurity"):
        privileged = own.replace("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true")
        kubectl("apply", "--dry-run=server", "-f-", input=privileged)


def make_node(name, cores, gpus=0, tainted=False):
    labels = {"kubernetes.io/hostname": name} | ({"nvidia.com/gpu.present": "true"} if gpus else {})
    capacity = {"cpu": str(cores), "memory": f"{4 * cores}Gi", "pods": "100", "nvidia.com/gpu": str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}] if tainted else []},
        "status": {"capacity": capacity, "allocatable": capacity},
    }


def test_scheduler_places_only_segmentation_on_gpu_nodes(kubectl):
    # The GPU nodes have the most capacity, so the scheduler would choose them if it were allowed to.
    nodes = [
        make_node("cpu", 16),
        make_node("gpu-tainted", 96, 1, tainted=True),
        make_node("gpu-open", 96, 1),
    ]
    disk = {
        "capacity": {"storage": "50Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/record"},
    }
    volumes = [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": disk}
        for name in ("first", "second")
    ]
    kubectl("create", "-f-", input=yaml.safe_dump_all([*nodes, *volumes]))
    kubectl("apply", "-f-", input=build_core_manifests(ROOT / "k8s" / "overlays" / "gpu"))
    kubectl("scale", "deployment/segmentation", "--replicas=2")

    def get_placements():
        pods = json.loads(kubectl("get", "pods", "-o", "json"))["items"]
        placed = {(pod["metadata"]["labels"][NAME], pod["spec"].get("nodeName")) for pod in pods}
        return len(pods) == 6 and all(node for _, node in placed) and placed

    assert wait_until(get_placements, "a node for every pod") == {
        ("segmentation", "gpu-tainted"),
        ("segmentation", "gpu-open"),
        *((name, "cpu") for name in ("gateway", "severity", "redis", "postgres")),
    }


def test_network_policies_admit_only_the_gateway_to_each_backend():
    policies = [policy["spec"] for policy in get_resources("NetworkPolicy").values()]
    services = get_resources("Service")

    def matches_selector(selector, name):
        listed = all(name in each["values"] for each in selector.get("matchExpressions", []))
        return listed and selector.get("matchLabels", {}).get(NAME, name) == name

    for name in BACKENDS:
        applying = [policy for policy in policies if matches_selector(policy["podSelector"], name)]
        (rule,) = (rule for policy in applying for rule in policy.get("ingress", []))
        assert rule["from"] == [{"podSelector": {"matchLabels": {NAME: "gateway"}}}]
        assert {"port": services[name]["spec"]["ports"][0]["port"]} in rule["ports"]
        assert any("Egress" in policy["policyTypes"] for policy in applying)
        assert not any(policy.get("egress") for policy in applying)


def test_manifests_contain_no_secret_values():
    assert not get_resources("Secret")
    for workload in get_workloads().values():
        for setting in workload["spec"]["template"]["spec"]["containers"][0].get("env", []):
            assert "PASSWORD" not in setting["name"] or "secretKeyRef" in setting["valueFrom"]


@pytest.mark.parametrize("name", ["gateway", "segmentation", "severity"])
def test_container_arguments_parse_and_match_the_declared_port(name, tmp_path):
    pod = get_workloads(add_own_model(OVERLAYS[0], tmp_path))[name]["spec"]["template"]["spec"]
    command, *arguments = pod["containers"][0]["args"]
    parser = argparse.ArgumentParser(allow_abbrev=False)
    importlib.import_module(f"wingice_cli.{command}").add_arguments(parser)
    args = parser.parse_args(arguments)
    ports = [port["containerPort"] for port in pod["containers"][0]["ports"]]
    if name == "gateway":
        settings = serve.parse_settings(args)
        assert ports == [settings.port, settings.grpc_port]
    else:
        assert ports == [port for port in (args.port, getattr(args, "readiness_port", None)) if port]


def test_routes_attach_to_the_tls_listener_and_reach_the_matching_service_port():
    ((gateway_name, gateway),) = get_resources("Gateway").items()
    (listener,) = gateway["spec"]["listeners"]
    assert gateway["spec"]["gatewayClassName"] and listener["protocol"] == "HTTPS"
    ports = {port["name"]: port for port in get_resources("Service")["gateway"]["spec"]["ports"]}
    for kind, port_name in (("HTTPRoute", "http"), ("GRPCRoute", "grpc")):
        (route,) = get_resources(kind).values()
        assert route["spec"]["parentRefs"] == [{"name": gateway_name, "sectionName": listener["name"]}]
        assert route["spec"]["rules"][0]["backendRefs"] == [
            {"name": "gateway", "port": ports[port_name]["port"]}
        ]
    assert ports["grpc"]["appProtocol"] == "kubernetes.io/h2c"


def test_gateway_data_directory_is_on_a_volume_claim():
    specification = get_resources("StatefulSet")["gateway"]["spec"]
    (container,) = specification["template"]["spec"]["containers"]
    (data_home,) = (each["value"] for each in container["env"] if each["name"] == "XDG_DATA_HOME")
    (mount,) = (each for each in container["volumeMounts"] if each["mountPath"] == data_home)
    assert [claim["metadata"]["name"] for claim in specification["volumeClaimTemplates"]] == [mount["name"]]
