"""Where the inputs of the recipe are."""

from dataclasses import dataclass
from pathlib import Path

from research.segmentation.photos import VALIDATION_INTERVAL, BarePhoto, Photo, read_bare_photos, read_photos
from wingice.imaging.files import list_images


@dataclass(frozen=True)
class Sources:
    data_directory: Path  # holds photos, skin and aircraft
    work_directory: Path

    @property
    def scene_directory(self) -> Path:
        return self.work_directory / "scenes"

    @property
    def image_directory(self) -> Path:
        return self.work_directory / "images"

    def read_photos(self) -> list[Photo]:
        return read_photos(self.data_directory / "photos")

    def read_bare_photos(self) -> list[BarePhoto]:
        return read_bare_photos(self.data_directory, self.work_directory / "surfaces")

    def list_scenes(self, use: str) -> list[Path]:
        """Return the wingless photographs for `use`: train, validation, test or ice."""
        if use in ("test", "ice"):
            return list(list_images(self.scene_directory / use))
        paths = enumerate(list_images(self.scene_directory / "train"))
        return [path for index, path in paths if (index % VALIDATION_INTERVAL == 3) == (use == "validation")]

    def list_traced_images(self) -> list[Path]:
        return sorted((self.work_directory / "traced").glob("*.jpg"))
