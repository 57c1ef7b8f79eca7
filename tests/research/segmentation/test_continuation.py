import numpy as np
import torch

from research.segmentation.continuation import FrozenStatistics, load_base_objective
from research.segmentation.models import MANIFESTS
from research.segmentation.presence import PresenceObjective
from research.segmentation.recipe import export_objective, interpolate_states
from tests.training.stripes import draw_stripes
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.segmentation.torch_models import load_model
from wingice.segmentation.torch_models.deeplab import PRESENCE_CHANNEL
from wingice_training.examples import Batch
from wingice_training.loop import Schedule, fit


def sample_stripes(rng):
    rgb, labels = (array.repeat(2, 0).repeat(2, 1) for array in draw_stripes(int(rng.integers(4, 30))))
    return Batch(torch.tensor(rgb)[None], torch.tensor(labels)[None], None)


def test_continued_model_starts_as_its_base_and_exports_its_training(tmp_path):
    base_directory = BUNDLED_MODELS_DIRECTORY / "general"
    objective, base = load_base_objective(base_directory), load_model(base_directory)
    model, pixels = objective.model, sample_stripes(np.random.default_rng(0)).pixels
    with torch.no_grad():
        initial = model.eval()(pixels)
        torch.testing.assert_close(initial, base(pixels), atol=1e-2, rtol=0)
    fit(FrozenStatistics(objective), sample_stripes, Schedule(3, 1e-3))
    torch.testing.assert_close(dict(model.segmenter.named_buffers()), dict(base.segmenter.named_buffers()))
    export_objective(objective, MANIFESTS["general"], tmp_path)
    with torch.no_grad():
        trained = model(pixels)
        assert (trained - initial).abs().max() > 0.5
        torch.testing.assert_close(load_model(tmp_path)(pixels), trained, atol=0.1, rtol=0)


def test_presence_objective_lowers_the_presence_of_wingless_images_and_changes_no_other_logit():
    model = load_model(BUNDLED_MODELS_DIRECTORY / "fast")
    pixels, labels, _ = sample_stripes(np.random.default_rng(0))
    objective = PresenceObjective(model.segmenter, MANIFESTS["general"].preprocessing)
    initial = model(pixels).detach()
    fit(
        FrozenStatistics(objective),
        lambda _: Batch(pixels, torch.zeros_like(labels), None),
        Schedule(5, 1e-2),
    )
    trained = model(pixels).detach()
    torch.testing.assert_close(trained[:, :PRESENCE_CHANNEL], initial[:, :PRESENCE_CHANNEL])
    assert trained[0, PRESENCE_CHANNEL, 0, 0] < initial[0, PRESENCE_CHANNEL, 0, 0] - 1


def test_interpolate_states_moves_weights_towards_the_trained_mean_and_keeps_counters():
    initial, *trained = (
        {"weight": torch.tensor(float(value)), "count": torch.tensor(value)} for value in (100, 10, 30)
    )
    state = interpolate_states(initial, trained, 0.75)
    assert {key: value.item() for key, value in state.items()} == {"weight": 40, "count": 100}
