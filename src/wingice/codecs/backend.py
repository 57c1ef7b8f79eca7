"""Messages between the gateway and its backends. Errors are sent as problem documents."""

import hashlib
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, ValidationError

from wingice.domain.flight import Point
from wingice.domain.models import ModelInfo
from wingice.domain.request import OptionalOutput, Region
from wingice.errors import InvalidInput

TORCHSERVE_MODEL = "segmentation"
SEGMENT_PATH = f"/predictions/{TORCHSERVE_MODEL}"  # an empty body returns the catalogue
MODELS_PATH, PREDICT_PATH, PREDICT_BATCH_PATH = "/models", "/predict", "/predict/batch"
PREDICT_FLIGHT_PATH = "/predict/flight"


class Catalogue(BaseModel):
    """The models that a backend has loaded."""

    models: list[ModelInfo]
    fingerprint: str

    @classmethod
    def from_models(cls, models: Iterable[ModelInfo]) -> Self:
        listed = list(models)
        hashes = " ".join(model.hash for model in listed)
        return cls(models=listed, fingerprint=hashlib.sha256(hashes.encode()).hexdigest()[:16])


class BackendResponse[T](BaseModel):
    value: T
    model_hash: str
    fingerprint: str  # of the catalogue, so that the gateway learns of new weights from any response
    stage_seconds: dict[str, float] = {}


class SegmentHeader(BaseModel):
    """The first line of a request to TorchServe; the image follows. A region is too long for an HTTP header."""

    model: str
    region: Region | None = None
    include: tuple[OptionalOutput, ...] = ()
    focus: tuple[Point, ...] = ()

    def encode_line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    @classmethod
    def split_body(cls, body: bytes | bytearray) -> tuple[Self, bytes]:
        end = body.find(b"\n") + 1
        try:
            return cls.model_validate_json(body[:end]), bytes(memoryview(body)[end:])
        except ValidationError:
            raise InvalidInput(
                "The body must be one line of JSON that names a model, then the image."
            ) from None
