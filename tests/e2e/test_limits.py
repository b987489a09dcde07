"""Input past a stated limit, and files that try to do more than hold data."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
import time
import zipfile
from dataclasses import replace
from functools import partial

import httpx
import numpy as np
import onnx
import pytest
import torch
from fastapi import FastAPI

from beltwatch.common.errors import UserError
from beltwatch.config.schema import Cafod, Yolo
from beltwatch.detectors.cafod.backbone import make_backbone
from beltwatch.inference.bundle import checksum, read_manifest, write_manifest
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import to_jpeg, write_image
from beltwatch.service import admission, api
from support.commands import call, running
from support.pictures import huge_png, picture
from support.rig import until
from support.training import VIEW, train

FRAME = to_jpeg(picture(0, (640, 480)))


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.bmp", bytes(200 * 2**20))


def alias_bomb():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(12)]
    return "\n".join([*lines, "names: *a11"])


def test_oversized_data_is_refused_under_a_cap_on_memory(tmp_path):
    def refusal(path):
        command = ["prlimit", f"--data={600 * 2**20}", "beltwatch", "inspect", path]
        output = call(tmp_path, "env", "OPENBLAS_NUM_THREADS=1", *command, status=1)
        assert "Traceback" not in output
        return output

    zip_bomb(tmp_path / "bomb.zip")
    assert "would unpack to 209,715,200 bytes" in refusal("bomb.zip")
    folder = tmp_path / "set"
    write_image(folder / "a.jpg", picture(0))
    (folder / "a.txt").write_text("0 .5 .5 .2 .2")
    (folder / "data.yaml").write_text(alias_bomb())
    (folder / "huge.png").write_bytes(huge_png())
    (folder / "deep.json").write_text("[" * 10**6)
    (folder / "deep.xml").write_text("<a>" * 10**6)
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.jpg")
    with (folder / "sparse.csv").open("wb") as file:
        file.truncate(2**33)
    output = refusal("set")
    for words in (
        "huge.png: 60000x60000",
        "256 MiB",
        "data.yaml: `names`",
        "deep.json",
        "deep.xml",
    ):
        assert words in output


def test_a_link_in_a_zip_leads_nowhere(tmp_path):
    (tmp_path / "outside").mkdir()
    link = zipfile.ZipInfo("images")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr(link, str(tmp_path / "outside"))
        archive.writestr("images/a.jpg", FRAME)
    assert "Traceback" not in call(tmp_path, "beltwatch", "inspect", "x.zip", status=1)
    assert not list((tmp_path / "outside").iterdir())


class Payload:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_no_weights_or_class_list_can_run_code(stored, tmp_path, elsewhere):
    proof, weights = tmp_path / "ran", tmp_path / "start.pt"
    torch.save({"model": Payload(proof)}, weights)
    with pytest.raises(UserError):
        make_backbone(Cafod(weights=str(weights)), pretrained=True)
    with pytest.raises(UserError):
        elsewhere.submit(train, stored, Yolo(view=VIEW, model=str(weights)), tmp_path).result()
    write_image(tmp_path / "set/a.jpg", picture(0))
    (tmp_path / "set/a.txt").write_text("0 .5 .5 .2 .2")
    (tmp_path / "set/data.yaml").write_text(f"names: !!python/object/apply:os.mkdir ['{proof}']")
    call(tmp_path, "beltwatch", "inspect", "set", "--json")
    assert not proof.exists()


def test_a_bundle_cannot_read_a_file_outside_it(painted, tmp_path):
    bundle = shutil.copytree(painted / "model", tmp_path / "bundle")
    model = onnx.load(bundle / "model.onnx")
    (tmp_path / "secret").write_bytes(bytes(4096))
    tensor = onnx.numpy_helper.from_array(np.zeros(1024, np.float32), "leak")
    onnx.external_data_helper.set_external_data(tensor, "../secret")
    tensor.ClearField("raw_data")
    model.graph.initializer.append(tensor)
    model.graph.node.append(onnx.helper.make_node("Identity", ["leak"], ["leaked"]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("leaked", 1, [1024]))
    (bundle / "model.onnx").write_bytes(model.SerializeToString())
    checksums = {"model.onnx": checksum(bundle / "model.onnx")}
    write_manifest(bundle, replace(read_manifest(painted / "model"), checksums=checksums))
    with pytest.raises(UserError, match="cannot be run"):
        Detector(bundle)


def test_a_missing_provider_is_an_error(painted, tmp_path):
    Detector(painted / "model", provider="CPUExecutionProvider")
    command = ["beltwatch", "serve", painted / "model", "--provider", "no-such"]
    assert "CPUExecutionProvider" in call(tmp_path, *command, status=1)
    site = {"model": str(painted / "model"), "provider": "no-such"}
    site["cameras"] = {"a": {"source": str(painted / "clip.mp4")}}
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    assert "'no-such' is not installed" in call(
        tmp_path, "beltwatch", "watch", "site.yaml", status=1
    )


def test_an_overloaded_service_refuses_and_recovers(painted):
    def hold(port, length, sent):
        connection = socket.create_connection(("127.0.0.1", port))
        head = f"POST /detect HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + bytes(sent))
        return connection

    with running(painted, "beltwatch", "serve", "model") as http:

        def answers(status, count=0, sent=0):
            """Each try holds anew: a frame that overtakes the others has one of them refused."""
            with contextlib.ExitStack() as held:
                for _ in range(count):
                    held.enter_context(hold(http.base_url.port, 2**25, sent))
                time.sleep(0.5)
                assert http.get("/livez").is_success
                answer = http.post("/detect", content=FRAME + bytes(2**20))
            return answer.status_code == status and answer

        for load in ((429, admission.MAX_AT_ONCE), (503, 8, 2**25 - 1)):
            refusal = until(partial(answers, *load))
            assert refusal.headers["retry-after"] == "1" and "detections" not in refusal.json()
            until(partial(answers, 200))


@pytest.mark.parametrize(
    ("limit", "value", "status"),
    [("MAX_PER_SECOND", 0, 429), ("MAX_WAIT_SECONDS", -1, 503), ("MAX_UPLOAD_SECONDS", 0, 408)],
)
def test_the_rate_the_queue_and_the_upload_each_have_a_limit(
    painted, monkeypatch, limit, value, status
):
    app, viewpoint = FastAPI(), api.Viewpoint(Detector(painted / "model"), None, None)
    app.include_router(api.routes)
    app.state.viewpoint, app.state.admission = lambda _: viewpoint, admission.Admission(1)

    async def post():
        async def body():
            await asyncio.sleep(0.01)
            yield FRAME

        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return (await client.post("http://127.0.0.1/detect", content=body())).status_code

    with monkeypatch.context() as lowered:
        lowered.setattr(admission, limit, value)
        assert asyncio.run(post()) == status
    assert asyncio.run(post()) == 200
