import os
import sys

import pytest

from wingice.runtime import (
    get_cache_directory,
    get_cpu_limit,
    get_data_directory,
    replace_atomically,
    write_atomically,
)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_get_cpu_limit_returns_cgroup_quota_when_below_host_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert get_cpu_limit(tmp_path) == expected


def test_replace_atomically_keeps_old_content_when_block_raises(tmp_path):
    path = tmp_path / "keys.yaml"
    path.write_text("old")
    with pytest.raises(RuntimeError), replace_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise RuntimeError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"keys.yaml": "old"}


def test_write_atomically_keeps_permissions_and_symbolic_links(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.skipif(sys.platform != "linux", reason="the cache directory is platform-specific")
def test_user_directories_follow_xdg_variables_and_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    assert get_data_directory() == tmp_path / ".local/share/wingice"
    assert get_cache_directory() == tmp_path / ".cache/wingice"
    os.environ.update(XDG_DATA_HOME="/data", XDG_CACHE_HOME="/cache")
    assert (str(get_data_directory()), str(get_cache_directory())) == ("/data/wingice", "/cache/wingice")
