"""The HTTP interface for installing models. `access.Guard` asks for the install token."""

import asyncio
import tempfile
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request

from beltwatch.service.access import INSTALL_PATH
from beltwatch.site.events import RolloutEvent
from beltwatch.site.rollout.release import MAX_BYTES
from beltwatch.site.rollout.rollouts import Rollouts
from beltwatch.site.storage.faults import cause_of

_Names = Annotated[list[str], Query(default_factory=list)]


def release_routes(rollouts: Rollouts) -> APIRouter:
    routes = APIRouter(prefix=INSTALL_PATH)

    @routes.post("")
    async def install(
        request: Request, only: _Names, canary: _Names, accept_untried: bool = False
    ) -> RolloutEvent:
        try:
            with tempfile.TemporaryFile(dir=rollouts.station.site.folder) as release:
                async for chunk in request.stream():
                    release.write(chunk)
                    if release.tell() > MAX_BYTES:
                        raise HTTPException(413, f"A release is at most {MAX_BYTES >> 20} MiB.")
                return await asyncio.to_thread(
                    rollouts.start, release, only, canary, accept_untried
                )
        except OSError as error:
            raise HTTPException(503, f"The release cannot be stored: {cause_of(error)}") from None

    @routes.post("/rollback")
    def roll_back() -> RolloutEvent:
        return rollouts.roll_back()

    @routes.get("/receipt")
    def receipt() -> dict[str, Any]:
        return rollouts.receipt()

    return routes
