"""Limits on the figures, and what a run has missed."""

import math
from collections.abc import Mapping

from draftline.frontends.bench.figures import DELAYS, PERCENTILES, SCALARS, Run
from draftline.streaming.errors import OptionError
from draftline.streaming.options import reject_unknown

CAPACITY = "capacity"
FIGURES = (*(f"{delay}.p{rank}" for delay in DELAYS for rank in PERCENTILES), *SCALARS, CAPACITY)
NEEDS = {
    "flush": "a stream with two recordings: raise --seconds",
    "lag_growth": "more words in each stream: raise --seconds",
    **dict.fromkeys(("error", "partial_error"), "a manifest with the text"),
    **dict.fromkeys(("cpu", "memory"), "the server's --pid or --metrics"),
}
"""What a figure usually lacks when it was not measured."""


def parse_budget(text: str) -> tuple[str, float]:
    name, _, value = (part.strip() for part in text.partition("="))
    try:
        limit = float(value)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise OptionError(f"a budget is a figure and a plain number, such as final.p95=1200, not {text!r}")
    if name in DELAYS:
        raise OptionError(f"a delay's budget needs .p50, .p95 or .p99, as in {name}.p95={value}")
    reject_unknown([name], FIGURES, "figure")
    return name, limit


def misses(run: Run, budgets: Mapping[str, float]) -> list[str]:
    """Why the run does not pass. A figure that could not be measured has not met its budget."""
    found = list(run.failures)
    for name, limit in budgets.items():
        value = run.figure(name)
        if value is None:
            need = NEEDS.get(name.partition(".")[0])
            hint = f"; it needs {need}" if need else ""
            found.append(f"{name} has a budget, but this run could not measure it{hint}")
        elif value > limit:
            found.append(f"{name} is {show(value)}, over its budget of {limit:g}")
    return found


def show(value: float | None) -> str:
    if value is None:
        return "-"
    if math.isinf(value):
        return "never"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
