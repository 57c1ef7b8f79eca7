import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xgboost

from wingice.domain.conditions import Conditions
from wingice.domain.flight import PROBE_FLIGHT
from wingice.errors import SetupError
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, compute_sha256
from wingice.severity.manifest import SeverityManifest
from wingice.severity.model import SeverityModel
from wingice_severity.app import create_app
from wingice_training.severity.export import find_slope_violations
from wingice_training.severity.table import tabulate_model

# `wingice severity fit` of release 0.2.0 wrote this directory, and that release gave these results with it.
VERSION_1 = Path(__file__).parent / "version_1"


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(BUNDLED_MODELS_DIRECTORY / "severity", tmp_path / "model")


def replace_file(directory, name, content):
    (directory / name).write_bytes(content)
    manifest = SeverityManifest.read(BUNDLED_MODELS_DIRECTORY / "severity")
    manifest.files[name] = compute_sha256(directory / name)
    manifest.write(directory)


def test_predict_doubles_thickness_when_the_booster_adds_log_two(model, directory):
    booster = xgboost.Booster(model_file=directory / "thickness.ubj")
    matrix = xgboost.DMatrix(np.zeros((1, 7)))
    booster.set_param({"eta": 1, "lambda": 0})
    booster.boost(matrix, 0, grad=np.array([-np.log(2)]), hess=np.ones(1))
    replace_file(directory, "thickness.ubj", booster.save_raw())
    changed = SeverityModel(directory)
    expected_mm = 2 * model.predict([PROBE_FLIGHT])[0].max_thickness_mm
    assert changed.predict([PROBE_FLIGHT])[0].max_thickness_mm == pytest.approx(expected_mm, rel=1e-3)
    assert changed.hash != model.hash


def test_bundled_booster_keeps_the_slope_bounds_at_every_vertex(model):
    table = tabulate_model(model.flight_model.load_boosters())
    assert not find_slope_violations(table[:, 0]).any()
    table[1000, 0] += 1
    assert find_slope_violations(table[:, 0])[1000]


@pytest.mark.parametrize("name", ["thickness.ubj", "widths.ubj"])
def test_service_does_not_start_when_a_booster_is_missing_changed_or_invalid(directory, name):
    (directory / name).unlink()
    with pytest.raises(SetupError, match=name):
        create_app(directory)
    (directory / name).write_bytes(b"{}")
    with pytest.raises(SetupError, match=r"hash|SHA"):
        create_app(directory)
    replace_file(directory, name, b"{}")
    with pytest.raises(SetupError, match="not an XGBoost model"):
        create_app(directory)


def test_version_1_directory_gives_its_released_results_and_is_not_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("WINGICE_CACHE_DIR", str(tmp_path / "cache"))
    with tarfile.open(VERSION_1 / "model.tar.xz") as archive:
        archive.extractall(tmp_path / "model")
    cases = [json.loads(line) for line in (VERSION_1 / "results.jsonl").read_text().splitlines()]
    flights = [Conditions(**case["conditions"]).to_flight() for case in cases]
    results = SeverityModel(tmp_path / "model").predict(flights)
    for case, result in zip(cases, results, strict=True):
        for name, expected in case["expected"].items():
            assert getattr(result, name) == (expected and pytest.approx(expected, rel=0.005))
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["lattice.npy", "manifest.json"]

    monkeypatch.delattr(xgboost, "train")  # the second load uses the cached conversion
    assert SeverityModel(tmp_path / "model").predict(flights) == results


def test_model_does_not_import_xgboost_until_it_predicts():
    code = (
        "import sys; from wingice.registry.catalogue import find_severity_directory;"
        "from wingice.severity.local import LocalSeverityBackend; LocalSeverityBackend(find_severity_directory());"
        "print(*{'numba', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
