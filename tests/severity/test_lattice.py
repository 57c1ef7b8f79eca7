import numpy as np
import pytest

from wingice.severity.lattice import Simplex, compute_vertex_groups


def test_simplex_reproduces_a_plane_between_the_vertices():
    slopes, vertex_groups = np.linspace(-0.1, 0.04, 7)[:, None] * (1, 0, -2), compute_vertex_groups()
    groups = np.random.default_rng(0).uniform(vertex_groups[0], vertex_groups[-1], (500, 7))
    assert Simplex(groups).interpolate(vertex_groups @ slopes) == pytest.approx(groups @ slopes)
