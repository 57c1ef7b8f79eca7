"""Grad-CAM (Selvaraju et al., 2017) for the ice class, taken at the pyramid's output."""

import torch

from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Scores
from wingice.segmentation.torch_models import Model

_MIN_EXPLAINED_SHARE = 0.002


def compute_grad_cam(model: Model, pixels: Pixels) -> Scores:
    """Return each cell's contribution to the ice score, from 0 to 1, on the deepest grid.

    The score explained is ice's margin over the other classes, where it is positive or else highest.
    The map is scaled by the probability of ice there, so the map of an ice-free image stays near 0.
    """
    batch = torch.tensor(pixels)[None]
    outputs = model.segmenter.compute_outputs(batch, model.features(batch))
    margin = (outputs.logits[0, ICE] - outputs.logits[0, :ICE].logsumexp(0)).flatten()
    pixel_count = max(int((margin > 0).sum()), round(_MIN_EXPLAINED_SHARE * len(margin)), 1)
    score = margin.topk(pixel_count).values.mean()
    (gradient,) = torch.autograd.grad(score, outputs.context)
    heat = (gradient.mean((2, 3), keepdim=True) * outputs.context).sum(1)[0].relu()
    scaled: Scores = (heat / (heat.max() + 1e-12) * score.sigmoid()).detach().numpy()
    return scaled
