import json
import shutil

import pytest

from wingice.errors import SetupError
from wingice.registry.catalogue import find_segmentation_directories, find_served_directories


@pytest.fixture
def make_model(by_brightness, tmp_path):
    def make(**fields):
        directory = shutil.copytree(by_brightness, tmp_path / "model")
        manifest = json.loads((directory / "manifest.json").read_text())
        (directory / "manifest.json").write_text(json.dumps(manifest | {"name": "rig"} | fields))
        return directory

    return make


@pytest.mark.parametrize(
    "fields", [{"scope": "single_view"}, {"command": "wingice adapt --steps 300, from fast"}]
)
def test_single_view_model_is_served_but_is_the_default_only_on_request(make_model, fields):
    directories = [make_model(**fields)]
    assert list(find_served_directories(directories)) == ["general", "fast", "rig"]
    assert list(find_served_directories(directories, ["rig", "general"])) == ["rig", "general"]
    assert next(iter(find_segmentation_directories(directories))) == "rig"


def test_any_view_model_becomes_the_servers_default(make_model):
    assert (
        next(iter(find_served_directories([make_model(scope="any_view", command="wingice train")]))) == "rig"
    )


def test_single_view_model_named_general_is_refused_by_a_server(make_model):
    with pytest.raises(SetupError, match="fitted to one view"):
        find_served_directories([make_model(scope="single_view", name="general")])
