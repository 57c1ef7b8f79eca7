from loadtests.monitoring.kills import run_kills


def test_sigkill_under_load_loses_nothing_that_was_announced(tmp_path):
    announced, lost = run_kills(tmp_path, kill_count=8, lease_s=1.5, runs_per_phase=2)
    assert announced["ice alerts"] and not any(lost.values()), lost
