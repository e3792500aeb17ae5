"""From one stream's log to its samples and counts. Nothing here knows of sockets or clocks."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from draftline.frontends.bench.clips import Timed
from draftline.frontends.bench.replay import Log
from draftline.frontends.bench.tapes import Tape, Track
from draftline.frontends.bench.targets import Result
from draftline.frontends.bench.words import matches, nearest_prefix, split, timed_words
from draftline.frontends.evaluation.scoring import Errors, Metric, count_errors, units
from draftline.streaming.text import join_words

UNANSWERED_SPEECH_S = 1.5
"""More speech than this after a recording's last final word is a lost final, not a misheard word."""
TIMING_SLACK_S = 0.25
"""How much too early a recognizer may place a recording's first word."""


class WordDelay(NamedTuple):
    """When a word was spoken, first shown, last changed and made final."""

    end: float
    shown: float
    settled: float
    final: float


@dataclass(slots=True)
class Measures:
    words: list[WordDelay] = field(default_factory=list)
    after_pause: list[float] = field(default_factory=list)
    """A final that never came is infinitely late, here and after a flush."""
    after_flush: list[float] = field(default_factory=list)
    final_words: int = 0
    revised_words: int = 0
    final_errors: Errors = field(default_factory=Errors)
    partial_edits: int = 0
    partial_length: int = 0
    failures: list[str] = field(default_factory=list)
    turn_ends: list[float] = field(default_factory=list)
    cut_off: list[bool] = field(default_factory=list)
    """For each turn, whether it was ended before its speech was."""
    by_recording: list[tuple[str, str, float]] = field(default_factory=list)
    """A figure's name, a recording's, and its value there, in the figure's own unit."""


@dataclass(slots=True)
class _FinalWord:
    timed: Timed
    untimed: bool
    """The target gave it no time, so its arrival stands in for one."""
    final: float
    shown: float
    settled: float
    result: int
    """Its final's place among the log's results."""


def analyse(
    log: Log, metric: Metric = "wer", language: str | None = "en", *, turns: bool = False
) -> Measures:
    measures = Measures(failures=[log.error] if log.error else [])
    words = _follow_words(log, measures)
    measures.final_words = len(words)
    for track, spoken in zip(log.tape, _by_track(log.tape, words), strict=True):
        measures.words += _word_delays(track, spoken)
        answered = _time_final(track, spoken, measures)
        if turns and track.clip.speech:
            _time_turn(track, spoken if answered else [], _endings(log, words, spoken), measures)
        if track.clip.text:
            finals = dict.fromkeys(word.result for word in spoken)
            text = join_words(log.results[index][1].text for index in finals)
            percent = count_errors(track.clip.text, text, metric, language).percent
            measures.by_recording.append(("error", track.clip.id, percent or 0.0))
    if all(track.clip.text is not None for track in log.tape):
        _score(log, metric, language, measures)
    if log.error:
        # The finals that it lost are in the delays. One cause is one failure.
        del measures.failures[1:]
    return measures


def _follow_words(log: Log, measures: Measures) -> list[_FinalWord]:
    """Replay the screen, to see when each final word appeared and how many words were taken back."""
    words = [
        word
        for index, (at, result) in enumerate(log.results)
        if result.is_final
        for word in _final_words(at, result, index)
    ]
    keys = [word.timed.text for word in words]
    committed = 0
    screen: Sequence[str] = []
    visible: set[int] = set()
    for at, result in log.results:
        text = split(result.text)
        if result.is_final:
            # A final may freeze only the first part of a partial. The rest waits for the next one.
            replaced = nearest_prefix(text, screen)[0] if text else screen
            measures.revised_words += len(replaced) - len(matches(replaced, text))
            screen = screen[len(replaced) :]
            committed += len(text)
            continue
        measures.revised_words += len(screen) - len(matches(screen, text))
        screen = text
        places = (committed + place for _, place in matches(text, nearest_prefix(text, keys, committed)[0]))
        # A word that had not been spoken yet was only a lucky guess, at some other sound.
        showing = {place for place in places if words[place].timed.start < at or words[place].untimed}
        for place in showing - visible:
            words[place].shown, words[place].settled = min(words[place].shown, at), at
        for place in visible - showing:
            if place >= committed:
                words[place].settled = words[place].final
        visible = showing
    measures.revised_words += len(screen)
    return words


def _final_words(at: float, final: Result, index: int) -> list[_FinalWord]:
    timed = timed_words(final.text, final.pieces)
    words = timed or [Timed(key, at, at) for key in split(final.text)]
    return [_FinalWord(word, not timed, at, at, at, index) for word in words]


def _by_track(tape: Tape, words: Sequence[_FinalWord]) -> list[list[_FinalWord]]:
    starts = [track.start - TIMING_SLACK_S for track in tape[1:]]
    groups: list[list[_FinalWord]] = [[] for _ in tape]
    for word in words:
        groups[bisect_right(starts, word.timed.start)].append(word)
    return groups


def _word_delays(track: Track, words: Sequence[_FinalWord]) -> list[WordDelay]:
    ends = [(word, word.timed.end) for word in words if not word.untimed]
    if track.clip.words:
        reference = [(key, track.start + word.end) for word in track.clip.words for key in split(word.text)]
        pairs = matches([word.timed.text for word in words], [key for key, _ in reference])
        ends = [(words[ours], reference[theirs][1]) for ours, theirs in pairs]
    return [WordDelay(end, word.shown, word.settled, word.final) for word, end in ends]


def _time_final(track: Track, words: Sequence[_FinalWord], measures: Measures) -> bool:
    """False if the recording's last final was lost."""
    if not track.clip.speech:
        return True
    answered_to = max((word.timed.end for word in words), default=track.start) - track.start
    unanswered_s = sum(max(0.0, end - max(start, answered_to)) for start, end in track.clip.speech)
    lost = not words or unanswered_s > UNANSWERED_SPEECH_S
    if lost:
        measures.failures.append(f"{track.clip.id}: no final came for the speech after {answered_to:.1f} s")
    delay = math.inf if lost else words[-1].final - (track.flush_at or track.speech_end)
    # An earlier final missed the last word, or did not wait for the flush. It would flatter the figure.
    if delay >= 0:
        (measures.after_flush if track.flush_at else measures.after_pause).append(delay)
        measures.by_recording.append(("flush" if track.flush_at else "final", track.clip.id, 1000 * delay))
    return not lost


def _endings(log: Log, words: Sequence[_FinalWord], spoken: Sequence[_FinalWord]) -> dict[int, float]:
    """When a turn was first ended after each of a recording's finals.

    An ending belongs to the last word before it, so one that is late is not taken for the next recording's.
    """
    own, endings = {word.result for word in spoken}, dict[int, float]()
    for at, results in log.endings:
        before = bisect_left(words, results, key=lambda word: word.result)
        if before and words[before - 1].result in own:
            endings.setdefault(words[before - 1].result, at)
    return endings


def _time_turn(
    track: Track, words: Sequence[_FinalWord], endings: dict[int, float], measures: Measures
) -> None:
    delay = (endings.pop(words[-1].result, math.inf) if words else math.inf) - track.speech_end
    early = len(endings) + (delay < 0)
    measures.cut_off.append(early > 0)
    measures.by_recording.append(("cut_off", track.clip.id, early))
    if delay >= 0:
        measures.turn_ends.append(delay)
        measures.by_recording.append(("turn_end", track.clip.id, 1000 * delay))
    if words and math.isinf(delay):
        measures.failures.append(f"{track.clip.id}: its turn was never ended")


def _score(log: Log, metric: Metric, language: str | None, measures: Measures) -> None:
    reference = join_words(track.clip.text or "" for track in log.tape)
    transcript = join_words(result.text for _, result in log.results if result.is_final)
    measures.final_errors = count_errors(reference, transcript, metric, language)

    expected = units(reference, metric, language)
    results = [(result.is_final, units(result.text, metric, language)) for _, result in log.results]
    anchors = [
        (-1, -1),
        *matches([unit for is_final, text in results if is_final for unit in text], expected),
    ]
    committed, previous = 0, None
    for is_final, text in results:
        if is_final:
            committed += len(text)
        elif text != previous:
            # The reference is read from where this segment's final takes it up.
            after = bisect_right(anchors, (committed, -1))
            ours, theirs = anchors[min(after, len(anchors) - 1)]
            start = max(anchors[after - 1][1] + 1, theirs - (ours - committed))
            covered, edits = nearest_prefix(text, expected, start)
            measures.partial_edits += edits
            measures.partial_length += len(covered)
        previous = None if is_final else text
