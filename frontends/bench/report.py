"""A benchmark as a table and as JSON."""

import math
from dataclasses import asdict
from typing import Any

from draftline.frontends.bench.budgets import show
from draftline.frontends.bench.figures import DELAYS, PERCENTILES, SCALARS, TURN_FIGURES, Run, percentile
from draftline.frontends.bench.runs import Bench, count
from draftline.frontends.bench.saved import Saved
from draftline.frontends.bench.tapes import Plan
from draftline.frontends.console.results import new_table, show_table
from draftline.frontends.console.terminal import printable

SHOWN_WORST = 3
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
    for name, label in _measured(DELAYS, bench):
        table.add_row(name, label, *(_spread(run.delays[name]) for run in runs))
    table.add_section()
    for name, label in _measured(SCALARS, bench):
        values = (show(run.scalars[name]) for run in runs)
        table.add_row(name, label.format(metric=runs[0].metric.upper()), *values)
    table.add_row("failures", "", *(str(len(run.failures)) for run in runs))
    table.add_row("result", "", *("FAIL" if bench.missed(run) else "pass" for run in runs))
    print(bench.target_name, end="\n\n")
    show_table(table)
    print(f"\nWord delays count from {WORD_TIMES[runs[-1].word_times]}.")
    if bench.capacity is not None:
        limits = ", ".join(f"{name} <= {limit:g}" for name, limit in bench.limits.items())
        at_least = "at least " if bench.capacity == bench.search_up_to else ""
        print(f"Capacity: {at_least}{count(bench.capacity)}, with no failure and {limits}.")
        for run in runs:
            if missed := bench.missed(run):
                print(f"At {count(run.streams)}: {missed[0]}.")
    _print_worst(bench.typical_run)
    if bench.saved:
        _print_comparison(bench, bench.saved)


def _measured(figures: dict[str, str], bench: Bench) -> list[tuple[str, str]]:
    return [(name, label) for name, label in figures.items() if bench.plan.turns or name not in TURN_FIGURES]


def _print_worst(run: Run) -> None:
    table = new_table("figure", "value", f"worst recordings at {count(run.streams)}")
    for name, recordings in run.worst.items():
        for recording, value in recordings[:SHOWN_WORST]:
            table.add_row(name, show(value), printable(recording))
    if table.row_count:
        print()
        show_table(table)


def _print_comparison(bench: Bench, saved: Saved) -> None:
    print(f"\nCompared with {printable(saved.name)}: {printable(saved.target)}.")
    for key, value in asdict(bench.plan).items():
        if (before := saved.plan.get(key, getattr(Plan(), key))) != value:
            print(printable(f"That run's {key} was {before}, not {value}."))
    if saved.capacity is not None and bench.capacity is not None:
        print(f"Capacity: {saved.capacity} then, {bench.capacity} now.")
    table = new_table("figure", "streams", "then", "now", "change")
    for run in bench.runs:
        for name, (then, now) in _compared(run, saved).items():
            change = f"{(now - then) / abs(then):+.0%}" if then and math.isfinite(now - then) else ""
            table.add_row(name, str(run.streams), show(then), show(now), change)
    if table.row_count:
        print()
        show_table(table)


def _compared(run: Run, saved: Saved) -> dict[str, tuple[float, float]]:
    pairs = ((name, then, run.figure(name)) for name, then in saved.runs.get(run.streams, {}).items())
    return {name: (then, now) for name, then, now in pairs if then is not None and now is not None}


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
        "misses": bench.missed(run),
        "turns": run.turns,
        "worst": {
            name: [{"recording": recording, "value": _number(value, 1)} for recording, value in recordings]
            for name, recordings in run.worst.items()
        },
        "compared": {
            name: {"then": _number(then, 4), "now": _number(now, 4)}
            for name, (then, now) in (_compared(run, bench.saved) if bench.saved else {}).items()
        },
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
