"""One segment's search, where there is no draft to bound the verifier or to time its words."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.greedy import GreedySearch
from draftline.streaming.decoders.hotwords.prompting import resembled_phrases
from draftline.streaming.decoders.search import Reading, Span
from draftline.streaming.decoders.ssd.stretches import letters
from draftline.streaming.decoders.undrafted.partials import Agreement, shifted
from draftline.streaming.decoders.undrafted.writing import Text, Writing
from draftline.streaming.events import Stats
from draftline.streaming.languages import ENGLISH, Language
from draftline.streaming.models.family import Audio, Family, Samples, frame_s
from draftline.streaming.models.writer import Stretches
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, ask
from draftline.streaming.text import join_words

_SPARE_TOKENS = 8
_REREADINGS = 4
_DIGIT_S = 0.5
_SENTENCE_WORDS = 6


class _Written(NamedTuple):
    hypotheses: list[list[Span]]
    stats: Stats
    no_speech: float
    cut_short: bool
    closing: float


class UndraftedSearch(GreedySearch):
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        super().__init__(family, options, language)
        self._translates = options.translate and language != ENGLISH
        self._hop, self._frame_s = family.clock.frame_samples, frame_s(family.clock)
        self._agreement = Agreement(options.undrafted, self._frame_s)
        self._corrected: Sequence[Span] = ()
        self.tentative: Sequence[Span] = ()
        """The words after the corrected ones, which only the last pass has written."""

    def corrected(self) -> tuple[Sequence[Span], int]:
        return self._corrected, self._corrected[-1].end if self._corrected else 0

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        agreement, frames = self._agreement, len(samples) // self._hop
        agreement.slide(frames)
        window = samples[agreement.start * self._hop :] if agreement.start else samples
        writing = yield from self._listen(window, draft.heard)
        text = yield from writing.follow(*agreement.known())
        silent = self.family.no_speech(writing.context) >= self.options.undrafted.no_speech
        if not (silent or (yield from self._echoes(writing, text, window))):
            agreement.hear(text, writing.words(text), frames)
            self._corrected, self.tentative = agreement.agreed, agreement.tentative

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        written = yield from self._write(samples, draft.heard)
        best, *others = written.hypotheses
        stats, tried = written.stats, set[tuple[int, int]]()
        voiced = [(start // self._hop, end // self._hop) for start, end in draft.voiced]
        # A translation's words are not where their sounds are, so only its end can be known to be missed.
        while (written.cut_short or not self._translates) and len(tried) < _REREADINGS:
            gaps = [each for each in self._missed(best, voiced) if each not in tried]
            gap = next((each for each in gaps if not self._translates or each[0] == best[-1].end), None)
            if gap is None:
                break
            tried.add(gap)
            more = yield from self._write(samples[gap[0] * self._hop : gap[1] * self._hop], None)
            stats += more.stats
            if self._is_speech(more):
                found = [shifted(span, gap[0]) for span in more.hypotheses[0]]
                best, *others = (_inserted(found, words) for words in (best, *others))
        self._corrected, self.tentative = best, ()
        language = ENGLISH if self._translates else self.language
        return Reading(
            [best, *others],
            stats,
            written.no_speech,
            language,
            closing=written.closing,
            clock=self.family.clock,
        )

    def _missed(self, words: list[Span], voiced: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """The stretches between words that have much voice in them: Whisper skips and stops early."""
        if not words or not voiced:
            return []
        least = self.options.undrafted.missed_s / self._frame_s
        edges = [Span("", 0, 0, 0), *words, Span("", voiced[-1][1], 0, 0)]
        missed = []
        for before, after in pairwise(edges):
            voice = sum(max(0, min(after.start, end) - max(before.end, start)) for start, end in voiced)
            # The decoder listens to only a part of what a numeral stands for.
            digits = sum(map(str.isdigit, before.text + after.text))
            if voice >= least + digits * _DIGIT_S / self._frame_s:
                missed.append((before.end, after.start))
        return missed

    def _is_speech(self, written: _Written) -> bool:
        """On noise Whisper writes a doubtful word or two, and seldom a whole sentence."""
        words, tuning = written.hypotheses[0], self.options.undrafted
        if len(words) >= _SENTENCE_WORDS and written.no_speech < tuning.no_speech / 2:
            return True
        sure = bool(words) and fmean(word.confidence for word in words) >= tuning.missed_confidence
        return sure and written.no_speech < tuning.no_speech

    def _write(self, samples: Samples, heard: Any) -> Task[_Written]:
        writing = yield from self._listen(samples, heard)
        texts = yield from writing.search()
        passes = writing.passes
        if phrases := self._nearly_written(writing, texts[0]):
            writing = yield from self._listen(samples, writing.context, phrases)
            texts = yield from writing.search()
            passes += writing.passes
        if (yield from self._echoes(writing, texts[0], samples)):
            return _Written([[]], Stats(passes=passes), 1.0, False, 0.0)
        return _Written(
            [[span for span, _ in writing.words(text)] for text in texts],
            Stats(regenerated=len(texts[0].tokens), passes=passes),
            self.family.no_speech(writing.context),
            texts[0].cut_short,
            math.exp(texts[0].log_probs[-1]) if texts[0].tokens else 0.0,
        )

    def _echoes(self, writing: Writing, text: Text, samples: Samples) -> Task[bool]:
        """On noise Whisper repeats the example that it was prompted with, and is sure of it."""
        if not self.language.example:
            return False
        if letters("".join(self.family.bridge.token_pieces(text.tokens))) not in letters(
            self.language.example
        ):
            return False
        assert self.family.writer is not None
        whole = Stretches(writing.context, [(0, len(samples) // self._hop + 1)])
        (unprompted,) = yield from ask(self.family.writer.identify, whole)
        return unprompted.no_speech >= self.options.undrafted.no_speech / 2

    def _nearly_written(self, writing: Writing, text: Text) -> tuple[str, ...]:
        """The hotwords to prompt with, for which a first text serves as the draft. Or none, if it has all."""
        if not self.options.hotwords:
            return ()
        words = [span.text for span, _ in writing.words(text)]
        phrases, written = resembled_phrases(self.options, words), join_words(words)
        return () if all(phrase in written for phrase in phrases) else phrases

    def _listen(self, samples: Samples, heard: Any, phrases: tuple[str, ...] = ()) -> Task[Writing]:
        audio = Audio(samples, None, heard, phrases, self.language.code, self._translates, timed=True)
        context = yield from ask(self.family.verifier.listen, audio)
        # With no draft to say how much was said, English needs as much room as any Latin script.
        rate = max(self.language.tokens_per_s, Language().tokens_per_s)
        limit = math.ceil(rate * len(samples) / self.family.clock.sample_rate) + _SPARE_TOKENS
        return Writing(self.family, self.options, context, limit)


def _inserted(found: list[Span], words: list[Span]) -> list[Span]:
    at = sum(word.start < found[0].start for word in words)
    return [*words[:at], *found, *words[at:]]
