"""One small data set, laid out as each labelling tool exports it."""

import base64
import csv
import hashlib
import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from beltwatch.common.errors import UserError
from beltwatch.config.schema import Split
from beltwatch.data.ingest import ingest
from beltwatch.data.readers.shapes import turned
from beltwatch.data.scan import scan
from beltwatch.data.store import add_frames
from beltwatch.data.survey import summary
from beltwatch.inference.belt import write_belt
from beltwatch.inference.images import decode_image, read_image, to_jpeg
from support.commands import call
from support.painted import write_video
from support.pictures import picture

A, B = to_jpeg(picture(1)), to_jpeg(picture(2))
XYXY = (16, 12, 80, 60)
YOLO = "0 .3 .3 .4 .4\n"
BOX = "<bndbox><xmin>16</xmin><ymin>12</ymin><xmax>80.0</xmax><ymax>60</ymax></bndbox>"
REGION = {"x": 10, "y": 10, "width": 40, "height": 40, "rotation": 0, "rectanglelabels": ["木材"]}
SIZE = {"original_width": 160, "original_height": 120}


def voc(shape=BOX, name="a.jpg", size=(160, 120), head="", label="木材"):
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    thing = f"\n<object><name>{label}</name>{shape}</object>" if shape else ""
    return f"{head}<annotation><filename>{name}</filename>{sides}{thing}</annotation>"


def coco(name="a.jpg", others=(), size=(160, 120), **annotation):
    images = [
        {"id": i, "file_name": n, "width": size[0], "height": size[1]}
        for i, n in enumerate([name, *others])
    ]
    return {
        "images": images,
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [16, 12, 64, 48]} | annotation],
        "categories": [{"id": 0, "name": "objects"}, {"id": 1, "name": "木材"}],
    }


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict | list) else content
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def labels(path, **options):
    return [
        None if frame.boxes is None else [(box.label, box.xyxy) for box in frame.boxes]
        for frame in sorted(scan(path, **options).frames, key=lambda f: Path(f.name).name)
    ]


# In each, nobody has said that b shows a clear belt.
EXPORTS = {
    "LabelImg, VOC": {"a.JPG": A, "b.JPG": B, "a.XML": voc(name="stale", size=(0, 0))},
    "LabelImg, VOC in GBK": {
        "皮带/a图.jpg": A,
        "皮带/b图.jpg": B,
        "皮带/a图.xml": voc(head='<?xml version="1.0" encoding="GB2312"?>').encode("gbk"),
    },
    "LabelImg, VOC in UTF-16": {"a.jpg": A, "b.jpg": B, "a.xml": voc().encode("utf-16")},
    "LabelImg, YOLO": {"a.jpg": A, "b.jpg": B, "a.txt": YOLO, "classes.txt": "\ufeff木材\r\n"},
    "YOLO from 1": {"a.jpg": A, "b.jpg": B, "a.txt": "2" + YOLO[1:], "classes.txt": "x\n木材"},
    "CVAT, VOC": {
        "JPEGImages/a.jpg": A,
        "JPEGImages/b.jpg": B,
        "SegmentationClass/a.png": B,
        "Annotations/a.xml": voc(f"{BOX}<part><name>knot</name>{BOX}</part>"),
        "Annotations/b.xml": voc(None, "b.jpg"),
        "ImageSets/Main/default.txt": "a\nb\n",
        "labelmap.txt": "background:0,0,0::\n",
    },
    "CVAT, YOLO": {
        "obj_train_data/a.jpg": A,
        "obj_train_data/b.jpg": B,
        "obj_train_data/a.txt": YOLO,
        "obj_train_data/b.txt": "",
        "obj.names": "木材\n",
        "obj.data": "classes = 1\n",
        "train.txt": "data/obj_train_data/a.jpg\ndata/obj_train_data/b.jpg\n",
    },
    "CVAT, COCO, turned": {
        "images/default/a.jpg": A,
        "images/default/b.jpg": B,
        "annotations/instances_default.json": coco(
            others=["b.jpg"], bbox=[24, 4, 48, 64], attributes={"occluded": False, "rotation": 90}
        ),
    },
    "CVAT for images": {
        "images/a.jpg": A,
        "images/b.jpg": B,
        "annotations.xml": '<annotations><image name="a.jpg" width="160" height="120">'
        '<polygon label="木材" points="16,12;80,20;30,60"/></image><image name="b.jpg"/>'
        "</annotations>",
    },
    "Label Studio, COCO": {
        "images/a 1.jpg": A,
        "images/b.jpg": B,
        "result.json": coco(
            "..\\..\\media\\upload\\4\\cb0618f6-a%201.jpg",
            bbox=[],
            segmentation=[[16, 12, 80, 20, 30, 60]],
        ),
    },
    "Label Studio, YOLO": {
        "images/a.jpg": A,
        "images/b.jpg": B,
        "labels/cb0618f6-a.txt": YOLO,
        "classes.txt": "木材",
        "notes.json": {"categories": []},
    },
    "Label Studio, CSV": {
        "a.jpg": A,
        "b.jpg": B,
        "project-1.csv": as_csv(
            ["annotation_id", "id", "image", "label"],
            [7, 1, "/data/local-files/?d=belt/a.jpg", json.dumps([REGION | SIZE])],
            ["", 2, "/data/upload/1/0badcafe-b.jpg", ""],
        ),
    },
    "Label Studio, JSON": {
        "a.jpg": A,
        "b.jpg": B,
        "project-1.json": [
            {
                "id": 1,
                "data": {"image": "/data/upload/1/0badcafe-a.jpg"},
                "annotations": [{"result": [SIZE | {"value": REGION}]}],
            },
            {"id": 2, "data": {"image": "b.jpg"}, "annotations": [{"was_cancelled": True}]},
        ],
    },
    "Roboflow, YOLO": {
        "train/images/a_jpg.rf.0a1b.jpg": A,
        "valid/images/b_jpg.rf.2c3d.jpg": B,
        "train/labels/a_jpg.rf.0a1b.txt": YOLO,
        "data.yaml": "train: ../train/images\nnc: 1\nnames: ['木材']",
        "README.roboflow.txt": "Exported.",
    },
    "Roboflow, COCO": {
        "train/a.jpg": A,
        "valid/b.jpg": B,
        "train/_annotations.coco.json": coco(bbox=[16, 12, "64.000", "48.000"]),
    },
    "Roboflow, CSV": {
        "train/a.jpg": A,
        "valid/b.jpg": B,
        "train/_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n\n"
        "a.jpg,160,120,木材,16,12,80,60\n",
    },
    "Roboflow, VOC polygon": {
        "a.jpg": A,
        "b.jpg": B,
        "a.xml": voc("<polygon><x1>16</x1><y1>60</y1><x2>80</x2><y2>12</y2></polygon>"),
    },
    "LabelMe with its image inside": {
        "b.jpg": B,
        "a.json": {
            "shapes": [{"label": "木材", "points": [[16, 12], [80, 20], [30, 60]]}],
            "imagePath": "..\\gone\\a.jpg",
            "imageData": base64.b64encode(A).decode(),
        },
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tools_export_gives_the_box_and_leaves_the_other_frame_unlabelled(tmp_path, name):
    folder = write(tmp_path / "导出", EXPORTS[name])
    packed = Path(shutil.make_archive(tmp_path / "export", "zip", folder))
    assert labels(folder) == labels(packed) == [[("木材", XYXY)], None]


def test_a_chinese_windows_zip_is_refused_until_its_encoding_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("images\\QQQQ.jpg", A)
        archive.writestr(
            "x.csv", "image,class,x1,y1,x2,y2\n皮带.jpg,木材,16,12,80,60".encode("gbk")
        )
    data = (tmp_path / "x.zip").read_bytes()
    (tmp_path / "x.zip").write_bytes(data.replace(b"QQQQ", "皮带".encode("gbk")))
    with pytest.raises(UserError, match="--encoding gbk"):
        scan(tmp_path / "x.zip")
    assert labels(tmp_path / "x.zip", encoding="gbk") == [[("木材", XYXY)]]


def test_split_lists_count_and_a_label_never_crosses_splits(tmp_path):
    lists = {"ImageSets/Main/train.txt": "a\nb\n", "ImageSets/Main/test.txt": "b\n"}
    write(tmp_path / "voc", {"JPEGImages/a.jpg": A, "JPEGImages/b.jpg": B} | lists)
    assert [frame.split for frame in scan(tmp_path / "voc").frames] == ["train", "test"]
    write(tmp_path / "yolo", {"images/val/a.jpg": A, "labels/train/a.txt": YOLO})
    assert labels(tmp_path / "yolo") == [None]


def test_of_two_formats_side_by_side_the_named_folder_is_read(tmp_path):
    write(tmp_path, {"images/a.jpg": A, "Annotations/a.xml": voc(), "labels/a.txt": YOLO})
    with pytest.raises(UserError, match=r"labelled in Annotations/a\.xml too"):
        scan(tmp_path)
    assert labels(tmp_path / "labels") == [[("0", XYXY)]]


def test_broken_xml_and_coco_are_all_named_with_their_place(tmp_path):
    secret = write(tmp_path, {"secret": "hunter2"}) / "secret"
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    broken = coco("d.jpg")
    broken["annotations"] = [{"image_id": 0, "category_id": 1, "bbox": "x"}] * 40
    files = {f"{name}.jpg": A for name in "abcd"} | {
        "a.xml": voc("<bndbox><xmin>1</xmin></bndbox>"),
        "b.xml": "<annotation>\n\n<object>",
        "c.xml": voc(head=entity, label="&e;"),
        "d.json": broken,
    }
    with pytest.raises(UserError) as error:
        scan(write(tmp_path / "set", files))
    for expected in ("a.xml, line 2", "b.xml, line 3", "c.xml: has a DOCTYPE", "annotations[39]"):
        assert expected in str(error.value)
    assert "hunter2" not in str(error.value)


@given(st.text('<>/ \n="&;#0.9-e', max_size=12), st.integers(0, len(voc())))
def test_damaged_xml_is_an_error_or_a_box_in_the_frame(tmp_path_factory, rubbish, place):
    damaged = voc()[:place] + rubbish + voc()[place:]
    try:
        [found] = labels(write(tmp_path_factory.mktemp("xml"), {"a.jpg": A, "a.xml": damaged}))
    except UserError as error:
        assert "a.xml" in str(error)
    else:
        assert all(
            0 <= x0 < x1 <= 160 and 0 <= y0 < y1 <= 120 for _, (x0, y0, x1, y1) in found or ()
        )


@given(st.floats(-360, 360))
def test_a_turned_box_agrees_with_opencv(degrees):
    corners = cv2.boxPoints(((48, 36), (64, 48), degrees))
    np.testing.assert_allclose(turned(XYXY, degrees), [*corners.min(0), *corners.max(0)], atol=1e-3)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif"])
def test_a_box_drawn_with_or_without_exif_rotation_lands_on_its_object(tmp_path, orientation, kind):
    stored, exif = np.zeros((120, 160), np.uint8), Image.Exif()
    stored[12:60, 16:80], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / f"a.{kind}", exif=exif)
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO((tmp_path / f"a.{kind}").read_bytes()))
    ).convert("L")
    left, top, right, bottom = upright.point(lambda level: 255 * (level > 128)).getbbox()
    assert read_image(tmp_path / f"a.{kind}")[top:bottom, left:right].mean() > 240
    drawn_upright = coco("a", size=(120, 160), bbox=[left, top, right - left, bottom - top])
    for content in (drawn_upright, coco("a")):
        write(tmp_path, {"x.json": content})
        assert labels(tmp_path) == [[("木材", (left, top, right, bottom))]]


def test_utf_16_is_refused_until_it_is_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(A)
    (tmp_path / "x.csv").write_text("image,class,x1,y1,x2,y2\na.jpg,木材,16,12,80,60", "utf-16")
    with pytest.raises(UserError, match="--encoding gbk or utf-16"):
        labels(tmp_path)
    assert labels(tmp_path, encoding="utf-16") == [[("木材", XYXY)]]


def test_grey_deep_and_transparent_images_give_the_same_picture():
    grey = picture(0)[..., 0]
    deep = grey.astype(np.uint16)
    for image in (grey, deep * 257, deep * 16, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGRA)):
        for suffix in (".png", ".tif"):
            decoded = decode_image(cv2.imencode(suffix, image)[1].tobytes(), "x")
            np.testing.assert_array_equal(decoded, np.dstack([grey] * 3))


def test_a_video_gives_its_frames_and_always_those_with_labels(tmp_path):
    write_video(tmp_path / "day 1.mp4", [picture(seed, (640, 480)) for seed in range(12)])
    assert summary(scan(tmp_path / "day 1.mp4"))["unlabelled"] == 12
    write(tmp_path, {"x.json": coco("frame_000007.PNG", size=(640, 480))})
    frames = scan(tmp_path, every=5).frames
    assert [(f.name[-6:-4], bool(f.boxes)) for f in frames] == [
        ("00", False),
        ("05", False),
        ("07", True),
        ("10", False),
    ]
    assert cv2.absdiff(read_image(frames[2].path), picture(7, (640, 480))).mean() < 12


def camera(folder, seed, names):
    files = {f"{n}.jpg": to_jpeg(picture(seed + n)) for n in range(12)}
    rows = [f"{n}.jpg,{names[n % 2]},16,12,80,60" for n in range(12)]
    return write(folder, files | {"x.csv": "\n".join(["image,class,x1,y1,x2,y2", *rows])})


def add(cameras, name, folder, *renames):
    source = scan(folder)
    stored = add_frames(cameras, name, source, None, Split(), renames)
    (cameras / f"{name}.dvc").touch()
    return stored.classes, source.notes


def test_cameras_that_spell_or_name_classes_differently_come_to_agree(tmp_path):
    cameras, third = tmp_path / "cameras", camera(tmp_path / "c", 40, ["铁棒", "wood"])
    add(cameras, "a", camera(tmp_path / "a", 0, ["iron_bar", "wood"]))
    assert add(cameras, "b", camera(tmp_path / "b", 20, ["Iron Bar", "WOOD"]))[1] == []
    assert "No other camera has 铁棒" in add(cameras, "c", third)[1][0]
    add(cameras, "c", third, "铁棒=iron-bar")
    assert add(cameras, "c", third)[0] == {"iron-bar", "wood"}  # remembered
    test = ingest(cameras, ["a"])["test"]
    assert test.classes == ["iron_bar", "wood"]
    first_frames = [frame for frame in test.frames if frame.name == "0.jpg"]
    assert len({frame.read_bytes(cameras) for frame in first_frames}) == 2


def test_numbers_that_may_be_shifted_between_cameras_are_not_guessed(tmp_path):
    cameras, second = tmp_path / "cameras", camera(tmp_path / "b", 20, "12")
    add(cameras, "a", camera(tmp_path / "a", 0, "01"))
    with pytest.raises(UserError, match="--rename 1=0 2=1"):
        add(cameras, "b", second)
    for _ in range(2):
        assert add(cameras, "b", second, "1=0", "2=1")[0] == {"0", "1"}


def test_a_file_that_is_replaced_under_its_old_date_is_read_again(tmp_path):
    folder, memo = write(tmp_path / "a", {"a.jpg": A + bytes(len(B))}), tmp_path / "memo.json"
    add_frames(tmp_path / "cameras", "a", scan(folder), None, Split(), memo=memo)
    before = (folder / "a.jpg").stat()
    write(folder, {"a.jpg": B + bytes(len(A))})
    os.utime(folder / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    stored = add_frames(tmp_path / "cameras", "a", scan(folder), None, Split(), memo=memo)
    assert len(stored.records) == 2


def test_inspect_shows_balance_sizes_leaks_and_strays_and_changes_nothing(tmp_path):
    folder = tmp_path / "set"
    camera(folder / "train", 0, ["bar", "wood"])
    copy = to_jpeg(picture(3), 70)
    write(folder / "test", {"z.jpg": copy, "z.xml": voc(label="bar").replace(">80.0<", ">20<")})
    write_belt(
        tmp_path / "belt.json", np.array([[30, 0], [160, 0], [160, 120], [30, 120]]), "", (160, 120)
    )

    def contents():
        return {
            p: hashlib.sha256(p.read_bytes()).digest() for p in folder.rglob("*") if p.is_file()
        }

    before, command = contents(), ["beltwatch", "inspect", "set", "--belt", "belt.json"]
    found = json.loads(call(tmp_path, *command, "--json"))
    assert found["classes_by_split"] == {"train": {"bar": 6, "wood": 6}, "test": {"bar": 1}}
    assert found["box_sizes"]["bar"] == [48, 64, 64]
    assert found["near_copies_across_splits"] == [["test/z.jpg", "train/3.jpg"]]
    assert [box["image"] for box in found["off_belt"]] == ["test/z.jpg"]
    assert "bar: 54% (test 1, train 6)" in call(tmp_path, *command, "--sheet", "sheet.png")
    assert read_image(tmp_path / "sheet.png").shape == (900, 2000, 3)
    assert "among the frames" in call(tmp_path, *command, "--sheet", "set/test/z.jpg", status=1)
    assert contents() == before
