"""Put a hotword in the place of English words that are a near miss of its sound.

A search finds a hotword only if the verifier can be led to write it, and a confident draft holds the verifier
back. This looks at the result: spelling proposes, and the drafter's frames decide.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.caching import cached_by_bridge
from draftline.streaming.decoders.hotwords.entries import parse_hotwords, punctuated_as, word_parts
from draftline.streaming.decoders.hotwords.sounds import outline, sound
from draftline.streaming.decoders.hotwords.trie import is_common_word
from draftline.streaming.decoders.lattice import new_aligner
from draftline.streaming.decoders.search import Span, in_place_of
from draftline.streaming.models.bridges.number_words import COUNTING
from draftline.streaming.models.bridges.saying import spoken
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options
from draftline.streaming.tuning import AlignmentTuning

_LONGEST_RUN = 8
_LONGEST_NUMERAL = 24
_MOST_TRIED = 96
"""In a segment, the likeliest first. Each costs an alignment."""
_FEWEST_SOUNDS = 3
_ALIGNMENT = AlignmentTuning(softness_nats=3.0)
"""Softer than a search's: the drafter is sure of its own spelling of a name that it has never seen."""
_NATS_FOR_LIKENESS = 20
"""Between finds that overlap, a twentieth more likeness is worth a nat."""


class _Way(NamedTuple):
    """One way to say a hotword."""

    text: str
    said: str
    is_hint: bool


@dataclass(frozen=True, slots=True)
class _Lexicon:
    ways: list[_Way]
    sounds: list[str]
    outlines: list[str]
    exact: dict[str, str]
    """By the letters of a hint, or of a numeral's spoken form."""
    own: frozenset[str]
    """The letters of each hotword."""
    longest: int
    """The most words that one may have been heard as."""


class _Run(NamedTuple):
    start: int
    end: int
    text: str


class _Find(NamedTuple):
    cost: float
    start: int
    end: int
    text: str


def spot(words: Sequence[Span], draft: Draft, bridge: Bridge, options: Options) -> Sequence[Span]:
    """`draft` is timed as `words` are, or is empty."""
    if not options.hotwords or not options.hotword_boost:
        return words
    spotter = _Spotter(words, draft, bridge, options)
    taken: set[int] = set()
    chosen = []
    for find in sorted(spotter.finds()):
        if taken.isdisjoint(range(find.start, find.end)):
            taken.update(range(find.start, find.end))
            chosen.append(find)
    result = list(words)
    for _, start, end, text in sorted(chosen, key=lambda find: -find.start):
        result[start:end] = _replaced(words[start:end], text.split()) if text else words[start:end]
    return result


class _Spotter:
    def __init__(self, words: Sequence[Span], draft: Draft, bridge: Bridge, options: Options) -> None:
        self._words, self._draft, self._bridge, self._options = words, draft, bridge, options
        self._lexicon = _lexicon(bridge, options.hotwords)
        self._parts = [word_parts(word.text) for word in words]
        self._is_number = [_is_number(core) for _, core, _ in self._parts]

    def finds(self) -> Iterator[_Find]:
        """Those with no text are hotwords already, and yield only to a find that is as good as exact."""
        unmatched = []
        for run in self._runs():
            if _letters(run.text) in self._lexicon.own and run.end - run.start == 1:
                yield _Find(-_NATS_FOR_LIKENESS * 0.99, run.start, run.end, "")
            elif text := self._exact(run):
                yield _Find(-_NATS_FOR_LIKENESS * (1 + run.end - run.start), run.start, run.end, text)
            elif not any(self._is_number[run.start : run.end]):
                unmatched.append(run)
        yield from self._near_misses(unmatched)

    def _runs(self) -> Iterator[_Run]:
        for start in range(len(self._words)):
            for end in range(start + 1, min(start + self._lexicon.longest, len(self._words)) + 1):
                yield _Run(start, end, " ".join(core for _, core, _ in self._parts[start:end]))
                if self._parts[end - 1][2] not in ("", ","):
                    break

    def _exact(self, run: _Run) -> str | None:
        """A number is never a near miss, and never a part of a longer number."""
        numbers = self._is_number
        if any(0 < edge < len(numbers) and numbers[edge - 1] and numbers[edge] for edge in run[:2]):
            return None
        is_plain = run.text.replace(" ", "").isalnum() and any(map(str.isdigit, run.text))
        ways = spoken(run.text)[:1] if is_plain and self._lexicon.exact else [run.text]
        return self._lexicon.exact.get(_letters(ways[0]))

    def _near_misses(self, runs: Sequence[_Run]) -> Iterator[_Find]:
        lexicon = self._lexicon
        if not runs or not lexicon.ways:
            return
        sounds = [sound(run.text) for run in runs]
        likeness = np.mean(
            [
                process.cdist(heard, known, scorer=Levenshtein.normalized_similarity)
                for heard, known in ((sounds, lexicon.sounds), (list(map(outline, sounds)), lexicon.outlines))
            ],
            axis=0,
        )
        rows, columns = np.nonzero(likeness >= self._options.hotword.likeness)
        for best in np.argsort(-likeness[rows, columns], kind="stable")[:_MOST_TRIED]:
            row, column = rows[best], columns[best]
            run, way, alike = runs[row], lexicon.ways[column], round(float(likeness[row, column]), 3)
            is_plural = sounds[row] == f"{lexicon.sounds[column]}s"
            if not is_plural and (cost := self._cost(run, way, alike)) is not None:
                yield _Find(cost - _NATS_FOR_LIKENESS * alike, run.start, run.end, way.text)

    def _doubt(self, run: _Run) -> float:
        """From 0, for words that are sure enough, to 1."""
        confidence = fmean(word.confidence for word in self._words[run.start : run.end])
        return max(0.0, 1 - confidence / self._options.hotword.sure_confidence)

    def _cost(self, run: _Run, way: _Way, likeness: float) -> float | None:
        """How much worse than the run the hotword fits the audio, or None if it is not to be believed."""
        tuning, doubt, bridge = self._options.hotword, self._doubt(run), self._bridge
        heard, wanted = run.text.casefold().split(), way.text.casefold().split()
        lost = [word for word in run.text.split() if word.casefold() not in wanted]
        if not lost or " ".join(wanted) in (" ".join(heard[1:]), " ".join(heard[:-1])):
            return None
        # The audio cannot choose between two spellings of one sound, so the list does.
        is_same = likeness == 1 and len(sound(way.said)) > _FEWEST_SOUNDS
        if is_same and not all(is_common_word(word, bridge) for word in lost):
            return 0.0
        if way.is_hint and doubt and likeness >= tuning.hint_likeness:
            return 0.0
        # A word that the verifier knows whole may be right, however doubtful. A garbled one is not.
        if all(len(bridge.phrase_tokens(word)) == 1 for word in lost):
            doubt = 0
        # A drafter of letters fits a wrong spelling as readily as the right one.
        cost = self._regret(run, way.said) if bridge.subwords else np.inf
        return cost if cost <= tuning.margin_nats + tuning.doubt_nats * doubt else None

    def _regret(self, run: _Run, said: str) -> float:
        words, draft = self._words, self._draft
        first = words[run.start - 1].end if run.start else 0
        end = min(words[run.end].start, len(draft)) if run.end < len(words) else len(draft)
        if end <= first:
            return np.inf
        aligner = new_aligner(draft.between(first, end), self._bridge, _ALIGNMENT)
        ours, theirs = (
            aligner.extend(aligner.start, self._labels(text)).final_regret for text in (said, run.text)
        )
        return theirs - ours if np.isfinite(theirs) else np.inf

    def _labels(self, text: str) -> list[int]:
        return [label for token in self._bridge.phrase_tokens(text) for label in self._bridge.labels(token)]


@cached_by_bridge
def _lexicon(bridge: Bridge, entries: tuple[str, ...]) -> _Lexicon:
    hotwords = parse_hotwords(entries)
    ways: list[_Way] = []
    exact: dict[str, str] = {}
    longest = 1
    for text, hints in hotwords:
        is_numeral = any(map(str.isdigit, text))
        said = spoken(text) if is_numeral and len(text) <= _LONGEST_NUMERAL else []
        exact.update((_letters(way), text) for way in (*said, *hints) if _letters(way))
        ways += [_Way(text, hint, True) for hint in hints]
        if not is_numeral and not is_common_word(text, bridge):
            ways.append(_Way(text, text, False))
        longest = max(longest, *(len(way.split()) + 2 for way in (text, *hints, *said)))
    ways = [way for way in ways if len(sound(way.said)) >= _FEWEST_SOUNDS]
    sounds = [sound(way.said) for way in ways]
    own = frozenset(_letters(hotword.text) for hotword in hotwords)
    return _Lexicon(ways, sounds, list(map(outline, sounds)), exact, own, min(longest, _LONGEST_RUN))


def _is_number(word: str) -> bool:
    return any(map(str.isdigit, word)) or COUNTING.issuperset(word.lower().split("-"))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _replaced(heard: Sequence[Span], texts: list[str]) -> list[Span]:
    before, after = word_parts(heard[0].text)[0], word_parts(heard[-1].text)[2]
    texts[0] = punctuated_as(texts[0], before, "")
    texts[-1] = punctuated_as(texts[-1], "", after)
    if len(texts) == len(heard):
        return [word._replace(text=text) for word, text in zip(heard, texts, strict=True)]
    return in_place_of(heard, texts)
