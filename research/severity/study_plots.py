"""The study's figures, in one image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wingice.domain.severity import LEVELS


def plot_study(
    results: dict[tuple[str, str, str], dict[str, Any]], inputs: Sequence[str], path: Path
) -> None:
    figure = Figure(figsize=(12, 10), layout="constrained")
    figure.suptitle("The paper's study on simulated ice")
    rows = figure.subplots(3, 3)
    for (split, variant, target), result in results.items():
        column = ("thickness", "area", "level").index(target)
        style = {
            "color": "C0" if variant == "guided" else "C1",
            "linestyle": "-" if split == "random" else "--",
        }
        sizes, scores = zip(*result["learning_curve"].items(), strict=True)
        rows[0, column].plot(sizes, 100 * np.array(scores), marker="o", label=f"{variant}, {split}", **style)
        rows[0, column].set(title=f"Learning curve: {target}", xlabel="Training rows", ylabel="Right (%)")
        if target != "level":
            rows[0, column].set(yscale="log", ylabel="Median error (%)")
            errors = np.clip(100 * result["whole"]["errors"], 1e-3, 100)
            rows[1, column].hist(errors, np.geomspace(1e-3, 100, 31), histtype="step", **style)
            rows[1, column].set(
                title=f"Test errors: {target}", xscale="log", xlabel="Error (%)", ylabel="Rows"
            )
        elif variant == "guided":
            axes, confusion = rows[1 if split == "random" else 2, 2], np.array(result["whole"]["confusion"])
            axes.imshow(confusion, cmap="Blues", vmax=2 * confusion.max())
            for (row, actual), count in np.ndenumerate(confusion):
                axes.text(actual, row, str(count), ha="center", va="center")
            axes.set(title=f"Levels: guided, {split}", xlabel="Actual", ylabel="Predicted")
            axes.set(xticks=range(4), yticks=range(4), xticklabels=LEVELS[1:], yticklabels=LEVELS[1:])
        if variant == "plain":
            axes, splits = rows[2, 0 if split == "random" else 1], np.array(result["whole"]["importance"][:3])
            axes.bar(np.arange(3) + (column - 1) / 4, 100 * splits / splits.sum(), 0.25, label=target)
            axes.set(title=f"Feature importance: plain, {split}", ylabel="Share of splits (%)")
            axes.set(xticks=range(3), xticklabels=inputs)
    rows[0, 0].legend()
    rows[2, 0].legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
