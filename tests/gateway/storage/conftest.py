from contextlib import closing

import pytest

from tests.gateway.monitoring.harness import create_database
from tests.servers import require_program
from wingice_cli.stack.postgres import run_postgres
from wingice_gateway.storage.database import Database


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    require_program("psql")
    with run_postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/record.sqlite"
    return create_database(request.getfixturevalue("postgres"))


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        yield opened
