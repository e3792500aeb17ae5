"""Self-speculative decoding: gate, verify, fall back. With no guesses it is the `attention` baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.greedy import GreedySearch
from draftline.streaming.decoders.search import Reading, Span, spans
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.decoders.ssd.listening import holding_of, listen, passes_gate, timed_tokens
from draftline.streaming.decoders.ssd.partials import Corrections
from draftline.streaming.decoders.ssd.stretches import closing_marks
from draftline.streaming.decoders.ssd.word_times import attended_times
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.text import group_pieces

_PUNCTUATED = "Well, yes. Right? I see"


class SsdSearch(GreedySearch):
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        super().__init__(family, options, language)
        self._corrections = Corrections(family, options, language)

    def corrected(self) -> tuple[Sequence[Span], int]:
        words = self._corrections.words
        return words, words[-1].end if words else 0

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        return self._corrections.update(draft, samples)

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        family, options, abilities = self.family, self.options, self.family.abilities
        # A verifier on the drafter's own encoder has heard nothing that an empty draft missed.
        empty = all(token.label in family.bridge.separators for token in draft.tokens)
        confident = passes_gate(draft.entropy, options) and not options.hotwords
        if (empty and abilities.shares_encoder) or (confident and not abilities.punctuates):
            return (yield from super().finish(draft, samples))

        holding = holding_of(draft, family, options, self.language)
        begin = partial(listen, draft, samples, family, options, self.language, holding, timed=bool(holding))
        search, passes = (yield from begin()), 0
        hypotheses = yield from search.run()
        if holding and self._runs_on(hypotheses[0]):
            draft.heard, passes = search.context, search.passes
            search = yield from begin(primer=[_PUNCTUATED])
            hypotheses = yield from search.run()

        best = hypotheses[0]
        written = [
            spans(family.bridge.token_pieces(h.tokens), timed_tokens(h, search.aligner)) for h in hypotheses
        ]
        stats = Stats(verified=best.verified, regenerated=best.regenerated, passes=passes + search.passes)
        reading = Reading(written, stats, family.no_speech(search.context))
        if holding:
            holding.note_tokens(written[0], best.tokens)
            reading = replace(
                reading,
                hypotheses=[holding.mend(words) for words in written],
                suggested=written[0],
                closing=math.exp(best.log_probs[-1]) if best.log_probs else 0.0,
                timing=attended_times(written[0], holding.drafted, best, search.context, family, samples),
            )
        self._corrections.adopt(reading.hypotheses[0], len(draft))
        return reading

    def _runs_on(self, hypothesis: Hypothesis) -> bool:
        """Whisper sometimes writes a whole segment with no marks."""
        words = [text for text, _ in group_pieces(self.family.bridge.token_pieces(hypothesis.tokens))]
        unmarked = (len(list(run)) for marked, run in groupby(words, closing_marks) if not marked)
        return self.language.code == "en" and max(unmarked, default=0) >= self.options.ssd.run_on_words
