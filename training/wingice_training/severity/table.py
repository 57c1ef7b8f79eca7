"""The model during training: a table with a row per lattice vertex and a column per output."""

import itertools

import numpy as np

from wingice.physics.airfoil import Array
from wingice.physics.stagnation import ACCUMULATION, GROUPS
from wingice.severity.boosters import VertexModel
from wingice.severity.lattice import AXES, OUTPUTS, SHAPE, STEPS, VERTEX_COUNT, Simplex

_RELAXATION_STEPS = 25
# By axis: the minimum and maximum difference of log thickness between neighbouring vertices.
THICKNESS_STEP_BOUNDS = {
    axis: (AXES[name].min_slope * float(STEPS[axis]), AXES[name].max_slope * float(STEPS[axis]))
    for axis, name in enumerate(GROUPS)
}


def tabulate_model(model: VertexModel) -> Array:
    indices = np.arange(VERTEX_COUNT)
    return np.column_stack([model.thickness[indices], model.widths[indices]]).astype(float)


def interpolate_table(table: Array, groups: Array) -> Array:
    simplex = Simplex(groups)
    return np.column_stack([simplex.interpolate_thickness(table), simplex.interpolate(table)[:, 1:]])


def limit_slopes(table: Array) -> Array:
    """Return a nearby table whose thickness is within the slope bounds, and whose ice never shrinks."""
    min_step, max_step = THICKNESS_STEP_BOUNDS[ACCUMULATION]
    bounds = (THICKNESS_STEP_BOUNDS, {ACCUMULATION: (0.0, max_step)}, {ACCUMULATION: (min_step, max_step)})
    columns = [
        _project_column(table[:, output].reshape(SHAPE), bounds[output]) for output in range(len(OUTPUTS))
    ]
    return np.stack(columns, axis=-1).reshape(table.shape)


def _project_column(values: Array, bounds: dict[int, tuple[float, float]]) -> Array:
    """Relax steep neighbours towards each other, which keeps a change local, then enforce the bounds exactly.

    The result is midway between the highest feasible table below and the lowest feasible table above.
    """
    relaxed = values.astype(np.float32)
    for _ in range(_RELAXATION_STEPS):
        for axis, (min_step, max_step) in bounds.items():
            slices = np.ascontiguousarray(np.moveaxis(relaxed, axis, 0))
            for before, after in itertools.pairwise(slices):
                step = after - before
                excess = (step - np.clip(step, min_step, max_step)) * 0.75
                before += excess
                after -= excess
            relaxed = np.moveaxis(slices, 0, axis)
    lower_table, upper_table = relaxed.astype(float), relaxed.astype(float)
    for axis, (min_step, max_step) in bounds.items():
        lower, upper = np.moveaxis(lower_table, axis, 0), np.moveaxis(upper_table, axis, 0)
        for i in range(1, len(lower)):
            lower[i] = np.minimum(lower[i], lower[i - 1] + max_step)
            upper[i] = np.maximum(upper[i], upper[i - 1] + min_step)
        for i in range(len(lower) - 2, -1, -1):
            lower[i] = np.minimum(lower[i], lower[i + 1] - min_step)
            upper[i] = np.maximum(upper[i], upper[i + 1] - max_step)
    return np.asarray((lower_table + upper_table) / 2)
