"""Converts a version 1 model directory, which holds a table of every vertex, to XGBoost boosters."""

import contextlib
import logging
from pathlib import Path

import numpy as np

from wingice.errors import SetupError
from wingice.physics.airfoil import Array
from wingice.runtime import get_cache_directory, write_atomically
from wingice.severity.boosters import (
    BOOSTER_COLUMNS,
    EXACT_TREE_PARAMETERS,
    compute_baseline,
    serialise_booster,
)
from wingice.severity.lattice import OUTPUTS, VERTEX_COUNT, compute_vertex_groups

TABLE_FILE = "lattice.npy"

logger = logging.getLogger(__name__)


def read_table(directory: Path) -> Array:
    path = directory / TABLE_FILE
    try:
        table = np.load(path, allow_pickle=False).astype(float)
    except (OSError, ValueError, EOFError) as error:
        raise SetupError(f"{path} cannot be read: {error}") from None
    if table.shape != (VERTEX_COUNT, len(OUTPUTS)) or not np.isfinite(table).all():
        raise SetupError(
            f"{path} must hold {VERTEX_COUNT} x {len(OUTPUTS)} finite values, not {table.shape}."
        )
    return np.asarray(table)


def migrate_table(table: Array, table_sha256: str) -> dict[str, bytes]:
    """Return boosters that reproduce `table`, by file name. They are cached; the user's files are not changed."""
    cache_directory = get_cache_directory() / "severity" / table_sha256
    with contextlib.suppress(OSError):
        return {name: (cache_directory / name).read_bytes() for name in BOOSTER_COLUMNS}
    import xgboost

    logger.info("Converting a version 1 severity model to XGBoost, in %s.", cache_directory)
    groups = compute_vertex_groups()
    residuals = table - compute_baseline(groups)
    parameters = EXACT_TREE_PARAMETERS | {"multi_strategy": "multi_output_tree", "nthread": 1}
    contents = {}
    for name, columns in BOOSTER_COLUMNS.items():
        matrix = xgboost.QuantileDMatrix(groups.astype(np.float32), residuals[:, columns], nthread=1)
        contents[name] = serialise_booster(xgboost.train(parameters, matrix, num_boost_round=1))
    with contextlib.suppress(OSError):  # on a read-only file system, each start converts again
        cache_directory.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_atomically(cache_directory / name, content)
    return contents
