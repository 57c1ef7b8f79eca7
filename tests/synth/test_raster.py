import numpy as np
import pytest

from wingice.synth.airframe import Wing, build_lathe_mesh
from wingice.synth.maths import vec
from wingice.synth.raster import Camera, Mesh, rasterise

CAMERA = Camera.look_at(vec(0, 0, 0), vec(1, 0, 0), 90, (200, 200))  # A focal length of 100 pixels.


def build_wall(distance_m, half_m, cells=7, lean=0.0, towards=-1):
    y, z = np.meshgrid(*[np.linspace(-half_m, half_m, cells + 1)] * 2)
    return Mesh.from_grid(
        np.stack([distance_m + lean * y, y, z]), np.stack([y, z]), vec(towards, 0, 0)[:, :, None]
    )


def test_rasterise_covers_exactly_the_projected_pixels_of_a_square():
    covered = rasterise([build_wall(2, 0.8)], CAMERA).mesh == 0
    assert covered[60:140, 60:140].all()
    assert covered.sum() == 80 * 80


@pytest.mark.parametrize("near", [0, 1])
def test_rasterise_keeps_nearest_surface_in_either_mesh_order(near):
    meshes = [build_wall(2, 0.4), build_wall(4, 3)]
    fragments = rasterise(meshes[::-1] if near else meshes, CAMERA)
    assert (fragments.mesh == near).sum() == 40 * 40
    assert fragments.depth_m[100, 100] == pytest.approx(2, rel=1e-4)


def test_rasterise_interpolates_coordinates_with_perspective_correction():
    fragments = rasterise([build_wall(2, 1, cells=1, lean=1)], CAMERA)
    # The ray through column 79 has y = 0.205 x, and meets the plane x = 2 + y at y = 0.41 / 0.795.
    assert fragments.coords[0][100, 79] == pytest.approx(0.41 / 0.795, abs=0.03)


@pytest.mark.parametrize(
    "mesh", [build_wall(-2, 1), build_wall(2, 1, towards=1)], ids=["behind", "turned away"]
)
def test_rasterise_culls_back_faces_and_meshes_behind_camera(mesh):
    assert (rasterise([mesh], CAMERA).mesh == -1).all()


def test_rasterise_gives_sphere_its_analytic_area_and_normal():
    angle = np.linspace(0.01, np.pi - 0.01, 40)
    fragments = rasterise(
        [build_lathe_mesh(vec(3, 0, -1), vec(3, 0, 1), (1 - np.cos(angle)) / 2, np.sin(angle))], CAMERA
    )
    assert (fragments.mesh == 0).sum() == pytest.approx(np.pi * 100**2 / 8, rel=0.02)
    assert fragments.normals[0, 100, 100] < -0.97


def test_wing_mesh_is_12_percent_thick_for_naca_0012():
    wing = Wing("0012", vec(0, 0, 0), span_m=3, chord_m=2)
    assert np.ptp(wing.build_mesh().points[2]) == pytest.approx(0.24, rel=0.01)
