"""`wingice explain`: a Grad-CAM heat map over a photograph."""

import argparse
from pathlib import Path

from wingice.errors import InvalidInput
from wingice_cli import finetuning_options, options

_SIDE_PX = 1600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument(
        "--out", type=Path, metavar="FILE|DIR", help="default: PHOTO_gradcam.png in this directory"
    )
    options.add_model_flags(parser)


def run(args: argparse.Namespace) -> int:
    import cv2

    from wingice.imaging.encode import encode_png
    from wingice.imaging.files import read_image
    from wingice.imaging.window import decode_thumbnail
    from wingice.segmentation import analysis
    from wingice.segmentation.network import Network
    from wingice.segmentation.torch_models import load_model
    from wingice_training.gradcam import compute_grad_cam

    output_path = args.out or Path()
    if output_path.is_dir() or not output_path.suffix:
        output_path /= f"{args.photo.stem}_gradcam.png"
    if output_path.suffix.lower() != ".png" or output_path.resolve() == args.photo.resolve():
        raise InvalidInput(
            f"--out is {output_path}. Name a directory, or a .png file other than the photograph."
        )
    directory = finetuning_options.resolve_model_directory(args)
    network = Network(directory, encoder_dir=args.encoder_dir)
    preprocessed = analysis.preprocess_image(read_image(args.photo), None, network.manifest)
    result = analysis.analyse_image(network, preprocessed.image).result
    heat = compute_grad_cam(load_model(directory, args.encoder_dir), preprocessed.pixels)

    thumbnail = decode_thumbnail(preprocessed.image, _SIDE_PX)
    levels = cv2.resize(
        cv2.convertScaleAbs(heat, alpha=255), thumbnail.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    overlay = cv2.addWeighted(thumbnail, 0.55, colours, 0.45, 0)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(encode_png(overlay.astype("uint8")))
    print(
        f"{args.photo}: {result.verdict.replace('_', ' ')}. Warmer parts of {output_path} score more as ice."
    )
    return 0
