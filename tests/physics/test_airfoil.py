import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wingice.errors import InvalidConditions, InvalidInput, TooLarge
from wingice.physics.airfoil import generate_naca, normalise_section, resample_outline
from wingice.physics.coordinate_files import read_airfoil
from wingice.physics.section import measure_section

SELIG = generate_naca("2412", 61)
UPPER, LOWER = SELIG[30::-1], SELIG[30:]
fast_settings = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def format_points(points, form="{:.6f} {:.6f}"):
    return "".join(form.format(x, y) + "\n" for x, y in points)


def test_generate_naca_matches_published_0012_ordinates():
    upper = generate_naca("NACA 0012", 801)[400::-1]
    heights = np.interp([0.0125, 0.05, 0.3], *upper.T)
    assert heights == pytest.approx([0.01894, 0.03555, 0.06002], abs=5e-5)  # Abbott and von Doenhoff


@pytest.mark.parametrize(("name", "camber", "at"), [("4412", 0.04, 0.4), ("23012", 0.0184, 0.15)])
def test_generate_naca_places_maximum_camber_as_designated(name, camber, at):
    points = generate_naca(name, 801)
    mean_line = (points[400::-1] + points[400:]) / 2
    assert mean_line[mean_line[:, 1].argmax()] == pytest.approx([at, camber], rel=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "NACA 2412\n" + format_points(SELIG),
        format_points(SELIG[::-1]),
        "NACA 2412\n31. 31.\n\n" + format_points(UPPER) + "\n" + format_points(LOWER),
        "31 31\n" + format_points(LOWER * 100) + format_points(UPPER * 100),
        format_points(UPPER[::-1]) + format_points(LOWER[::-1]),
        format_points(np.roll(SELIG[:-1], 30, axis=0)),
        format_points(SELIG * 533.4 + (20, -7)),
        format_points(SELIG * (-1, 1)),
        "\ufeffx,y\r\n" + format_points(SELIG, "{:.6f},{:.6f}\r"),
        "Y/c,note,X/c\n" + format_points(SELIG, "{1:.6f},measured,{0:.6f}"),
        "x;y\n" + format_points(SELIG, "{:.6f};{:.6f}").replace(".", ","),
        format_points(SELIG, "{:.6f}\t{:.6f}\t0"),
    ],
)
def test_read_airfoil_gives_same_outline_for_every_layout(tmp_path, text):
    (tmp_path / "wing.dat").write_text(text, encoding="utf-8")
    assert resample_outline(read_airfoil(tmp_path / "wing.dat")) == pytest.approx(
        resample_outline(SELIG), abs=2e-5
    )


def test_measure_section_matches_named_section_for_sparse_coordinates():
    listed, named = (
        measure_section(tuple(map(tuple, generate_naca("2412", 25)))),
        measure_section("NACA 2412"),
    )
    assert listed.nose_radius == pytest.approx(named.nose_radius, rel=0.08)
    assert listed.ideal_aoa_deg == pytest.approx(named.ideal_aoa_deg, abs=0.4)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.zeros((20, 2)), "same x"),
        (np.random.default_rng(0).permutation(SELIG), "not in order"),
        (SELIG * (1, 0), "thick"),
        (SELIG[:, ::-1], "thick"),
        (SELIG * np.column_stack([np.ones(61), np.cos(6 * SELIG[:, 0])]), "cross"),
        (SELIG[:31], "only one surface"),
        (SELIG[:5], "at least 10"),
    ],
)
def test_normalise_section_names_cause_for_invalid_section(points, cause):
    with pytest.raises(InvalidConditions, match=cause):
        normalise_section(points)


def test_read_airfoil_names_line_number_of_invalid_point(tmp_path):
    (tmp_path / "wing.dat").write_text(format_points(SELIG[:9]) + "0.7 O.05\n" + format_points(SELIG[10:]))
    with pytest.raises(InvalidConditions, match="line 10"):
        read_airfoil(tmp_path / "wing.dat")


def test_read_airfoil_raises_above_point_limit(tmp_path):
    (tmp_path / "wing.dat").write_text(format_points(generate_naca("0012", 2001)))
    with pytest.raises(TooLarge, match="2000"):
        read_airfoil(tmp_path / "wing.dat")


@fast_settings
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 1), st.floats() | st.floats(-1, 1)), max_size=4))
def test_measure_section_raises_or_is_finite_for_corrupt_coordinates(changes):
    points = SELIG.copy()
    for row, column, value in changes:
        points[row, column] = value
    try:
        section = measure_section(tuple(map(tuple, points)))
    except InvalidConditions:
        return
    assert np.isfinite(section).all()
    assert section.nose_radius > 0


@fast_settings
@given(st.integers(0, 1000), st.binary(max_size=30))
def test_read_airfoil_raises_or_gives_unit_chord_for_corrupt_file(tmp_path_factory, at, noise):
    path, content = tmp_path_factory.getbasetemp() / "damaged.dat", format_points(SELIG).encode()
    path.write_bytes(content[:at] + noise + content[at + len(noise) :])
    try:
        points = np.array(read_airfoil(path))
    except InvalidInput:
        return
    assert np.ptp(points[:, 0]) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        format_points(SELIG) + "\nRevision 2, 26/10/2001\n",
        format_points(SELIG) + "Polar at Re 100000\n0 0.21\n2 0.43\n",
        "Upper surface\n" + format_points(UPPER) + "Lower surface\n" + format_points(LOWER),
        "31 31\n" + format_points(UPPER) + format_points(LOWER) + "thickness 12%\n",
    ],
)
def test_read_airfoil_ignores_footers_and_labels(tmp_path, text):
    (tmp_path / "wing.dat").write_text(text)
    assert resample_outline(read_airfoil(tmp_path / "wing.dat")) == pytest.approx(
        resample_outline(SELIG), abs=2e-5
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((format_points(SELIG[:-6]) + "0.9 -O.01\n" + format_points(SELIG[-5:])).encode(), "line 56"),
        ((format_points(SELIG) + "Flap 1\n" + format_points(SELIG * 0.3 + 1)).encode(), "line 62"),
        (b"Profil \xe9pais\n" + format_points(SELIG).encode(), "not UTF-8"),
    ],
    ids=["corrupt point near the end", "second element", "latin-1"],
)
def test_read_airfoil_raises_instead_of_truncating(tmp_path, content, cause):
    (tmp_path / "wing.dat").write_bytes(content)
    with pytest.raises(InvalidConditions, match=cause):
        read_airfoil(tmp_path / "wing.dat")


@pytest.mark.parametrize("cut", [0.2, 0.6, 0.9])
@pytest.mark.parametrize("x_direction", [1, -1])
@pytest.mark.parametrize("base_point_count", [0, 5])
def test_measure_section_finds_nose_of_truncated_section(cut, x_direction, base_point_count):
    whole = generate_naca("0012", 201)
    front = whole[whole[:, 0] <= cut]
    base = np.linspace(front[-1], front[0], base_point_count + 2)[1:-1]
    section = measure_section(tuple(map(tuple, np.vstack([front, base]) * (x_direction, 1))))
    assert section.nose_radius * front[0, 0] == pytest.approx(1.1019 * 0.12**2, rel=0.12)  # NACA Report 460


@pytest.mark.parametrize("name", ["NACA 63215", "NACA 64012", "NACA 65018"])
def test_generate_naca_rejects_six_series_names(name):
    with pytest.raises(InvalidConditions, match="6-series"):
        generate_naca(name)
