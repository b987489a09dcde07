"""Flows over a Prefect server, two workers in their own clones, S3, and MLflow on PostgreSQL."""

import re
from pathlib import Path

import httpx
import pytest
from mlflow import MlflowClient

from beltwatch.config.params import editing_params
from beltwatch.inference.detector import Detector
from beltwatch.processes.programs import GIT_AUTHOR
from support.commands import call, load
from support.rig import until
from support.servers import S3_LOGIN, Servers
from support.workspaces import TINY, stages_run, trainer_at_work, working_in


class Mine:
    """The engineer's workspace, and Prefect as its API shows it."""

    def __init__(self, folder, servers):
        self.folder, self.servers = folder, servers
        self.api = httpx.Client(
            base_url=f"{servers.urls['prefect']}/api", trust_env=False, timeout=60
        )

    def do(self, *command, status=0):
        return call(self.folder, *command, status=status)

    def submit(self, deployment, **parameters):
        found = self.api.get(f"/deployments/name/{deployment}").json()
        given = {"parameters": parameters}
        return self.api.post(f"/deployments/{found['id']}/create_flow_run", json=given).json()["id"]

    def log(self, run):
        query = {"logs": {"flow_run_id": {"any_": [run]}}, "limit": 200}
        return "\n".join(
            entry["message"] for entry in self.api.post("/logs/filter", json=query).json()
        )

    def has_ended(self, run):
        state = self.api.get(f"/flow_runs/{run}").json()["state"]
        is_over = state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        return f"{state['name']}: {state['message']}" if is_over else None

    def ending(self, run):
        return until(lambda: self.has_ended(run), 600, pause=1)


@pytest.fixture
def mine(simulated, tmp_path, monkeypatch):
    for name, value in S3_LOGIN.items():
        monkeypatch.setenv(name, value)
    with Servers(tmp_path) as servers:
        for start in ("prefect", "s3", "postgres", "mlflow"):
            getattr(servers, f"start_{start}")()
        call(tmp_path, "beltwatch", "init", "mine")
        mine = Mine(tmp_path / "mine", servers)
        mine.do("beltwatch", "add", "incline", simulated / "incline")
        mine.do("git", "remote", "add", "origin", servers.git_remote())
        mine.do("dvc", "remote", "add", "--default", "store", "s3://belts/dvc")
        mine.do("dvc", "remote", "modify", "store", "endpointurl", servers.urls["s3"])
        with editing_params(mine.folder / "params.yaml") as params:
            params["candidates"] = {name: TINY | {"epochs": 12} for name in ("a", "b")}
            params["gate"].update(min_map50=0, max_latency_ms=60_000, max_regression=1)
            params["tracking"]["uri"] = servers.urls["mlflow"]
            params["workers"].update(prefect_url=servers.urls["prefect"], git_remote="origin")
            params["workers"].update(gpu_pool="trainers", schedule="0 0 29 2 *")
        servers.make_bucket("belts")
        servers.wait_for("prefect", "/api/health")
        servers.wait_for("mlflow", "/health")
        try:
            mine.do("beltwatch", "up", "--no-gpu-pool")
            for worker in ("one", "two"):
                servers.start_worker(worker, "trainers")
            yield mine
        finally:
            mine.do("beltwatch", "down")
    until(lambda: not working_in(tmp_path))


def test_other_machines_train_side_by_side_and_outlast_each_fault(mine, simulated):
    """One test, since each step needs the servers and the state that the last one left."""
    head = mine.do("git", "rev-parse", "HEAD")
    run = first_run_with_faults(mine)
    assert mine.do("git", "rev-parse", "HEAD") == head
    check_results(mine, run)
    retrain_on_a_branchs_new_data(mine, simulated)
    lose_the_stores(mine, simulated)


def first_run_with_faults(mine):
    servers, machines = mine.servers, mine.servers.folder / "machines"
    run = mine.submit("train/train-all")
    held = {}

    def both_are_held():
        assert not mine.has_ended(run)
        for name in {"a", "b"} - set(held):
            if list(machines.glob(f"*/*/.beltwatch/checkpoints/{name}-*/last.pt")):
                held[name] = working_in(machines, "stage", "train", name)[-1]
                held[name].suspend()
        return len(held) == 2

    until(both_are_held, 240, 0.3)
    homes = {name: Path(trainer.cwd()).parent.name for name, trainer in held.items()}
    assert sorted(homes.values()) == ["one", "two"]

    servers.kill(homes["a"])  # the whole machine: its worker, its flow and its trainer
    for server in ("prefect", "mlflow"):
        servers.kill(server)
    servers.start_prefect()
    held["b"].resume()
    trainer = trainer_at_work(machines, "b")
    trainer.resume()
    trainer = trainer_at_work(machines, "b")  # a whole epoch without MLflow
    servers.start_mlflow()
    servers.wait_for("mlflow", "/health")
    servers.wait_for("prefect", "/api/health")
    trainer.kill()
    assert "Completed" in mine.ending(run)
    log = mine.log(run)
    assert "b: resuming after epoch" in log and "Training a was lost" in log
    return run


def check_results(mine, run):
    assert stages_run(mine.do("dvc", "repro")) == set()
    assert not (mine.folder / ".beltwatch/checkpoints").exists()  # nothing trained here
    [commit] = set(re.findall(r"at commit (\w+)", mine.log(run)))
    assert (
        mine.do("git", "show", f"{commit}:params.yaml") == (mine.folder / "params.yaml").read_text()
    )
    client = MlflowClient(mine.servers.urls["mlflow"])
    runs = client.search_runs([client.get_experiment_by_name("beltwatch").experiment_id])
    assert sorted(run.info.run_name.split()[0] for run in runs) == ["a", "b", "pipeline"]
    for child in (run for run in runs if run.info.run_name in "ab"):
        assert child.data.tags["mlflow.source.git.commit"] == commit
        steps = {point.step for point in client.get_metric_history(child.info.run_id, "val/loss")}
        assert steps == set(range(1, 13))
    assert int(client.get_model_version_by_alias("beltwatch", "champion").version) == 1


def retrain_on_a_branchs_new_data(mine, simulated):
    [schedule] = mine.api.get("/deployments/name/retrain/retrain").json()["schedules"]
    assert schedule["active"] and schedule["schedule"]["cron"] == "0 0 29 2 *"
    assert mine.ending(mine.submit("retrain/retrain")) == "Completed: No camera's data has changed."
    mine.do("beltwatch", "add", "night", simulated / "night")
    mine.do("dvc", "push", "cameras/night")
    with editing_params(mine.folder / "params.yaml") as params:
        params["thresholds"]["beta"] = 2
    mine.do("git", "add", "--update")
    mine.do("git", *GIT_AUTHOR, "commit", "--message", "Add a camera")
    mine.do("git", "push", "origin", "HEAD:refs/heads/labels")
    with editing_params(mine.folder / "params.yaml") as params:
        params["workers"]["branch"] = "labels"
        params["gate"]["min_map50"] = 1  # not on the branch, so it must not count
    run = mine.submit("retrain/retrain")
    assert "Completed" in mine.ending(run) and ": epoch " not in mine.log(run)
    [metrics] = mine.folder.glob(".beltwatch/clones/*/reports/metrics.json")
    assert "map50/camera/night" in load(metrics)["a"]


def lose_the_stores(mine, simulated):
    for server in ("s3", "postgres"):
        mine.servers.kill(server)
    with editing_params(mine.folder / "params.yaml") as params:
        params["candidates"]["a"]["epochs"] = 2
    run = mine.submit("train/train-all")
    output = mine.do("beltwatch", "doctor", status=1)
    assert re.findall(r"FIX  (.*?):", output) == ["DVC remote", "MLflow"]
    assert "with a worker for each pool" in output and "Traceback" not in output
    ending = mine.ending(run)
    assert "push failed" in ending and mine.servers.urls["s3"] in ending
    assert Detector(mine.folder / "models/champion").manifest.candidate in "ab"
