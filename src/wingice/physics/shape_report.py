"""A table and an overlay plot that compare ice shapes on one wing section."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from wingice.physics.airfoil import Array
from wingice.physics.ice_shape import measure_ice

_ROW_LABELS = {
    "upper_horn_height_mm": "Upper horn height (mm)",
    "upper_horn_angle_deg": "Upper horn angle (deg)",
    "lower_horn_height_mm": "Lower horn height (mm)",
    "lower_horn_angle_deg": "Lower horn angle (deg)",
    "upper_limit_mm": "Upper icing limit (mm)",
    "lower_limit_mm": "Lower icing limit (mm)",
    "area_mm2": "Area (mm2)",
}
_COLOURS = ("tab:red", "tab:blue", "tab:green", "tab:purple")


def format_comparison(figures: Mapping[str, Mapping[str, float | None]]) -> str:
    """Return a text table with one column per label, from `IceMeasurements.to_dict` results."""
    columns = figures.values()
    rows = [["", *figures]]
    for name, label in _ROW_LABELS.items():
        rows.append([label, *("-" if column[name] is None else f"{column[name]:.1f}" for column in columns)])
    return "\n".join(f"{label:<24}" + "".join(f"{cell:>12}" for cell in cells) for label, *cells in rows)


def plot_shape_overlay(clean_m: Array, outlines_m: Mapping[str, Array], title: str) -> Figure:
    """Plot each labelled outline over the nose of the clean section, with its horn tips marked."""
    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.fill(*1000 * clean_m.T, color="#8a8f98")
    half_height_mm = float(max(60 * np.ptp(clean_m[:, 0]), 500 * np.ptp(clean_m[:, 1])))
    for (label, outline_m), colour in zip(outlines_m.items(), cycle(_COLOURS)):
        axes.plot(*1000 * outline_m.T, color=colour, linewidth=1.2, label=label)
        shape = measure_ice(clean_m, outline_m)
        for horn in filter(None, (shape.upper_horn, shape.lower_horn)):
            axes.plot(*1000 * np.array(horn.tip_m), "o", color=colour, markersize=4)
            half_height_mm = max(half_height_mm, 1.5 * horn.height_mm)
    left_mm = 1000 * min(outline[:, 0].min() for outline in (clean_m, *outlines_m.values()))
    left_mm -= 0.15 * half_height_mm
    nose_y_mm = 1000 * clean_m[np.argmin(clean_m[:, 0]), 1]
    axes.set(xlim=(left_mm, left_mm + 2.3 * half_height_mm), xlabel="x (mm)", aspect="equal")
    axes.set(ylim=(nose_y_mm - half_height_mm, nose_y_mm + half_height_mm), ylabel="y (mm)")
    axes.set_title(title, parse_math=False)
    axes.legend(loc="center right")
    return figure
