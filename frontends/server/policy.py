"""Whose audio a free worker takes next. Nothing here knows of models, threads or clocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from draftline.streaming.options import LIVE_STEP_S

PACE = 1.25
"""Audio seconds a second that a stream gets with live priority. Beyond that it gets spare time."""
JITTER_S = 1.0
"""How far ahead of that pace a burst may run and still count as live."""
FLUSH_COST_S = 0.5
"""A flush runs the verifier however little audio it has, so it counts as this much."""
OVERTAKE_S = 0.1
"""Live audio gathers into a batch for this long behind busy workers, and then interrupts one."""
STEPS_A_WORKER = 4
"""The most live steps under way. With more, batches would stay small when they are needed most."""
SHED_LAG_S = 0.25
"""The wait beyond which partials go uncorrected."""
BATCH_AUDIO_S = 6.0
"""A larger batch would save little, and delay every stream in it."""
SHARED_SPARE_STEP_S = 4.0
SPARE_STEP_S = 20.0
"""Uploads take turns of this much audio."""
LONE_STEP_S = 60.0
"""While a worker is free for such a stream, a step can hold segments for every thread."""


@dataclass(eq=False, slots=True)
class Turn:
    """One session's claim on the workers."""

    is_file: bool = False
    backlog_s: float = 0.0
    due: float | None = None
    """When its next step should start. None while it has nothing to do or is being stepped."""
    earliest: float = -math.inf
    """When the pace allows its next step."""
    served: float = -math.inf
    """When its last step started."""
    lag_s: float = 0.0
    """How late that was."""
    stale_since: float | None = None
    """When it heard audio that its partial has yet to show."""
    stepping: bool = False

    def wait(self, since: float) -> None:
        if self.due is None:
            self.due = max(since, self.earliest)

    def begin(self, now: float) -> None:
        assert self.due is not None
        # Spare time is a gift: a stream that has caught up owes nothing for it.
        self.earliest = min(self.due, now + JITTER_S)
        self.served, self.lag_s, self.due = now, max(0.0, now - self.due), None

    def charge(self, audio_s: float, flushes: int) -> None:
        self.earliest += (audio_s + flushes * FLUSH_COST_S) / PACE

    @property
    def is_waiting(self) -> bool:
        return self.due is not None and not self.stepping

    def is_live(self, now: float) -> bool:
        """It is waiting, and not ahead of its pace."""
        return not self.is_file and self.is_waiting and (self.due or 0.0) <= now + JITTER_S

    @property
    def keeps_up(self) -> bool:
        """Its audio is recognised as it comes, so somebody is probably watching."""
        return not self.is_file and self.backlog_s <= LIVE_STEP_S


class Work(IntEnum):
    """The most urgent first. A step does not wait for those of a less urgent kind."""

    LIVE = 0
    PARTIALS = 1
    SPARE = 2


@dataclass(frozen=True, slots=True)
class Step[T: Turn]:
    turns: list[T]
    work: Work
    max_audio_s: float = LIVE_STEP_S
    correct_partials: bool = True


class Policy:
    """Live audio, then partials, then the rest. So partials thin out by just as much as the load needs."""

    def __init__(self, workers: int) -> None:
        self._workers = workers

    def choose[T: Turn](self, turns: Sequence[T], running: Sequence[Step[T]], now: float) -> Step[T] | None:
        """The next step, if one should start. It begins the turns that it takes."""
        if live := [turn for turn in turns if turn.is_live(now)]:
            step = self._live_step(live, self._free(running, Work.LIVE), now)
        elif stale := [turn for turn in turns if turn.stale_since is not None and not turn.stepping]:
            step = _partial_step(stale, self._free(running, Work.PARTIALS), now)
        else:
            step = self._spare_step(turns, running)
        if step:
            for turn in step.turns:
                turn.stepping = True
                if step.work is Work.PARTIALS:
                    turn.stale_since = None
                else:
                    turn.begin(now)
        return step

    def _free[T: Turn](self, running: Sequence[Step[T]], work: Work) -> int:
        return self._workers - sum(step.work <= work for step in running)

    def _live_step[T: Turn](self, live: list[T], free: int, now: float) -> Step[T] | None:
        live.sort(key=lambda turn: turn.due or 0.0)
        under_way = self._workers - free
        overtakes = now - (live[0].due or 0.0) > OVERTAKE_S and under_way < self._workers * STEPS_A_WORKER
        return Step(_share(live, max(1, free)), Work.LIVE) if free > 0 or overtakes else None

    def _spare_step[T: Turn](self, turns: Sequence[T], running: Sequence[Step[T]]) -> Step[T] | None:
        free = self._free(running, Work.SPARE)
        waiting = sorted((turn for turn in turns if turn.is_waiting), key=lambda turn: turn.served)
        if free <= 0 or not waiting:
            return None
        if not any(turn.keeps_up for turn in turns if turn is not waiting[0]):
            batch = _share(waiting, free)
            return Step(batch, Work.SPARE, LONE_STEP_S if len(waiting) < free else SPARE_STEP_S / len(batch))
        # A step's helpers cannot be interrupted. So beside live streams it is short, and leaves a worker.
        if sum(step.work is Work.SPARE for step in running) < max(1, self._workers - 1):
            return Step(waiting[:1], Work.SPARE, SHARED_SPARE_STEP_S)
        return None


def _partial_step[T: Turn](stale: list[T], free: int, now: float) -> Step[T] | None:
    """One stream's. In a batch each would take longer, and a stream hears nothing meanwhile."""
    oldest = min(stale, key=lambda turn: turn.stale_since or 0.0)
    on_time = now - (oldest.stale_since or 0.0) <= SHED_LAG_S
    return Step([oldest], Work.PARTIALS, correct_partials=on_time) if free > 0 else None


def _share[T: Turn](queue: list[T], free_workers: int) -> list[T]:
    """One worker's batch from the front of the queue."""
    batch: list[T] = []
    audio_s = 0.0
    for turn in queue[: math.ceil(len(queue) / free_workers)]:
        audio_s += min(turn.backlog_s, LIVE_STEP_S)
        if batch and audio_s > BATCH_AUDIO_S:
            break
        batch.append(turn)
    return batch
