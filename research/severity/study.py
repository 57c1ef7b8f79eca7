"""The study of Li and others (2020), repeated on our solver's data.

Each model is fitted twice: `plain`, as in the paper, and `guided`, where the trees start from a smooth
polynomial of the same three inputs, fitted to the same training rows.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xgboost
from sklearn.model_selection import PredefinedSplit

from research.severity import study_plots
from research.severity.study_data import PAIRS
from research.severity.sweep import SweepResults
from wingice.domain.severity import LEVEL_THRESHOLDS_MM
from wingice.physics.airfoil import Array, Indices
from wingice.runtime import get_cpu_limit

TARGETS = ("thickness", "area", "level")
INPUTS = ("LWC", "MVD", "time")
_TRAINING_FRACTION = 1215 / 1736
_CURVE_SIZES = (300, 600, 1200)
_CV_FOLDS = 3
_DEGREE = 8


class Grid(NamedTuple):
    """The paper's search."""

    regressor_trees: range = range(600, 1201, 100)
    classifier_trees: range = range(50, 351, 50)
    depths: tuple[int, ...] = (2, 4, 6, 8)
    rates: tuple[float, ...] = (0.0001, 0.001, 0.01, 0.1)


class Hyperparameters(NamedTuple):
    trees: int
    depth: int
    rate: float


class LearningTask:
    """One target, fitted one way."""

    def __init__(self, runs: SweepResults, target: str, guided: bool) -> None:
        self.target, self._guided = target, guided
        self._inputs = np.array([flight[:3] for flight in runs.flights])
        self._values = runs.targets[:, 1 if target == "area" else 0]
        self.expected = (
            np.digitize(self._values, LEVEL_THRESHOLDS_MM[1:]) if target == "level" else self._values
        )

    def fit(
        self, train: Indices, hyperparameters: Hyperparameters, stages: range | None = None
    ) -> tuple[Array, xgboost.Booster]:
        """Return predictions for every row, after each of `stages` trees, from a fit to the rows in `train`."""
        inputs, labels, initial = self._inputs, self.expected, np.zeros(len(self.expected))
        options: dict[str, Any] = {
            "max_depth": hyperparameters.depth,
            "eta": hyperparameters.rate,
            "nthread": 1,
        }
        if self._guided:
            initial = _fit_polynomial(inputs, np.log(self._values), train)
        if self.target == "level":
            options |= {"objective": "multi:softmax", "num_class": 4, "base_score": 0.5}
            if self._guided:  # exact splits: a histogram's bins are wider than the gaps between levels
                inputs, options["tree_method"] = np.column_stack([inputs, initial]), "exact"
        elif self._guided:
            labels = 100 * (np.log(labels) - initial)
        trees = xgboost.train(
            options, xgboost.DMatrix(inputs[train], labels[train], nthread=1), hyperparameters.trees
        )
        predicted = np.array(
            [
                trees.inplace_predict(inputs, iteration_range=(0, count))
                for count in stages or [hyperparameters.trees]
            ]
        )
        return np.exp(
            initial + predicted / 100
        ) if self._guided and self.target != "level" else predicted, trees

    def search_grid(self, train: Indices, group_ids: Indices, grid: Grid) -> Hyperparameters:
        """Return the hyperparameters of least squared error, cross-validated by `group_ids`."""
        stages = grid.classifier_trees if self.target == "level" else grid.regressor_trees
        # `train` is shuffled, so numbering its groups by first appearance assigns them to folds at random.
        _, first_rows, row_groups = np.unique(group_ids[train], return_index=True, return_inverse=True)
        folds = list(PredefinedSplit(first_rows.argsort().argsort()[row_groups] % _CV_FOLDS).split())
        errors: dict[Hyperparameters, float] = {}
        for depth, rate in itertools.product(grid.depths, grid.rates):
            squared_errors = np.zeros(len(stages))
            for fit_rows, validation_rows in folds:
                predicted, _ = self.fit(train[fit_rows], Hyperparameters(stages[-1], depth, rate), stages)
                validation_indices = train[validation_rows]
                squared_errors += (
                    (predicted[:, validation_indices] - self.expected[validation_indices]) ** 2
                ).sum(axis=1)
            errors |= {
                Hyperparameters(count, depth, rate): error
                for count, error in zip(stages, squared_errors, strict=True)
            }
        return min(errors, key=errors.__getitem__)

    def score(self, train: Indices, test: Indices, hyperparameters: Hyperparameters) -> dict[str, Any]:
        start_s = time.thread_time()
        predicted, trees = self.fit(train, hyperparameters)
        seconds, predicted, expected = time.thread_time() - start_s, predicted[0, test], self.expected[test]
        splits = trees.get_score(importance_type="weight")
        common_metrics = {
            "seconds": round(seconds, 2),
            "importance": [splits.get(f"f{i}", 0) for i in range(4)],
        }
        if self.target == "level":
            confusion = np.zeros((4, 4), int)  # as in the paper: a row per predicted level
            np.add.at(confusion, (predicted.astype(int), expected.astype(int)), 1)
            return common_metrics | {
                "accuracy": round(float(np.mean(predicted == expected)), 4),
                "light_severe_confusions": int(confusion[0, 3] + confusion[3, 0]),
                "confusion": confusion.tolist(),
            }
        return common_metrics | {
            "rmse_mm": round(float(np.mean((predicted - expected) ** 2) ** 0.5), 4),
            "r2": round(float(1 - np.mean((predicted - expected) ** 2) / expected.var()), 6),
            "median_error": round(float(np.median(np.abs(predicted / expected - 1))), 5),
            "errors": np.abs(predicted / expected - 1),
        }


def _fit_polynomial(inputs: Array, values: Array, train: Indices) -> Array:
    """In the logarithms of droplet size and of water times time, on which rime chiefly depends."""
    logs = np.log([inputs[:, 1], inputs[:, 0] * inputs[:, 2], inputs[:, 0]])
    low, high = logs[:, train].min(axis=1, keepdims=True), logs[:, train].max(axis=1, keepdims=True)
    size, dose, water = 2 * (logs - low) / (high - low) - 1
    terms = np.polynomial.chebyshev.chebvander3d(size, dose, water, [_DEGREE, _DEGREE, 1])
    degrees = np.indices((_DEGREE + 1, _DEGREE + 1, 2)).reshape(3, -1)
    terms = terms[:, degrees.T @ (1, 1, 5) <= _DEGREE]
    normal = terms[train].T @ terms[train] + 1e-6 * np.eye(terms.shape[1])
    return np.asarray(terms @ np.linalg.solve(normal, terms[train].T @ values[train]))


def split_rows(group_ids: Indices, seed: int) -> tuple[Indices, Indices]:
    """Return training rows in a random order, and test rows. Rows of one group stay together."""
    rank = np.random.default_rng(seed).permutation(group_ids.max() + 1)[group_ids]
    order = np.argsort(rank, kind="stable")
    is_training = rank[order] < round(_TRAINING_FRACTION * (group_ids.max() + 1))
    return order[is_training], order[~is_training]


def run_study(
    runs: SweepResults, image_directory: Path, seed: int, grid: Grid | None = None
) -> dict[str, Any]:
    continuous = runs.case < PAIRS["stratiform"][2]
    sets = {"continuous": continuous, "intermittent": ~continuous, "whole": np.ones_like(continuous)}
    splits = {"random": np.arange(len(runs.case)), "by_pair": np.unique(runs.case, return_inverse=True)[1]}

    def evaluate_job(job: tuple[str, str, str]) -> dict[str, Any]:
        task, group_ids = LearningTask(runs, job[2], job[1] == "guided"), splits[job[0]]
        train, test = split_rows(group_ids, seed)
        hyperparameters = task.search_grid(train, group_ids, grid or Grid())
        scores = {
            name: task.score(train[rows[train]], test[rows[test]], hyperparameters)
            for name, rows in sets.items()
        }
        metric = "accuracy" if job[2] == "level" else "median_error"
        curve = {size: task.score(train[:size], test, hyperparameters)[metric] for size in _CURVE_SIZES}
        return {"setting": hyperparameters._asdict(), **scores, "learning_curve": curve}

    jobs = list(itertools.product(splits, ("plain", "guided"), TARGETS))
    with ThreadPoolExecutor(get_cpu_limit()) as pool:
        results = dict(zip(jobs, pool.map(evaluate_job, jobs), strict=True))
    study_plots.plot_study(results, INPUTS, image_directory / "severity-study.png")
    for result, name in itertools.product(results.values(), sets):
        result[name].pop("errors", None)
    return {" ".join(job): result for job, result in results.items()}
