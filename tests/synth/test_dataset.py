import os

import cv2
import pytest

from wingice.synth.__main__ import main


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


def write_images(directory, count, workers=1, size=64):
    return main([str(directory), f"--count={count}", f"--size={size}", f"--workers={workers}"])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_write_dataset_matches_parallel_run_when_resumed(tmp_path):
    resumed, parallel = tmp_path / "resumed", tmp_path / "parallel"
    assert write_images(resumed, 2) == write_images(parallel, 4, workers=2) == 0
    (resumed / "000001.json").unlink()
    (resumed / "000001.jpg").write_bytes(b"cut off")
    os.utime(resumed / "000000.jpg", (1, 1))
    assert write_images(resumed, 4) == 0
    assert read_files(resumed) == read_files(parallel)
    assert (resumed / "000000.jpg").stat().st_mtime == 1
    assert max(cv2.imread(str(resumed / "000003.png")).shape) == 64


def test_write_dataset_refuses_directory_with_unrelated_files(tmp_path, capsys):
    (tmp_path / "000000.jpg").write_bytes(b"mine")
    assert write_images(tmp_path, 1) == 2
    assert read_files(tmp_path) == {"000000.jpg": b"mine"}
    assert "empty directory" in capsys.readouterr().err


def test_write_dataset_refuses_directory_generated_at_another_size(tmp_path, capsys):
    assert write_images(tmp_path, 1) == 0
    assert write_images(tmp_path, 2, size=96) == 2
    assert "size 64" in capsys.readouterr().err
