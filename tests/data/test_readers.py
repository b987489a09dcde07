import json
import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from beltwatch.common.errors import UserError
from beltwatch.data.scan import scan
from beltwatch.data.survey import summary
from beltwatch.inference.belt import read_belt
from beltwatch.inference.images import write_image
from support.pictures import SHARED_DATA, picture

EXPECTED = {"a.jpg": [("wood", (16, 12, 80, 60))], "b.jpg": [], "c.jpg": None}
COCO = {
    "images": [{"id": 0, "file_name": "a.jpg"}, {"id": 1, "file_name": "C:\\frames\\b.jpg"}],
    "annotations": [{"image_id": 0, "category_id": 7.0, "bbox": [16, 12, 64, 48]}],
    "categories": [{"id": 7, "name": "wood"}],
}
RECTANGLE = {"label": "wood", "shape_type": "rectangle", "points": [[80, 60], [16, 12]]}


def fill(folder, files):
    for seed, name in enumerate(EXPECTED):
        write_image(folder / "images" / name, picture(seed))
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def boxes(path):
    return {
        f.path.name: None if f.boxes is None else [(box.label, box.xyxy) for box in f.boxes]
        for f in scan(path).frames
    }


@pytest.mark.parametrize(
    "files",
    [
        {"labels.json": json.dumps(COCO)},
        {"annotations/LABELS.JSON": json.dumps(COCO).encode("utf-8-sig")},
        {"labels/a.txt": "1 .3 .3 .4 .4\r\n\r\n", "labels/b.txt": "", "classes.txt": "bar\nwood\n"},
        {"labels/a.txt": "0 .1 .1 .5 .1 .5 .5", "labels/b.txt": "\n", "data.yaml": "names: [wood]"},
        {"x.csv": "image,class,xmin,ymin,xmax,ymax\na.jpg,wood,16,12,80,60\nb.jpg,,,,,\n"},
        {"x.csv": "Belt 3\n\nFile Name;Label;X;Y;W;H\n;;;;;\nA.JPG; wood ;16,0;12;64;48\nb.jpg\n"},
        {"x.csv": "file\ttype\tx1\tx2\ty1\ty2\na\twood\t16\t80\t12\t60\nb\n"},
        {"images/a.json": json.dumps({"shapes": [RECTANGLE]}), "images/b.json": '{"shapes": []}'},
    ],
)
def test_every_format_tells_labelled_from_empty_from_unlabelled(tmp_path, files):
    assert boxes(fill(tmp_path, files)) == EXPECTED


@given(
    st.tuples(st.integers(0, 70), st.integers(0, 50), st.integers(73, 160), st.integers(53, 120)),
    st.text('木材ab ,;"é', min_size=1).map(lambda text: " ".join(text.split())).filter(bool),
    st.sampled_from(",;\t"),
)
def test_csv_and_yolo_give_back_any_box_and_name(tmp_path_factory, xyxy, label, delimiter):
    left, top, right, bottom = xyxy
    quoted = '"' + label.replace('"', '""') + '"'
    rows = [["image", "class", "xmin", "ymin", "xmax", "ymax"], ["a.jpg", quoted, *map(str, xyxy)]]
    line = f"0 {(left + right) / 320} {(top + bottom) / 240} {(right - left) / 160} "
    for files in (
        {"x.csv": "\n".join(map(delimiter.join, rows))},
        {"labels/a.txt": line + str((bottom - top) / 120), "classes.txt": label},
    ):
        assert boxes(fill(tmp_path_factory.mktemp("any"), files))["a.jpg"] == [(label, xyxy)]


@given(st.sampled_from(["x.csv", "labels/a.txt", "x.json", "belt.json"]), st.binary(max_size=60))
def test_rubbish_is_an_error_or_no_box_but_never_a_crash(tmp_path_factory, name, rubbish):
    try:
        found = boxes(fill(tmp_path_factory.mktemp("rubbish"), {name: rubbish}))
    except UserError as error:
        assert name in str(error)
    else:
        assert not any(found.values())


def test_a_class_in_another_case_or_width_is_the_same_class(tmp_path):
    rows = [f"a.jpg,{label},1,1,9,9" for label in ("Wood", "wood", "ｗｏｏｄ")]
    fill(tmp_path, {"x.csv": "\n".join(["image,class,x1,y1,x2,y2", *rows])})
    assert summary(scan(tmp_path))["classes"] == {"wood": 3}


def test_all_faults_come_at_once_with_their_place(tmp_path):
    table = "image,class,xmin,ymin,xmax,ymax\nz.jpg,w,1,1,9,9\nb.jpg,w,1,x,9,9\nc.jpg,w,.1,.1,.5,.5"
    files = {"x.csv": table, "labels/a.txt": "0 80 60 10 10\n0 .5", "images/d.jpg": b"\xff\xd8\xff"}
    with pytest.raises(UserError) as error:
        scan(fill(tmp_path, files))
    for expected in (
        "x.csv, line 2: image 'z.jpg' is missing",
        "x.csv, line 3: ['1', 'x', '9', '9'] are not four numbers",
        "x.csv, line 4: box (0.1, 0.1, 0.5, 0.5) covers no more than a pixel",
        "a.txt, line 1: box (12000, 6600, 13600, 7800) lies outside",
        "a.txt, line 2: expected",
        "d.jpg: damaged",
    ):
        assert expected in str(error.value)


def test_two_label_files_for_one_frame_are_refused_until_one_is_named(tmp_path):
    fill(tmp_path, {"x.json": json.dumps(COCO), "labels/a.txt": ""})
    with pytest.raises(UserError, match="too"):
        scan(tmp_path)
    assert summary(scan(tmp_path / "x.json"))["boxes"] == 1


def test_one_name_in_two_splits_keeps_its_own_labels(tmp_path):
    for seed, split in enumerate(["train", "valid"]):
        write_image(tmp_path / "images" / split / "a.jpg", picture(seed))
        (tmp_path / "labels" / split).mkdir(parents=True)
        (tmp_path / "labels" / split / "a.txt").write_text(f"{seed} .5 .5 .2 .2")
    found = [(frame.split, frame.boxes[0].label) for frame in scan(tmp_path).frames]
    assert found == [("train", "0"), ("val", "1")]


def test_neither_a_belt_drawing_nor_an_empty_export_makes_a_frame_empty(tmp_path):
    drawing = json.dumps({"shapes": [RECTANGLE | {"label": "Belt"}]})
    fill(tmp_path, {"images/a.json": drawing, "x.json": json.dumps(COCO | {"annotations": []})})
    assert summary(scan(tmp_path))["unlabelled"] == 3
    assert read_belt(tmp_path / "images/a.json").points == ((16, 12), (80, 12), (80, 60), (16, 60))


def test_a_frame_is_measured_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(0)).save(tmp_path / "a.jpg", exif=exif)
    assert scan(tmp_path).frames[0].size == (120, 160)


def test_labels_for_another_image_size_are_refused(tmp_path):
    images = [{"id": 0, "file_name": "a.jpg", "width": 320, "height": 240}]
    with pytest.raises(UserError, match="labelled at 320x240"):
        scan(fill(tmp_path, {"x.json": json.dumps(COCO | {"images": images})}))


def test_labels_without_their_image_are_not_dropped_in_silence(tmp_path):
    fill(tmp_path, {"labels/a.txt": ""})
    shutil.copy(tmp_path / "labels/a.txt", tmp_path / "labels/gone.txt")
    assert "gone.txt" in scan(tmp_path).notes[0]


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="the real data is absent")
@pytest.mark.parametrize(
    ("name", "images", "count"),
    [("ore-belt", 1929, 2121), ("coal-gangue", 11, 78), ("waste-belt", 75, 369)],
)
def test_real_sets(name, images, count):
    found = summary(scan(SHARED_DATA / name))
    assert (found["images"], found["boxes"]) == (images, count)


def test_a_zip_reads_as_its_folder_and_stays_inside_it(simulated, tmp_path):
    packed = Path(shutil.make_archive(tmp_path / "night", "zip", simulated / "night"))
    assert summary(scan(packed)) == summary(scan(simulated / "night"))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr(f"../../..{tmp_path}/escaped.jpg", b"x")
    with pytest.raises(UserError, match=r"night\.zip/.*escaped\.jpg: damaged"):
        scan(packed)
    assert not (tmp_path / "escaped.jpg").exists()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.jpg", bytes(2**26))
    with pytest.raises(UserError, match="would unpack to 67,108,864 bytes"):
        scan(packed)
