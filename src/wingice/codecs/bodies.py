"""Parsing of JSON and multipart request bodies."""

import json
from email.message import Message

import pybase64
from multipart import MultipartError, MultipartSegment, PushMultipartParser

from wingice.domain.limits import MAX_AIRFOIL_POINTS, MAX_BATCH_ROWS, check_image_bytes
from wingice.domain.request import SegmentOptions, parse_flat_options, parse_options
from wingice.domain.validation import quote_value
from wingice.errors import InvalidImage, InvalidInput, TooLarge

_MAX_VALUES = 16 * MAX_AIRFOIL_POINTS
_MAX_BATCH_VALUES = 25 * MAX_BATCH_ROWS
_MAX_FORM_FIELDS = 64
_MAX_FIELD_BYTES = 2**18
JSON_FIELDS = ("airfoil_coordinates", "conditions", "region")  # form fields whose text is JSON


def parse_json(data: bytes, source_name: str = "The body", max_values: int = _MAX_VALUES) -> object:
    # Counted before parsing, because a Python object is up to twenty times the size of its JSON.
    if len(data) > max_values and sum(data.count(delimiter) for delimiter in b",[{") > max_values:
        raise TooLarge(f"{source_name} holds more than {max_values:,} values.")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{source_name} is not valid JSON: {error}.") from None


def parse_json_rows(body: bytes) -> list[object]:
    rows = parse_json(body, max_values=_MAX_BATCH_VALUES)
    if not isinstance(rows, list):
        raise InvalidInput("A batch is a JSON list with one object of conditions for each row.")
    return rows


def parse_segment_request(content_type: str, body: bytes) -> tuple[bytes, SegmentOptions]:
    headers = Message()  # unlike multipart's header parser, this accepts an unquoted boundary with "="
    headers["content-type"] = content_type
    if headers.get_content_type() == "multipart/form-data":
        return _parse_form(_split_form(headers.get_boundary(""), body))
    if not body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise InvalidInput(
            "Send multipart/form-data with an `image` file, or a JSON object with `image_base64`."
        )
    fields = parse_json(body)
    assert isinstance(fields, dict)
    encoded = fields.pop("image_base64", None)
    options = parse_options(fields)
    if not isinstance(encoded, str):
        raise InvalidInput("image_base64 is required, as a string.")
    return decode_base64_image(encoded), options


def decode_base64_image(text: str) -> bytes:
    """Decode standard or URL-safe base64, with or without line breaks, padding or a data URI's prefix."""
    if text[:64].lstrip().lower().startswith("data:"):
        text = text.partition(",")[2]
    text = "".join(text.split()).replace("-", "+").replace("_", "/")
    check_image_bytes(len(text) * 3 // 4 - text[-2:].count("=") if len(text) > 4 else len(text))
    try:
        return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise InvalidImage("image_base64 is not valid base64.") from None


def _parse_form(parts: list[tuple[str, bytes]]) -> tuple[bytes, SegmentOptions]:
    images = [value for name, value in parts if name == "image"]
    if len(images) != 1:
        raise InvalidInput(f"The form needs one file in the field `image`, and has {len(images)}.")
    fields: dict[str, object] = {}
    include: list[str] = []
    for name, value in parts:
        if name == "image" or not value.strip():  # an HTML form also sends its empty fields
            continue
        if len(value) > _MAX_FIELD_BYTES:
            raise TooLarge(f"The field {quote_value(name)} is longer than {_MAX_FIELD_BYTES:,} bytes.")
        if name in fields:
            raise InvalidInput(f"The field {quote_value(name)} is given twice.")
        text = _decode_text(value, f"The field {quote_value(name)}").strip()
        if name == "include":
            include += [output for each in text.split(",") if (output := each.strip('[]" '))]
        else:
            fields[name] = parse_json(value, name) if name in JSON_FIELDS else text
    return images[0], parse_flat_options(fields | {"include": include})


def _decode_text(data: bytes, source_name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{source_name} is not UTF-8: invalid byte at offset {error.start}.") from None


def _split_form(boundary: str, body: bytes) -> list[tuple[str, bytes]]:
    """Return each part's name and content. Starlette's parser would spool images to disk."""
    parts: list[tuple[str, list[bytes]]] = []
    try:
        # Latin-1 accepts a file name in any encoding; only the field's name is used.
        parser = PushMultipartParser(boundary, header_charset="latin-1")
        for event in parser.parse(body):
            if isinstance(event, MultipartSegment):
                if len(parts) == _MAX_FORM_FIELDS:
                    raise TooLarge(f"The form has more than {_MAX_FORM_FIELDS} fields.")
                parts.append((_decode_text((event.name or "").encode("latin-1"), "A field's name"), []))
            elif event:
                parts[-1][1].append(event)
    except MultipartError as error:
        raise InvalidInput(f"The multipart body is malformed: {error.args[0]}.") from None
    try:
        parser.close()
    except MultipartError:
        raise InvalidInput(
            "The multipart body is truncated, or its boundary is not the one in Content-Type."
        ) from None
    return [(name, b"".join(chunks)) for name, chunks in parts]
