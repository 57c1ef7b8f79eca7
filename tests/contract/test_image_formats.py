"""One image gives the same result in every file format."""

import json

import cv2
import pytest

from tests import images
from tests.servers import run_wingice
from wingice.client import Assessment
from wingice.imaging.encode import mask_array


@pytest.fixture(scope="module", params=["generated", "real"])
def files(request, iced):
    if request.param == "real":
        photo = request.getfixturevalue("shared_data") / "photos/iced/nasa_runback_ridge.png"
        rgb = images.decode_rgb(photo.read_bytes())
    else:
        rgb = cv2.resize(images.decode_rgb(iced), (960, 540), interpolation=cv2.INTER_AREA)
    return {name: save(rgb) for name, save in images.ENCODERS.items()}


def assert_results_agree(results):
    expected = mask_array(results["png"].mask)
    overlaps = {
        name: images.compute_iou(mask_array(result.mask), expected) for name, result in results.items()
    }
    assert {name: result.verdict for name, result in results.items()} == dict.fromkeys(
        results, "ice_detected"
    )
    for name, overlap in overlaps.items():
        min_iou = (
            0.95
            if name in images.LOSSLESS_ENCODERS | images.ROTATED_ENCODERS
            else 0.8
            if name in images.LOSSY_ENCODERS
            else 0.6
        )
        assert overlap >= min_iou, overlaps


def test_every_format_gives_the_png_result_from_a_server(remote, files):
    assert_results_agree(dict(zip(files, remote.segment_stream(files.values()), strict=True)))


def test_every_format_gives_the_png_result_on_the_cli_regardless_of_extension(files, tmp_path):
    for name, data in files.items():
        (tmp_path / f"{name}.JPG").write_bytes(data)
    records = map(json.loads, run_wingice("segment", ".", "--json", cwd=tmp_path).stdout.splitlines())
    results = {record["file"].removesuffix(".JPG"): Assessment(**record) for record in records}
    assert results.keys() == files.keys()
    assert_results_agree(results)


@pytest.mark.parametrize("size", [(720, 1280), (9000, 600), (8660, 5774), (1, 1), (3, 2000)])
def test_mask_has_the_size_of_the_image_for_any_aspect_ratio(remote, iced, size):
    result = remote.segment(
        images.encode_image(cv2.resize(images.decode_rgb(iced), size), "JPEG"), model="fast"
    )
    assert mask_array(result.mask).shape == size[::-1]
