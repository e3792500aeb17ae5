"""Self-speculative decoding: gate, verify, fall back. With no guesses it is the `attention` baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.alignment import Aligner
from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.decoders.greedy import GreedySearch
from draftline.streaming.decoders.hotwords.trie import likely_phrases, phrase_trie
from draftline.streaming.decoders.lattice import new_aligner
from draftline.streaming.decoders.search import Reading, Span, spans
from draftline.streaming.decoders.ssd.holding import Holding
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.decoders.ssd.speculation import Speculation
from draftline.streaming.decoders.ssd.stretches import closing_marks
from draftline.streaming.decoders.ssd.undrafted_times import time_restored
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, ask
from draftline.streaming.text import group_pieces
from draftline.streaming.tuning import SsdTuning

_PUNCTUATED = "Well, yes. Right? I see"


class _Window(NamedTuple):
    """The part of an open segment that corrections still listen to."""

    start: int = 0
    before: Sequence[Span] = ()
    stable: Sequence[DraftToken] = ()
    """The verifier's tokens that the next correction starts from."""
    log_probs: Sequence[float] = ()


class SsdSearch(GreedySearch):
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        super().__init__(family, options, language)
        self._frames_per_second = family.clock.sample_rate / family.clock.frame_samples
        self._corrected: list[Span] = []
        self._window = _Window()
        self._checked_frames = 0

    def corrected(self) -> tuple[Sequence[Span], int]:
        return self._corrected, self._corrected[-1].end if self._corrected else 0

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        interval = self.options.correction_interval_ms / 1000 * self._frames_per_second
        shares_encoder, tuning = self.family.abilities.shares_encoder, self.options.partial
        if len(draft) - self._checked_frames < interval or not draft.tokens:
            return
        if shares_encoder and draft.states is None:
            return
        unchecked, self._checked_frames = self._checked_frames, len(draft)
        if self._passes_gate(draft.entropy[unchecked:]):
            return
        if not shares_encoder and len(draft) - self._window.start > tuning.window_s * self._frames_per_second:
            self._slide(len(draft) - tuning.window_s / 2 * self._frames_per_second)
        start, bridge = self._window.start, self.family.bridge
        heard = samples[start * self.family.clock.frame_samples :]
        options = self.options.updated({"beam": 1, "nbest": 1, "redraft": True})
        window = draft.between(start)
        search = yield from self._listen(window, heard, options, self._holding(window))
        (best,) = yield from search.run([t.label for t in self._window.stable], self._window.log_probs)
        timed = [t._replace(start=start + t.start, end=start + t.end) for t in _timed(best, search.aligner)]
        shown, stable = (
            self._whole_words(timed, len(draft) - seconds * self._frames_per_second)
            for seconds in (tuning.edge_s, tuning.stable_s)
        )
        words = [*self._window.before, *spans(bridge.token_pieces(best.tokens[:shown]), timed[:shown])]
        holding = self._holding(draft)
        self._corrected = holding.mend(words, words[-1].end) if holding and words else words
        self._window = self._window._replace(stable=timed[:stable], log_probs=best.log_probs[:stable])

    def _slide(self, frame: float) -> None:
        """Leave out of later corrections the stable words that end by `frame`, bar the last."""
        _, before, stable, log_probs = self._window
        if stable and (count := self._whole_words(stable, min(frame, stable[-1].end - 1))):
            words = spans(self.family.bridge.token_pieces([t.label for t in stable[:count]]), stable[:count])
            start = (stable[count - 1].end + stable[count].start) // 2
            self._window = _Window(start, [*before, *words], stable[count:], log_probs[count:])

    def _whole_words(self, timed: Sequence[DraftToken], frame: float) -> int:
        """How many of the tokens make up the words that end by `frame`."""
        words = group_pieces(self.family.bridge.token_pieces([token.label for token in timed]))
        return max((where.stop for _, where in words if timed[where.stop - 1].end <= frame), default=0)

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        bridge, abilities, options = self.family.bridge, self.family.abilities, self.options
        # A verifier on the drafter's own encoder has heard nothing that an empty draft missed.
        empty = all(token.label in bridge.separators for token in draft.tokens)
        confident = self._passes_gate(draft.entropy) and not options.hotwords
        if (empty and abilities.shares_encoder) or (confident and not abilities.punctuates):
            return (yield from super().finish(draft, samples))
        holding = self._holding(draft)
        search = yield from self._listen(draft, samples, options, holding)
        hypotheses = yield from search.run()
        passes = search.passes
        if holding and self._runs_on(hypotheses[0]):
            draft.heard = search.context
            search = yield from self._listen(draft, samples, options, holding, primer=(_PUNCTUATED,))
            hypotheses = yield from search.run()
            passes += search.passes
        readings = [spans(bridge.token_pieces(h.tokens), _timed(h, search.aligner)) for h in hypotheses]
        suggested = readings[0] if holding else []
        if holding:
            readings = [
                holding.mend(time_restored(words, holding.drafted, h, search, self.family, samples))
                for words, h in zip(readings, hypotheses, strict=True)
            ]
        self._corrected, self._checked_frames = readings[0], len(draft)
        best = hypotheses[0]
        closing = math.exp(best.log_probs[-1]) if holding and best.log_probs else 1.0
        stats = Stats(verified=best.verified, regenerated=best.regenerated, passes=passes)
        return Reading(
            readings, stats, self.family.no_speech(search.context), suggested=suggested, closing=closing
        )

    def _runs_on(self, hypothesis: Hypothesis) -> bool:
        """Whisper sometimes writes a whole segment with no marks, as some of its training text was."""
        words = [text for text, _ in group_pieces(self.family.bridge.token_pieces(hypothesis.tokens))]
        unmarked = (len(list(run)) for marked, run in groupby(words, closing_marks) if not marked)
        return self.language.code == "en" and max(unmarked, default=0) >= self.options.ssd.run_on_words

    def _holding(self, draft: Draft) -> Holding | None:
        options = self.options
        holds = options.decoder == "ssd" and (
            options.hold_confidence < 1 or self.family.abilities.drafts_numbers
        )
        return Holding(draft, self.family.bridge, options, self.language) if holds else None

    def _passes_gate(self, entropy: NDArray[np.float32]) -> bool:
        return self.options.gate_entropy > 0 and float(entropy.max()) <= self.options.gate_entropy

    def _listen(
        self,
        draft: Draft,
        samples: Samples,
        options: Options,
        holding: Holding | None,
        primer: tuple[str, ...] = (),
    ) -> Task[Speculation]:
        family, bridge = self.family, self.family.bridge
        likely = likely_phrases(options.hotwords, draft, bridge) if family.abilities.takes_prompt else ()
        audio = Audio(samples, draft.states, draft.heard, likely + primer, self.language.code)
        context = yield from ask(family.verifier.listen, replace(audio, timed=holding is not None))
        # The draft may be too poor to say how much was said.
        by_time = math.ceil(self.language.tokens_per_s * len(draft) / self._frames_per_second)
        by_draft = 2 * len(bridge.tokens([token.label for token in draft.tokens], ()))
        limit = min(max(by_time, by_draft) + 4, family.verifier.max_tokens)
        trust = holding.trust() if holding else _trust(draft, options.ssd)
        aligner = new_aligner(draft, bridge, options.alignment, trust)
        return Speculation(family, options, draft, aligner, phrase_trie(bridge, options), context, limit)


def _trust(draft: Draft, tuning: SsdTuning) -> NDArray[np.float32]:
    """How far to believe each frame: less where the drafter has been unsure of its tokens nearby."""
    doubt, count = np.zeros(len(draft)), np.zeros(len(draft))
    for token in draft.tokens:
        doubt[token.start], count[token.start] = token.entropy, 1
    reach = max(1, round(tuning.trust_window_s / draft.frame_s))
    window = np.hanning(2 * reach + 1)
    nearby_doubt, nearby = (np.convolve(x, window)[reach:-reach] for x in (doubt, count))
    entropy = (nearby_doubt + 1.0) / (nearby + 2)
    return np.maximum(np.exp(-entropy / tuning.trust_entropy_nats), tuning.trust_floor).astype(np.float32)


def _timed(hypothesis: Hypothesis, aligner: Aligner) -> list[DraftToken]:
    """Each token's frames, with a confidence that both networks have a say in."""
    timed = aligner.time(hypothesis.tokens, hypothesis.place)
    return [
        token._replace(
            confidence=(math.exp(log_prob) + token.confidence) / 2 if token.end > token.start else 1.0
        )
        for token, log_prob in zip(timed, hypothesis.log_probs, strict=True)
    ]
