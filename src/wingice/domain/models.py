"""The description of a loaded model."""

from typing import Any

from pydantic import BaseModel, Field

from wingice.domain.assessment import BackendName


class ModelInfo(BaseModel):
    name: str
    kind: BackendName
    hash: str = Field(description="Changes with the weights and with any setting that changes results.")
    default: bool = Field(description="Used when a request names no model.")
    data: list[str] = Field(default_factory=list, description="Its training data.")
    metrics: dict[str, Any] = Field(default_factory=dict)
