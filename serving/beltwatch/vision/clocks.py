"""Turns the timestamps that files and cameras really give into a time that never runs back."""

_LEAST_STEP = 0.001  # no two frames share a time
_LEAP_SECONDS = 1.0  # a timestamp that gains more than this on real time at one step was reset
_MOST_DRIFT = 0.001  # clocks differ by a tenth of this; a stream that loses more is falling behind


class StreamClock:
    """Seconds from 0. It follows the timestamps, and bridges those that are missing or reset."""

    def __init__(self) -> None:
        self.seconds: float | None = None  # of the last frame
        self._stamp = 0.0
        self._offset: float | None = None  # from a timestamp to seconds

    def restart(self) -> None:
        """The next timestamp has nothing to do with the last."""
        self._offset = None

    def advance(self, stamp: float | None, step: float) -> float:
        """`step` is how long it is since the last frame, should the timestamp not say."""
        seconds = 0.0 if self.seconds is None else self.seconds + step
        if stamp is not None:
            if self._offset is None or stamp < self._stamp:
                self._offset = seconds - stamp
            elif stamp > self._stamp:
                seconds = stamp + self._offset
            self._stamp = stamp
        if self.seconds is not None:
            seconds = max(seconds, self.seconds + _LEAST_STEP)
        self.seconds = seconds
        return round(seconds, 6)


class CameraClock:
    """A stream's clock, held against this machine's to tell how late its frames are."""

    def __init__(self) -> None:
        self._clock = StreamClock()
        self._start = 0.0  # when second 0 would have arrived, had it come as promptly as any frame
        self._arrived = 0.0
        self._stamp: float | None = None  # the last on this connection
        self._interval = 0.0  # between the last two frames

    def restart(self) -> None:
        """At a new connection. The time without one then shows as a gap."""
        self._clock.restart()
        self._stamp = None

    def advance(self, stamp: float | None, arrived: float) -> float:
        if self._clock.seconds is None:
            self._start = self._arrived = arrived
        before = self._clock.seconds or 0
        step = max(0, arrived - self.due(before))
        if self._stamp is not None:
            if stamp is None:  # among frames that have one: it may just be late
                step = min(step, self._interval or step)
            elif stamp - self._stamp > step + _LEAP_SECONDS:
                self.restart()
        if stamp is not None:
            self._stamp = stamp
        seconds = self._clock.advance(stamp, step)
        self._interval = seconds - before
        drift = _MOST_DRIFT * max(0, arrived - self._arrived)
        self._start = min(self._start + drift, arrived - seconds)
        self._arrived = max(self._arrived, arrived)
        return seconds

    def due(self, seconds: float) -> float:
        """When that frame would have arrived in real time, on the clock of `arrived`."""
        return self._start + seconds
