"""The handler's computation without Java. The GPU's tensor code also runs here on the CPU device."""

import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import yaml

from tests.images import compute_iou, decode_rgb, encode_image, encode_with_orientation
from tests.servers import run_wingice
from wingice.errors import InvalidImage, SetupError, Unavailable, WingiceError
from wingice.imaging.encode import mask_array
from wingice.imaging.window import resize_image
from wingice.pipeline.protocols import SegmentJob
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, SegmentationManifest
from wingice.segmentation import torch_models
from wingice.segmentation.analysis import analyse_image, preprocess_image
from wingice.segmentation.batch import BatchSegmenter
from wingice.segmentation.batching import Batcher
from wingice.segmentation.device import DeviceNetwork, select_assigned_gpu
from wingice.segmentation.network import Network

FAST = BUNDLED_MODELS_DIRECTORY / "fast"
TRIANGLE = [(0.1, 0.1), (0.9, 0.2), (0.4, 0.9)]


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU is available")
    return torch.device(request.param)


def test_device_batch_matches_onnx_runtime_for_each_job_and_isolates_errors(device, iced, ice_free):
    odd_width = encode_image(resize_image(decode_rgb(iced), (963, 541)), "JPEG")
    rotated = encode_with_orientation(decode_rgb(iced), 6, "JPEG")
    jobs = [SegmentJob(image, "fast") for image in (iced, odd_width, ice_free, rotated)]
    jobs.append(SegmentJob(iced, "fast", TRIANGLE))
    middle = len(iced) // 2
    damaged, unknown, *outcomes = BatchSegmenter([FAST], device=device).segment_jobs(
        [SegmentJob(iced[:middle] + iced[middle + 5000 :], "fast"), SegmentJob(iced, "other"), *jobs]
    )
    assert isinstance(damaged, InvalidImage) and isinstance(unknown, Unavailable)
    assert outcomes[0].value.verdict == "ice_detected"
    for actual, expected in zip(outcomes, BatchSegmenter([FAST]).segment_jobs(jobs), strict=True):
        assert actual.value.verdict == expected.value.verdict
        assert actual.value.coverage == pytest.approx(expected.value.coverage, rel=0.02)
        if expected.value.coverage:
            assert compute_iou(mask_array(actual.value.mask), mask_array(expected.value.mask)) >= 0.98


def test_half_precision_encoder_matches_float32_mask(device, iced):
    general = BUNDLED_MODELS_DIRECTORY / "general"
    expected = analyse_image(Network(general, precision="float32"), iced).get_ice_mask()
    assert compute_iou(analyse_image(DeviceNetwork(general, device), iced).get_ice_mask(), expected) >= 0.98


def test_padded_batch_does_not_return_rows_of_the_previous_batch(device, iced, ice_free):
    network = DeviceNetwork(FAST, device)
    with_ice, without_ice = (
        preprocess_image(image, None, network.manifest).make_network_input(network.manifest.thresholds)
        for image in (iced, ice_free)
    )
    expected = [result.ice_peak for result in network.score_images([with_ice] * 5 + [without_ice])][-2:]
    actual = [result.ice_peak for result in network.score_images([without_ice] * 4 + [with_ice])][-2:]
    assert actual == pytest.approx(expected[::-1], abs=0.05)
    assert expected[0] > expected[1] + 1


def test_overflow_is_an_error_and_never_no_ice_seen(device, iced, monkeypatch):
    model = torch_models.load_model(FAST)
    next(model.parameters()).data *= torch.inf
    monkeypatch.setattr(torch_models, "load_model", lambda *_: model)
    (outcome,) = BatchSegmenter([FAST], device=device).segment_jobs([SegmentJob(iced, "fast")])
    assert isinstance(outcome, WingiceError) and "not finite" in str(outcome)


def test_batcher_groups_queued_items_by_key_and_survives_a_failed_batch():
    batches, is_started, is_released = [], threading.Event(), threading.Event()

    def launch(items):
        batches.append(list(items))
        is_started.set()
        is_released.wait()
        return lambda: [10 // item for item in items]

    batcher = Batcher(max_batch_size=3)
    with ThreadPoolExecutor(2) as pool:
        failing = pool.submit(batcher.run_items, launch, "a", [0])
        is_started.wait()
        queued = pool.submit(batcher.run_items, launch, "b", [1, 2, 5, 10])
        is_released.set()
        assert queued.result() == [10, 5, 2, 1]
        assert isinstance(failing.exception(), ZeroDivisionError)
    assert batches == [[0], [1, 2, 5], [10]]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_gpu_service_fails_at_startup_when_no_gpu_exists():
    process = run_wingice("service", "segmentation", "--device=gpu")
    assert process.returncode == 2 and "requires CUDA" in process.stderr
    with pytest.raises(SetupError, match="requires CUDA"):  # an archive loaded by another TorchServe
        select_assigned_gpu(None)


def test_archives_list_a_users_model_first_and_batch_only_on_a_gpu(tmp_path):
    directory = shutil.copytree(FAST, tmp_path / "user")
    SegmentationManifest.read(directory).model_copy(update={"name": "stand 7"}).write(directory)
    assert run_wingice("service", "archives", "--out", tmp_path, "--model-dir", directory).returncode == 0
    for device, batch_size in (("gpu", 32), ("cpu", 1)):
        with zipfile.ZipFile(tmp_path / f"segmentation-{device}.mar") as archive:
            config = yaml.safe_load(archive.read("model-config.yaml"))
            paths = [f"{name}/manifest.json" for name in config["handler"]["directories"]]
            assert [yaml.safe_load(archive.read(path))["name"] for path in paths] == [
                "stand 7",
                "general",
                "fast",
            ]
        assert (config["deviceType"], config["batchSize"]) == (device, batch_size)
