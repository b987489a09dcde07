"""Signing a browser in and out."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response

from beltwatch.service.access import cookie_for, is_same

_SIGNED_IN_SECONDS = 365 * 86400  # a control room's wall has nobody to type a token


def session_routes(token: str | None, has_tls: bool) -> APIRouter:
    routes = APIRouter()

    @routes.post("/login")
    def login(
        request: Request, response: Response, given: Annotated[str, Body(embed=True, alias="token")]
    ) -> None:
        if not (token and is_same(given, token)):
            raise HTTPException(401, "That is not this site's token.")
        name, value = cookie_for(request, token)
        response.set_cookie(
            name, value, _SIGNED_IN_SECONDS, secure=has_tls, httponly=True, samesite="strict"
        )

    @routes.post("/logout")
    def logout(request: Request, response: Response) -> None:
        if token:
            response.delete_cookie(cookie_for(request, token).name)

    @routes.get("/api/session")
    def session() -> dict[str, bool]:
        return {"has_token": token is not None}

    return routes
