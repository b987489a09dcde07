"""Reads a user's folder: every image's header, and whichever label files lie with them."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.files import parse_json
from beltwatch.common.folders import names_under
from beltwatch.data.archive import unpack
from beltwatch.data.frames import respelled, usual_spellings
from beltwatch.data.readers.coco import read_coco
from beltwatch.data.readers.label_studio import is_task, read_task
from beltwatch.data.readers.labelme import read_labelme
from beltwatch.data.readers.names import split_named
from beltwatch.data.readers.source import Source
from beltwatch.data.readers.spreadsheet import read_spreadsheet
from beltwatch.data.readers.voc import read_xml
from beltwatch.data.readers.yolo import NAME_LISTS, YoloFiles
from beltwatch.data.video import add_video, numbers_labelled, one_of_each_name
from beltwatch.inference.images import IMAGE_SUFFIXES
from beltwatch.vision.video import VIDEO_SUFFIXES

_KINDS = (
    dict.fromkeys(IMAGE_SUFFIXES, "image")
    | dict.fromkeys(VIDEO_SUFFIXES, "video")
    | dict.fromkeys([".json", ".csv", ".tsv", ".txt", ".xml"], "labels")
    | dict.fromkeys([".yaml", ".yml", ".names", ".labels", ".data", ".cache", ".md"], "aside")
)
_LABEL_FOLDERS = ("annotations", "labels")
_MASKS = re.compile(r"(^|/)Segmentation(Class|Object)\w*/")  # VOC's, named as their images
_TOOLS_OWN = re.compile(r"readme.*|labelmap\.txt|notes\.json")
_MOST_PROBLEMS = 1000


def scan(path: Path, encoding: str | None = None, every: int | None = None) -> Source:
    """PATH is a folder, a zip, a video, or labels among their images. Names every fault."""
    source, files, own_labels = _survey(path, encoding)
    for name in files["image"]:
        with _collecting(source, name):
            source.add_image(name)
    if files["image"]:
        files["other"] += files.pop("video", [])
    labelled = numbers_labelled(source, files["labels"]) if files["video"] else set()
    videos = one_of_each_name(files["video"])
    files["other"] += sorted(set(files["video"]) - set(videos))
    for name in videos:
        with _collecting(source, name):
            add_video(source, name, every, labelled)
    _read_labels(source, files["labels"])
    if not (source.frames or files["image"] or files["video"]):
        raise UserError(
            f"{path}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}) and no video. "
            "If it is a labelling tool's export, export it with its images."
        )
    raise_problems(source)

    if own_labels:
        source.frames = [frame for frame in source.frames if frame.labelled_in]
        if not source.frames:
            raise UserError(f"{path}: labels no image. Give a folder, a COCO file or a CSV file.")
    elif others := files["other"]:
        examples = ", ".join(others[:3])
        source.notes.append(f"{len(others)} other files were not read, such as {examples}.")
    _settle_labels(source)
    return source


def raise_problems(source: Source) -> None:
    if problems := list(dict.fromkeys(source.problems)):
        heading = f"{source.shown_root} cannot be read as it stands"
        raise UserError(list_of(heading, problems, _MOST_PROBLEMS))


def _survey(path: Path, encoding: str | None) -> tuple[Source, dict[str, list[str]], bool]:
    """An empty source, its files by kind, and whether PATH names labels rather than frames."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the path.")
    is_zip = path.is_file() and path.suffix.lower() == ".zip"
    root = unpack(path, encoding) if is_zip else path if path.is_dir() else path.parent
    own = names_under(root) if is_zip or path.is_dir() else [path.name]
    files = _by_kind(own)
    is_labels_folder = not is_zip and root.absolute().name.casefold() in _LABEL_FOLDERS
    own_labels = not (files["image"] or files["video"]) and (is_labels_folder or own == [path.name])
    if own_labels:
        prefix = f"{root.absolute().name}/" if is_labels_folder else ""
        root = root.absolute().parent if is_labels_folder else root
        files = _by_kind(names_under(root)) | {"labels": [prefix + n for n in files["labels"]]}
    source = Source(root, path if is_zip else root, encoding)
    source.is_from_cvat = any(name.endswith(("obj.data", "labelmap.txt")) for name in own)
    return source, files, own_labels


def _by_kind(names: list[str]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for name in names:
        kind = _KINDS.get(name[name.rfind(".") :].lower(), "other")
        files["other" if kind == "image" and _MASKS.search(name) else kind].append(name)
    return files


@contextlib.contextmanager
def _collecting(source: Source, name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        source.problems.append(str(error))
    except OSError as error:
        source.problems.append(f"{source.place(name)}: {error.strerror}.")


def _read_labels(source: Source, names: list[str]) -> None:
    yolo, split_lists = YoloFiles(source), []
    for name in names:
        base = name.rpartition("/")[2].casefold()
        stem, _, suffix = base.rpartition(".")
        with _collecting(source, name):
            if suffix == "txt" and source.named_like(name):
                yolo.read(name)
            elif base in NAME_LISTS or _TOOLS_OWN.fullmatch(base):
                continue
            elif suffix == "json":
                _read_json(source, name)
            elif suffix == "xml":
                read_xml(source, name)
            elif suffix != "txt":
                read_spreadsheet(source, name)
            elif split_named(stem):
                if "ImageSets/" not in name or "ImageSets/Main/" in name:  # not VOC's other tasks
                    split_lists.append(name)
            elif "ImageSets/" not in name:
                source.notes.append(
                    f"{source.place(name)} has no image of the same name, and was not read."
                )
    yolo.finish()
    _read_split_lists(source, split_lists)


def _read_json(source: Source, name: str) -> None:
    file = source.place(name)
    content = parse_json(source.read_text(name), file)
    if isinstance(content, dict) and "shapes" in content:
        read_labelme(source, name, content)
    elif isinstance(content, dict) and {"images", "annotations"} & set(content):
        read_coco(source, name, content)
    elif isinstance(content, list) and any(map(is_task, content)):
        for index, entry in enumerate(content):
            with _collecting(source, name):
                read_task(source, name, entry, f"{file}, [{index}]")
    else:
        source.notes.append(f"{file} is not COCO, LabelMe or Label Studio, and was not read.")


def _read_split_lists(source: Source, lists: list[str]) -> None:
    """train.txt and the like, with an image on each line. A frame in two goes where it judges."""
    order = {"train": 0, "val": 1, "test": 2}
    splits = {name: split_named(Path(name).stem) for name in lists}
    for name in sorted(lists, key=lambda name: order[str(splits[name])]):
        with _collecting(source, name):
            lines = filter(str.strip, source.read_text(name).splitlines())
            found = [source.referred_to(line, name) for line in lines]
            for frame in (source.frame(each[0]) for each in found if len(each) == 1):
                if frame:
                    frame.split = splits[name]
            if unknown := sum(len(each) != 1 for each in found):
                source.notes.append(f"{unknown} lines of {source.place(name)} name no one image.")


def _settle_labels(source: Source) -> None:
    spellings = usual_spellings(box for frame in source.frames for box in frame.boxes or ())
    usual = set(spellings.values())
    for frame in source.frames:
        if frame.boxes and any(box.label not in usual for box in frame.boxes):
            frame.boxes = respelled(frame.boxes, spellings)
    if source.is_from_cvat and (blank := [f for f in source.frames if f.boxes == []]):
        for frame in blank:
            frame.boxes = None
        source.notes.append(
            f"{len(blank)} frames have no boxes. CVAT exports frames that nobody has looked at in "
            "the same way, so they count as unlabelled. If they show a clear belt, give --empty."
        )
    if unchecked := sum(frame.model_labelled for frame in source.frames):
        source.notes.append(
            f"{unchecked} frames hold a model's own proposals or come from a site's console. They "
            "can train a model but never judge one. A proposal saved in LabelMe counts as a label."
        )
