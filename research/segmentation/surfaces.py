"""Model-labelled masks of the aircraft in the skin and aircraft photographs, which come without any.

A linear classifier on frozen DINOv2 tokens is fitted to noisy labels: all of a skin photograph is aircraft, and
so is the part of a whole-aircraft photograph that differs most from its border.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from research.segmentation.photos import BarePhoto, read_rgb
from wingice.domain.assessment import BACKGROUND, WING
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Window, resize_image
from wingice.runtime import write_atomically
from wingice.segmentation.encoder import WIDTH
from wingice.segmentation.torch_models.vit import Dinov2
from wingice_training.labels import AIRFRAME, NOT_ICE

_TOKEN_COUNTS = {"skin": 14 * 14, "aircraft": 36 * 24, "scene": 12 * 8}
_SURFACE_LOGIT, _BACKGROUND_LOGIT = 2.7, -3.0  # between them, a pixel is labelled only as not ice


def _encode_image(encoder: Dinov2, path: Path, token_count: int) -> Tensor:
    rgb, cell_px = read_rgb(path), encoder.cell_px
    size = Window.from_region(*rgb.shape[1::-1]).compute_input_size(token_count * cell_px**2, cell_px)
    with torch.no_grad():
        tokens: Tensor = encoder(torch.tensor(resize_image(rgb, size), device=encoder.positions.device)[None])
    return tokens[0, ..., -WIDTH:].cpu()


def _fit_classifier(positives: Tensor, negatives: Tensor) -> torch.nn.Linear:
    classifier = torch.nn.Linear(positives.shape[1], 1)
    optimiser = torch.optim.LBFGS(classifier.parameters(), max_iter=40, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimiser.zero_grad()
        loss = F.softplus(-classifier(positives)).mean() + F.softplus(classifier(negatives)).mean()
        loss = loss + 0.02 * classifier.weight.square().sum()
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimiser.step(compute_loss)  # type: ignore[no-untyped-call]
    return classifier.requires_grad_(False)


def _seed_aircraft_tokens(grid: Tensor) -> tuple[Tensor, Tensor]:
    """Return the tokens that are least like the image's border, and those that are most like it."""
    border = torch.cat([grid[0], grid[-1], grid[:, 0], grid[:, -1]])
    tokens = grid.flatten(0, 1)
    order = (tokens @ border.T).topk(5).values.mean(1).argsort()
    return tokens[order[: len(order) // 12]], tokens[order[len(order) // 3 :: 3]]


def _draw_labels(logits: Tensor, rgb: Pixels, surface_label: int) -> Pixels:
    """Upsample the token logits with a guided filter (He et al., 2010), which moves edges to the image's."""
    scores = cv2.resize(logits.clamp(-6, 6).numpy(), rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    guide = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    kernel = (2 * rgb.shape[1] // logits.shape[1] | 1,) * 2
    guide_mean, score_mean = cv2.blur(guide, kernel), cv2.blur(scores, kernel)
    covariance = cv2.blur(guide * scores, kernel) - guide_mean * score_mean
    gain = covariance / (cv2.blur(guide * guide, kernel) - guide_mean**2 + 1e-3)
    scores = cv2.blur(gain, kernel) * guide + cv2.blur(score_mean - gain * guide_mean, kernel)
    conditions = [scores > _SURFACE_LOGIT, scores < _BACKGROUND_LOGIT]
    return np.select(conditions, [surface_label, BACKGROUND], NOT_ICE).astype(np.uint8)


def write_surface_masks(photos: Sequence[BarePhoto], scene_paths: Sequence[Path], encoder: Dinov2) -> None:
    torch.manual_seed(0)
    grids = {photo.path: _encode_image(encoder, photo.path, _TOKEN_COUNTS[photo.kind]) for photo in photos}
    seeds = [_seed_aircraft_tokens(grids[photo.path]) for photo in photos if photo.kind == "aircraft"]
    airframe, background = (torch.cat(tokens) for tokens in zip(*seeds, strict=True))
    skin = torch.cat([grids[photo.path].flatten(0, 1)[::3] for photo in photos if photo.kind == "skin"])
    scenes = torch.cat(
        [_encode_image(encoder, path, _TOKEN_COUNTS["scene"]).flatten(0, 1) for path in scene_paths]
    )
    classifiers = {
        "aircraft": (_fit_classifier(airframe, background), AIRFRAME),
        "skin": (_fit_classifier(skin, torch.cat([scenes, background])), WING),
    }
    for photo in photos:
        classifier, surface_label = classifiers[photo.kind]
        labels = _draw_labels(classifier(grids[photo.path])[..., 0], photo.rgb, surface_label)
        photo.mask_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(photo.mask_path, cv2.imencode(".png", labels)[1].tobytes())
