"""The documented size limits, shared by every service."""

from wingice.errors import InvalidImage, TooLarge

MAX_IMAGE_BYTES = 48 * 2**20
MAX_MESSAGE_BYTES = MAX_IMAGE_BYTES * 3 // 2  # an image as base64 with line breaks, and its fields
MAX_PIXELS = 64_000_000
MAX_SIDE_PX = 32_000
MAX_BATCH_ROWS = 100_000
MAX_POLYGON_POINTS = 256
MAX_AIRFOIL_POINTS = 2_000
MAX_NAME_LENGTH = 100


def check_image_bytes(size: int) -> None:
    if size == 0:
        raise InvalidImage("The image is empty (0 bytes).")
    if size > MAX_IMAGE_BYTES:
        raise TooLarge(f"The image is {size / 2**20:.1f} MiB. The limit is {MAX_IMAGE_BYTES // 2**20} MiB.")


def check_batch_rows(row_count: int) -> None:
    if row_count > MAX_BATCH_ROWS:
        raise TooLarge(f"The batch has {row_count:,} rows. The limit is {MAX_BATCH_ROWS:,}.")
