"""predict, serve and the Bento, on a trained bundle."""

import json
import shutil

import cv2
import numpy as np
import pytest

from beltwatch.inference.belt import read_belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import read_image
from beltwatch.inference.runtime import open_session
from support.commands import call, load, running
from support.pictures import huge_png


@pytest.fixture(scope="module")
def night(simulated):
    return simulated / "night"


@pytest.fixture(scope="module")
def http(trained, night):
    uri = "models:/beltwatch@champion"
    with running(trained, "beltwatch", "serve", uri, "--belt", night / "belt.json") as client:
        yield client


@pytest.fixture(scope="module")
def predicted(trained, night, tmp_path_factory):
    out = tmp_path_factory.mktemp("predicted")
    options = ["--belt", night / "belt.json", "--out", out / "boxes.json", "--draw", out]
    call(trained, "beltwatch", "predict", "models/champion", night, *options)
    assert read_image(out / "clip0000/0.jpg").shape == (480, 640, 3)
    return load(out / "boxes.json")


def served(http, night, names):
    return [
        {"image": name} | box
        for name in names
        for box in http.post("/detect", content=(night / name).read_bytes()).json()["detections"]
    ]


def names_in(predicted):
    return list(dict.fromkeys(row["image"] for row in predicted))


def test_serve_and_predict_give_the_same_boxes(http, night, predicted):
    assert len(predicted) > 10
    assert served(http, night, names_in(predicted)) == predicted


def flat(level, size=(480, 640)):
    frame = np.random.default_rng(0).normal(level, 3, size).clip(0, 255).astype(np.uint8)
    cv2.putText(frame, "2027-01-02 12:00", (150, 250), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    return cv2.imencode(".jpg", frame)[1].tobytes()


def test_bad_bodies_get_a_clear_4xx_and_serving_goes_on(http, night):
    good = (night / "clip0000/0.jpg").read_bytes()
    for body, status, words in [
        (b"", 400, "empty"),
        (b"not an image", 400, "not an image"),
        (good[: len(good) // 2], 400, "cut short"),
        (flat(100, (300, 900)), 400, "another shape"),
        (huge_png(), 413, "60000x60000"),
        (bytes(33 << 20), 413, "32 MiB"),
        (iter([bytes(1 << 20)] * 33), 413, "32 MiB"),
        (flat(4), 422, "too dark"),
        (flat(130), 422, "blank"),
    ]:
        answer = http.post("/detect", content=body)
        assert (answer.status_code, "detections" in answer.json()) == (status, False)
        assert words in answer.json()["error"]
    assert http.post("/detect", files={"image": good}).status_code == 415
    assert http.post("/detect", content=good).status_code == 200


def test_health_metrics_and_no_outside_assets(http, night):
    served(http, night, ["clip0000/0.jpg"])
    assert http.get("/livez").status_code == 200
    assert 'endpoint="/detect",http_response_code="200"' in http.get("/metrics").text
    assert http.get("/").json()["verdict"] == "passed"


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_a_batch_takes_a_polygon_per_frame(trained, simulated, as_on_a_gpu):
    detector, cameras = Detector(trained / "models/champion"), ["incline", "night"]
    if as_on_a_gpu:  # one run of the network for all the frames
        detector._session = open_session(trained / "models/champion/model.onnx")
        detector._one_by_one = False
    frames = [read_image(simulated / camera / "clip0001/1.jpg") for camera in cameras]
    belts = [read_belt(simulated / camera / "belt.json") for camera in cameras]
    for frame, belt, together in zip(
        frames, belts, detector.detect(frames, belts, 0.1), strict=True
    ):
        [alone] = detector.detect([frame], [belt], 0.1)
        assert len(alone.labels)
        np.testing.assert_allclose(together.xyxy, alone.xyxy, atol=0.05)


def test_predict_keeps_the_good_images_and_names_the_bad(trained, night, predicted, tmp_path):
    shutil.copy(night / predicted[0]["image"], tmp_path / "good.JPG")
    (tmp_path / "broken.jpg").write_bytes(b"x")
    (tmp_path / "black.jpg").write_bytes(flat(2))
    command = ["beltwatch", "predict", trained / "models/champion", ".", "--out", "out.json"]
    output = call(tmp_path, *command, "--belt", night / "belt.json", status=1)
    assert "broken.jpg" in output and "black.jpg: the belt is too dark" in output
    assert load(tmp_path / "out.json")[0] == predicted[0] | {"image": "good.JPG"}
    assert "would replace the images" in call(tmp_path, *command, "--draw", ".", status=1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.onnx", b"x", "model.onnx: missing or damaged"),
        ("manifest.json", b'{"format_version": 9}', "Upgrade beltwatch"),
    ],
)
def test_a_damaged_or_newer_bundle_is_not_served(trained, tmp_path, name, content, message):
    shutil.copytree(trained / "models/champion", tmp_path / "bundle")
    (tmp_path / "bundle" / name).write_bytes(content)
    output = call(tmp_path, "beltwatch", "serve", "bundle", status=1)
    assert message in output and "Traceback" not in output


def test_score_agrees_with_the_gate(trained, night):
    scores = json.loads(call(trained, "beltwatch", "score", "models/cafod", night, "--json"))
    assert scores["map50"] == load(trained / "reports/metrics.json")["cafod"]["map50/camera/night"]


def test_models_lists_sizes(tmp_path):
    models = {m["name"]: m for m in json.loads(call(tmp_path, "beltwatch", "models", "--json"))}
    assert 8e6 < models["cafod"]["parameters"] < 10e6
    assert round(models["cafod-paper"]["parameters"] / 1e6) == 40
    yolov5s, light = models["yolov5s"], models["light-yolo"]
    assert (round(yolov5s["parameters"] / 1e6, 2), round(yolov5s["gflops"], 1)) == (7.02, 15.8)
    assert [light["parameters"], light["gflops"]] == pytest.approx([1.91e6, 7.2], rel=0.1)
    assert 0 < models["yolo26n"]["gflops"] < models["yolov8n"]["gflops"]
