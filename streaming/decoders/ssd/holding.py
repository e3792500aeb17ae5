"""Keep the draft's confident words, whatever the verifier writes in their place."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.entries import hotword_words
from draftline.streaming.decoders.numbers import is_number_word, number_word_like, unfinished_numbers
from draftline.streaming.decoders.search import Span, draft_spans
from draftline.streaming.decoders.ssd.numerals import as_heard, says_the_draft
from draftline.streaming.decoders.ssd.stretches import Stretch, closing_marks, letters, stretches
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Bridge
from draftline.streaming.options import Options
from draftline.streaming.text import group_pieces

_FILLERS = frozenset(["uh", "um", "er", "ah", "eh", "hm", "hmm", "mm", "mhm", "mmhmm", "uhm", "erm"])
_SOFTER = str.maketrans(";:", ",,")
_PLAIN_WORD = re.compile(r"[^\W_]+(['’-][^\W_]+)*([,.?!]|\.\.\.)?")
_HYPHENED_LETTERS = re.compile(r"\b[^\W\d]-([^\W\d]\b|$)")


class Holding:
    def __init__(self, draft: Draft, bridge: Bridge, options: Options, language: Language) -> None:
        self._draft, self._bridge, self._options, self._language = draft, bridge, options, language
        self._hotwords = set(map(letters, hotword_words(options.hotwords)))
        self._pieced: set[Span] = set()
        self.drafted = draft_spans(bridge, draft.tokens)
        # A doubtful blank just after a word may be the end of a longer one.
        sureness = np.exp(draft.log_probs.max(1)) if len(draft) else np.empty(0)
        edges = pairwise([*(word.start for word in self.drafted), len(draft)])
        self._held = {
            word
            for word, (_, following) in zip(self.drafted, edges, strict=True)
            if min(word.confidence, sureness[word.end : min(following, word.end + 2)].min(initial=1))
            > options.hold_confidence
            and letters(word.text) not in _FILLERS
        }

    def trust(self) -> NDArray[np.float32]:
        """Each frame's weight in the search. It steers the verifier through held words and past fillers."""
        trust = np.ones(len(self._draft), np.float32)
        for word in self.drafted:
            if letters(word.text) in _FILLERS:
                trust[word.start : word.end] = 0
            elif word in self._held:
                trust[word.start : word.end] = self._options.ssd.held_trust
        return trust

    def mend(self, written: Sequence[Span], until: int | None = None) -> list[Span]:
        """The verifier's words with the held ones put back, and no numerals. Both readings end by `until`."""
        drafted = [word for word in self.drafted if until is None or word.start + word.end <= 2 * until]
        words: list[Span] = []
        for stretch in stretches(written, drafted):
            if not stretch.has_numeral:
                self._settle(words, stretch)
                continue
            doubts = sum(word not in self._held for word in stretch.drafted)
            spoken = doubts and as_heard(stretch, self._draft, self._bridge, self._options, doubts)
            if not spoken:
                self._restore(words, stretch._replace(drafted=[*map(self._as_number, stretch.drafted)]))
                continue
            for part in stretches(spoken, stretch.drafted):
                self._settle(words, part)
        return words

    def _as_number(self, word: Span) -> Span:
        """Where the verifier heard a numeral, a doubtful word that it does not know may be a number word."""
        is_known = word in self._held or len(self._bridge.phrase_tokens(word.text)) == 1
        return word if is_known else word._replace(text=number_word_like(word.text))

    def _settle(self, words: list[Span], stretch: Stretch) -> None:
        hotword = any(letters(word.text) in self._hotwords for word in stretch.written)
        held = not hotword and not self._held.isdisjoint(stretch.drafted)
        if stretch.agrees:
            # Stray symbols would part a number's digits.
            stray = not all(_PLAIN_WORD.fullmatch(word.text) for word in stretch.written)
            restore = stray and self._breaks_a_number(stretch)
        else:
            restore = (
                held or self._breaks_a_number(stretch) or (not hotword and self._is_spelled_out(stretch))
            )
        if restore:
            self._restore(words, stretch)
        else:
            words += stretch.written

    def _is_spelled_out(self, stretch: Stretch) -> bool:
        """The sound has steered the verifier, piece by piece, to something that it would never write."""
        pieced = any(word in self._pieced or _HYPHENED_LETTERS.search(word.text) for word in stretch.written)
        return pieced and 0 < len(stretch.drafted) <= len(stretch.written)

    def note_tokens(self, words: Sequence[Span], tokens: Sequence[int]) -> None:
        """Learn which of `words` took more tokens than the verifier has for them."""
        for word, (_, where) in zip(words, group_pieces(self._bridge.token_pieces(tokens)), strict=True):
            bare = word.text.removesuffix(closing_marks(word.text))
            count = where.stop - where.start - len(closing_marks(word.text))
            if count > 1 and count > len(self._bridge.phrase_tokens(bare)) > 0:
                self._pieced.add(word)

    def _breaks_a_number(self, stretch: Stretch) -> bool:
        """The verifier would change a held number word, part two of them, or add one beside them."""
        if stretch.drafted:
            return any(map(self._is_held_number, stretch.drafted))
        after = bisect_left(self.drafted, stretch.written[0].start, key=lambda word: word.start)
        neighbours = sum(map(self._is_held_number, self.drafted[max(0, after - 1) : after + 1]))
        return neighbours + any(is_number_word(word.text) for word in stretch.written) >= 2

    def _is_held_number(self, word: Span) -> bool:
        return word in self._held and is_number_word(word.text)

    def _restore(self, words: list[Span], stretch: Stretch) -> None:
        """Append the draft's words, with the marks that the verifier put nearest to them."""
        drafted = [word for word in stretch.drafted if letters(word.text) not in _FILLERS]
        marks = [""] * len(drafted)
        for word in stretch.written if drafted else ():
            if mark := closing_marks(word.text):
                distances = [abs(each.end - word.end) for each in drafted]
                marks[-1 if word is stretch.written[-1] else distances.index(min(distances))] = (
                    mark if mark == "..." else mark[0].translate(_SOFTER)
                )
        # A mark inside a number makes two of it, which only a verifier that heard the same words may do.
        unfinished = set() if says_the_draft(stretch) else unfinished_numbers(drafted)
        for word, mark in zip(drafted, marks, strict=True):
            opens = not words or self._language.ends_sentence(words[-1].text)
            text = word.text.removesuffix(closing_marks(word.text))
            if opens or text.partition("'")[0] == "i":
                text = text[:1].upper() + text[1:]
            words.append(word._replace(text=text if word in unfinished else text + mark))
