"""Asks a Prefect server how it is, and knows how its workers are started."""

from typing import TYPE_CHECKING

import httpx

from beltwatch.common.errors import UserError, without_passwords

if TYPE_CHECKING:  # a second of import that `beltwatch up` spends while its servers start
    from prefect.client.orchestration import SyncPrefectClient


START_WORKER = ["prefect", "worker", "start", "--limit", "1", "--install-policy", "never", "--pool"]
WORKER_SETTINGS = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_WORKER_HEARTBEAT_SECONDS": "10"}


def api_of(prefect_url: str) -> str:
    return prefect_url.rstrip("/").removesuffix("/api") + "/api"


def check_prefect(url: str) -> None:
    try:
        httpx.get(f"{api_of(url)}/health", timeout=10).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            without_passwords(f"No Prefect server answers at {url} ({error}). ")
            + "Start it, or correct its address."
        ) from None


def has_worker(client: "SyncPrefectClient", pool: str) -> bool:
    workers = client.read_workers_for_work_pool(pool)
    return any(worker.status == "ONLINE" for worker in workers)
