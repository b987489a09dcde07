"""What file and folder names say: a frame's split, and which image a label speaks of."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from urllib.parse import unquote

from beltwatch.data.frames import SplitName

_SPLIT_WORDS: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_KIND_FOLDERS = {"images", "jpegimages", "labels", "annotations"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


def split_named(name: str) -> SplitName | None:
    """'train', 'Valid', 'val2017', CVAT's 'obj_train_data' and the like."""
    return _SPLIT_WORDS.get(re.sub(r"^obj_|_data$|\d{4}$", "", name.strip().casefold()))


@lru_cache(maxsize=1024)
def split_of_folder(folder: str) -> SplitName | None:
    return next(filter(None, map(split_named, reversed(folder.split("/")))), None)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # macOS splits accents from their letters


@lru_cache(maxsize=1024)
def _without_kinds(folder: str) -> str:
    return "/".join(part for part in _plain(folder).split("/") if part not in _KIND_FOLDERS)


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


class ImageNames:
    """Looks images up by what a label file calls them. All paths are relative to one root."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        stem = _plain(_stem(name))
        self._paths.add(path)
        self._by_stem[stem].append(path)
        self._by_place[_without_kinds(folder), stem].append(path)

    def named_like(self, label_file: str) -> list[str]:
        """The images that a file of one frame's labels is named after."""
        folder, _, name = label_file.rpartition("/")
        if twins := self._by_place.get((_without_kinds(folder), _plain(_stem(name)))):
            return twins
        split = split_of_folder(folder)  # train/a.txt never labels val/a.jpg
        return [
            path
            for path in self.referred_to(_stem(name), label_file)
            if not split or split_of_folder(posixpath.dirname(path)) in (split, None)
        ]

    def referred_to(self, reference: str, label_file: str) -> list[str]:
        """The images that fit a name, path or address best, seen from the file that gives it."""
        path = reference.strip().replace("\\", "/")
        if found := self._best(path, label_file):
            return found
        # Label Studio gives addresses, and puts an id before each uploaded file's name.
        folder, _, name = unquote(path.partition("?d=")[2] or path).rpartition("/")
        return self._best(posixpath.join(folder, name), label_file) or self._best(
            posixpath.join(folder, _UPLOAD_PREFIX.sub("", name)), label_file
        )

    def _best(self, path: str, label_file: str) -> list[str]:
        home, _, label_name = label_file.rpartition("/")
        for exact in (posixpath.normpath(posixpath.join(home, path)), path, f"images/{path}"):
            if exact in self._paths and ("/" in path or posixpath.dirname(exact) == home):
                return [exact]
        *folders, name = _plain(path).split("/")
        stem = name if name in self._by_stem else _stem(name)
        paths = self._by_stem.get(stem, [])
        if len(paths) < 2:
            return paths
        # Clips number their frames alike: look in the named folder before ranking thousands.
        for start in range(len(folders)):
            if inside := self._by_place.get((_without_kinds("/".join(folders[start:])), stem)):
                paths = inside
                break
        context = {*_plain(home).split("/"), *re.split(r"[\W_]", _plain(_stem(label_name)))}

        def fit(candidate: str) -> tuple[int, bool, int]:
            *own, own_name = _plain(candidate).split("/")
            return len({*own} & {*folders}), own_name == name, len({*own} & context)

        best = max(map(fit, paths))
        return [candidate for candidate in paths if fit(candidate) == best]
