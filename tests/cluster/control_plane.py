"""A real Kubernetes API server, scheduler and controller manager on loopback. No node runs a container."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from tests.cluster.harness import wait_until
from tests.servers import require_program
from wingice_cli.stack.process import find_free_ports


@contextmanager
def run_control_plane(directory):
    """Yields `kubectl(*arguments, input=None)`, which returns the output and fails on an error or a warning."""
    etcd_port, peer_port, api_port = find_free_ports(3)
    token, config, key = secrets.token_hex(16), directory / "kubeconfig", directory / "accounts.key"
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(
        [require_program("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True
    )
    server = {
        "server": f"https://127.0.0.1:{api_port}",
        "certificate-authority": str(directory / "apiserver.crt"),
    }
    context = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [
            {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "wingice"}}
        ],
    }
    config.write_text(
        json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test", **context})
    )
    client = [require_program("kubectl"), f"--kubeconfig={config}", f"--cache-dir={directory / 'cache'}"]

    def kubectl(*arguments, input=None):
        completed = subprocess.run(
            [*client, "--warnings-as-errors", *arguments], input=input, capture_output=True, text=True
        )
        assert completed.returncode == 0, completed.stderr
        return completed.stdout

    with ExitStack() as stack:

        def start_process(name, *flags):
            log = stack.enter_context((directory / f"{name}.log").open("w"))
            process = stack.enter_context(
                subprocess.Popen([require_program(name), *flags], stdout=log, stderr=log)
            )
            stack.callback(process.kill)

        etcd = f"http://127.0.0.1:{etcd_port}"
        start_process(
            "etcd",
            *(f"--data-dir={directory / 'etcd'}", f"--listen-peer-urls=http://127.0.0.1:{peer_port}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", "--unsafe-no-fsync"),
        )
        start_process(
            "kube-apiserver",
            *(
                f"--etcd-servers={etcd}",
                f"--cert-dir={directory}",
                f"--token-auth-file={directory / 'tokens.csv'}",
            ),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={api_port}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"),
            *("--endpoint-reconciler-type=none", "--disable-admission-plugins=TaintNodesByCondition"),
        )
        wait_until(
            lambda: not subprocess.run([*client, "get", "--raw=/readyz"], capture_output=True).returncode
        )
        common_flags = (f"--kubeconfig={config}", "--secure-port=0", "--leader-elect=false")
        start_process("kube-scheduler", *common_flags)
        controllers = "deployment,replicaset,statefulset,serviceaccount,persistentvolume-binder"
        start_process("kube-controller-manager", *common_flags, f"--controllers={controllers}")
        yield kubectl
