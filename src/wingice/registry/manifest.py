"""Model directories: weights with a `manifest.json` that gives their settings, hashes and provenance."""

import hashlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

import wingice_models
from wingice.errors import SetupError

BUNDLED_MODELS_DIRECTORY = Path(wingice_models.__file__).parent
MANIFEST_FILE = "manifest.json"
ADAPTER_FILE = "adapter.safetensors"  # low-rank updates to the encoder's weights

_UNHASHED_FIELDS = {"data", "command", "seed", "metrics", "licence"}
_SINGLE_VIEW_COMMANDS = ("wingice adapt", "wingice train")
_PINNED_REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}

type Precision = Literal["int8", "float32"]


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _make_optional_field(default: Any) -> Any:
    """Return a field that is omitted at its default, so that manifests without it keep their hash."""
    return Field(default, exclude_if=lambda value: value == default)


class Manifest(BaseModel):
    """The fields common to all kinds of model."""

    format_version: int = 1
    kind: str
    name: str
    files: dict[str, str]  # file name: SHA-256
    data: list[str]
    command: str
    seed: int
    metrics: dict[str, Any] = {}
    licence: str = "Apache-2.0"

    @property
    def hash(self) -> str:
        """Changes with the weights and with every setting that can change a result."""
        return hashlib.sha256(self.model_dump_json(exclude=_UNHASHED_FIELDS).encode()).hexdigest()[:16]

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Return the manifest of `directory`, after verifying each file's hash."""
        try:
            manifest = cls.model_validate_json((directory / MANIFEST_FILE).read_bytes())
            for name, digest in manifest.files.items():
                if Path(name).name != name or compute_sha256(directory / name) != digest:
                    raise SetupError(f"{directory / name} does not match the hash in its manifest.")
        except OSError as error:
            raise SetupError(
                f"{directory} is not a model directory: {error.filename}: {error.strerror}."
            ) from None
        except ValidationError as error:
            first_error = error.errors()[0]
            field = ".".join(map(str, first_error["loc"]))
            raise SetupError(
                f"{directory / MANIFEST_FILE} cannot be used: {field}: {first_error['msg']}."
            ) from None
        return manifest

    def write(self, directory: Path) -> None:
        (directory / MANIFEST_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


class Preprocessing(BaseModel):
    """The network takes uint8 RGB in the image's aspect ratio, and normalises it internally."""

    pixels: int  # area to which an image is resized
    multiple: int  # each side is a multiple of this


class Thresholds(BaseModel):
    """Parameters of the verdict rules. Shares are fractions of the analysed area."""

    ice_bias: float = 0.0  # added to the ice logit when the mask is drawn
    peak_share: float = Field(
        0.0005, gt=0, le=1
    )  # the peak is the mean ice margin, in logits, over this share
    ice_peak: float = 1.0  # minimum peak for ice_detected
    plain_ice_peak: float = 6.0  # minimum peak for ice_detected in an image of poor quality
    peak_spread: float = Field(3.0, gt=0)  # the odds of a verdict grow by e per this distance from ice_peak
    sure_wing_logit: float = 2.0  # minimum margin over the background for wing to count towards the next two
    no_wing_share: float = 0.001
    min_wing_share: float = 0.004
    min_presence_logit: float | None = _make_optional_field(None)  # below this, the image shows no aircraft
    # Subtracted from min_presence_logit if the peak shows ice, which hides the features of an aircraft.
    iced_presence_allowance: float = _make_optional_field(0.0)


class Rescoring(BaseModel, frozen=True):
    """Parameters of `wingice.segmentation.rescoring`, for a first peak within these margins of `ice_peak`."""

    zoom: float = Field(gt=1, le=2)  # of the resolution, relative to the first pass's
    margin_below: float = Field(ge=0)
    margin_above: float = Field(ge=0)


class Refinement(BaseModel, frozen=True):
    """Parameters of the second pass, which `wingice.segmentation.refinement` implements."""

    scale: float = Field(
        0.4, gt=0, le=1
    )  # target for tiles of a large image, in input pixels per image pixel
    max_tiles: int = Field(4, ge=0, le=16)
    uncertain_margin: float = Field(1.5, ge=0)  # without `rescoring`, this far below ice_peak gets a tile
    ice_peak_offset: float = 7.5  # added to ice_peak for a covering tile; below that, it only proposes a spot
    max_detail_tiles: int = Field(6, ge=0, le=16)  # small tiles on proposed, rough or newly changed spots
    detail_ice_peak_offset: float = 5.5  # added to ice_peak for a detail tile


class Encoder(BaseModel):
    """Pretrained weights that the wheel does not contain, and how the network reads them."""

    repository: str
    file: str
    sha256: str
    taps: tuple[int, ...] = (4, 7, 10, 12)  # blocks whose tokens the decoder takes, counted from 1
    cell_px: int = 24  # side of the square of input pixels that becomes one token
    revision: str | None = _make_optional_field(None)  # commit in `repository`

    def get_revision(self) -> str:
        return self.revision or _PINNED_REVISIONS.get(self.repository, "main")


class Architecture(BaseModel):
    """A member of the DeepLabV3+ family, which `wingice.segmentation.torch_models` builds."""

    backbone: Literal["dinov2", "mobilenet_small", "mobilenet_large", "xception", "unet"]
    decoder: Literal["paper", "slim", "unfolding"] = "slim"
    ghost: bool = True
    pyramid_width: int = 64
    dilations: tuple[int, ...] = (1, 2, 4)
    presence_head: bool = _make_optional_field(False)


class SegmentationManifest(Manifest):
    format_version: Literal[1] = 1
    kind: Literal["segmentation"] = "segmentation"
    preprocessing: Preprocessing
    thresholds: Thresholds = Thresholds()
    architecture: Architecture
    encoder: Encoder | None = None
    precision: Precision = "float32"  # of the encoder's matrix products
    rescoring: Rescoring | None = _make_optional_field(None)
    refinement: Refinement = _make_optional_field(Refinement())
    scope: Literal["any_view", "single_view"] | None = _make_optional_field(None)

    @property
    def is_single_view(self) -> bool:
        """Whether the model was fitted to one camera's view. Without `scope`, `command` decides."""
        return self.scope == "single_view" if self.scope else self.command.startswith(_SINGLE_VIEW_COMMANDS)

    def get_refinement(self) -> Refinement:
        """A single-view model without `scope` was calibrated without tiles, so it gets no second pass."""
        return (
            Refinement(max_tiles=0, max_detail_tiles=0)
            if self.scope is None and self.is_single_view
            else self.refinement
        )

    def get_adapter_path(self, directory: Path) -> Path | None:
        return directory / ADAPTER_FILE if ADAPTER_FILE in self.files else None
