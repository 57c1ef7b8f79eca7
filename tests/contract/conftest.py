import pytest

from wingice.client import Client


@pytest.fixture(scope="session")
def local():
    with Client() as client:
        yield client


@pytest.fixture(scope="session", params=["rest", "grpc"])
def remote(request, deployment):
    with Client(getattr(deployment, request.param)) as client:
        yield client
