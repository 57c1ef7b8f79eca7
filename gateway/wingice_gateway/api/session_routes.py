"""Signing in to the dashboard, and out of it."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from wingice.codecs import asgi, problems
from wingice.errors import Unavailable
from wingice_gateway.api.auth import SESSION_COOKIE, get_caller, require_role
from wingice_gateway.dataplane import DataPlane
from wingice_gateway.keys import Role


class Session(BaseModel):
    name: str
    role: Role
    uses_keys: bool = Field(description="False on loopback without a key file, where nobody signs in.")


def create_router(dataplane: DataPlane) -> APIRouter:
    router = APIRouter(tags=["dashboard"], dependencies=[require_role("viewer")])
    access, sessions = dataplane.access, dataplane.sessions

    def is_https(request: Request) -> bool:
        """A proxy may terminate TLS, so the browser's origin counts too."""
        return bool(dataplane.settings.tls_cert) or request.headers.get("origin", "").startswith("https:")

    @router.get("/v1/session")
    async def get_session(request: Request) -> Session:
        """The caller's name and role."""
        caller = get_caller(request)
        return Session(name=caller.name, role=caller.role, uses_keys=access.requires_keys)

    @router.post("/v1/session")
    async def sign_in(request: Request, response: Response) -> Session:
        """Exchanges the request's key for a session cookie, which does not contain the key."""
        # A session cannot start another, which would outlive its sign-out.
        if access.requires_keys and not request.scope.get("uses_session"):
            token = await sessions.create_session(get_caller(request).key_sha256)
            response.set_cookie(
                SESSION_COOKIE, token, secure=is_https(request), httponly=True, samesite="strict"
            )
        return await get_session(request)

    @router.delete("/v1/session", status_code=204)
    async def sign_out(request: Request) -> Response:
        """Ends the session on every replica, so that a copy of its cookie stops working."""
        response = Response(status_code=204)
        if access.requires_keys and (token := request.cookies.get(SESSION_COOKIE)):
            try:
                await sessions.delete_session(token)
            except Unavailable as error:
                response = asgi.make_problem_response(problems.encode_problem(error))
        response.delete_cookie(SESSION_COOKIE, secure=is_https(request), httponly=True, samesite="strict")
        return response

    return router
