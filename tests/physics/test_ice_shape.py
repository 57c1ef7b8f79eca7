import csv

import numpy as np
import pytest

from wingice.physics.coordinate_files import read_airfoil
from wingice.physics.ice_shape import measure_ice

RADIUS_M = 0.02
ANGLES_DEG = np.linspace(10, 350, 1361)


def build_outline(*horns):
    """Return a cylinder with triangular horns, each (angle_deg, height_m), 40 degrees wide."""
    heights = [height * np.maximum(1 - np.abs(ANGLES_DEG - angle) / 20, 0) for angle, height in horns]
    radii = RADIUS_M + sum(heights, np.zeros_like(ANGLES_DEG))
    return radii[:, None] * np.column_stack([np.cos(np.radians(ANGLES_DEG)), np.sin(np.radians(ANGLES_DEG))])


@pytest.mark.parametrize(
    "transform",
    [lambda xy: xy, lambda xy: xy[::-1], lambda xy: xy * (-1, 1), lambda xy: xy + np.array([0.3, -0.1])],
    ids=["given", "reversed", "mirrored", "translated"],
)
def test_measure_ice_matches_analytic_horns_on_a_cylinder(transform):
    shape = measure_ice(transform(build_outline()), transform(build_outline((140, 0.01), (215, 0.005))))

    assert shape.upper_horn[:2] == pytest.approx((10, 140), rel=0.01)
    assert shape.lower_horn[:2] == pytest.approx((5, 215), rel=0.01)
    # The horns pass 0.5 mm at 121 and 233 degrees. A horn's area is width * (R h / 2 + h^2 / 6).
    assert (shape.upper_limit_mm, shape.lower_limit_mm) == pytest.approx(20 * np.radians([59, -53]), rel=0.01)
    assert shape.area_mm2 == pytest.approx(np.radians(40) * (100 + 100 / 6 + 50 + 25 / 6), rel=0.01)


def test_measure_ice_returns_one_horn_twice_for_a_single_peak():
    shape = measure_ice(build_outline(), build_outline((180, 0.01)))
    assert shape.upper_horn == shape.lower_horn
    assert shape.upper_horn.angle_deg == pytest.approx(180, abs=1)


def test_measure_ice_returns_no_horn_or_limit_without_ice():
    assert measure_ice(build_outline(), build_outline()) == (None, None, None, None, 0)


def test_measure_ice_matches_published_thickness_and_area_of_tunnel_tracings(shared_data):
    directory = shared_data / "tunnel"
    conditions, tracings = (
        list(csv.DictReader((directory / name).read_text().splitlines()))
        for name in ("conditions.csv", "shapes.csv")
    )
    sections = {row["condition_id"]: (row["airfoil"], float(row["chord_m"])) for row in conditions}
    for row in tracings[::8]:
        airfoil, chord_m = sections[row["condition_id"]]
        clean_m = np.array(read_airfoil(directory / "airfoils" / f"{airfoil}.csv")) * chord_m
        shape = measure_ice(clean_m, np.loadtxt(directory / row["file"], delimiter=",", skiprows=1))
        height_mm = max(shape.upper_horn.height_mm, shape.lower_horn.height_mm)
        assert height_mm == pytest.approx(float(row["max_thickness_mm"]), abs=0.5), row["shape_id"]
        assert shape.area_mm2 == pytest.approx(float(row["ice_area_mm2"]), rel=0.05), row["shape_id"]
