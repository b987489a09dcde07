"""Connects to the workspace's MLflow store."""

import logging
import os

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from beltwatch.common.errors import UserError, without_passwords
from beltwatch.config.workspace import Workspace


def tracking_uri(workspace: Workspace) -> str:
    chosen = workspace.params.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
    return chosen or f"sqlite:///{workspace.home / 'mlflow.db'}"


def connect(workspace: Workspace) -> tuple[MlflowClient, str]:
    """A client, and the experiment's id. MLflow's module-level functions follow too."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # the default waits four minutes
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    name = workspace.params.tracking.experiment
    uri = tracking_uri(workspace)
    local_artifacts = workspace.artifacts.as_uri() if uri.startswith("sqlite:") else None
    mlflow.set_tracking_uri(uri)
    # Two processes that both find no SQLite tables would both create them.
    with FileLock(Workspace(workspace.home).local / "mlflow.lock"):
        try:
            client = MlflowClient()
            if client.get_experiment_by_name(name) is None:
                client.create_experiment(name, local_artifacts)
            return client, mlflow.set_experiment(name).experiment_id
        except MlflowException as error:
            raise unusable(error) from None


def unusable(error: Exception) -> UserError:
    cause = without_passwords(f"{mlflow.get_tracking_uri()}: {error}")
    return UserError(
        f"Cannot use MLflow at {cause}\nStart it and its database, or correct `tracking` in "
        "params.yaml. Then run this again to resume."
    )
