"""Runs the manual's examples, compares their output with the manual's, and resolves its links."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.images import decode_rgb
from tests.servers import require_program
from tests.videos import write_video
from wingice.camera.config import read_cameras
from wingice.spreadsheets import write_sheet
from wingice_cli import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("model_store/*/*/*.md")])
# The fine-tuning, cluster and load tests run these pages' commands.
PAGES_TESTED_ELSEWHERE = {"own-data.md", "deployment.md", "performance.md"}
FENCED_BODY = r"((?:(?!```).)*)```"
EXAMPLE = re.compile(rf"^```(sh|python)\n{FENCED_BODY}(?:\s*```text\n{FENCED_BODY})?", re.M | re.S)
NAMED_FILE = re.compile(rf"`([\w-]+\.\w+)`[^`\n]*\n+```(?:csv|yaml|json)\n{FENCED_BODY}", re.S)
EXAMPLES = [
    pytest.param(page, *match, id=f"{page.name}-{index}")
    for page in PAGES
    if page.name not in PAGES_TESTED_ELSEWHERE
    for index, match in enumerate(EXAMPLE.findall(page.read_text()))
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def find_blocks(page, language):
    return re.findall(rf"^```{language}\n{FENCED_BODY}", (ROOT / page).read_text(), re.M | re.S)


def matches_output(expected, actual):
    """Return whether `expected` occurs in `actual`, with `...` as a wildcard and whitespace collapsed."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(f"...{expected.strip()}...", actual, flags)


@pytest.fixture
def working_directory(tmp_path, iced):
    """Return a directory with the input files that the examples name."""
    (tmp_path / "wing.jpg").write_bytes(iced)
    (tmp_path / "spray.csv").write_text(find_blocks("docs/video.md", "csv")[0])
    write_video(tmp_path / "run.mp4", [decode_rgb(iced)] * 2, [0, 15])
    header = ["lwc_g_m3", "mvd_um", "exposure_min"]
    rows = [[lwc, 20, minutes] for lwc in (0.3, 0.5, 0.8) for minutes in (2, 9)]
    measured = [[*header, "measured_thickness_mm"], *([*row, 3 * row[0] * row[2]] for row in rows)]
    write_sheet(tmp_path / "measured.csv", measured)
    write_sheet(
        tmp_path / "flights.xlsx", [[*header, "airspeed_kt", "static_temperature_c"], [*rows[0], 120, -8]]
    )
    return tmp_path


@pytest.mark.parametrize(("page", "language", "code", "expected"), EXAMPLES)
def test_example_prints_documented_output(page, language, code, expected, embedded, working_directory):
    if "grpcurl" in code:
        require_program("grpcurl")
    for name, content in NAMED_FILE.findall(page.read_text()):
        (working_directory / name).write_text(content)
    code = code.replace("127.0.0.1:8000", embedded.rest.removeprefix("http://")).replace(
        "127.0.0.1:50051", embedded.grpc_target
    )
    interpreter = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    result = subprocess.run(
        [*interpreter, "-c", code], cwd=working_directory, env=environment, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    assert expected or not result.stdout, f"The page documents none of this output:\n{result.stdout}"
    assert matches_output(expected, result.stdout), result.stdout


def test_matches_output_rejects_a_changed_value():
    assert matches_output("light... 4.2 mm", "level: light, with\n4.2  mm\n")
    assert not matches_output("light... 4.2 mm", "level: light, with\n4.3 mm\n")


def test_read_cameras_accepts_documented_example(tmp_path):
    example = find_blocks("docs/cameras.md", "yaml")[0]
    (tmp_path / "cameras.yaml").write_text(example)
    names = [camera.name for camera in read_cameras(tmp_path / "cameras.yaml").cameras]
    assert names[:2] == ["Stand 1", "Stand 2"]


@each_page
def test_page_names_only_existing_make_targets_and_commands(page):
    makefiles = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("make/*.mk")))
    known = {"make": " ".join(re.findall(r"^([\w -]+):", makefiles, re.M)).split(), "wingice": COMMANDS}
    code = "\n".join(map("".join, re.findall(r"```\w*(.*?)```|`(.*?)`", page.read_text(), re.S)))
    for program, subcommand in re.findall(r"^(make|wingice) ([a-z][\w-]*)", code, re.M):
        assert subcommand in known[program]


@each_page
def test_page_links_resolve_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
