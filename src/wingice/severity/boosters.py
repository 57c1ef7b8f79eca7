"""The two XGBoost boosters of a severity model, as functions on the lattice's vertices."""

import weakref
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wingice.errors import SetupError
from wingice.physics.airfoil import Array, Indices
from wingice.physics.stagnation import ACCUMULATION, GROUPS, compute_closed_form
from wingice.severity.lattice import AXES, SHAPE, STRIDES, VERTEX_COUNT, VertexFunction, compute_vertex_groups

if TYPE_CHECKING:
    import xgboost

THICKNESS_FILE, WIDTHS_FILE = "thickness.ubj", "widths.ubj"
BOOSTER_COLUMNS = {THICKNESS_FILE: slice(0, 1), WIDTHS_FILE: slice(1, 3)}  # of `lattice.OUTPUTS`
# One tree with a leaf for each distinct target: it reproduces its training data.
EXACT_TREE_PARAMETERS = {
    "eta": 1,
    "lambda": 0,
    "min_child_weight": 0,
    "max_depth": 64,
    "max_cached_hist_node": 2**20,
}
_EXPOSURE_OFFSETS = np.arange(SHAPE[ACCUMULATION]) * STRIDES[ACCUMULATION]


class VertexModel(NamedTuple):
    thickness: VertexFunction  # log thickness over rime thickness
    widths: VertexFunction  # log widths over the nose radius


def compute_baseline(groups: Array) -> Array:
    """Return what the boosters' outputs are added to.

    It includes the cross-section's minimum slope, so that one monotone constraint bounds both widths.
    """
    baseline = compute_closed_form(groups)
    baseline[:, 2] += AXES["accumulation"].min_slope * groups[:, ACCUMULATION]
    return baseline


class BoosterFunction:
    """Runs a booster on the vertices that requests need, and memoises the results. Thread-safe."""

    def __init__(self, file_name: str, content: bytes) -> None:
        import xgboost  # takes about a second, which commands without conditions should not pay

        try:
            self._booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        except xgboost.core.XGBoostError:
            raise SetupError(f"{file_name} is not an XGBoost model.") from None
        if self._booster.num_features() != len(GROUPS):
            raise SetupError(f"{file_name} has {self._booster.num_features()} features, not {len(GROUPS)}.")
        # A booster that outlives the xgboost module prints a traceback when the interpreter exits.
        weakref.finalize(self, self._booster.__del__)
        self._columns = BOOSTER_COLUMNS[file_name]
        self._prefetches = file_name == THICKNESS_FILE
        self._cache = np.full((VERTEX_COUNT, self._columns.stop - self._columns.start), np.nan, np.float32)

    def __getitem__(self, indices: Indices, /) -> Array:
        values = self._cache.take(indices, axis=0)
        if np.isnan(values.sum()):
            missing = indices[np.isnan(values[..., 0])]
            if len(indices) > 1:
                missing = np.unique(missing)
            elif self._prefetches:
                # The time to the next level needs the same vertices at other exposures, and a call's cost is
                # mostly overhead.
                positions = missing // STRIDES[ACCUMULATION] % len(_EXPOSURE_OFFSETS)
                missing = ((missing - _EXPOSURE_OFFSETS[positions])[:, None] + _EXPOSURE_OFFSETS).ravel()
            self._cache[missing] = self.predict(compute_vertex_groups(missing))
            values = self._cache.take(indices, axis=0)
        return np.asarray(values)

    def predict(self, groups: Array) -> Array:
        residual = self._booster.inplace_predict(groups.astype(np.float32), validate_features=False)
        return np.asarray(compute_baseline(groups)[:, self._columns] + residual.reshape(len(groups), -1))


def load_boosters(contents: dict[str, bytes]) -> VertexModel:
    """Load both boosters from their serialised form, by file name."""
    return VertexModel(*(BoosterFunction(name, contents[name]) for name in BOOSTER_COLUMNS))


def serialise_booster(booster: xgboost.Booster) -> bytes:
    return bytes(booster.save_raw("ubj"))
