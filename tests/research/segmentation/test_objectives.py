import copy

import numpy as np
import pytest
import torch

from research.segmentation.adapter import AdapterObjective
from research.segmentation.augmentation import make_mirrored_pairs
from research.segmentation.calibration import Case, select_thresholds
from research.segmentation.distillation import DistillationObjective
from research.segmentation.losses import compute_verdict_loss
from research.segmentation.models import DINOV2, MANIFESTS, load_pretrained_encoder
from research.segmentation.study import Study
from research.segmentation.tile_calibration import select_offset
from tests.training.stripes import draw_stripes
from wingice.domain.assessment import BACKGROUND, ICE, WING
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, Thresholds
from wingice.segmentation.network import Network
from wingice.segmentation.torch_models import build_segmenter, load_model
from wingice.segmentation.torch_models.deeplab import PRESENCE_CHANNEL
from wingice_training.examples import Batch
from wingice_training.export import export_model
from wingice_training.loop import Schedule, fit


def sample_whole_image(rng):
    rgb, labels = (array.repeat(2, 0).repeat(2, 1) for array in draw_stripes(int(rng.integers(4, 30))))
    return Batch(torch.tensor(rgb)[None], torch.tensor(labels)[None], None)


def make_logits(*channel_values):
    return torch.tensor(channel_values)[None, :, None, None].repeat(1, 1, 200, 200)


def test_exported_adapter_reproduces_trained_encoder(tmp_path, monkeypatch):
    manifest = MANIFESTS["general"]
    objective = AdapterObjective(build_segmenter(manifest.architecture, DINOV2), load_pretrained_encoder())
    fit(objective, sample_whole_image, Schedule(3, 3e-2))
    export_model(objective.segmenter, manifest, tmp_path, objective.adapter.serialise())
    monkeypatch.setenv("WINGICE_CACHE_DIR", str(tmp_path / "cache"))
    pixels = sample_whole_image(np.random.default_rng(0)).pixels
    with torch.no_grad():
        trained, pretrained = objective.model.features(pixels), objective.pretrained(pixels)
        assert (trained - pretrained).std() > 0.05
        assert (load_model(tmp_path).features(pixels) - trained).std() < 0.005
        served = Network(tmp_path, precision="float32").run(pixels.numpy())
        np.testing.assert_allclose(served, objective.model(pixels), atol=0.02)


def test_distillation_updates_student_and_not_teacher():
    teacher = load_model(BUNDLED_MODELS_DIRECTORY / "general")
    student = build_segmenter(MANIFESTS["fast"].architecture)
    teacher_state, initial_weight = (
        copy.deepcopy(teacher.state_dict()),
        student.decoder.classify.weight.clone(),
    )
    objective = DistillationObjective(
        student, MANIFESTS["fast"].preprocessing, teacher.encoder, teacher.segmenter
    )
    fit(objective, sample_whole_image, Schedule(2))
    torch.testing.assert_close(teacher.state_dict(), teacher_state)
    assert not torch.equal(student.decoder.classify.weight, initial_weight)


def test_mirrored_pairs_keep_labels_on_their_pixels():
    torch.manual_seed(0)
    labels = torch.zeros(16, 96, 128, dtype=torch.uint8)
    labels[:, 20:60, 10:70] = ICE
    pixels, warped, _ = make_mirrored_pairs(
        Batch((40 + 80 * labels)[..., None].repeat(1, 1, 1, 3), labels, None)
    )
    assert torch.equal(warped[:16], warped[16:].flip(2))
    grey = pixels[:, ::2, ::2, 1]
    midpoint = (grey.amax((1, 2), keepdim=True) + grey.amin((1, 2), keepdim=True)) / 2
    assert ((grey > midpoint) == (warped == ICE)).float().mean((1, 2)).min() > 0.95


def test_verdict_loss_is_large_for_one_small_false_or_missed_patch():
    def compute_loss(predicted_px, labelled_px):
        labels, logits = (
            torch.full((1, 200, 200), WING, dtype=torch.uint8),
            make_logits(-20.0, 0, -20, -20, 20),
        )
        labels[0, 0, :labelled_px], logits[0, ICE, 0, :predicted_px] = ICE, 10
        return compute_verdict_loss(logits, labels)

    assert max(compute_loss(0, 0), compute_loss(12, 12)) < 0.01
    assert min(compute_loss(12, 0), compute_loss(0, 12)) > 1


def test_verdict_loss_penalises_presence_in_wingless_image():
    labels, logits = (
        torch.full((1, 200, 200), BACKGROUND, dtype=torch.uint8),
        make_logits(20.0, 0, -20, -20, -20),
    )
    assert compute_verdict_loss(logits, labels) < 0.01
    logits[:, PRESENCE_CHANNEL] = 5
    assert compute_verdict_loss(logits, labels) > 1


def test_select_thresholds_separates_ice_free_from_iced_and_wingless_from_aircraft():
    cases = [Case(0, "clean", peak, 5) for peak in (-9, -4, 1)] + [
        Case(0, "iced", peak, 3) for peak in (5, 6, 9)
    ]
    thresholds = select_thresholds([*cases, Case(0, "wingless", 9, -1)], Thresholds())
    assert 2 < thresholds.ice_peak < 4
    assert 0 < thresholds.min_presence_logit < 2
    assert thresholds.min_presence_logit - thresholds.iced_presence_allowance == -0.75


@pytest.mark.parametrize(
    ("peaks", "expected_offset"),
    [([9, 4.1, *[-4] * 38], 5.25), ([9, 4, *[-4] * 38], 5.25), ([4.1, -4], 5.25), ([-4] * 40, 2.5)],
)
def test_select_offset_allows_one_false_alarm_in_forty_and_has_a_floor(peaks, expected_offset):
    assert select_offset(peaks, ice_peak=-1) == expected_offset


def test_study_row_matches_size_and_cost_of_papers_final_network():
    row = Study((96, 64), run_count=5, steps=2, timed_side_px=128).score_row("+ pretraining")
    assert set(row) == {"accuracy", "iou", "precision", "recall", "dice", "parameters_m", "gmac", "time_ms"}
    assert row["parameters_m"] == pytest.approx(1.70, abs=0.02)
    assert row["gmac"] == pytest.approx(11.9 * (128 / 512) ** 2, abs=0.1)
