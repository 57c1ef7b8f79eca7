from types import SimpleNamespace

import numpy as np
import torch

from research.segmentation.mining import CROP_SIDE_PX, HardExampleSampler
from research.segmentation.models import MANIFESTS
from wingice.domain.assessment import ICE, WING
from wingice_training.examples import Batch

WHITE = 255


def score_white_as_ice(pixels):
    logits = np.zeros((1, 5, *pixels[0, ::2, ::2, 0].shape), np.float32)
    logits[0] += np.array([-20, 0, -20, -20, 20])[:, None, None]
    logits[0, ICE][pixels[0, ::2, ::2, 0] == WHITE] = 20
    return logits


def sample_batches(pixels, labels):
    network = SimpleNamespace(manifest=MANIFESTS["fast"], run=score_white_as_ice)
    sample_batch = HardExampleSampler(lambda _: Batch(pixels, labels, None), network, batch_size=2)
    return [sample_batch(np.random.default_rng(seed)) for seed in range(20)]


def make_bare_images(count):
    return torch.zeros(count, 448, 768, 3, dtype=torch.uint8), torch.full((count, 448, 768), WING).byte()


def test_sampler_prefers_an_image_with_a_false_peak_and_crops_around_it():
    pixels, labels = make_bare_images(10)
    pixels[4, 20:40, 720:740] = WHITE
    # Uniform sampling would put this image in a fifth of the batches, and most crops would miss the patch.
    assert sum(WHITE in batch.pixels for batch in sample_batches(pixels, labels)) >= 12


def test_sampler_keeps_labels_on_their_pixels_in_crops_and_whole_images():
    pixels, labels = make_bare_images(4)
    pixels[:, 60:200, 500:700], labels[:, 60:200, 500:700] = WHITE, ICE
    batches = sample_batches(pixels, labels)
    assert {batch.labels.shape for batch in batches} == {(2, CROP_SIDE_PX, CROP_SIDE_PX), (1, 448, 768)}
    assert all(torch.equal(batch.pixels[..., 0] == WHITE, batch.labels == ICE) for batch in batches)
    assert all(ICE in batch.labels for batch in batches)
