"""Liveness, readiness, metrics and the model list."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from wingice.domain.assessment import BackendName
from wingice.domain.models import ModelInfo
from wingice_gateway.api.auth import require_role
from wingice_gateway.dataplane import DataPlane


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"
    unavailable: list[BackendName] = []


def create_router(dataplane: DataPlane) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.get("/healthz")
    async def check_liveness() -> Health:
        """The process is running."""
        return Health()

    @router.get("/readyz")
    async def check_readiness() -> Health:
        """A prediction has just succeeded. `degraded` means that results will lack one model's part."""
        unavailable = await dataplane.check_readiness()
        return Health(status="degraded" if unavailable else "ok", unavailable=unavailable)

    @router.get("/v1/models", dependencies=[require_role("viewer")])
    async def list_models() -> list[ModelInfo]:
        """The models in use, with their hashes, training data and metrics."""
        return dataplane.pipeline.list_models()

    @router.get("/metrics", dependencies=[require_role("viewer")], response_class=Response)
    async def get_metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(dataplane.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
