"""What one output has yet to confirm, and which of it to try next."""

import heapq
from collections import deque
from dataclasses import dataclass, field

from beltwatch.site.events import Event

FIRST_PAUSE_SECONDS = 1  # also the least time from one rejection to the next repeat of any event
LONGEST_PAUSE_SECONDS = 300
GIVE_UP_SECONDS = 7 * 86400


@dataclass(order=True)
class _Rejected:
    due: float
    since: float
    pause: float = field(compare=False)
    event: Event = field(compare=False)


class Outbox:
    """Any thread may `put`. One thread takes `next`, and then says what became of it."""

    def __init__(self, left_over: list[Event]) -> None:
        self._left_over = deque(left_over)  # from before this start
        self._new = deque[Event]()
        self._rejected: list[_Rejected] = []  # a heap
        self._has_met_rejection = False
        self._repeats_resume = 0.0

    def __len__(self) -> int:
        return len(self._left_over) + len(self._new) + len(self._rejected)

    @property
    def has_untried(self) -> bool:
        return bool(self._left_over or self._new)

    @property
    def has_rejected(self) -> bool:
        return bool(self._rejected)

    def put(self, event: Event) -> None:
        self._new.append(event)

    def next(self, now: float) -> Event | None:
        # Once one is rejected, the rest that is left over has likely been rejected before.
        if self._new and (self._has_met_rejection or not self._left_over):
            return self._new[0]
        if self._left_over:
            return self._left_over[0]
        if self._rejected and now >= max(self._rejected[0].due, self._repeats_resume):
            return self._rejected[0].event
        return None

    def confirm(self, event: Event) -> None:
        self._remove(event)

    def reject(self, event: Event, now: float, asked_pause: float) -> bool:
        """Returns whether it will be tried again."""
        self._has_met_rejection = True
        self._repeats_resume = now + FIRST_PAUSE_SECONDS
        before = self._remove(event)
        since = before.since if before else now
        if now - since >= GIVE_UP_SECONDS:
            return False
        pause = min(2 * before.pause, LONGEST_PAUSE_SECONDS) if before else FIRST_PAUSE_SECONDS
        heapq.heappush(
            self._rejected, _Rejected(now + max(pause, asked_pause), since, pause, event)
        )
        return True

    def _remove(self, event: Event) -> _Rejected | None:
        for untried in (self._new, self._left_over):
            if untried and untried[0] is event:
                untried.popleft()
                return None
        return heapq.heappop(self._rejected)
