"""Selection of model directories: the bundled ones and the user's own."""

from collections.abc import Sequence
from pathlib import Path

from wingice.domain.models import ModelInfo
from wingice.errors import SetupError
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, Manifest, SegmentationManifest

_BUNDLED_NAMES = ("general", "fast")


def find_segmentation_directories(
    model_dirs: Sequence[Path] = (), only: Sequence[str] = ()
) -> dict[str, Path]:
    """Return directories by model name for one caller's own images: the first of `model_dirs` is the default.

    The default comes first. A user's model replaces a bundled one of the same name. `only` selects and orders.
    """
    directories = _find_user_directories(model_dirs, "segmentation")
    directories |= {
        name: BUNDLED_MODELS_DIRECTORY / name for name in _BUNDLED_NAMES if name not in directories
    }
    for name in only:
        if name not in directories:
            raise SetupError(f"There is no model named {name!r}. Choose from: {', '.join(directories)}.")
    return {name: directories[name] for name in only or directories}


def find_served_directories(model_dirs: Sequence[Path] = (), only: Sequence[str] = ()) -> dict[str, Path]:
    """Return directories by model name for a server, the default first.

    A server receives images from any view, so a single-view model is the default only if `only` starts with it.
    """
    directories = find_segmentation_directories(model_dirs, only)
    if only:
        return directories
    single_view = [
        name
        for name, directory in directories.items()
        if directory in model_dirs and SegmentationManifest.read(directory).is_single_view
    ]
    if "general" in single_view:
        raise SetupError(
            f"{directories['general']} is fitted to one view and would replace the default model, `general`. "
            "Change `name` in its manifest.json, or confirm with --models=general."
        )
    return dict(sorted(directories.items(), key=lambda item: item[0] in single_view))


def find_severity_directory(model_dirs: Sequence[Path] = ()) -> Path:
    directories = list(_find_user_directories(model_dirs, "severity").values())
    if len(directories) > 1:
        raise SetupError(f"{directories[0]} and {directories[1]} are both severity models. Pass only one.")
    return directories[0] if directories else BUNDLED_MODELS_DIRECTORY / "severity"


def build_model_info(manifest: Manifest, default: bool = True) -> ModelInfo:
    fields = manifest.model_dump(include={"name", "kind", "data", "metrics"})
    return ModelInfo(hash=manifest.hash, default=default, **fields)


def _find_user_directories(model_dirs: Sequence[Path], kind: str) -> dict[str, Path]:
    directories: dict[str, Path] = {}
    for directory in model_dirs:
        manifest = Manifest.read(directory)
        if manifest.kind == kind and directories.setdefault(manifest.name, directory) != directory:
            raise SetupError(
                f"{directories[manifest.name]} and {directory} both hold a model named {manifest.name!r}."
            )
    return directories
