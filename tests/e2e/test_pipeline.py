"""The main job through real DVC, MLflow, Prefect and BentoML."""

import json
import re
import shutil

import mlflow
import psutil

from beltwatch.config.params import editing_params
from beltwatch.inference.images import read_image
from beltwatch.processes.loopback import free_port
from support.commands import call, load
from support.rig import INSTALL_TOKEN
from support.workspaces import TINY, client_of, runs_of, stages_run


def champion_version(workspace):
    return int(client_of(workspace).get_model_version_by_alias("beltwatch", "champion").version)


def test_the_winner_is_champion_and_the_loser_says_why(trained):
    assert load(trained / "models/champion/manifest.json")["candidate"] == "cafod"
    assert load(trained / "models/cafod/manifest.json")["verdict"]["status"] == "passed"
    verdict = load(trained / "models/yolo/manifest.json")["verdict"]
    assert verdict["status"] == "refused"
    assert verdict["reasons"][0] in (trained / "first-run.log").read_text()
    assert champion_version(trained) == 1
    assert read_image(trained / "reports/augment/cafod.jpg").shape == (5 * 128, 6 * 192, 3)


def test_mlflow_holds_a_parent_and_comparable_children(trained):
    runs = {run.info.run_name.split()[0]: run for run in runs_of(trained)}
    assert set(runs) == {"pipeline", "cafod", "yolo"}
    commit = call(trained, "git", "rev-parse", "HEAD").strip()
    for name, verdict, epochs in (("cafod", "passed", 6), ("yolo", "refused", 1)):
        data, run_id = runs[name].data, runs[name].info.run_id
        assert data.tags["mlflow.parentRunId"] == runs["pipeline"].info.run_id
        assert (data.tags["verdict"], data.tags["mlflow.source.git.commit"]) == (verdict, commit)
        assert {"map50/worst_unseen", "recall/camera/night/wood", "f1/pooled"} <= set(data.metrics)
        assert data.params["data_hash"] == runs["cafod"].data.params["data_hash"]
        assert len(client_of(trained).get_metric_history(run_id, "val/loss")) == epochs
        assert "detections.jpg" in [a.path for a in client_of(trained).list_artifacts(run_id)]


def test_the_registered_model_runs_in_mlflow(trained, simulated, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{trained}/mlflow.db")
    model = mlflow.pyfunc.load_model("models:/beltwatch@champion")
    frames = [read_image(path) for path in sorted(simulated.glob("overhead/*/0.jpg"))[:6]]
    assert any(model.predict(frames))


def test_a_higher_floor_retrains_nothing_and_leaves_the_champion(workspace):
    assert stages_run(call(workspace, "dvc", "repro")) == set()
    champion, bento = (
        workspace / "models/champion/manifest.json",
        workspace / "dist/beltwatch.bento",
    )
    before = champion.read_bytes(), bento.stat().st_mtime_ns
    with editing_params(workspace / "params.yaml") as params:
        params["gate"].update(min_map50=1.0, forbidden_licences=["AGPL"])
    output = call(workspace, "dvc", "repro")
    assert stages_run(output) == {"gate", "package"}
    assert "REFUSED" in output and "gate.min_map50: camera night has mAP50" in output
    assert output.count("gate.forbidden_licences") == 1
    assert (champion.read_bytes(), bento.stat().st_mtime_ns) == before
    assert champion_version(workspace) == 1
    assert load(workspace / "reports/package.json") == {"bento": None}


def test_an_untrained_model_fails_the_floor_and_the_champion(workspace):
    with editing_params(workspace / "params.yaml") as params:
        params["candidates"] = {"untrained": TINY | {"epochs": 0}}
    output = call(workspace, "dvc", "repro")
    assert "gate.min_map50: camera incline" in output
    assert "gate.max_regression: camera incline" in output
    assert load(workspace / "models/champion/manifest.json")["candidate"] == "cafod"


def test_flows_share_the_cache_and_report_refusals_and_failures(
    workspace, trained, simulated, rig, monkeypatch
):
    def deployment(*arguments, status=0):
        return call(workspace, "prefect", "deployment", "run", *arguments, "--watch", status=status)

    with editing_params(workspace / "params.yaml") as params:
        params["candidates"]["cafod"] = TINY
        params["candidates"]["yolo"]["model"] = "no-such-model.yaml"
    monkeypatch.setenv("BELTWATCH_INSTALL_TOKEN", INSTALL_TOKEN)
    rig.write_site(model=trained / "models/champion", cameras={"night": {"source": "/dev/video99"}})
    rig.watch()
    call(workspace, "beltwatch", "up")
    try:
        started = [
            psutil.Process(s["pid"]) for s in load(workspace / ".beltwatch/services.json").values()
        ]
        output = deployment("train-cafod", status=1)
        assert "cafod: epoch 1/1" in output and "Running stage 'augment@yolo'" not in output
        assert "gate.max_regression" in output and "'Refused'" in output
        assert stages_run(call(workspace, "dvc", "repro", "evaluate@cafod")) == set()

        output = deployment("train-yolo", status=1)
        assert "'Failed'" in output and "no-such-model.yaml" in output

        shutil.copy(trained / "params.yaml", workspace / "params.yaml")
        output = deployment("train-all")
        assert ": epoch " not in output and "Packaged the champion" in output
        assert stages_run(call(workspace, "dvc", "repro")) == set()
        assert champion_version(workspace) == 1

        changes = '["epochs=1", "view.width=64", "view.height=64"]'
        output = deployment(
            "study", "-p", "name=ablation", "-p", 'only=["B"]', "-p", f"changes={changes}"
        )
        assert "B: epoch 1/1" in output and "Cls + Loc" in output
        sets = [f"--set={change}" for change in json.loads(changes)]
        output = call(workspace, "beltwatch", "study", "ablation", "--only", "B", *sets)
        assert stages_run(output) == set() and re.search(r"\| B +\| yes +\| +\|", output)
        parent, child = sorted(runs_of(workspace)[:2], key=lambda run: run.info.start_time)
        assert parent.info.run_name.startswith("study ablation") and child.info.run_name == "B"
        assert {"map50/pooled", "tide_loc/pooled", "gflops"} <= set(child.data.metrics)
        assert champion_version(workspace) == 1

        output = deployment("rollout", "-p", f"site={rig.url}", status=1)
        assert "checking: for night" in output and "Let it run" in output
        assert runs_of(workspace)[0].data.params == {"camera.night": "1"}

        frames = f"frames={simulated / 'night.mp4'}"
        deployment("commission-camera", "-p", frames, "-p", "out=sites/night")
        assert (workspace / "sites/night/belt.json").exists()
        assert runs_of(workspace)[0].data.tags["verdict"] == "accepted"
    finally:
        call(workspace, "beltwatch", "down")
    assert not [p for p in started if p.is_running() and p.status() != "zombie"]


def test_leaving_each_camera_out_feeds_the_gate(workspace):
    with editing_params(workspace / "params.yaml") as params:
        params["data"]["train_cameras"] = ["incline", "night"]
        params["candidates"] = {"small": TINY}
        params["proof"]["leave_one_camera_out"] = True
        params["gate"]["min_map50"] = 0.99
    assert "camera night (left out) has mAP50" in call(workspace, "dvc", "repro")
    trained_on = {
        run.info.run_name: run.data.params.get("train_cameras") for run in runs_of(workspace)
    }
    assert trained_on["small without night"] == "incline"
    assert "map50/left_out/incline" in load(workspace / "reports/metrics.json")["small"]


def test_an_unreachable_mlflow_server_is_named_without_its_password(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    address = f"127.0.0.1:{free_port(0)}"
    with editing_params(workspace / "params.yaml") as params:
        params["tracking"]["uri"] = f"http://engineer:hunter2@{address}"
    output = call(workspace, "beltwatch", "stage", "gate", status=1)
    assert f"Cannot use MLflow at http://{address}" in output
    assert "hunter2" not in output and "Traceback" not in output
