"""What goes wrong on one machine in the middle of `dvc repro`."""

import os
import shlex
import signal
import subprocess

import psutil
import pytest
import timm
import torch

from beltwatch.config.params import candidate_from, editing_params
from beltwatch.inference.detector import Detector
from beltwatch.processes.programs import environment
from support.commands import call, load
from support.rig import until
from support.workspaces import TINY, runs_of, trainer_at_work, working_in


@pytest.fixture
def small(workspace):
    with editing_params(workspace / "params.yaml") as params:
        params["candidates"] = {"small": TINY | {"epochs": 10}}
    return workspace


def assert_nothing_is_lost_or_left(workspace, trained):
    until(lambda: not working_in(workspace))
    assert not (workspace / "work/small/trained/weights.pt").exists()
    assert "train@small" not in (workspace / "dvc.lock").read_text()
    champions = [Detector(folder / "models/champion").manifest for folder in (workspace, trained)]
    assert champions[0] == champions[1]


def test_each_interruption_ends_cleanly_and_the_training_resumes(small, trained):
    def interrupted(fault):
        repro = psutil.Popen(
            ["dvc", "repro"],
            cwd=small,
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        fault(repro, trainer_at_work(small, "small"))
        output = repro.communicate(timeout=120)[0]
        assert repro.returncode and "Traceback" not in output
        assert_nothing_is_lost_or_left(small, trained)
        return output

    def second_run_then_ctrl_c(repro, trainer):
        assert "is busy" in call(small, "dvc", "repro", status=255)
        os.killpg(repro.pid, signal.SIGINT)
        trainer.resume()

    def kill_dvc(repro, trainer):
        supervisor = trainer.parent()
        repro.kill()
        until(lambda: supervisor not in working_in(small))
        trainer.resume()

    interrupted(second_run_then_ctrl_c)
    interrupted(kill_dvc)
    assert "If memory ran out" in interrupted(lambda _, trainer: trainer.kill())

    # A real disk with room for the checkpoint that is there, and not for the next.
    [checkpoint] = small.glob(".beltwatch/checkpoints/*/last.pt")
    folder, size = shlex.quote(str(checkpoint.parent)), checkpoint.stat().st_size * 3 // 2
    script = f"""exec 3< {folder} && mount -t tmpfs -o size={size} none {folder} &&
        cp /proc/self/fd/3/* {folder} && dvc repro; status=$?; ls -A {folder}; exit $status"""
    output = call(small, "unshare", "--map-root-user", "--mount", "bash", "-c", script, status=255)
    assert "the disk is full" in output and "Traceback" not in output
    assert output.split()[-2:] == ["history.json", "last.pt"]
    assert_nothing_is_lost_or_left(small, trained)

    output = call(small, "dvc", "repro", "train@small")
    assert "small: resuming after epoch" in output and "epoch 1/10" not in output
    assert list(load(small / "work/small/trained/training.json")["history"]) == [
        str(epoch) for epoch in range(1, 11)
    ]
    assert {run.info.status for run in runs_of(small) if run.info.run_name == "small"} == {
        *("FAILED", "FINISHED")
    }


def test_a_nan_loss_and_exhausted_memory_say_what_to_change(small):
    weights = timm.create_model(candidate_from(TINY).backbone).state_dict()
    weights["conv_stem.weight"][:] = torch.nan
    torch.save(weights, small / "nan.pth")
    with editing_params(small / "params.yaml") as params:
        params["candidates"]["small"]["weights"] = "nan.pth"
        params["candidates"]["huge"] = TINY | {"batch": 64, "view": {"width": 2048, "height": 2048}}
    output = call(small, "dvc", "repro", "train@small", status=255)
    assert "Lower its learning_rate" in output and "Traceback" not in output

    (small / "work/huge").mkdir()
    (small / "work/huge/plan.npy").write_bytes((small / "work/small/plan.npy").read_bytes())
    limit = f"--data={1500 * 2**20}"
    output = call(small, "prlimit", limit, "beltwatch", "stage", "train", "huge", status=1)
    assert "memory" in output and "smaller `batch`" in output and "Traceback" not in output
