from beltwatch.common.newest import Newest


def test_a_slow_reader_gets_only_the_newest():
    queue = Newest()
    for item in range(3):
        queue.put(item)
    assert next(iter(queue)) == 2
