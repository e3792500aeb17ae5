"""Run a target at each stream count that is asked for, or that the search for its capacity chooses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from draftline.frontends.bench.budgets import CAPACITY, misses
from draftline.frontends.bench.capacity import CRITERIA, highest_passing, next_count
from draftline.frontends.bench.clips import Loader
from draftline.frontends.bench.figures import Run, summarise
from draftline.frontends.bench.replay import replay, warm_up
from draftline.frontends.bench.resources import Probe, watch
from draftline.frontends.bench.tapes import Plan, make_tapes
from draftline.frontends.bench.targets import Target


@dataclass(slots=True)
class Bench:
    """Its runs gather as they finish, so an interrupted one still has them."""

    clips: Sequence[Loader]
    plan: Plan
    budgets: Mapping[str, float]
    search_up_to: int | None = None
    """None measures only the counts that are asked for."""
    language: str | None = None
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
            self.runs.append(summarise(logs, usage, self.language))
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
    def problems(self) -> list[str]:
        """Why the command fails. A search is expected to overload its target."""
        if not self.complete:
            return ["the benchmark did not finish"]
        if self.capacity is None:
            return [
                f"at {count(run.streams)}: {why}" for run in self.runs for why in misses(run, self.limits)
            ]
        needed = self.budgets.get(CAPACITY, 1)
        return [f"the capacity is {count(self.capacity)}, below {needed:g}"] if self.capacity < needed else []

    @property
    def _passed(self) -> dict[int, bool]:
        return {run.streams: not misses(run, self.limits) for run in self.runs}


def count(streams: int) -> str:
    return "1 stream" if streams == 1 else f"{streams} streams"
