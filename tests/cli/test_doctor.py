import json
import re

from beltwatch.config.params import editing_params
from beltwatch.processes.loopback import free_port
from support.commands import call


def to_fix(output):
    assert "Traceback" not in output
    return re.findall(r"^FIX  (.*?):", output, re.MULTILINE)


def test_a_workspaces_faults_come_with_their_remedy(workspace):
    next(workspace.glob("cameras/night/*.zip")).write_bytes(b"")
    (workspace / "models/champion/model.onnx").write_bytes(b"")
    with editing_params(workspace / "params.yaml") as params:
        params["candidates"]["cafod"]["weights"] = "gone.safetensors"
        params["workers"]["prefect_url"] = f"http://me:hunter2@127.0.0.1:{free_port(0)}"
    output = call(workspace, "beltwatch", "doctor", status=1)
    assert to_fix(output) == ["weights of cafod", "camera night", "Prefect", "champion"]
    assert "dvc checkout" in output and "hunter2" not in output


def test_a_sites_dead_camera_and_broker_are_found(painted, tmp_path):
    sources = {"good": painted / "clip.mp4", "dead": f"rtsp://a:hunter2@127.0.0.1:{free_port(0)}/x"}
    site = {
        "model": str(painted / "model"),
        "cameras": {name: {"source": str(source)} for name, source in sources.items()},
        "mqtt": {"host": "127.0.0.1", "port": free_port(0)},
    }
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    output = call(tmp_path, "beltwatch", "doctor", "site.yaml", status=1)
    assert to_fix(output) == ["camera dead", "MQTT broker"]
    assert "ok   camera good: 640x480" in output and "hunter2" not in output
