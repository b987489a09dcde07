import numpy as np

from beltwatch.inference.belt import write_belt
from beltwatch.inference.images import write_image
from beltwatch.simulate.scene import FRAME
from beltwatch.vision.video import VideoFile
from support.commands import call, load
from support.painted import RED, SLANTED, carrying, film, write_video


def predict(folder, model, source, *options, status=0):
    command = ["beltwatch", "predict", model, source, "--belt", "belt.json", "--out", "boxes.json"]
    return call(folder, *command, *options, status=status)


def test_a_video_comes_back_with_its_boxes_and_alarms(painted, tmp_path):
    frames = film(30, 40, carrying((0, 80, RED)), SLANTED)
    write_video(tmp_path / "clip.mp4", frames + [frames[0] // 50] * 10, SLANTED)
    output = predict(tmp_path, painted / "model", "clip.mp4", "--draw", "drawn", status=1)
    assert "1 alarms in 40 frames" in output and "to 3.9 s, dark" in output
    rows = load(tmp_path / "boxes.json")
    [alarm] = [row for row in rows if "alarm" in row]
    assert (alarm["alarm"], alarm["label"], len(rows) > 8) == ("stop", "iron_bar", True)
    banners = [frame.picture[5, -5, 2] > 150 for frame in VideoFile(tmp_path / "drawn/clip.mp4")]
    assert len(banners) == 40 and banners.index(True) == alarm["frame"]
    assert "would replace" in predict(
        tmp_path, painted / "model", "clip.mp4", "--draw", ".", status=1
    )


def test_a_motionless_polygon_is_refused_wherever_it_is_given(painted, tmp_path):
    frames = film(45, 40, carrying(), SLANTED)
    write_video(tmp_path / "clip.mp4", frames, SLANTED)
    for index, frame in enumerate(frames[::2]):
        write_image(tmp_path / "frames" / f"{index}.jpg", frame)
    beside = np.array([(5, 60), (5, 300), (130, 300), (190, 60)], float)
    write_belt(tmp_path / "belt.json", beside, "", FRAME)
    (tmp_path / "clip.json").write_text('{"objects": []}')
    camera = "{source: clip.mp4, belt: belt.json}"
    (tmp_path / "site.yaml").write_text(f"model: {painted}/model\ncameras: {{a: {camera}}}")
    call(tmp_path, "beltwatch", "init", "mine")
    belt = ["--belt", tmp_path / "belt.json"]
    for command in (
        ["predict", painted / "model", "../clip.mp4", "--out", "boxes.json", *belt],
        ["predict", painted / "model", "../frames", "--out", "boxes.json", *belt],
        ["add", "a", "../frames", *belt],
        ["add-clips", "a", "../clip.mp4", *belt],
        ["commission", "../clip.mp4", "--out", "out", *belt],
        ["doctor", "../site.yaml"],
    ):
        assert "nothing travels inside" in call(tmp_path / "mine", "beltwatch", *command, status=1)
