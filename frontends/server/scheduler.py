"""Runs the policy's steps on worker threads. All of its own state belongs to the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from draftline.frontends.server.allocator import share_arenas
from draftline.frontends.server.cores import Cores
from draftline.frontends.server.metrics import Metrics
from draftline.frontends.server.policy import STEPS_A_WORKER, Policy, Step, Turn, Work
from draftline.streaming.events import Event, Final

if TYPE_CHECKING:
    from draftline.streaming.engine import Deliver, Engine
    from draftline.streaming.session import Session

RECHECK_S = 0.05
"""Work that the policy held back becomes due by the passing of time alone."""


@dataclass(eq=False, slots=True, kw_only=True)
class Lane(Turn):
    session: Session
    on_step: Callable[[list[Event], BaseException | None], None]
    position_s: float
    flushes_done: int = 0

    @property
    def busy(self) -> bool:
        return self.stepping or self.due is not None


class Scheduler:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        """Each worker steps its own batch, so that no stream waits at a barrier for the slowest."""
        self.lanes: dict[Lane, None] = {}
        self._engine = engine
        self._metrics = metrics
        self._policy = Policy(engine.threads)
        self._cores = Cores(engine.threads)
        share_arenas()
        self._pool = ThreadPoolExecutor((STEPS_A_WORKER + 2) * engine.threads, "draftline-worker")
        self._running: list[Step[Lane]] = []
        self._recheck: asyncio.TimerHandle | None = None

    def add(self, lane: Lane) -> None:
        self.lanes[lane] = None

    def remove(self, lane: Lane) -> None:
        self.lanes.pop(lane, None)

    def wake(self, lane: Lane) -> None:
        """Call after queueing anything on the lane's session."""
        lane.backlog_s = lane.session.backlog_s
        if not lane.busy and lane.session.ready:
            lane.wait(time.monotonic())
            self._dispatch()

    async def close(self) -> None:
        self.lanes.clear()
        await asyncio.to_thread(self._pool.shutdown)

    def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        if self._recheck:
            self._recheck.cancel()
            self._recheck = None
        while step := self._policy.choose(list(self.lanes), self._running, time.monotonic()):
            self._running.append(step)
            self._metrics.record_step(step)
            owed = {lane.session: lane for lane in step.turns}
            deliver = partial(loop.call_soon_threadsafe, partial(self._deliver, step, owed))
            work = loop.run_in_executor(self._pool, self._work, step, deliver)
            work.add_done_callback(partial(self._finish, step, owed))
        if any(lane.is_waiting for lane in self.lanes):
            self._recheck = loop.call_later(RECHECK_S, self._dispatch)

    def _work(self, step: Step[Lane], deliver: Deliver) -> None:
        sessions = [lane.session for lane in step.turns]
        with self._cores.hold(step.work):
            if step.work is Work.PARTIALS:
                deliver(sessions[0], self._engine.refresh(sessions[0], thorough=step.correct_partials))
            else:
                self._engine.hear(sessions, deliver, step.max_audio_s)

    def _finish(self, step: Step[Lane], owed: dict[Session, Lane], outcome: asyncio.Future[None]) -> None:
        self._running.remove(step)
        for session in list(owed):
            self._deliver(step, owed, session, [], outcome.exception())
        self._dispatch()

    def _deliver(
        self,
        step: Step[Lane],
        owed: dict[Session, Lane],
        session: Session,
        events: list[Event],
        failure: BaseException | None = None,
    ) -> None:
        """One session leaves its step, which may go on with others."""
        lane, now = owed.pop(session), time.monotonic()
        if lane not in self.lanes:
            return
        audio_s = session.position_s - lane.position_s
        lane.charge(audio_s, session.flushes_done - lane.flushes_done)
        lane.position_s, lane.flushes_done = session.position_s, session.flushes_done
        lane.stepping, lane.backlog_s = False, session.backlog_s
        if step.work is not Work.PARTIALS:
            lane.stale_since = (lane.stale_since or now) if session.wants_partial else None
        finals = [event for event in events if isinstance(event, Final)]
        latency_s = lane.lag_s + now - lane.served if step.work is Work.LIVE else None
        self._metrics.record_results(audio_s, finals, latency_s)
        if failure or session.finished:
            self.remove(lane)
        elif session.ready:
            # Live audio cannot have waited for longer than it lasts.
            lane.wait(max(lane.served, now - lane.backlog_s))
        lane.on_step(events, failure or session.error)
        if owed:
            self._dispatch()
