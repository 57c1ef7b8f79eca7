import argparse

import pytest

from wingice.errors import SetupError
from wingice_cli import serve


def parse_flags(*flags, **defaults):
    parser = argparse.ArgumentParser()
    serve.add_arguments(parser)
    return serve.parse_settings(parser.parse_args(flags), **defaults)


def test_flag_overrides_environment_which_overrides_default(monkeypatch):
    for name, value in {"PORT": "1", "GRPC_PORT": "2", "DEADLINE_S": "", "LOG_LEVEL": "DEBUG"}.items():
        monkeypatch.setenv(f"WINGICE_{name}", value)
    settings = parse_flags("--port=3")
    assert (settings.port, settings.grpc_port, settings.deadline_s, settings.log_level) == (3, 2, 30, "debug")


def test_command_defaults_hide_the_environment(monkeypatch):
    monkeypatch.setenv("WINGICE_CAMERAS", "production.yaml")
    assert parse_flags(cameras=None).cameras is None


@pytest.mark.parametrize("flag", ["--port=65536", "--deadline-s=nan", "--max-pending=0", "--drain-s=-1"])
def test_invalid_flag_is_named_with_its_value(flag):
    with pytest.raises(SetupError, match=f"{flag} is invalid"):
        parse_flags(flag)


def test_invalid_environment_variable_is_named(monkeypatch):
    monkeypatch.setenv("WINGICE_GRPC_PORT", "tcp://10.0.0.1:50051")
    with pytest.raises(SetupError, match="WINGICE_GRPC_PORT=tcp"):
        parse_flags()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gateway.example"])
def test_host_beyond_loopback_is_refused_without_keys(host):
    with pytest.raises(SetupError, match="without API keys"):
        parse_flags(f"--host={host}")
    assert parse_flags("--host=::1").keys is None
