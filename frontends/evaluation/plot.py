"""Error rate against speed, and the stage at which segments ended."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from draftline.frontends.evaluation.measure import STAGES
from draftline.frontends.evaluation.report import Row

STAGE_COLOURS = ("#2a9d8f", "#e9c46a", "#e76f51")
STAGE_LABELS = ("gate: the draft as it is", "verified", "fell back to the decoder")


def draw(rows: Sequence[Row], title: str, path: Path) -> None:
    """Each row is one setting. A number ties its point on the left to its bar on the right."""
    figure = Figure(figsize=(13, max(4.5, 1.5 + 0.28 * len(rows))), layout="constrained")
    figure.suptitle(title, parse_math=False)
    trade_off, stages = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_trade_off(trade_off, rows)
    _draw_stages(stages, rows)
    figure.savefig(path, dpi=130)


def _draw_trade_off(axes: Axes, rows: Sequence[Row]) -> None:
    """A line joins the settings that differ only in the option that was swept last."""
    curves: dict[str, list[tuple[object, float, float]]] = {}
    defaults = []
    for number, (setting, result) in enumerate(rows, start=1):
        point = (result.audio_s / result.cpu_s, result.errors.percent or 0.0)
        *fixed, (key, value) = setting.swept.items() or [("", None)]
        name = " ".join([setting.decoder, *(f"{k}={v}" for k, v in fixed)]) + (f", by {key}" if key else "")
        curves.setdefault(name, []).append((value, *point))
        axes.annotate(str(number), point, xytext=(6, 6), textcoords="offset points", fontsize=9)
        if setting.is_default and setting.swept:
            defaults.append(point)
    for name, points in curves.items():
        _, speeds, errors = zip(*sorted(points), strict=True)
        axes.plot(speeds, errors, "o-", label=name)
    if defaults:
        speeds, errors = zip(*defaults, strict=True)
        axes.scatter(
            speeds, errors, 380, marker="*", facecolors="none", edgecolors="black", label="default", zorder=3
        )
    axes.set(xlabel="audio seconds per CPU second", ylabel=f"{rows[0][1].metric.upper()} %")
    axes.margins(0.08)
    axes.grid(alpha=0.3)
    axes.legend(fontsize=9)


def _draw_stages(axes: Axes, rows: Sequence[Row]) -> None:
    labels = [
        f"{'★ ' if setting.is_default and setting.swept else ''}{setting.label}  ({number})"
        for number, (setting, _) in enumerate(rows, start=1)
    ]
    left = [0.0] * len(rows)
    for stage, colour, label in zip(STAGES, STAGE_COLOURS, STAGE_LABELS, strict=True):
        shares = [result.stage_shares[stage] for _, result in rows]
        axes.barh(labels, shares, left=left, color=colour, label=label)
        left = [edge + share for edge, share in zip(left, shares, strict=True)]
    axes.invert_yaxis()
    axes.set(xlim=(0, 1), xlabel="segments that ended at each stage")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", labelsize=9)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize=9, frameon=False)
