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
from beltwatch.flows.pipeline import retrain, rollout, study, train
from beltwatch.flows.training import train_candidate

_TAG = "beltwatch"
_HEARTBEAT, _SILENCE = 30, 70  # seconds; Prefect allows no quicker heartbeat
_ENDINGS = ("Completed", "Failed", "Refused", "Crashed", "Cancelled")


def deploy(workspace: Workspace) -> list[str]:
    """Returns the pools that a process worker can serve. One that exists keeps its type."""
    settings, template = workspace.params.workers, ProcessWorker.get_default_base_job_template()
    cpu, gpu = settings.cpu_pool, settings.gpu_pool
    with get_client(sync_client=True) as client:
        types = {pool.name: pool.type for pool in client.read_work_pools()}
        for pool in {cpu, gpu} - set(types):
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )
        _notice_lost_runs(client)

    def publish(flow: Flow, name: str, cron: str | None = None, **parameters: Any) -> None:
        is_training = flow is train_candidate  # it may run where the workspace is not
        place = {} if is_training else {"working_dir": str(workspace.root)}
        deployment: Any = flow.to_deployment(
            name,
            work_pool_name=gpu if is_training else cpu,
            parameters={"workspace": str(workspace.root), **parameters},
            job_variables={"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT)}} | place,
            schedules=[Cron(cron)] if cron else [],
            tags=[_TAG],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment.apply()

    publish(train, "train-cafod", candidates=["cafod"])
    publish(train, "train-yolo", candidates=["yolo"])
    publish(train, "train-all")
    publish(retrain, "retrain", settings.schedule)
    publish(study, "study")
    publish(rollout, "rollout")
    publish(train_candidate, "gpu")
    publish(commission_camera, "commission-camera")
    return [pool for pool in (cpu, gpu) if types.get(pool, "process") == "process"]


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
