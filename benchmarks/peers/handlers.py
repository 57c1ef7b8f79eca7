"""The peers' request handlers."""

import base64
import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.window import Scores, Window
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY

type Handler = Callable[[bytes], dict[str, object]]


def create_paper_handler(device: str = "cpu") -> Handler:
    """The paper's network at 512x512 in eager torch. Its weights are random, which does not affect its speed."""
    import torch

    from wingice.segmentation import torch_models

    torch.set_num_threads(1)
    network = torch_models.build_segmenter(torch_models.PAPER_ARCHITECTURE).eval().to(device)

    def run_network(pixels: Pixels) -> Scores:
        with torch.inference_mode():
            logits: Scores = network(torch.from_numpy(pixels).to(device)).cpu().numpy()
        return logits

    return _create_pillow_handler(run_network, lambda width, height: (512, 512))


def create_fast_handler(style: str) -> Handler:
    """The `fast` network, with the steps that the servers' guides show (`guide`) or with wingice's (`ours`)."""
    import cv2

    from wingice.segmentation.analysis import analyse_image
    from wingice.segmentation.network import Network

    cv2.setNumThreads(0)
    network = Network(BUNDLED_MODELS_DIRECTORY / "fast")
    if style == "ours":
        return lambda image: analyse_image(network, image).encode().model_dump()
    settings = network.manifest.preprocessing
    return _create_pillow_handler(
        network.run,
        lambda width, height: Window.from_region(width, height).compute_input_size(
            settings.pixels, settings.multiple
        ),
    )


def _create_pillow_handler(
    run_network: Callable[[Pixels], Scores], get_input_size: Callable[[int, int], tuple[int, int]]
) -> Handler:
    """Pillow decodes, resizes, upsamples and encodes, as in the servers' examples."""

    def handle_image(data: bytes) -> dict[str, object]:
        image = Image.open(io.BytesIO(data)).convert("RGB")
        pixels = np.array(image.resize(get_input_size(*image.size), Image.Resampling.BILINEAR))
        ice = run_network(pixels[None])[0, :3].argmax(axis=0) == ICE
        file = io.BytesIO()
        Image.fromarray(ice).resize(image.size, Image.Resampling.NEAREST).save(file, "PNG")
        return {"coverage": float(ice.mean()), "mask": base64.b64encode(file.getvalue()).decode()}

    return handle_image
