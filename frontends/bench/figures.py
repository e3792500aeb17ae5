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
    "send_delay": "audio sent late",
}
SCALARS = {
    "revisions": "words revised per final word",
    "partial_error": "partials' {metric}, %",
    "error": "finals' {metric}, %",
    "lag_growth": "growth of lag, ms",
    "cpu": "CPU s per audio s",
    "memory": "peak memory, MB",
}
FEWEST_LAGS = 2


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

    def figure(self, name: str) -> float | None:
        """`cpu`, or `final.p95`."""
        delay, _, rank = name.partition(".p")
        return percentile(self.delays[delay], int(rank)) if rank else self.scalars[name]


def percentile(ordered: Sequence[float], rank: int) -> float | None:
    """By nearest rank, so that it is always a delay that happened."""
    return ordered[math.ceil(rank * len(ordered) / 100) - 1] if ordered else None


def summarise(logs: Sequence[Log], usage: Usage, language: str | None = None) -> Run:
    tracks = [track for log in logs for track in log.tape]
    metric = choose_metric(track.clip.text or "" for track in tracks)
    streams = [analyse(log, metric, language) for log in logs]
    words = [word for stream in streams for word in stream.words]
    delays = {
        "word_shown": _ms(word.shown - word.end for word in words),
        "word_settled": _ms(word.settled - word.end for word in words),
        "word_final": _ms(word.final - word.end for word in words),
        "final": _ms(delay for stream in streams for delay in stream.after_pause),
        "flush": _ms(delay for stream in streams for delay in stream.after_flush),
        "send_delay": _ms(delay for log in logs for delay in log.send_delays),
    }
    lags = sorted(lag for stream in streams for lag in _lags(stream))
    audio_s = sum(log.sent_s for log in logs)
    scalars = {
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
    )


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
