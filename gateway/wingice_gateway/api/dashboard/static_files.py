"""Serves the dashboard's HTML, CSS and JavaScript from memory."""

import functools
import hashlib
import json
from pathlib import Path
from typing import NamedTuple, get_args

from fastapi import APIRouter, Request, Response

from wingice.domain import units
from wingice.domain.assessment import LOW_CONFIDENCE
from wingice.domain.flight import Cloud
from wingice.errors import NotFound

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_INDEX_PATH = "index.html"
_PRELOAD_PLACEHOLDER = b"<!-- modulepreload -->"


class _StaticFile(NamedTuple):
    content: bytes
    media_type: str
    etag: str


def _render_domain_constants() -> bytes:
    """Return a JavaScript module with the server's limits, so that the pages do not duplicate them."""
    ranges = {
        name: {
            "minimum": minimum,
            "maximum": maximum,
            "allowsZero": allows_zero,
            # Every unit conversion is affine, so its values at 0 and 1 define it.
            "conversions": [
                {"unit": unit, "scale": convert(1) - convert(0), "offset": convert(0)}
                for unit, convert in conversions
            ],
        }
        for name, (minimum, maximum, conversions, allows_zero) in units.RANGES.items()
    }
    constants = {"RANGES": ranges, "CLOUDS": get_args(Cloud), "LOW_CONFIDENCE": LOW_CONFIDENCE}
    return "".join(
        f"export const {name} = {json.dumps(value)};\n" for name, value in constants.items()
    ).encode()


@functools.cache
def _load_files() -> dict[str, _StaticFile]:
    """Return every static file by its URL path below /static/."""
    contents = {
        path.relative_to(_STATIC_DIRECTORY).as_posix(): path.read_bytes()
        for path in sorted(_STATIC_DIRECTORY.rglob("*"))
        if path.suffix in _MEDIA_TYPES
    }
    contents["domain-constants.js"] = _render_domain_constants()
    # Without preloading, each level of the import graph costs one more round trip.
    preloads = (
        f'<link rel="modulepreload" href="static/{path}">' for path in contents if path.endswith(".js")
    )
    contents[_INDEX_PATH] = contents[_INDEX_PATH].replace(_PRELOAD_PLACEHOLDER, "".join(preloads).encode())
    return {
        path: _StaticFile(
            content, _MEDIA_TYPES[Path(path).suffix], f'"{hashlib.sha256(content).hexdigest()}"'
        )
        for path, content in contents.items()
    }


def create_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/static/{path:path}")
    async def get_static_file(path: str, request: Request) -> Response:
        file = _load_files().get(path)
        if file is None:
            raise NotFound("The dashboard has no file at this path.")
        headers = {"etag": file.etag, "cache-control": "no-cache"}
        if request.headers.get("if-none-match") == file.etag:
            return Response(status_code=304, headers=headers)
        return Response(file.content, media_type=file.media_type, headers=headers)

    @router.api_route("/", methods=["GET", "HEAD"])
    async def get_index_page() -> Response:
        # Keeps the default `no-store`, so that the back button cannot restore a page after sign-out.
        file = _load_files()[_INDEX_PATH]
        return Response(file.content, media_type=file.media_type)

    return router
