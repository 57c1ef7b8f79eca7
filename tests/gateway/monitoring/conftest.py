import functools

import pytest

from tests.gateway.monitoring.simulation import SimulatedGateway, SimulatedTime
from wingice_gateway.monitoring import recorder
from wingice_gateway.monitoring.clock import MonotonicClock


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def simulated_time(monkeypatch):
    clocks = SimulatedTime()
    sources = {"get_wall_time_s": clocks.get_wall_time_s, "get_monotonic_s": clocks.get_monotonic_s}
    monkeypatch.setattr(recorder, "MonotonicClock", functools.partial(MonotonicClock, **sources))
    return clocks


@pytest.fixture
def create_gateway(tmp_path, monkeypatch, simulated_time):
    """Gateways share tmp_path/record/record.sqlite. Those with the same `host` also share their local files."""

    def create(host="a", **file_fields):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / host))
        return SimulatedGateway(f"sqlite:///{tmp_path}/record/record.sqlite", simulated_time, **file_fields)

    return create


@pytest.fixture
async def gateway(create_gateway):
    async with create_gateway().run() as running:
        yield running
