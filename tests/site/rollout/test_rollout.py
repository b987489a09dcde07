"""Rollouts to a running site, and a first install."""

import json
import shutil
from itertools import pairwise

from beltwatch.inference.bundle import read_manifest
from support.commands import call, load, running
from support.painted import write_bundle
from support.rig import until
from support.rollouts import models, roll_out, stages_of
from support.workspaces import client_of, runs_of


def start(rig, painted, **bounds):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    quick = dict.fromkeys(["shadow_minutes", "canary_minutes", "all_minutes"], 0.03)
    bounds = quick | {"max_latency_ms": 60_000} | bounds
    rig.write_site(model=painted / "model", cameras={"a": camera, "b": camera}, rollout=bounds)
    rig.watch()
    until(
        lambda: all(
            len(list(rig.folder.glob(f"site.state/cameras/{c}/*/frames/*.jpg"))) > 22 for c in "ab"
        )
    )


def test_a_carried_release_goes_through_each_stage_and_one_step_undoes_it(rig, painted):
    start(rig, painted)
    new = write_bundle(rig.folder / "new", channels=([2, 2], [1]))
    old_id, new_id = (read_manifest(bundle).model_id for bundle in (painted / "model", new))
    call(rig.folder, "beltwatch", "rollout", new, "--out", "release.zip")
    damaged = bytearray((rig.folder / "release.zip").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (rig.folder / "damaged.zip").write_bytes(damaged)
    assert "damaged" in roll_out(rig, "damaged.zip", status=1)

    output = roll_out(rig, "release.zip", "--canary", "b")
    assert "canary: live on b" in output and "unmarked alarms" in output
    assert stages_of(rig) == ["checking", "shadow", "canary", "all", "done"]
    assert {e["state"] for e in rig.printed(type="health")} <= {"ok", "unchecked"}
    for camera in "ab":  # the clip carries the two in turn, so none was lost or doubled
        labels = [event["label"] for event in rig.printed(type="alarm", camera=camera)]
        repeats = sum(first == second for first, second in pairwise(labels))
        gaps = rig.printed(type="unchecked", camera=camera)  # only on an overloaded machine
        assert repeats <= 2 * len(gaps)
    rig.kill("watch")
    rig.watch()
    assert models(rig) == [new_id, new_id]

    rig.kill("watch")
    [model] = rig.folder.glob("site.state/releases/*/a/model.onnx")
    model.write_bytes(b"damaged")
    rig.watch()
    assert models(rig) == [old_id, new_id]
    assert f"b runs {old_id}" in call(rig.folder, "beltwatch", "rollback", "--site", "site.yaml")
    assert models(rig) == [old_id, old_id]


def test_a_bad_model_is_undone_by_itself(rig, painted):
    start(rig, painted, shadow_minutes=0.001, canary_minutes=10, alarm_ratio=1.2, alarm_slack=2)
    before = models(rig)
    alarm = rig.printed(type="alarm", camera="a")[0]
    rig.http.post(f"/api/events/{alarm['id']}/mark", json={"mark": "true"})
    blind = write_bundle(rig.folder / "blind", threshold=1)
    assert "the new one would on 0" in roll_out(rig, blind, status=1)
    # Or else it would be ridden, and the jumpy model's one box would take in a blue lump too.
    rig.http.post(f"/api/events/{alarm['id']}/mark", json={"mark": None})
    assert "set accept_unproved" in roll_out(
        rig, write_bundle(rig.folder / "unproved", "unproved"), status=1
    )
    assert "gate refused it" in roll_out(
        rig, write_bundle(rig.folder / "refused", "refused"), status=1
    )

    jumpy = write_bundle(rig.folder / "jumpy", channels=([2, 0], [1]))  # blue is no object
    output = roll_out(rig, jumpy, status=1)
    assert "canary: live on a" in output and "the new model raised" in output
    assert models(rig) == before

    good = write_bundle(rig.folder / "good", channels=([2, 2], [1]))
    rig.start("rollout", "beltwatch", "rollout", good, "--site", "site.yaml")
    until(lambda: models(rig) != before)
    rig.kill("watch")
    start(rig, painted, shadow_minutes=10, max_latency_ms=0.001)
    assert models(rig) == before
    until(lambda: "stopped before" in rig.status()["rollout"]["text"])
    assert "above rollout.max_latency_ms" in roll_out(rig, good, status=1)


def test_a_first_install_runs_offline_without_torch_and_reports_to_mlflow(
    rig, workspace, simulated, monkeypatch
):
    kit, home = rig.folder / "kit.tar", rig.folder / "installed"
    call(workspace, "beltwatch", "rollout", "models/champion", "--first-install", "--out", kit)
    call(rig.folder, "tar", "xf", kit)
    call(rig.folder, "beltwatch-site/install.sh", home)
    assert not list(home.glob("venv/lib/*/site-packages/torch*"))
    assert f"ExecStart={home}/beltwatch watch" in (home / "beltwatch.service").read_text()
    night = simulated / "night"
    camera = {"source": simulated / "night.mp4", "belt": night / "belt.json", "loop": True}
    rig.write_site(name="pit", model=home / "bento/src/bundle", cameras={"night": camera})
    rig.watch(home / "beltwatch")
    until(lambda: rig.printed(type="alarm") and rig.status()["healthy"])
    assert "Export CSV" in rig.http.get("/").text

    for name in ("older.json", "receipt.json"):
        call(rig.folder, home / "beltwatch", "receipt", "site.yaml", "--out", name)
    rig.kill("watch")
    call(workspace, "beltwatch", "receipt", rig.folder / "receipt.json")
    assert runs_of(workspace)[0].data.params == {"camera.night": "1"}
    assert client_of(workspace).get_model_version("beltwatch", "1").tags["site.pit"] == "night"
    assert "newer receipt" in call(
        workspace, "beltwatch", "receipt", rig.folder / "older.json", status=1
    )

    python, image = home / "venv/bin/python", night / "clip0000/0.jpg"
    monkeypatch.setenv("BENTOML_HOME", str(rig.folder / "store"))
    call(rig.folder, python, "-m", "bentoml", "import", workspace / "dist/beltwatch.bento")
    call(
        workspace,
        "beltwatch",
        "predict",
        "models/champion",
        image,
        "--belt",
        night / "belt.json",
        "--out",
        "boxes.json",
    )
    command = [python, "-m", "bentoml", "serve", "beltwatch:latest"]
    with running(rig.folder, *command, BELTWATCH_BELT=str(night / "belt.json")) as http:
        found = http.post("/detect", content=image.read_bytes()).json()["detections"]
        assert (
            [{"image": image.name} | box for box in found] == load(workspace / "boxes.json") != []
        )
        assert (
            http.get("/metrics", headers={"Origin": "http://elsewhere.example"}).status_code == 403
        )


def test_clips_become_gate_rules(workspace, simulated, tmp_path):
    clips = shutil.copytree(simulated / "clips/night", tmp_path / "clips")
    (clips / "objects.json").unlink()
    assert "no objects.json beside it" in call(
        workspace, "beltwatch", "add-clips", "night", clips, status=1
    )
    shutil.copy(simulated / "night.mp4", clips / "objects.mp4")  # it is full of objects
    absent = {"label": "wood", "start": 0, "end": 0, "boxes": {"0": [0, 0, 1, 1]}}
    (clips / "objects.json").write_text(json.dumps({"objects": [absent]}))
    call(workspace, "beltwatch", "add-clips", "night", clips)
    call(workspace, "dvc", "repro", "evaluate@cafod")
    output = call(workspace, "beltwatch", "stage", "gate", "cafod")
    assert "gate.max_missed_share: camera night gave no alarm for 1 of 1" in output
    assert "gate.max_false_alarms_per_hour: camera night" in output
    assert "Alarms on clips" in (workspace / "reports/report.html").read_text()
