import subprocess
import sys
from pathlib import Path

from tests.servers import run_gateway

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_or_undocumented_response(tmp_path):
    with run_gateway(tmp_path, "--models=fast") as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.rest}/openapi.json"]
        options = [f"--checks={CHECKS}", "--seed=1", "--max-examples=25", "--phases=coverage,fuzzing"]
        completed = subprocess.run(
            [*command, *options], capture_output=True, text=True, cwd=tmp_path, timeout=240
        )
        assert completed.returncode == 0, completed.stdout
        assert "unexpected error" not in server.log.read_text()
