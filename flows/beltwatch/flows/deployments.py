"""Creates the work pools and deployments on the server that PREFECT_API_URL names."""

import sys
from pathlib import Path
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from beltwatch.flows.commissioning import commission_camera
from beltwatch.flows.pipeline import rollout, study, train, train_candidate

CPU_POOL, GPU_POOL = "cpu", "gpu"


def deploy(workspace: Path) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        for pool in {CPU_POOL, GPU_POOL} - {pool.name for pool in client.read_work_pools()}:
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )

    def publish(flow: Flow, name: str, pool: str, **parameters: Any) -> None:
        deployment: Any = flow.to_deployment(
            name,
            work_pool_name=pool,
            parameters={"workspace": str(workspace), **parameters},
            job_variables={"working_dir": str(workspace)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment.apply()

    publish(train, "train-cafod", CPU_POOL, candidates=["cafod"])
    publish(train, "train-yolo", CPU_POOL, candidates=["yolo"])
    publish(train, "train-all", CPU_POOL)
    publish(study, "study", CPU_POOL)
    publish(rollout, "rollout", CPU_POOL)
    publish(train_candidate, "gpu", GPU_POOL)
    publish(commission_camera, "commission-camera", CPU_POOL)


if __name__ == "__main__":
    deploy(Path(sys.argv[1]))
