"""Results as a table and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from draftline.frontends.console.results import new_table, show_table
from draftline.frontends.evaluation.measure import Outcome, Result
from draftline.frontends.evaluation.settings import Setting
from draftline.frontends.evaluation.speakers import SpeakerErrors

Row = tuple[Setting, Result]


def print_table(rows: Sequence[Row]) -> None:
    metrics = "/".join(dict.fromkeys(result.metric.upper() for _, result in rows))
    cells = [_cells(setting, result, metrics) for setting, result in rows]
    headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
    table = new_table()
    for heading in headings:
        table.add_column(heading, justify="left" if heading in ("set", "decoder") else "right")
    for row in cells:
        table.add_row(*(row[heading] for heading in headings))
    show_table(table)


def result_to_dict(setting: Setting, result: Result) -> dict[str, Any]:
    return {
        "set": result.name,
        "decoder": setting.decoder,
        "swept": setting.swept,
        "default": setting.is_default,
        "metric": result.metric,
        "error_percent": result.errors.percent,
        "errors": asdict(result.errors),
        "invented_per_minute": result.invented_per_minute,
        **_speakers_to_dict(result.speakers),
        "utterances": len(result.outcomes),
        "failed": sum(bool(outcome.problem) for outcome in result.outcomes),
        "segments": sum(len(outcome.segments) for outcome in result.outcomes),
        "stats": asdict(result.stats),
        "stages": result.stage_shares,
        "audio_s": result.audio_s,
        "cpu_s": result.cpu_s,
        "wall_s": result.wall_s,
        "cpu_per_audio_s": result.cpu_per_audio_s,
        "options": setting.resolved.in_force(),
    }


def outcome_to_dict(setting: Setting, result: Result, outcome: Outcome) -> dict[str, Any]:
    return {
        "set": result.name,
        "decoder": setting.label,
        "id": outcome.utterance.id,
        "reference": outcome.utterance.text,
        "hypothesis": outcome.hypothesis,
        **asdict(outcome.errors),
        **_speakers_to_dict(outcome.speakers),
    }


def _speakers_to_dict(errors: SpeakerErrors) -> dict[str, Any]:
    figures = {"wrong_percent": errors.wrong_percent, "der_percent": errors.der_percent, **asdict(errors)}
    return {"speakers": figures} if errors.recordings else {}


def _cells(setting: Setting, result: Result, metrics: str) -> dict[str, str]:
    errors, stats, speakers = result.errors, result.stats, result.speakers
    return {
        "set": result.name,
        "decoder": setting.label + (" (default)" if setting.swept and setting.is_default else ""),
        "files": str(len(result.outcomes)),
        f"{metrics}\n%": _number(errors.percent, 2),
        "errors\nsub/del/ins": f"{errors.substitutions}/{errors.deletions}/{errors.insertions}",
        "invented\na minute": _number(result.invented_per_minute, 1),
        "wrong\nspeaker %": _number(speakers.wrong_percent, 2),
        "count\nright": f"{speakers.counted_right}/{speakers.recordings}" if speakers.recordings else "",
        "DER\n%": _number(speakers.der_percent, 1),
        "tokens %\nacc/ver/new": _shares([stats.accepted, stats.verified, stats.regenerated]),
        "segments %\ngate/ver/fall": _shares(list(result.stage_shares.values())),
        "decoder\npasses": str(stats.passes),
        "CPU s per\naudio s": _number(result.cpu_per_audio_s, 4),
    }


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _shares(parts: Sequence[float]) -> str:
    return "/".join(f"{100 * part / sum(parts):.0f}" for part in parts) if any(parts) else ""
