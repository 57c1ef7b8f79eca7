"""The authenticated caller of an HTTP request, and role checks for routes."""

from typing import Any

from fastapi import Depends, Request

from wingice_gateway.access import Caller
from wingice_gateway.keys import Role

SESSION_COOKIE = "wingice_session"


def get_caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def require_role(*roles: Role) -> Any:
    """Return a route dependency that admits operators, and callers with one of `roles`."""

    async def check_role(request: Request) -> None:
        get_caller(request).require_role(*roles)

    return Depends(check_role)
