"""A benchmark as a table and as JSON."""

import math
from dataclasses import asdict
from typing import Any

from draftline.frontends.bench.budgets import misses, show
from draftline.frontends.bench.figures import DELAYS, PERCENTILES, SCALARS, Run, percentile
from draftline.frontends.bench.runs import Bench, count
from draftline.frontends.console.results import new_table, show_table

WORD_TIMES = {
    "reference": "the reference's word times",
    "recognizer": "the recognizer's own word times",
    "mixed": "the reference's word times, or the recognizer's where it has none",
}


def print_table(bench: Bench) -> None:
    runs = bench.runs
    table = new_table("figure", "ms: p50 / p95 / p99 (samples)")
    for run in runs:
        table.add_column(count(run.streams), justify="right")
    for name, label in DELAYS.items():
        table.add_row(name, label, *(_spread(run.delays[name]) for run in runs))
    table.add_section()
    for name, label in SCALARS.items():
        values = (show(run.scalars[name]) for run in runs)
        table.add_row(name, label.format(metric=runs[0].metric.upper()), *values)
    table.add_row("failures", "", *(str(len(run.failures)) for run in runs))
    table.add_row("result", "", *("FAIL" if misses(run, bench.limits) else "pass" for run in runs))
    print(bench.target_name, end="\n\n")
    show_table(table)
    print(f"\nWord delays count from {WORD_TIMES[runs[-1].word_times]}.")
    if bench.capacity is not None:
        limits = ", ".join(f"{name} <= {limit:g}" for name, limit in bench.limits.items())
        at_least = "at least " if bench.capacity == bench.search_up_to else ""
        print(f"Capacity: {at_least}{count(bench.capacity)}, with no failure and {limits}.")
        for run in runs:
            if missed := misses(run, bench.limits):
                print(f"At {count(run.streams)}: {missed[0]}.")


def to_dict(bench: Bench) -> dict[str, Any]:
    return {
        "target": bench.target_name,
        "plan": asdict(bench.plan),
        "budgets": bench.limits | dict(bench.budgets),
        "runs": [_run_to_dict(run, bench) for run in bench.runs],
        "capacity": bench.capacity,
        "passed": not bench.problems,
        "problems": bench.problems,
    }


def _run_to_dict(run: Run, bench: Bench) -> dict[str, Any]:
    delays = {
        name: {
            **{f"p{rank}": _number(percentile(values, rank), 1) for rank in PERCENTILES},
            "samples": len(values),
            "missing": values.count(math.inf),
        }
        for name, values in run.delays.items()
    }
    return {
        "streams": run.streams,
        **delays,
        **{name: _number(value, 4) for name, value in run.scalars.items()},
        "metric": run.metric,
        "word_times": run.word_times,
        "audio_s": round(run.audio_s, 2),
        "added_silence_s": round(run.added_silence_s, 2),
        "failures": run.failures,
        "misses": misses(run, bench.limits),
    }


def _spread(values: list[float]) -> str:
    if not values:
        return "-"
    shown = (
        show(round(value or 0.0, 0) + 0.0) for value in (percentile(values, rank) for rank in PERCENTILES)
    )
    return f"{' / '.join(shown)} ({len(values)})"


def _number(value: float | None, digits: int) -> float | None:
    """JSON has no infinity."""
    return None if value is None or math.isinf(value) else round(value, digits)
