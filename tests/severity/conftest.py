import pytest

from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.model import SeverityModel


@pytest.fixture(scope="session")
def model():
    return SeverityModel(BUNDLED_MODELS_DIRECTORY / "severity")
