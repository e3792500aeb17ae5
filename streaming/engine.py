"""Advance many sessions in one batch."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeVar

from draftline.streaming.errors import OptionError
from draftline.streaming.events import Event
from draftline.streaming.runtime.tasks import Task, run_together
from draftline.streaming.runtime.threads import Team
from draftline.streaming.session import Session

Result = TypeVar("Result")


class Engine:
    """It keeps no sessions. Several threads may step at once, on different ones."""

    def __init__(self, threads: int = 1) -> None:
        if threads < 1:
            raise OptionError(f"threads must be at least 1, not {threads}")
        self.threads = threads
        self._team = Team(threads)

    def step(
        self,
        sessions: Iterable[Session],
        *,
        correct_partials: bool = True,
        draft_partials: bool = True,
        max_audio_s: float | None = None,
    ) -> dict[Session, list[Event]]:
        """The events of each session that was ready. A failure sets one session's `error`, and no other's."""
        ready = [session for session in sessions if session.ready]
        return self._team.run(partial(_step, ready, correct_partials, draft_partials, max_audio_s))

    def advance(self, session: Session) -> list[Event]:
        """One step of one session."""
        # A partial that more queued audio is about to replace is not worth correcting.
        return self.step([session], correct_partials=session.backlog_s <= session.step_s)[session]


def _step(
    sessions: list[Session], correct_partials: bool, draft_partials: bool, max_audio_s: float | None
) -> dict[Session, list[Event]]:
    events: dict[Session, list[Event]] = {session: [] for session in sessions}

    drafted = _run([(session, session.draft(max_audio_s)) for session in events])
    closed = [
        (session, each) for session, segments in zip(events, drafted, strict=True) for each in segments or ()
    ]

    failed: set[Session] = set()
    readings = _run([(session, session.read(segment)) for session, segment in closed])
    for (session, segment), reading in zip(closed, readings, strict=True):
        if reading is not None and session not in failed:
            try:
                events[session] += session.finals(segment, *reading)
            except Exception as error:
                session.error = error
                failed.add(session)

    # A step's events all come at its end, and a final should not wait for partials.
    if draft_partials and not any(events.values()):
        _run([(each, each.update_partial(thorough=correct_partials)) for each in events if not each.finished])

    for session in events:
        if session.error is None:
            try:
                events[session] = session.with_turns(events[session]) + session.partial()
            except Exception as error:
                session.error = error
    return events


def _run(jobs: Sequence[tuple[Session, Task[Result]]]) -> list[Result | None]:
    """Each task's result, or None from its session's first failure on."""
    results: list[Result | None] = []
    for (session, _), outcome in zip(jobs, run_together([task for _, task in jobs]), strict=True):
        if isinstance(outcome, Exception):
            session.error = outcome
        results.append(None if isinstance(outcome, Exception) or session.error else outcome)
    return results
