"""Whose audio a free worker takes next. Nothing here knows of models, threads or clocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from draftline.streaming.options import LIVE_STEP_S

PACE = 1.25
"""Audio seconds a second that a stream gets with live priority. Beyond that it gets spare time."""
JITTER_S = 1.0
"""How far ahead of that pace a burst may run and still count as live."""
FLUSH_COST_S = 0.5
"""A flush runs the verifier however little audio it has, so it counts as this much."""
SHED_LAG_S = 0.25
"""The wait beyond which partials go uncorrected."""
FINALS_FIRST_LAG_S = 0.5
"""The wait beyond which partials are put off. A later pass then drafts several chunks with one look-ahead."""
CALM_S = 1.0
"""How long after such a wait spare work stays paused."""
BATCH_AUDIO_S = 6.0
"""A step's results all come at its end, so a larger batch would save little and delay every stream."""
LIVE_WORK_S = 0.1
"""For the same reason, a live batch holds only the audio that usually takes this long."""
COST_MEMORY = 0.98
SHARED_SPARE_STEP_S = 4.0
SPARE_STEP_S = 20.0
"""A step cannot be interrupted, so this bounds the first wait of a stream that joins."""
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

    def is_live(self, now: float) -> bool:
        """It is waiting, and not ahead of its pace."""
        return not self.is_file and self.due is not None and self.due <= now + JITTER_S

    @property
    def keeps_up(self) -> bool:
        """Its audio is recognised as it comes, so somebody is probably watching."""
        return not self.is_file and self.backlog_s <= LIVE_STEP_S


T = TypeVar("T", bound=Turn)


@dataclass(frozen=True, slots=True)
class Step(Generic[T]):
    turns: list[T]
    live: bool
    correct_partials: bool
    max_audio_s: float
    draft_partials: bool = True


class Policy:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._calm_at = -math.inf
        self._worked_s, self._heard_s = LIVE_WORK_S, BATCH_AUDIO_S

    def learn(self, worked_s: float, audio_s: float) -> None:
        """Note how long a live step took."""
        self._worked_s = COST_MEMORY * self._worked_s + worked_s
        self._heard_s = COST_MEMORY * self._heard_s + audio_s

    def choose(self, turns: Sequence[T], running: Sequence[Step[T]], now: float) -> Step[T] | None:
        """The next step, if a worker is free and should start one. It begins the turns that it takes."""
        free = self._workers - len(running)
        waiting = [turn for turn in turns if turn.due is not None]
        if not (free and waiting):
            return None
        if live := [turn for turn in waiting if turn.is_live(now)]:
            step = self._live_step(live, free, now)
        elif now < self._calm_at:
            return None
        else:
            waiting.sort(key=lambda turn: turn.served)
            if not any(turn.keeps_up for turn in turns if turn is not waiting[0]):
                batch = _share(waiting, free, BATCH_AUDIO_S)
                audio_s = LONE_STEP_S if len(waiting) < free else SPARE_STEP_S / len(batch)
                step = Step(batch, live=False, correct_partials=True, max_audio_s=audio_s)
            elif sum(not step.live for step in running) < max(1, self._workers - 1):
                # Beside live streams, spare steps are short, and a worker is kept back where there are two.
                step = Step(waiting[:1], live=False, correct_partials=False, max_audio_s=SHARED_SPARE_STEP_S)
            else:
                return None
        for turn in step.turns:
            turn.begin(now)
        return step

    def _live_step(self, live: list[T], free: int, now: float) -> Step[T]:
        most_s = min(BATCH_AUDIO_S, LIVE_WORK_S * self._heard_s / self._worked_s)
        batch = _share(sorted(live, key=lambda turn: turn.due or 0.0), free, most_s)
        lag_s = now - (batch[0].due or 0.0)
        if lag_s > SHED_LAG_S:
            self._calm_at = now + CALM_S
        return Step(
            batch,
            live=True,
            correct_partials=lag_s <= SHED_LAG_S,
            draft_partials=lag_s <= FINALS_FIRST_LAG_S,
            max_audio_s=LIVE_STEP_S,
        )


def _share(queue: list[T], free_workers: int, most_s: float) -> list[T]:
    """One worker's batch from the front of the queue."""
    batch: list[T] = []
    audio_s = 0.0
    for turn in queue[: math.ceil(len(queue) / free_workers)]:
        audio_s += min(turn.backlog_s, LIVE_STEP_S)
        if batch and audio_s > most_s:
            break
        batch.append(turn)
    return batch
