"""Advance many sessions in one batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from draftline.streaming.errors import OptionError
from draftline.streaming.events import Event
from draftline.streaming.runtime.tasks import Task, returned, run_together, together
from draftline.streaming.runtime.threads import Team
from draftline.streaming.session import Session

Deliver = Callable[[Session, list[Event]], object]
"""Takes a session's events as soon as its own work is done, on whichever thread did it."""


class Engine:
    """It keeps no sessions. Several threads may step at once, on different ones."""

    def __init__(self, threads: int = 1) -> None:
        if threads < 1:
            raise OptionError(f"threads must be at least 1, not {threads}")
        self.threads = threads
        self._team = Team(threads)

    def step(
        self, sessions: Iterable[Session], *, correct_partials: bool = True, max_audio_s: float | None = None
    ) -> dict[Session, list[Event]]:
        """The events of each session that was ready. A failure sets one session's `error`, and no other's."""
        events: dict[Session, list[Event]] = {session: [] for session in sessions if session.ready}
        self._run([_hear(session, max_audio_s, events[session]) for session in events])
        # These events all come at the end, and a final should not wait for partials.
        if not any(events.values()):
            self._run([_refresh(session, correct_partials) for session in events if session.wants_partial])
        return {session: _with_partial(session, heard) for session, heard in events.items()}

    def advance(self, session: Session) -> list[Event]:
        """One step of one session."""
        return self.step([session])[session]

    # A scheduler runs the two halves of a step apart.

    def hear(self, sessions: Sequence[Session], deliver: Deliver, max_audio_s: float | None = None) -> None:
        """The work that finals need, on sessions that are ready."""

        def work(session: Session) -> Task[None]:
            events: list[Event] = []
            yield from _hear(session, max_audio_s, events)
            deliver(session, _with_partial(session, events))

        self._run([*map(work, sessions)])

    def refresh(self, session: Session, *, thorough: bool) -> list[Event]:
        """The work that only its partial needs."""
        self._run([_refresh(session, thorough)])
        return _with_partial(session, [])

    def _run(self, tasks: list[Task[None]]) -> None:
        for outcome in self._team.run(partial(run_together, tasks)) if tasks else ():
            returned(outcome)


def _hear(session: Session, max_audio_s: float | None, events: list[Event]) -> Task[None]:
    """After a failure, `events` still has the finals that came before it."""
    with _failing(session):
        closed = yield from session.draft(max_audio_s)
        readings = yield from together([session.read(segment) for segment in closed])
        for segment, outcome in zip(closed, readings, strict=True):
            if reading := returned(outcome):
                events += session.finals(segment, *reading)
        events[:] = session.with_turns(events)


def _refresh(session: Session, thorough: bool) -> Task[None]:
    with _failing(session):
        yield from session.update_partial(thorough=thorough)


def _with_partial(session: Session, events: list[Event]) -> list[Event]:
    with _failing(session):
        events += () if session.error else session.partial()
    return events


@contextmanager
def _failing(session: Session) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        session.error = error
