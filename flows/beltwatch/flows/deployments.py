"""Creates the work pools and deployments on the server that PREFECT_API_URL names."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.events import AutomationCore, ChangeFlowRunState, EventTrigger, Posture
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from beltwatch.config.workspace import Workspace
from beltwatch.flows.commissioning import commission_camera
from beltwatch.flows.names import FOR_USERS, RETRAIN, TRAINING, Deployment
from beltwatch.flows.pipeline import retrain, rollout, study, train
from beltwatch.flows.training import train_candidate

_FLOWS: dict[str, Flow] = {
    flow.name: flow for flow in (train, retrain, study, rollout, train_candidate, commission_camera)
}
_TAG = "beltwatch"
_HEARTBEAT, _SILENCE = 30, 70  # seconds; Prefect allows no quicker heartbeat
_ENDINGS = ("Completed", "Failed", "Refused", "Crashed", "Cancelled")


def deploy(workspace: Workspace) -> list[str]:
    """Returns the pools that a process worker can serve. One that exists keeps its type."""
    settings = workspace.params.workers
    template = ProcessWorker.get_default_base_job_template()
    cpu, gpu = settings.cpu_pool, settings.gpu_pool
    with get_client(sync_client=True) as client:
        types = {pool.name: pool.type for pool in client.read_work_pools()}
        for pool in {cpu, gpu} - set(types):
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )
        _notice_lost_runs(client)
    for deployment in (*FOR_USERS, TRAINING):
        _publish(deployment, workspace)
    return [pool for pool in (cpu, gpu) if types.get(pool, "process") == "process"]


def _publish(deployment: Deployment, workspace: Workspace) -> None:
    settings = workspace.params.workers
    job: dict[str, Any] = {"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT)}}
    if deployment is not TRAINING:  # that one may run where the workspace is not
        job["working_dir"] = str(workspace.root)
    cron = settings.schedule if deployment is RETRAIN else None
    published: Any = _FLOWS[deployment.flow].to_deployment(
        deployment.name,
        work_pool_name=settings.gpu_pool if deployment is TRAINING else settings.cpu_pool,
        parameters={"workspace": str(workspace.root), **deployment.parameters},
        job_variables=job,
        schedules=[Cron(cron)] if cron else [],
        tags=[_TAG],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    published.apply()


def _notice_lost_runs(client: SyncPrefectClient) -> None:
    """Or a run whose machine has died stays Running for ever."""
    trigger = EventTrigger.model_validate(
        {
            "match": {"prefect.resource.id": "prefect.flow-run.*"},
            "match_related": {"prefect.resource.id": f"prefect.tag.{_TAG}"},
            "after": ["prefect.flow-run.heartbeat"],
            "expect": [f"prefect.flow-run.{name}" for name in ("heartbeat", *_ENDINGS)],
            "for_each": ["prefect.resource.id"],
            "posture": Posture.Proactive,
            "within": timedelta(seconds=_SILENCE),
        }
    )
    message = f"Its worker has been silent for {_SILENCE} s. Run it again to resume."
    action = ChangeFlowRunState(name=None, state=StateType.CRASHED, message=message, force=False)
    automation = AutomationCore(name="beltwatch: lost runs", trigger=trigger, actions=[action])
    if not client.read_automations_by_name(automation.name):
        client.create_automation(automation)


if __name__ == "__main__":
    try:
        print(*deploy(Workspace(Path(sys.argv[1]))), sep="\n")
    except ValueError as error:
        sys.exit(f"params.yaml, workers: {error}")
