import json

import numpy as np
import pytest

from wingice.physics.airfoil import generate_naca

FLIGHT = ["--setup=paper", "--lwc-g-m3=0.5", "--mvd-um=20", "--exposure-min=6", "--chord-m=1"]


def write_points(path, points, heading=""):
    np.savetxt(path, points, delimiter=",", header=heading, comments="")
    return path


@pytest.mark.parametrize("x_direction", [1, -1])
def test_simulate_writes_outline_in_the_airfoil_files_axes(wingice, tmp_path, x_direction):
    section = generate_naca("0012") * (x_direction, 1) + (0.25, 0.03)
    wingice("simulate", *FLIGHT, "--airfoil", write_points(tmp_path / "wing.csv", section), "--out", tmp_path)
    outline_m = np.loadtxt(tmp_path / "outline.csv", delimiter=",", skiprows=1)
    assert outline_m[0] == pytest.approx((0.25 + x_direction, 0.03), abs=1e-5)  # the trailing edge
    assert outline_m[:, 1].max() == pytest.approx(0.03 + 0.06, abs=2e-4)


@pytest.mark.parametrize(
    ("heading", "scale", "flags"),
    [
        ("x_m,y_m", 1, []),
        ("X (mm),Y (mm)", 1000, []),
        ("x/c,y/c", 1, []),
        ("", 1 / 0.0254, ["--measured-unit=in"]),
    ],
)
def test_simulate_measures_tracing_in_any_unit(wingice, tmp_path, heading, scale, flags):
    front = generate_naca("0012", 401)[150:251]
    front[:, 0] -= 0.008 * np.exp(-((front[:, 1] / 0.006) ** 2))  # an 8 mm peak, straight ahead
    tracing = write_points(tmp_path / "tracing.csv", front * scale, heading)
    result = json.loads(
        wingice("simulate", *FLIGHT, "--measured", tracing, *flags, "--out", tmp_path, "--json")
    )
    assert result["measured"]["upper_horn_height_mm"] == pytest.approx(8, abs=0.1)
    assert result["measured"]["upper_horn_angle_deg"] == pytest.approx(180, abs=1)
    assert result["predicted"]["area_mm2"] == pytest.approx(result["cross_section_mm2"], rel=0.03)


@pytest.mark.parametrize(
    ("name", "heading", "scale", "message"),
    [
        ("tracing.csv", "x,y", 1, "does not state its unit"),
        ("tracing.csv", "x_m,y_m", 1000, "Check its unit"),
        ("tracing.csv", "x_mm,y_mm", 1, "Check its unit"),
        ("outline.csv", "x_m,y_m", 1, "would overwrite"),
    ],
)
def test_simulate_rejects_unusable_tracing(wingice, tmp_path, name, heading, scale, message):
    tracing = write_points(tmp_path / name, generate_naca("0012") * scale, heading)
    assert message in wingice("simulate", *FLIGHT, "--measured", tracing, "--out", tmp_path, status=2)
