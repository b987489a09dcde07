import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beltwatch.vision.clocks import CameraClock, StreamClock

STAMPS = st.none() | st.floats(-1e6, 1e6)


def play(clock, stamps, arrivals):
    """Each frame's seconds, and how late it arrived."""
    seconds, late = [], []
    for stamp, arrived in zip(stamps, arrivals, strict=True):
        seconds.append(clock.advance(stamp, arrived))
        late.append(arrived - clock.due(seconds[-1]))
    return np.array(seconds), np.array(late)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(STAMPS, st.floats(0, 100)), min_size=1))
def test_time_starts_at_zero_and_never_runs_back(frames):
    stamps, steps = zip(*frames, strict=True)
    clock = StreamClock()
    of_file = [clock.advance(stamp, 0.04) for stamp in stamps]
    of_camera, late = play(CameraClock(), stamps, np.cumsum(steps))
    for seconds in (of_file, of_camera):
        assert seconds[0] == 0 and (np.diff(seconds) > 0).all()
    assert late.min() > -1e-6


@pytest.mark.parametrize("drift", [-1e-4, 1e-4])
def test_a_week_of_clock_drift_is_no_delay(drift):
    stamps = np.arange(0, 7 * 86400, 60.0)
    seconds, late = play(CameraClock(), stamps, 1000 + stamps * (1 + drift))
    assert seconds == pytest.approx(stamps) and late.max() < 0.01


def test_a_stream_slower_than_real_time_grows_late():
    stamps = np.arange(1000) / 10
    _, late = play(CameraClock(), stamps, stamps * 1.05)
    assert late[-1] == pytest.approx(5, abs=0.2)


def test_a_burst_keeps_its_own_times_and_is_late_until_it_has_caught_up():
    stamps = np.arange(100) / 10
    seconds, late = play(CameraClock(), stamps, np.where((stamps >= 2) & (stamps < 6), 6, stamps))
    assert seconds == pytest.approx(stamps)
    assert late[[19, 20, 40, 60]] == pytest.approx([0, 4, 2, 0], abs=0.01)


def test_a_late_frame_without_a_timestamp_is_no_gap():
    seconds, late = play(CameraClock(), [0, 0.1, None, 0.3], [0, 0.1, 4, 4])
    assert seconds == pytest.approx([0, 0.1, 0.2, 0.3]) and late[-1] > 3.6


@pytest.mark.parametrize("leap", [-3600, -0.5, 5, 3600])
def test_reset_timestamps_go_on_by_the_wall_clock(leap):
    arrivals = np.arange(20) / 10
    seconds, late = play(CameraClock(), arrivals + leap * (arrivals >= 1), arrivals)
    assert seconds == pytest.approx(arrivals, abs=0.01) and late.max() < 0.01


def test_frames_that_the_camera_never_sent_are_a_gap_and_no_delay():
    stamps = [0, 0.1, 4.1, 4.2]
    seconds, late = play(CameraClock(), stamps, stamps)
    assert seconds == pytest.approx(stamps) and late.max() < 0.01


def test_a_new_connection_skips_what_the_late_one_never_brought():
    clock = CameraClock()
    play(clock, [0, 1, 2], [0, 3, 6])
    clock.restart()
    seconds, late = play(clock, [2.5, 2.6], [8, 8.1])
    assert seconds == pytest.approx([8, 8.1], abs=0.01) and late.max() < 0.01
