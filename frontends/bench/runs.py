"""Run a target at each stream count that is asked for, or that the search for its capacity chooses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from draftline.frontends.bench.budgets import CAPACITY, doubt, miss, misses
from draftline.frontends.bench.capacity import CRITERIA, highest_passing, next_count
from draftline.frontends.bench.clips import Loader
from draftline.frontends.bench.figures import Run, summarise
from draftline.frontends.bench.replay import replay, warm_up
from draftline.frontends.bench.resources import Probe, watch
from draftline.frontends.bench.saved import Saved
from draftline.frontends.bench.tapes import Plan, make_tapes
from draftline.frontends.bench.targets import Target


class Check(NamedTuple):
    streams: int | None
    name: str
    problems: Sequence[str]


@dataclass(slots=True)
class Bench:
    """Its runs gather as they finish, so an interrupted one still has them."""

    clips: Sequence[Loader]
    plan: Plan
    budgets: Mapping[str, float]
    search_up_to: int | None = None
    """None measures only the counts that are asked for."""
    language: str | None = None
    saved: Saved | None = None
    rises: Mapping[str, float] = field(default_factory=dict)
    """The percent by which a figure may exceed the saved one."""
    target_name: str = ""
    runs: list[Run] = field(default_factory=list)
    complete: bool = False

    async def measure(
        self,
        target: Target,
        probe: Probe | None,
        counts: Sequence[int],
        announce: Callable[[int, float], None] = lambda streams, seconds: None,
    ) -> None:
        """A search starts from the first of `counts`."""
        self.target_name = target.name
        self.plan = replace(self.plan, flushes=self.plan.flushes and target.can_flush)
        await warm_up(target, self.clips[0]())
        waiting = iter(counts)
        streams: int | None = next(waiting)
        while streams:
            tapes = make_tapes(self.clips, streams, self.plan)
            announce(streams, max(tape[-1].end for tape in tapes))
            async with watch(probe) as usage:
                logs = await replay(target, tapes, self.plan)
            self.runs.append(summarise(logs, usage, self.language, turns=self.plan.turns))
            self.runs.sort(key=lambda run: run.streams)
            streams = (
                next_count(self._passed, self.search_up_to) if self.search_up_to else next(waiting, None)
            )
        self.complete = True

    @property
    def limits(self) -> dict[str, float]:
        """What each run must meet."""
        stated = {name: limit for name, limit in self.budgets.items() if name != CAPACITY}
        return CRITERIA | stated if self.search_up_to else stated

    @property
    def capacity(self) -> int | None:
        return highest_passing(self._passed) if self.search_up_to and self.complete else None

    @property
    def typical_run(self) -> Run:
        """The one at the capacity, or else the one with most streams."""
        return next((run for run in self.runs if run.streams == self.capacity), self.runs[-1])

    @property
    def problems(self) -> list[str]:
        """Why the command fails."""
        return [
            f"at {count(check.streams)}: {why}" if check.streams else why
            for check in self.checks
            for why in check.problems
        ]

    @property
    def checks(self) -> list[Check]:
        """All that decides the exit status. A search is expected to overload its target."""
        if not self.complete:
            return [Check(None, "finished", ["the benchmark did not finish"])]
        if self.capacity is None:
            return [check for run in self.runs for check in self._checks(run)]
        needed = self.budgets.get(CAPACITY, 1)
        short = [f"the capacity is {count(self.capacity)}, below {needed:g}"] * (self.capacity < needed)
        found = [check for run in self.runs if run.streams == self.capacity for check in self._checks(run)]
        return [Check(None, CAPACITY, short), *found]

    def missed(self, run: Run) -> list[str]:
        return [why for check in self._checks(run) for why in check.problems]

    def _checks(self, run: Run) -> Iterator[Check]:
        # A search starts with few streams, and so few samples. Only the count that it finds needs enough.
        final = not self.search_up_to or run.streams == self.capacity
        yield Check(run.streams, "failures", run.failures)
        for name, limit in self.limits.items():
            why = miss(run, name, limit) or (final and name in self.budgets and doubt(run, name))
            yield Check(run.streams, name, [why] if why else [])
        for name, percent in self.rises.items():
            before = (self.saved and self.saved.figure(run.streams, name)) or 0.0
            why = miss(run, name, before + abs(before) * percent / 100) or doubt(run, name)
            yield Check(run.streams, f"{name} +{percent:g}%", [why] if why else [])

    @property
    def _passed(self) -> dict[int, bool]:
        return {run.streams: not misses(run, self.limits) for run in self.runs}


def count(streams: int) -> str:
    return "1 stream" if streams == 1 else f"{streams} streams"
