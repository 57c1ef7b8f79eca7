"""Messages of the Open Inference Protocol (KServe v2) over HTTP, with the binary tensor data extension."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import pybase64
from pydantic import BaseModel, Field
from pydantic_core import to_json

from wingice.codecs import bodies
from wingice.domain.assessment import Assessment, Raster
from wingice.domain.request import SegmentOptions, parse_flat_options
from wingice.domain.validation import quote_value, validate_input
from wingice.errors import InvalidInput, TooLarge
from wingice.imaging.encode import mask_array

HEADER_LENGTH = "inference-header-content-length"
MAX_BATCH_IMAGES = 16

_LENGTH_PREFIX = struct.Struct("<I")  # precedes each element of a binary BYTES tensor
# Defined by the protocol or added by its clients and servers. They do not affect a result.
_PROTOCOL_PARAMETERS = {
    *("binary_data_output", "content_type", "headers", "priority", "timeout"),
    *("sequence_id", "sequence_start", "sequence_end"),
}


class TensorParameters(BaseModel):
    binary_data_size: Annotated[int, Field(ge=0)] | None = None
    binary_data: bool | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=8)
    datatype: str
    parameters: TensorParameters | None = None
    data: list[str | list[str]] | None = Field(None, description="Each encoded image file, as base64.")


class RequestedOutput(BaseModel):
    name: str
    parameters: TensorParameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = Field(None, max_length=256)
    parameters: dict[str, Any] | None = Field(None, description="Options and conditions, as in a form.")
    inputs: list[InputTensor]
    outputs: list[RequestedOutput] | None = Field(None, max_length=32)


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class DecodedRequest(NamedTuple):
    id: str | None
    images: list[bytes]
    options: SegmentOptions
    outputs: dict[str, bool]  # for each requested output, whether it is returned as binary data


class _Output(NamedTuple):
    datatype: str
    get_value: Callable[[Assessment], Any]
    is_default: bool = True


def _get_png(raster: Raster | None) -> bytes:
    return raster.png if raster else b""


_OUTPUTS = {
    "verdict": _Output("BYTES", lambda result: result.verdict),
    "mask": _Output("BYTES", lambda result: _get_png(result.mask)),
    "confidence": _Output("FP32", lambda result: result.confidence),
    "coverage": _Output("FP32", lambda result: result.coverage),
    "severity_level": _Output("BYTES", lambda result: result.severity.level),
    "result": _Output(
        "BYTES", lambda result: result.model_dump_json(exclude={"mask", "wing_mask", "overlay"})
    ),
    "wing_mask": _Output("BYTES", lambda result: _get_png(result.wing_mask), is_default=False),
    "overlay": _Output("BYTES", lambda result: _get_png(result.overlay), is_default=False),
    "mask_pixels": _Output("UINT8", lambda result: result.mask, is_default=False),
}
INPUT_METADATA = [TensorMetadata(name="image", datatype="BYTES", shape=[-1])]
OUTPUT_METADATA = [
    TensorMetadata(name=name, datatype=output.datatype, shape=[1, -1, -1] if name == "mask_pixels" else [-1])
    for name, output in _OUTPUTS.items()
]


def decode_request(body: bytes, header_length: str | None, model: str, version: str | None) -> DecodedRequest:
    """`header_length` is the size of the JSON that precedes binary data; 0 means that `body` is one image."""
    json_size = len(body) if header_length is None else _parse_header_length(header_length, len(body))
    if header_length is not None and json_size == 0:
        request = InferenceRequest(inputs=[], parameters={"binary_data_output": True})
        images = [body]
    else:
        request = validate_input(InferenceRequest, bodies.parse_json(body[:json_size]))
        images = _decode_images(request.inputs, memoryview(body)[json_size:])
    parameters = request.parameters or {}
    outputs = _select_outputs(request.outputs, parameters.get("binary_data_output") is True)
    if "mask_pixels" in outputs and (len(images) > 1 or not outputs["mask_pixels"]):
        raise InvalidInput(
            "Output 'mask_pixels' needs a single image and binary_data=true; or request 'mask'."
        )

    fields = {
        name: _parse_parameter(name, value)
        for name, value in parameters.items()
        if name not in _PROTOCOL_PARAMETERS
    }
    selectors: dict[str, object] = {
        "model": model,
        "include": sorted({"wing_mask", "overlay"} & outputs.keys()),
    }
    if version is not None:
        selectors["model_hash"] = version
    if duplicates := sorted(fields.keys() & selectors.keys()):
        raise InvalidInput(f"Parameter {duplicates[0]} is set by the URL or by `outputs`; remove it.")
    return DecodedRequest(request.id, images, parse_flat_options(fields | selectors), outputs)


def encode_response(request: DecodedRequest, results: Sequence[Assessment]) -> tuple[bytes, int | None]:
    """Return the body, and the size of its JSON part if binary data follows that part."""
    tensors, buffers = [], []
    for name, is_binary in request.outputs.items():
        datatype = _OUTPUTS[name].datatype
        values = [_OUTPUTS[name].get_value(result) for result in results]
        tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": [len(values)]}
        if name == "mask_pixels":
            tensor["shape"] += [values[0].height, values[0].width] if values[0] else [0, 0]
        if is_binary:
            buffers.append(b"".join(_encode_element(datatype, value) for value in values))
            tensor["parameters"] = {"binary_data_size": len(buffers[-1])}
        else:
            tensor["data"] = [pybase64.b64encode_as_string(v) if isinstance(v, bytes) else v for v in values]
        tensors.append(tensor)
    response: dict[str, Any] = {"model_name": request.options.model, "outputs": tensors}
    if len(hashes := {result.models.get("segmentation") for result in results} - {None}) == 1:
        response["model_version"] = hashes.pop()
    if request.id is not None:
        response["id"] = request.id
    header = to_json(response)
    return b"".join([header, *buffers]), len(header) if buffers else None


def _parse_parameter(name: str, value: object) -> object:
    """The protocol allows only scalar parameters, so a list or object is sent as JSON text."""
    if name in bodies.JSON_FIELDS and isinstance(value, str):
        return bodies.parse_json(value.encode(errors="surrogatepass"), name)
    return value


def _parse_header_length(text: str, body_size: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 12 and int(text) <= body_size):
        raise InvalidInput(
            f"Inference-Header-Content-Length={quote_value(text)} is not an integer in [0, {body_size}]."
        )
    return int(text)


def _decode_images(inputs: list[InputTensor], binary_data: memoryview) -> list[bytes]:
    if (found := [(tensor.name, tensor.datatype) for tensor in inputs]) != [("image", "BYTES")]:
        raise InvalidInput(
            f"inputs={quote_value(found)}, but the model takes one input: 'image', of datatype BYTES, whose "
            "elements are encoded files. Send conditions and options in the request's `parameters`."
        )
    (tensor,) = inputs
    image_count = math.prod(tensor.shape)
    if not 1 <= image_count <= MAX_BATCH_IMAGES:
        raise (TooLarge if image_count else InvalidInput)(
            f"Input 'image' has shape {quote_value(tensor.shape)}; it must hold 1 to {MAX_BATCH_IMAGES} files."
        )
    binary_size = tensor.parameters.binary_data_size if tensor.parameters else None
    if (binary_size or 0) != len(binary_data):
        raise InvalidInput(f"binary_data_size={binary_size}, but {len(binary_data)} bytes follow the JSON.")
    if binary_size is None:
        rows = ([row] if isinstance(row, str) else row for row in tensor.data or ())
        images = [bodies.decode_base64_image(text) for row in rows for text in row]
    else:
        images = _split_elements(binary_data, image_count)
    if len(images) != image_count:
        raise InvalidInput(f"Input 'image' has shape {tensor.shape}, but {len(images)} elements.")
    return images


def _split_elements(data: memoryview, element_count: int) -> list[bytes]:
    elements: list[bytes] = []
    offset = 0
    while len(elements) < element_count and offset + _LENGTH_PREFIX.size <= len(data):
        start = offset + _LENGTH_PREFIX.size
        offset = start + _LENGTH_PREFIX.unpack_from(data, offset)[0]
        elements.append(bytes(data[start:offset]))
    if offset != len(data):
        raise InvalidInput(
            f"The binary data of 'image' is not {element_count} elements, each after a 4-byte little-endian length."
        )
    return elements


def _select_outputs(requested: list[RequestedOutput] | None, is_binary_default: bool) -> dict[str, bool]:
    if not requested:
        return {name: is_binary_default for name, output in _OUTPUTS.items() if output.is_default}
    outputs = {}
    for output in requested:
        if output.name not in _OUTPUTS:
            raise InvalidInput(
                f"Unknown output {quote_value(output.name)}. Choose from: {', '.join(_OUTPUTS)}."
            )
        is_binary = output.parameters.binary_data if output.parameters else None
        outputs[output.name] = is_binary_default if is_binary is None else is_binary
    return outputs


def _encode_element(datatype: str, value: Any) -> bytes:
    if datatype == "FP32":
        return struct.pack("<f", math.nan if value is None else value)
    if datatype == "UINT8":
        return mask_array(value).astype(bool).view("uint8").tobytes() if value else b""
    data: bytes = value.encode() if isinstance(value, str) else value
    return _LENGTH_PREFIX.pack(len(data)) + data
