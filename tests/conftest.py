from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import wingice_cli
from tests.servers import run_gateway
from wingice.registry.manifest import (
    BUNDLED_MODELS_DIRECTORY,
    Architecture,
    Preprocessing,
    SegmentationManifest,
    compute_sha256,
)

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real photographs and tunnel data (../shared/data) are absent")
    return directory


@pytest.fixture(scope="session")
def iced():
    """The bundled, generated JPEG of an iced wing."""
    return (BUNDLED_MODELS_DIRECTORY / "samples" / "iced-wing.jpg").read_bytes()


@pytest.fixture(scope="session")
def ice_free():
    return (BUNDLED_MODELS_DIRECTORY / "samples" / "ice-free-wing.jpg").read_bytes()


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with run_gateway(tmp_path_factory.mktemp("embedded")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    from tests.cluster.harness import run_stack

    with run_stack(tmp_path_factory.mktemp("cluster")) as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def deployment(request):
    """Parametrise a test over both deployments."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def by_brightness(tmp_path_factory):
    """Return a model directory that classifies by brightness: dark is background, grey is wing, white is ice."""
    directory = tmp_path_factory.mktemp("by-brightness")
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        network (uint8[1, H, W, 3] pixels) => (float[1, 3, h, w] logits) {
            floats = Cast<to = 1>(pixels)
            planes = Transpose<perm = [0, 3, 1, 2]>(floats)
            halved = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(planes)
            logits = Conv(halved, weights, biases)
        }""")
    slopes, biases = np.array([0, 0.2, 0.4]), np.array([0, -0.2 * 75, -0.2 * 75 - 0.2 * 180])
    arrays = {"weights": np.repeat(slopes / 3, 3).reshape(3, 3, 1, 1), "biases": biases}
    model.graph.initializer.extend(
        numpy_helper.from_array(v.astype(np.float32), k) for k, v in arrays.items()
    )
    onnx.save(model, directory / "network.onnx")
    SegmentationManifest(
        name="by-brightness",
        files={"network.onnx": compute_sha256(directory / "network.onnx")},
        data=[],
        command="",
        seed=0,
        preprocessing=Preprocessing(pixels=320 * 192, multiple=16),
        architecture=Architecture(backbone="unet"),
    ).write(directory)
    return directory


@pytest.fixture
def wingice(capsys):
    """Return a function that runs a command in process, asserts its exit status and returns its output."""

    def run(*arguments, status=0):
        exit_status = wingice_cli.main([str(argument) for argument in arguments])
        output = "".join(capsys.readouterr())
        assert exit_status == status, output
        return output

    return run
