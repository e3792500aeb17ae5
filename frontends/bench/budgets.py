"""Limits on the figures, and what a run has missed."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from draftline.frontends.bench.figures import DELAYS, PERCENTILES, SCALARS, Run
from draftline.streaming.errors import OptionError
from draftline.streaming.options import reject_unknown

CAPACITY = "capacity"
FIGURES = (*(f"{delay}.p{rank}" for delay in DELAYS for rank in PERCENTILES), *SCALARS, CAPACITY)
NEEDS = {
    "flush": "a stream with two recordings, and no --turns: raise --seconds",
    "lag_growth": "more words in each stream: raise --seconds",
    **dict.fromkeys(("error", "partial_error"), "a manifest with the text"),
    **dict.fromkeys(("cpu", "memory"), "the server's --pid or --metrics"),
}
"""What a figure usually lacks when it was not measured."""
FEWEST_SAMPLES = {"p95": 20, "p99": 100, "cut_off": 20}


class Budget(NamedTuple):
    name: str
    limit: float
    relative: bool
    """The limit is so many percent above a saved run's figure."""


def parse_budget(text: str) -> Budget:
    name, _, value = (part.strip() for part in text.partition("="))
    relative = value.startswith("+") and value.endswith("%") and name != CAPACITY
    try:
        limit = float(value[:-1] if relative else value)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise OptionError(
            "a budget is a figure and a plain number, such as final.p95=1200, "
            f"or a rise over a saved run, such as final.p95=+10%, not {text!r}"
        )
    if name in DELAYS:
        raise OptionError(f"a delay's budget needs .p50, .p95 or .p99, as in {name}.p95={value}")
    reject_unknown([name], FIGURES, "figure")
    return Budget(name, limit, relative)


def misses(run: Run, budgets: Mapping[str, float]) -> list[str]:
    """Why the run does not pass."""
    return [*run.failures, *filter(None, (miss(run, *budget) for budget in budgets.items()))]


def miss(run: Run, name: str, limit: float) -> str | None:
    """A figure that could not be measured has not met its budget."""
    value = run.figure(name)
    if value is None:
        need = NEEDS.get(name.partition(".")[0])
        hint = f"; it needs {need}" if need else ""
        return f"{name} has a budget, but this run could not measure it{hint}"
    return f"{name} is {show(value)}, over its budget of {limit:g}" if value > limit else None


def doubt(run: Run, name: str) -> str | None:
    """Why a figure that is within its budget shows nothing: a rare event needs enough chances to happen."""
    delay, _, rank = name.partition(".")
    needed = FEWEST_SAMPLES.get(rank or name, 0)
    samples = len(run.delays[delay]) if rank else run.turns
    if samples >= needed:
        return None
    return f"{name} needs {needed} samples to meet a budget, and has {samples}: raise --seconds"


def show(value: float | None) -> str:
    if value is None:
        return "-"
    if math.isinf(value):
        return "never"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
