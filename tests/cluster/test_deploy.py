"""Compose, the alert rules and the dashboard, read by the programs that will use them where those run here."""

import json
import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.conftest import ROOT
from tests.servers import require_program

DEPLOY = ROOT / "deploy"


def get_output(name, *arguments, **options):
    completed = subprocess.run([require_program(name), *arguments], capture_output=True, text=True, **options)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    return completed.stdout


@pytest.mark.parametrize("own_model", [False, True])
def test_compose_publishes_only_on_loopback_and_mounts_a_model_directory(own_model, tmp_path):
    settings = {
        "REDIS_PASSWORD": "a",
        "POSTGRES_PASSWORD": "b",
        "MODEL_DIR": str(tmp_path) if own_model else "",
    }
    files = ["-f", "compose.yaml", "-f", "compose.gpu.yaml", "--profile=monitoring"]
    config = get_output(
        "docker-compose", *files, "config", "--format=json", cwd=DEPLOY, env=os.environ | settings
    )
    services = json.loads(config)["services"]
    published = {(name, port["host_ip"]) for name in services for port in services[name].get("ports", [])}
    assert published == {("gateway", "127.0.0.1"), ("grafana", "127.0.0.1")}
    for service in (services["segmentation"], services["severity"]):
        (mount,) = service["volumes"]
        assert service["environment"]["WINGICE_MODEL_DIR"] == (mount["target"] if own_model else "")
        assert (mount["source"] == str(tmp_path)) == own_model


def test_alert_rules_fire_only_on_their_faults():
    assert "SUCCESS" in get_output("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml"))


def test_grafana_queries_parse(tmp_path):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [
        each["expr"].replace("$__rate_interval", "1m") for panel in panels for each in panel["targets"]
    ]
    rules = [{"record": f"query{index}", "expr": query} for index, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(rules)} rules found" in get_output("promtool", "check", "rules", tmp_path / "rules.yaml")


def test_alerts_and_grafana_use_only_exported_metrics(cluster):
    text = (DEPLOY / "alerts.yaml").read_text() + (DEPLOY / "grafana" / "dashboard.json").read_text()
    used = {
        re.sub("_(bucket|sum|count)$", "", name) for name in re.findall(r"\b(?:wingice|process)_\w+", text)
    }
    assert len(used) > 5
    assert used <= set(re.findall(r"# TYPE (\w+)", httpx.get(f"{cluster.rest}/metrics").text))
