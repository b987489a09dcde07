from beltwatch.data.known_clips import Passage
from beltwatch.evaluation.alarms import AlarmCounts, count_alarms


def test_alarms_are_matched_to_known_objects_by_time_and_place():
    here, there = [0, 0, 10, 10], [50, 50, 60, 60]
    timed = [Passage(label="a", start=1, end=3), Passage(label="b", start=2, end=2.5)]
    assert count_alarms(
        timed, [(2.2, 22, here), (2.9, 29, here), (8, 80, here)], 10
    ) == AlarmCounts(2, 0, 0, 1, 10)
    boxed = [Passage(label="a", start=1, end=3, boxes={20: box, 21: box}) for box in (here, there)]
    assert count_alarms(boxed, [(2, 20, here), (2.1, 21, here)], 10) == AlarmCounts(2, 1, 1, 0, 10)
