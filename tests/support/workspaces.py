"""Looks into a workspace: its runs, stages and processes."""

import re
from pathlib import Path

import psutil
from mlflow import MlflowClient

from support.rig import until

TINY = {"detector": "cafod", "preset": "fast", "epochs": 1, "view": {"width": 96, "height": 64}}


def client_of(workspace):
    return MlflowClient(f"sqlite:///{workspace}/mlflow.db")


def runs_of(workspace):
    client = client_of(workspace)
    return client.search_runs([client.get_experiment_by_name("beltwatch").experiment_id])


def stages_run(output):
    return set(re.findall(r"Running stage '(\S+)'", output)) - {"check"}


def working_in(folder, *words):
    """The live processes there whose command has these words, oldest first."""
    found = [
        process
        for process in psutil.process_iter(["cwd", "cmdline", "status"])
        if Path(process.info["cwd"] or "/").is_relative_to(folder)
        and process.info["status"] != "zombie"
        and set(words) <= {Path(word).name for word in process.info["cmdline"] or ()}
    ]
    return sorted(found, key=lambda process: (process.create_time(), process.pid))


def trainer_at_work(folder, candidate):
    """Waits for it to write one more checkpoint, and holds it there."""

    def written():
        files = folder.glob(f"**/.beltwatch/checkpoints/{candidate}-*/last.pt")
        return {(file, file.stat().st_mtime_ns) for file in files}

    before = written()
    until(lambda: written() - before, 300)
    trainer = working_in(folder, "stage", "train", candidate)[-1]
    trainer.suspend()
    return trainer
