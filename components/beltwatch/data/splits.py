"""Splits a camera's labelled frames by time, keeping together what shows the same thing."""

from collections import Counter, defaultdict
from itertools import pairwise

from natsort import natsort_keygen

from beltwatch.config.schema import Split
from beltwatch.data.copies import near_copies
from beltwatch.data.frames import SPLITS, Record, SplitName


def split_of(record: Record) -> SplitName | None:
    return record.given_split or record.assigned_split


def assign_splits(records: list[Record], shares: Split) -> None:
    """Give each newly labelled frame its split: the earliest train, the latest test."""
    labelled = [record for record in records if record.frame.boxes is not None]
    if all(record.assigned_split for record in labelled):
        return
    labelled.sort(key=natsort_keygen(lambda record: (record.frame.clip, record.frame.order)))
    # Frames given as `train` get a split too: ingest borrows from them where no val or test came.
    for given in (None, "train"):
        pool = [r for r in labelled if given is None or r.given_split == given]
        own = [record for record in pool if record.given_split == given]
        if any(record.assigned_split is None for record in own):
            _fill(_groups(pool, shares), own, given, shares)
    for record in labelled:
        record.assigned_split = record.assigned_split or record.given_split


def _fill(groups: list[list[Record]], own: list[Record], given: str | None, shares: Split) -> None:
    def settled(record: Record) -> SplitName | None:
        return record.assigned_split if record.given_split == given else record.given_split

    free = []
    for group in groups:
        anchors = Counter(filter(None, map(settled, group)))
        new = [record for record in group if settled(record) is None]
        if anchors:
            # A frame that bridges two splits goes where it can teach the model nothing.
            latest = next(split for split in reversed(SPLITS) if split in anchors)
            for record in new:
                record.assigned_split = latest
        elif new:
            free.append(new)

    counts = Counter(record.assigned_split for record in own)
    wanted: dict[SplitName, float] = {"test": shares.test * len(own), "val": shares.val * len(own)}
    for index, group in reversed(list(enumerate(free))):
        split: SplitName = "train"
        is_last_for_training = index == 0 and not counts["train"]
        if len(group) <= len(own) / 2 and not is_last_for_training:
            short = (s for s in wanted if not counts[s] or counts[s] + len(group) / 2 < wanted[s])
            split = next(short, "train")
        counts[split] += len(group)
        for record in group:
            record.assigned_split = split


def _groups(records: list[Record], shares: Split) -> list[list[Record]]:
    """Frames that must share a split, in order of time."""
    from scipy.cluster.hierarchy import DisjointSet  # half a second that most commands can skip

    sets = DisjointSet(range(len(records)))
    for first, second in near_copies([record.thumbnail for record in records]):
        sets.merge(first, second)
    largest = min(shares.val, shares.test) * len(records)
    clip_sizes = Counter(record.frame.clip for record in records)
    for index, (before, after) in enumerate(pairwise(record.frame for record in records)):
        if before.clip == after.clip:
            labels = [{box.label for box in frame.boxes or ()} for frame in (before, after)]
            object_passing = after.order - before.order <= 2 and labels[0] & labels[1]
            has_room = sets.subset_size(index) < largest
            if clip_sizes[before.clip] <= 1.5 * largest or (object_passing and has_room):
                sets.merge(index, index + 1)
    groups = defaultdict(list)
    for index, record in enumerate(records):
        groups[sets[index]].append(record)
    return list(groups.values())
