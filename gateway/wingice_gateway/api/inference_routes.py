"""The Open Inference Protocol (KServe v2) over HTTP. A model's version is its hash."""

import asyncio
import zlib
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from wingice import __version__
from wingice.codecs import inference_protocol as protocol
from wingice.domain.assessment import Assessment
from wingice.domain.limits import MAX_MESSAGE_BYTES
from wingice.domain.models import ModelInfo
from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput, NotFound, TooLarge, Unavailable
from wingice_gateway.api.auth import get_caller, require_role
from wingice_gateway.api.parameters import describe_json_body, get_reservation, take_body
from wingice_gateway.dataplane import DataPlane

_DECOMPRESSION_CHUNK_BYTES = 2**20


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "wingice"
    inputs: list[protocol.TensorMetadata] = protocol.INPUT_METADATA
    outputs: list[protocol.TensorMetadata] = protocol.OUTPUT_METADATA


def create_router(dataplane: DataPlane) -> APIRouter:
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
    any_role = [require_role("camera", "viewer")]

    def get_model(name: str, version: str | None = None) -> ModelInfo:
        models = dataplane.pipeline.segmenter.get_models()
        if not models:
            raise Unavailable("The segmentation service has not reported its models yet; retry after 1 s.")
        if name not in models:
            raise NotFound(f"There is no model named {quote_value(name)}. Choose from: {', '.join(models)}.")
        if version not in {None, models[name].hash}:
            raise NotFound(f"Model {name} has version {models[name].hash}, not {quote_value(version)}.")
        return models[name]

    @router.get("/health/live")
    async def check_server_liveness() -> dict[str, bool]:
        return {"live": True}

    @router.get("/health/ready")
    async def check_server_readiness() -> dict[str, bool]:
        if "segmentation" in await dataplane.check_readiness():
            raise Unavailable("Not ready: no response from segmentation.")
        return {"ready": True}

    @router.get("", dependencies=any_role)
    async def get_server_metadata() -> dict[str, Any]:
        return {
            "name": "wingice",
            "version": __version__,
            "extensions": ["binary_tensor_data", "model_configuration"],
        }

    @router.get("/models", dependencies=any_role)
    async def list_model_names() -> dict[str, list[str]]:
        return {"models": list(dataplane.pipeline.segmenter.get_models())}

    @router.get("/models/{model}/versions/{version}", dependencies=any_role)
    @router.get("/models/{model}", dependencies=any_role)
    async def get_model_metadata(model: str, version: str | None = None) -> ModelMetadata:
        return ModelMetadata(name=model, versions=[get_model(model, version).hash])

    @router.get("/models/{model}/versions/{version}/ready", dependencies=any_role)
    @router.get("/models/{model}/ready", dependencies=any_role)
    async def check_model_readiness(model: str, version: str | None = None) -> dict[str, Any]:
        get_model(model, version)
        return {"name": model} | await check_server_readiness()

    @router.get("/models/{model}/versions/{version}/config", dependencies=any_role)
    @router.get("/models/{model}/config", dependencies=any_role)
    async def get_model_configuration(model: str, version: str | None = None) -> dict[str, Any]:
        """The same tensors in the form of Triton's extension, which many of its clients read first."""
        metadata = await get_model_metadata(model, version)
        tensors = {"input": _describe_tensors(metadata.inputs), "output": _describe_tensors(metadata.outputs)}
        return {"name": model, "platform": metadata.platform, "max_batch_size": 0} | tensors

    infer_options: dict[str, Any] = {
        "openapi_extra": describe_json_body(protocol.InferenceRequest),
        "responses": {200: {"content": {"application/octet-stream": {}}}},
    }

    @router.post("/models/{model}/versions/{version}/infer", **infer_options)
    @router.post("/models/{model}/infer", **infer_options)
    async def run_inference(request: Request, model: str, version: str | None = None) -> Response:
        """Input `image` (BYTES, encoded files) gives `verdict`, `mask` and the model's other outputs."""
        if dataplane.pipeline.segmenter.get_models():
            get_model(model)  # the pipeline checks the version against the model that answers
        header_length = request.headers.get(protocol.HEADER_LENGTH)
        decoded = protocol.decode_request(
            await _read_decompressed_body(request), header_length, model, version
        )

        async def assess_image(image: bytes) -> Assessment:
            return await dataplane.segment_image(caller, image, decoded.options, get_reservation(request))

        caller = get_caller(request)
        if caller.resolve_camera(decoded.options.camera) or len(decoded.images) == 1:
            results = [await assess_image(image) for image in decoded.images]  # a camera's frames are ordered
        else:
            results = await asyncio.gather(*map(assess_image, decoded.images))
        body, json_size = protocol.encode_response(decoded, results)
        if json_size is None:
            return Response(body, media_type="application/json")
        return Response(body, 200, {protocol.HEADER_LENGTH: str(json_size)}, "application/octet-stream")

    return router


def _describe_tensors(tensors: list[protocol.TensorMetadata]) -> list[dict[str, Any]]:
    return [
        {
            "name": tensor.name,
            "data_type": f"TYPE_{tensor.datatype.replace('BYTES', 'STRING')}",
            "dims": tensor.shape,
        }
        for tensor in tensors
    ]


async def _read_decompressed_body(request: Request) -> bytes:
    """Triton's clients can compress a request. The output counts against the same limits as an upload."""
    body, encoding = await take_body(request), request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return body
    if encoding not in {"gzip", "deflate"}:
        raise InvalidInput(f"Content-Encoding={quote_value(encoding)} is not gzip or deflate.")
    decompressor, output = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()  # 32 accepts either header
    try:
        for start in range(0, len(body), _DECOMPRESSION_CHUNK_BYTES):
            remaining = body[start : start + _DECOMPRESSION_CHUNK_BYTES]
            while remaining and not decompressor.eof:
                chunk = decompressor.decompress(remaining, _DECOMPRESSION_CHUNK_BYTES)
                if len(output) + len(chunk) > MAX_MESSAGE_BYTES:
                    raise TooLarge(f"The decompressed body exceeds {MAX_MESSAGE_BYTES // 2**20} MiB.")
                get_reservation(request).add(len(chunk))
                output += chunk
                remaining = decompressor.unconsumed_tail
                await asyncio.sleep(0)
        output += decompressor.flush()
    except zlib.error as error:
        raise InvalidInput(f"The body is not valid {encoding} data: {error}.") from None
    if not decompressor.eof:
        raise InvalidInput(f"The {encoding} body is truncated.")
    return bytes(output)
