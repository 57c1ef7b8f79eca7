"""The images that choose thresholds (`validation`) and the ones that are only scored (`test`)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from research.segmentation.compositing import paste_patch
from research.segmentation.photos import FOLDS, RESERVED_GROUPS, Photo, read_rgb
from research.segmentation.sources import Sources
from research.segmentation.wingless import WINGLESS_GENERATORS
from wingice import synth
from wingice.domain.assessment import ICE
from wingice.imaging.decode import Pixels
from wingice.imaging.files import list_images

type Split = Literal["validation", "test"]

_PASTED_WIDTH_SHARE = 0.3
_WINGLESS_SIZE = (960, 540)
_WINGLESS_COUNT = 100


def list_scored_photos(sources: Sources, fold: int) -> list[Photo]:
    return [photo for photo in sources.read_photos() if photo.kind != "neighbour" and photo.fold == fold]


def list_bare_images(sources: Sources, kind: str, split: Split) -> list[Path]:
    if split == "test":
        return list(list_images(sources.data_directory / kind / "test"))
    return [photo.path for photo in sources.read_bare_photos() if photo.kind == kind and photo.is_validation]


def paste_real_ice(rgb: Pixels, donor: Photo) -> Pixels:
    """Paste all of the donor's masked ice, in its own colours, on the centre of `rgb`."""
    height, width = rgb.shape[:2]
    centre = width / 2, height / 2
    return paste_patch(rgb, donor.rgb, donor.labels == ICE, centre, _PASTED_WIDTH_SHARE * width)[0]


def iter_pasted_images(sources: Sources, kind: str, split: Split, fold: int | None) -> Iterator[Pixels]:
    """Yield a fold's share of the bare images with its ice or, for None, all with the reserved groups' ice."""
    donors = [
        photo
        for photo in sources.read_photos()
        if photo.kind == "iced" and photo.mask_path
        if (photo.group in RESERVED_GROUPS if fold is None else photo.fold == fold)
    ]
    for index, path in enumerate(list_bare_images(sources, kind, split)[get_fold_slice(fold)]):
        yield paste_real_ice(read_rgb(path), donors[index % len(donors)])


def get_fold_slice(fold: int | None) -> slice:
    return slice(None) if fold is None else slice(fold, None, len(FOLDS))


def iter_wingless_images(sources: Sources, split: Split) -> Iterator[Pixels]:
    """Yield 100 images: the split's photographs, then rendered scenes, test cards, pavement and sky."""
    paths = sources.list_scenes(split)
    yield from map(read_rgb, paths)
    first_seed = 0 if split == "test" else _WINGLESS_COUNT
    for seed in range(first_seed, first_seed + _WINGLESS_COUNT - len(paths)):
        if seed % 2:
            yield synth.picture(seed, _WINGLESS_SIZE, view="no_wing").rgb
        else:
            generator = WINGLESS_GENERATORS[seed // 2 % len(WINGLESS_GENERATORS)]
            yield generator(_WINGLESS_SIZE, np.random.default_rng(seed))
