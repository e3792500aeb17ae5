"""The figures of one run, pooled over its streams."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from draftline.frontends.bench.analysis import Measures, analyse
from draftline.frontends.bench.replay import Log
from draftline.frontends.bench.resources import Usage
from draftline.frontends.evaluation.scoring import Errors, Metric, choose_metric

PERCENTILES = (50, 95, 99)
DELAYS = {
    "word_shown": "word first shown",
    "word_settled": "word last changed",
    "word_final": "word final",
    "final": "final after speech ends",
    "flush": "final after a flush",
    "turn_end": "turn ended after speech ends",
    "send_delay": "audio sent late",
}
SCALARS = {
    "turn_end_mean": "mean of turn_end, ms",
    "cut_off": "turns ended early, %",
    "revisions": "words revised per final word",
    "partial_error": "partials' {metric}, %",
    "error": "finals' {metric}, %",
    "lag_growth": "growth of lag, ms",
    "cpu": "CPU s per audio s",
    "memory": "peak memory, MB",
}
TURN_FIGURES = ("turn_end", "turn_end_mean", "cut_off")
FEWEST_LAGS = 2
WORST = 5


@dataclass(frozen=True, slots=True)
class Run:
    streams: int
    delays: dict[str, list[float]]
    """Sorted milliseconds, for each of `DELAYS`."""
    scalars: dict[str, float | None]
    """Each of `SCALARS`. None is not measured."""
    metric: Metric
    word_times: str
    """Whose word times the delays count from: reference, recognizer or mixed."""
    audio_s: float
    added_silence_s: float
    lags: list[tuple[float, float]]
    """For each result with new words: when its newest word ended, in s, and how much later it came, in ms."""
    failures: list[str]
    turns: int
    worst: dict[str, list[tuple[str, float]]]
    """For some figures, the recordings that did worst, with their values."""

    def figure(self, name: str) -> float | None:
        """`cpu`, or `final.p95`."""
        delay, _, rank = name.partition(".p")
        return percentile(self.delays[delay], int(rank)) if rank else self.scalars[name]


def percentile(ordered: Sequence[float], rank: int) -> float | None:
    """By nearest rank, so that it is always a delay that happened."""
    return ordered[math.ceil(rank * len(ordered) / 100) - 1] if ordered else None


def summarise(logs: Sequence[Log], usage: Usage, language: str | None = None, *, turns: bool = False) -> Run:
    tracks = [track for log in logs for track in log.tape]
    metric = choose_metric(track.clip.text or "" for track in tracks)
    streams = [analyse(log, metric, language, turns=turns) for log in logs]
    words = [word for stream in streams for word in stream.words]
    delays = {
        "word_shown": _ms(word.shown - word.end for word in words),
        "word_settled": _ms(word.settled - word.end for word in words),
        "word_final": _ms(word.final - word.end for word in words),
        "final": _ms(delay for stream in streams for delay in stream.after_pause),
        "flush": _ms(delay for stream in streams for delay in stream.after_flush),
        "turn_end": _ms(delay for stream in streams for delay in stream.turn_ends),
        "send_delay": _ms(delay for log in logs for delay in log.send_delays),
    }
    lags = sorted(lag for stream in streams for lag in _lags(stream))
    audio_s = sum(log.sent_s for log in logs)
    cut_off = [early for stream in streams for early in stream.cut_off]
    scalars = {
        "turn_end_mean": _ratio(sum(delays["turn_end"]), len(delays["turn_end"])),
        "cut_off": _ratio(100 * sum(cut_off), len(cut_off)),
        "revisions": _ratio(sum(s.revised_words for s in streams), sum(s.final_words for s in streams)),
        "partial_error": _ratio(
            100 * sum(s.partial_edits for s in streams), sum(s.partial_length for s in streams)
        ),
        "error": sum((stream.final_errors for stream in streams), Errors()).percent,
        "lag_growth": lag_growth(lags, min(log.tape[-1].speech_end for log in logs)),
        "cpu": _ratio(usage.cpu_s, audio_s),
        "memory": _ratio(usage.peak_bytes, 1e6),
    }
    timed = {bool(track.clip.words) for track in tracks if track.clip.speech}
    return Run(
        len(logs),
        delays,
        scalars,
        metric,
        "mixed" if len(timed) > 1 else "reference" if any(timed) else "recognizer",
        audio_s,
        sum(max(0.0, track.end - track.start - track.clip.duration_s) for track in tracks),
        lags,
        [f"stream {number}: {why}" for number, stream in enumerate(streams, 1) for why in stream.failures],
        len(cut_off),
        _worst(streams),
    )


def _worst(streams: Sequence[Measures]) -> dict[str, list[tuple[str, float]]]:
    """A recording that was played more than once counts at its worst."""
    worst: dict[str, dict[str, float]] = {name: {} for name in (*DELAYS, *SCALARS)}
    values = (each for stream in streams for each in stream.by_recording if each[2] > 0)
    for name, recording, value in sorted(values, key=lambda each: -each[2]):
        worst[name].setdefault(recording, value)
    return {name: list(recordings.items())[:WORST] for name, recordings in worst.items() if recordings}


def lag_growth(lags: Sequence[tuple[float, float]], until_s: float) -> float | None:
    """The median lag in the last third of the time in which every stream plays, less that in the first."""
    early = [lag for spoken_s, lag in lags if spoken_s <= until_s / 3]
    late = [lag for spoken_s, lag in lags if 2 * until_s / 3 <= spoken_s <= until_s]
    if min(len(early), len(late)) < FEWEST_LAGS:
        return None
    return statistics.median(late) - statistics.median(early)


def _lags(stream: Measures) -> list[tuple[float, float]]:
    # Only the newest word of a result counts, or long segments without partials would look like a queue.
    newest = {word.shown: word.end for word in stream.words}
    return [(end, 1000 * (shown - end)) for shown, end in newest.items()]


def _ms(seconds: Iterable[float]) -> list[float]:
    return sorted(1000 * value for value in seconds)


def _ratio(part: float | None, whole: float) -> float | None:
    return part / whole if part is not None and whole else None
