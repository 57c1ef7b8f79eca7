import numpy as np
import pytest

from research.severity import sweep
from research.severity.sweep import Case, run_sweep, sample_cases


def test_sample_cases_spans_the_documented_ranges():
    cases = sample_cases(600, seed=0)
    mvd, speed, chord = np.array([(f.mvd_um, f.airspeed_m_s, f.chord_m) for f, _ in cases]).T
    for sampled, bounds in (mvd, [5, 300]), (speed, [10, 180]), (chord, [0.1, 5]):
        assert [sampled.min(), sampled.max()] == pytest.approx(bounds, rel=0.08)
    assert max(case.times_s[-1] for case in cases) == 3600


def test_run_sweep_runs_only_missing_cases_after_an_interruption(tmp_path):
    cases, path = (
        [Case(case.flight, case.times_s[:2]) for case in sample_cases(3, seed=0)],
        tmp_path / "sweep.jsonl",
    )
    complete = run_sweep(cases, path, workers=1)
    path.write_bytes(path.read_bytes()[:-20])
    resumed = run_sweep(cases, path, workers=1)
    assert resumed.targets == pytest.approx(complete.targets)
    assert len(path.read_text().split("\n")) == 1 + 3 + 1
    assert len(sweep._read_cache(path)) == 3
