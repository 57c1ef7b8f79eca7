import pytest

from tests.servers import run_gateway
from wingice_gateway.keys import add_key


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A gateway with a key for each role (`.keys`, `.headers`), and limits that a test can reach."""
    directory = tmp_path_factory.mktemp("keyed")
    keys = {
        role: add_key(directory / "keys.yaml", f"{role}-1", role) for role in ("camera", "viewer", "operator")
    }
    flags = ("--keys=keys.yaml", "--models=fast", "--log-level=debug", "--max-pending=8", "--max-streams=4")
    with run_gateway(directory, *flags) as server:
        server.keys, server.directory, server.key_file = keys, directory, directory / "keys.yaml"
        server.headers = {role: {"authorization": f"Bearer {key}"} for role, key in keys.items()}
        yield server
