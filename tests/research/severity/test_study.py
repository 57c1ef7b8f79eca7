import numpy as np

from research.severity import study
from research.severity.study_data import list_study_cases
from research.severity.sweep import SweepResults


def test_split_rows_keeps_each_pair_together_and_matches_the_paper_sizes():
    pairs = np.repeat(np.arange(217), 8)
    assert [len(side) for side in study.split_rows(np.arange(1736), 0)] == [1215, 521]
    train, test = study.split_rows(pairs, 0)
    assert (len(train), len(test)) == (1216, 520)
    assert set(pairs[train]).isdisjoint(pairs[test])


def test_run_study_recovers_a_known_law(tmp_path):
    flights = [flight._replace(exposure_s=t) for flight, times_s in list_study_cases() for t in times_s]
    lwc, mvd, time_s = np.array([flight[:3] for flight in flights]).T
    thickness = 0.06 * lwc * time_s * mvd / (mvd + 10)
    runs = SweepResults(
        flights, np.repeat(np.arange(217), 8), np.column_stack([thickness, 5 * mvd, thickness])
    )
    report = study.run_study(
        runs, tmp_path, 0, study.Grid(range(20, 41, 20), range(20, 21), (4,), (0.001, 0.3))
    )
    assert report["by_pair guided thickness"]["whole"]["median_error"] < 0.001
    assert report["random plain thickness"]["setting"]["rate"] == 0.3
    assert np.trace(report["random guided level"]["whole"]["confusion"]) > 510
    assert (tmp_path / "severity-study.png").exists()
