"""Runs the policy's steps on worker threads. All of its own state belongs to the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from draftline.frontends.server.metrics import Metrics
from draftline.frontends.server.policy import Policy, Step, Turn
from draftline.streaming.events import Event, Final

if TYPE_CHECKING:
    from draftline.streaming.engine import Engine
    from draftline.streaming.session import Session

RECHECK_S = 0.1
"""Work that the policy held back becomes due by the passing of time alone."""


@dataclass(eq=False, slots=True, kw_only=True)
class Lane(Turn):
    session: "Session"
    on_step: Callable[[list[Event], BaseException | None], None]
    position_s: float
    flushes_done: int = 0
    stepping: bool = False

    @property
    def busy(self) -> bool:
        return self.stepping or self.due is not None


class Scheduler:
    def __init__(self, engine: "Engine", metrics: Metrics) -> None:
        """Each worker steps its own batch, so that no stream waits at a barrier for the slowest."""
        self.lanes: dict[Lane, None] = {}
        self._engine = engine
        self._workers = workers = engine.threads
        self._metrics = metrics
        self._policy = Policy(workers)
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="draftline-worker")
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
        while len(self._running) < self._workers:
            step = self._policy.choose(list(self.lanes), self._running, time.monotonic())
            if step is None:
                if any(lane.due is not None for lane in self.lanes):
                    self._recheck = loop.call_later(RECHECK_S, self._dispatch)
                return
            for lane in step.turns:
                lane.stepping = True
            self._running.append(step)
            work = partial(
                self._engine.step,
                [lane.session for lane in step.turns],
                correct_partials=step.correct_partials,
                draft_partials=step.draft_partials,
                max_audio_s=step.max_audio_s,
            )
            loop.run_in_executor(self._pool, work).add_done_callback(partial(self._finish, step))

    def _finish(self, step: Step[Lane], outcome: "asyncio.Future[dict[Session, list[Event]]]") -> None:
        self._running.remove(step)
        now = time.monotonic()
        failure = outcome.exception()
        results = {} if failure else outcome.result()
        self._metrics.record_step(step)
        heard_s = [lane.session.position_s - lane.position_s for lane in step.turns]
        if step.live:
            self._policy.learn(now - step.turns[0].served, sum(heard_s))
        for lane, audio_s in zip(step.turns, heard_s, strict=True):
            if lane not in self.lanes:
                continue
            session, events = lane.session, results.get(lane.session, [])
            lane.charge(audio_s, session.flushes_done - lane.flushes_done)
            lane.position_s, lane.flushes_done = session.position_s, session.flushes_done
            lane.stepping, lane.backlog_s = False, session.backlog_s
            finals = [event for event in events if isinstance(event, Final)]
            self._metrics.record_results(
                audio_s, finals, lane.lag_s + now - lane.served if step.live else None
            )
            if failure or session.finished:
                self.remove(lane)
            elif session.ready:
                # Live audio cannot have waited for longer than it lasts.
                lane.wait(max(lane.served, now - lane.backlog_s))
            lane.on_step(events, failure or session.error)
        self._dispatch()
