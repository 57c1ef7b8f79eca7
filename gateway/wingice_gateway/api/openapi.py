"""The OpenAPI document, including the bodies that routes parse themselves."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from wingice.codecs import bodies, problems
from wingice.domain.conditions import Conditions
from wingice.domain.limits import MAX_BATCH_ROWS
from wingice.domain.request import SegmentOptions

type Schema = dict[str, Any]

_REFERENCE_TEMPLATE = "#/components/schemas/{model}"


def _make_reference(name: str) -> Schema:
    return {"$ref": _REFERENCE_TEMPLATE.format(model=name)}


def _describe_content(schemas: dict[str, Schema]) -> Schema:
    return {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}


def _describe_body(schemas: dict[str, Schema]) -> Schema:
    return {"requestBody": {"required": True} | _describe_content(schemas)}


SEGMENT_BODY = _describe_body(
    {
        "multipart/form-data": _make_reference("SegmentForm"),
        "application/json": _make_reference("SegmentJson"),
    }
)
SEVERITY_BODY = _describe_body({"application/json": _make_reference("Conditions")})
BATCH_BODY = _describe_body(
    {
        "application/json": {
            "type": "array",
            "items": _make_reference("Conditions"),
            "maxItems": MAX_BATCH_ROWS,
        }
    }
)


def build_document(app: FastAPI) -> Schema:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas: dict[str, Schema] = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        error_schemas = (
            {"application/json": _make_reference("InferenceError")}
            if path.startswith("/v2")
            else {problems.MEDIA_TYPE: _make_reference("Problem")}
        )
        error = {"description": "An error."} | _describe_content(error_schemas)
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": error, "5XX": error}
            for content in operation.get("requestBody", {}).get("content", {}).values():
                schemas = content.get("schema", {}).pop("$defs", {}) | schemas  # from `describe_json_body`
    schemas |= _build_shared_schemas()
    document["components"] = {
        "schemas": {name: schema for name, schema in schemas.items() if "ValidationError" not in name},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["security"] = [{"key": []}, {}]
    return document


def _build_shared_schemas() -> dict[str, Schema]:
    models = (SegmentOptions, Conditions, problems.Problem, problems.InferenceError)
    _, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE_TEMPLATE
    )
    schemas: dict[str, Schema] = definitions["$defs"]
    options = schemas.pop("SegmentOptions")["properties"]
    json_text = {"type": "string", "description": "JSON: [[x, y], ...]"}
    form_fields = schemas["Conditions"]["properties"] | options | dict.fromkeys(bodies.JSON_FIELDS, json_text)
    del form_fields["conditions"]
    schemas["SegmentForm"] = _describe_image_request(
        "image", {"type": "string", "format": "binary"}, form_fields
    )
    base64_text = {"type": "string", "description": "The file as base64, or a data URI."}
    schemas["SegmentJson"] = _describe_image_request("image_base64", base64_text, options)
    return schemas


def _describe_image_request(image_field: str, image_schema: Schema, other_fields: Schema) -> Schema:
    return {
        "type": "object",
        "required": [image_field],
        "properties": {image_field: image_schema} | other_fields,
        "additionalProperties": False,
    }
