"""The types that label readers return, and the lookup of the image that a label names."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from wingice.errors import InvalidInput, WingiceError
from wingice.imaging.encode import Mask

Size = tuple[int, int]  # width and height


class Shape(NamedTuple):
    name: str
    mask: Mask
    default_class: int | None = None  # used if the name is only a number or a colour


@dataclass(frozen=True)
class LabelEntry:
    """One image's labels. They are rasterised on demand, so a large data set takes little memory."""

    source: Path  # the label file
    image_path: Path
    size: Size | None  # of the canvas, if the file declares it
    iter_shapes: Callable[[Size], Iterable[Shape]]  # in drawing order
    is_resizable: bool = False  # coordinates are fractions of the upright image, multiplied by `size`
    read_embedded_image: Callable[[], bytes] | None = None  # if the label file contains the image


@dataclass
class DatasetFiles:
    """The files that a reader may use."""

    root: Path
    files: list[Path]  # candidates for label files
    image_paths: list[Path]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._glob: Callable[[Path, str], list[Path]] = functools.cache(
            lambda directory, name: sorted(directory.glob(name))
        )
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.image_paths:
            self._by_stem[path.stem.casefold()].append(path)

    def filter_by_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def has_image(self, stem: str) -> bool:
        return stem.casefold() in self._by_stem

    def find_image(self, name: str, label: Path) -> Path:
        """Return the image whose path best matches the end of `name`, preferring the one nearest to `label`."""
        requested = PureWindowsPath(name.casefold())  # accepts either kind of slash
        candidates = self._by_stem.get(requested.name) or self._by_stem.get(requested.stem, [])
        candidates = [path for path in candidates if path != label]
        if not candidates:
            raise InvalidInput(
                f"{label} labels {requested.name}, which is not among the images. Pass their directory as --images."
            )

        def score_candidate(path: Path) -> tuple[int, ...]:
            parts = tuple(part.casefold() for part in path.parts)
            return (
                _count_common_prefix(parts[-2::-1], requested.parts[-2::-1]),
                _count_common_prefix(path.parent.parts, label.parent.parts),
                len({*parts[:-1]} & {part.casefold() for part in label.parent.parts}),
                sum(
                    part in label.stem.casefold() for part in parts[-2:-1]
                ),  # train/ for instances_train.json
                path.name.casefold() == requested.name,
            )

        best, *rest = sorted(candidates, key=score_candidate, reverse=True)
        if rest and score_candidate(rest[0]) == score_candidate(best):
            raise InvalidInput(f"{label} labels {requested.name}, which could be {best} or {rest[0]}.")
        return best

    def find_nearest(self, label: Path, *names: str) -> Path | None:
        """Return the nearest file that matches one of `names`, from `label`'s directory up to `root`."""
        for directory in label.parents:
            if match := next((each for name in names for each in self._glob(directory, name)), None):
                return match
            if directory == self.root:
                break
        return None


def _count_common_prefix(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return next(
        (index for index, pair in enumerate(zip(first, second, strict=False)) if len(set(pair)) > 1),
        min(len(first), len(second)),
    )


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def make_box_error(name: str) -> InvalidInput:
    return InvalidInput(
        f"{name!r} has only a bounding box, which does not outline the ice. Export polygons or masks."
    )


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert any exception into an InvalidInput that names `path`."""
    try:
        yield
    except WingiceError as error:
        raise error if str(path) in str(error) else type(error)(f"{path}: {error}") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except KeyError as error:
        raise InvalidInput(f"{path} lacks {error}.") from None
    except MemoryError:
        raise
    except Exception as error:  # five parsers, each with its own exception types
        raise InvalidInput(f"{path} cannot be read: {str(error).strip().rstrip('.')}.") from None
