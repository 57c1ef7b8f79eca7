import numpy as np
import pytest
import torch

from tests.training.stripes import SMALL_MANIFEST, draw_stripes
from wingice.domain.assessment import ICE, UNLABELLED, WING
from wingice.segmentation.network import Network
from wingice.segmentation.torch_models import build_segmenter
from wingice_training.examples import CropSampler, ExampleWriter
from wingice_training.export import export_model
from wingice_training.labels import AIRFRAME, NOT_ICE, WING_OR_ICE
from wingice_training.loop import Schedule, SupervisedObjective, fit
from wingice_training.losses import compute_segmentation_loss
from wingice_training.metrics import ConfusionCounts
from wingice_training.views import reframe_view


@pytest.fixture
def example_paths(tmp_path):
    writer, paths = (
        ExampleWriter(SMALL_MANIFEST),
        [tmp_path / f"{row}.safetensors" for row in range(4, 32, 4)],
    )
    for path in paths:
        writer.write(path, *draw_stripes(int(path.stem)))
    return paths


def create_objective():
    torch.manual_seed(0)
    return SupervisedObjective(build_segmenter(SMALL_MANIFEST.architecture))


def test_exported_model_segments_what_fit_trained_it_on(example_paths, tmp_path):
    objective = create_objective()
    fit(objective, CropSampler(example_paths, 16, batch_size=4, cell_count=3), Schedule(50, 5e-3))
    export_model(objective.segmenter, SMALL_MANIFEST, tmp_path / "model")
    rgb, labels = draw_stripes(20)
    classes = Network(tmp_path / "model").run(rgb[None])[0].argmax(0)
    assert ConfusionCounts.from_mask(classes == ICE, labels[::2, ::2], ICE).iou > 0.8


def test_fit_resumes_from_checkpoint_to_weights_of_uninterrupted_run(example_paths, tmp_path):
    sampler = CropSampler(example_paths, 16, batch_size=2, cell_count=2)
    schedule = Schedule(5, checkpoint_interval=2)
    fit(uninterrupted := create_objective(), sampler, schedule)

    def interrupt_at_step_3(step):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(create_objective(), sampler, schedule, tmp_path / "checkpoint", after_step=interrupt_at_step_3)
    steps = []
    fit(resumed := create_objective(), sampler, schedule, tmp_path / "checkpoint", after_step=steps.append)
    assert steps == [3, 4, 5]
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict())


@pytest.mark.parametrize("cell_count", [2, 5])
def test_crop_sampler_aligns_labels_and_pads_with_unlabelled(example_paths, cell_count):
    batch = CropSampler(example_paths, 16, batch_size=16, cell_count=cell_count)(np.random.default_rng(0))
    is_labelled = batch.labels != UNLABELLED
    assert torch.equal(batch.pixels[:, ::2, ::2, 0][is_labelled], batch.labels[is_labelled] * 120)
    assert is_labelled.float().mean() == pytest.approx(min(12 / cell_count**2, 1))


@pytest.mark.parametrize("seed", range(8))
def test_reframe_view_moves_labels_with_pixels(seed):
    labels = np.kron(np.random.default_rng(seed).integers(0, 3, (4, 6)), np.ones((50, 50))).astype(np.uint8)
    rgb, warped = reframe_view(np.dstack([labels * 100] * 3), labels, 60_000, np.random.default_rng(seed))
    assert (np.rint(rgb[..., 0] / 100) == warped).mean() > 0.98


@pytest.mark.parametrize(
    ("label", "allowed_classes"),
    [
        (WING, {1}),
        (ICE, {2}),
        (NOT_ICE, {0, 1}),
        (AIRFRAME, {0, 1}),
        (WING_OR_ICE, {1, 2}),
        (UNLABELLED, {0, 1, 2}),
    ],
)
def test_segmentation_loss_penalises_only_classes_that_label_excludes(label, allowed_classes):
    labels = torch.full((1, 4, 4), label, dtype=torch.uint8)
    logits = [30 * row[None, :, None, None].expand(1, 3, 4, 4) for row in torch.eye(3)]
    losses = [compute_segmentation_loss(each, labels) for each in logits]
    assert {index for index, loss in enumerate(losses) if loss < 1e-3} == allowed_classes


def test_paper_metrics_match_worked_case():
    labels = np.array([[2, 2, 2, 1, 0, 3, 1, 1, 255, 4]], np.uint8)
    predicted = np.array([[1, 1, 0, 1, 0, 1, 0, 0, 1, 1]], np.bool_)
    assert ConfusionCounts.from_mask(predicted, labels, ICE).compute_paper_metrics() == pytest.approx(
        {"accuracy": 5 / 8, "iou": 2 / 5, "precision": 2 / 4, "recall": 2 / 3, "dice": 4 / 7}
    )
