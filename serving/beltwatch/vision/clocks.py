"""Turns the timestamps that files and cameras really give into a time that never runs back."""

_LEAST_STEP = 0.001  # no two frames share a time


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
