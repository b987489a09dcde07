"""Reads each frame's clip, and its place in the clip, from file and folder names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from beltwatch.data.readers.names import split_named

_ROBOFLOW_SUFFIX = re.compile(r"(_[a-z]+)?\.rf\.[0-9a-f]+$", re.IGNORECASE)


def clips_and_orders(paths: Sequence[PurePath]) -> list[tuple[str, int]]:
    """Among names of one pattern, the number that varies most counts frames; the rest is the clip.

    `day2/cam_07_000153.jpg` is frame 153 of the clip `day2/cam_07_#`.
    """
    names = []
    patterns = defaultdict(list)
    for index, path in enumerate(paths):
        folders = [p for p in path.parent.parts if not split_named(p) and p.lower() != "images"]
        prefix = "".join(f"{folder}/" for folder in folders)
        parts = re.split(r"([0-9]+)", _ROBOFLOW_SUFFIX.sub("", path.stem))  # numbers at odd places
        names.append((prefix, parts))
        patterns[prefix, tuple(parts[::2])].append(index)

    found = [(prefix + "".join(parts), 0) for prefix, parts in names]
    for (prefix, words), members in patterns.items():
        places = range(1, 2 * len(words) - 1, 2)
        if places:
            _, counter = max(
                (len({names[i][1][place] for i in members}), place) for place in places
            )
            for index in members:
                parts = names[index][1]
                clip = prefix + "".join([*parts[:counter], "#", *parts[counter + 1 :]])
                found[index] = (clip, int(parts[counter][-18:]))
    return found
