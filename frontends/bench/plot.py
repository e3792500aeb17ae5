"""How delays are spread, whether lag grows, and what more streams do to both."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from draftline.frontends.bench.figures import DELAYS, Run
from draftline.frontends.bench.runs import Bench, count


def draw(bench: Bench, path: Path) -> None:
    drawn = ("word_shown", "word_settled", "final", "turn_end" if bench.plan.turns else "flush")
    panels = 3 if len(bench.runs) > 1 else 2
    figure = Figure(figsize=(5.5 * panels, 4.5), layout="constrained")
    figure.suptitle(bench.target_name, parse_math=False)
    axes = figure.subplots(1, panels)
    _draw_spread(axes[0], bench.typical_run, drawn)
    for run in bench.runs:
        axes[1].scatter([at for at, _ in run.lags], [lag for _, lag in run.lags], 8, label=count(run.streams))
    axes[1].set(title="Lag of the newest word", xlabel="seconds into the stream", ylabel="ms")
    if panels == 3:
        _draw_load(axes[2], bench, drawn)
    for panel in axes:
        panel.grid(alpha=0.3)
        panel.legend(fontsize=9)
    figure.savefig(path, dpi=130)


def _draw_spread(axes: Axes, run: Run, drawn: Sequence[str]) -> None:
    for name in drawn:
        values = run.delays[name]
        # Finals that never came keep a curve below 100%.
        arrived = [value for value in values if math.isfinite(value)]
        shares = [rank / max(1, len(values)) for rank in range(len(arrived) + bool(arrived))]
        style = "--" if name == "word_settled" else "-"  # It often lies on the curve before it.
        axes.step(arrived[:1] + arrived, shares, style, where="post", label=DELAYS[name])
    axes.set(title=f"Delays at {count(run.streams)}", xlabel="ms", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_load(axes: Axes, bench: Bench, drawn: Sequence[str]) -> None:
    for name in drawn:
        values = [run.figure(f"{name}.p95") for run in bench.runs]
        heights = [math.nan if value is None else value for value in values]
        (line,) = axes.plot([run.streams for run in bench.runs], heights, "o-", label=DELAYS[name])
        if limit := bench.limits.get(f"{name}.p95"):
            axes.axhline(limit, color=line.get_color(), linestyle=":", label="its budget")
    if bench.capacity:
        axes.axvline(bench.capacity, color="black", linestyle="--", label="capacity")
    axes.set(title="p95 by load", xlabel="streams", ylabel="ms")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
