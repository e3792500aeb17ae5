"""WeNet's attention rescoring: CTC proposes whole texts, and the verifier ranks them once speech has ended.

It needs a verifier whose tokens are the drafter's labels.
"""

from collections.abc import Sequence
from typing import Protocol, cast

from draftline.streaming.decoders.alignment import Aligner
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.greedy import GreedySearch
from draftline.streaming.decoders.hotwords.trie import phrase_trie
from draftline.streaming.decoders.rescore.prefix_beam import Labels, PrefixBeam
from draftline.streaming.decoders.search import Reading, Span, draft_spans, spans
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Family, Samples, Verifier
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Extension
from draftline.streaming.runtime.tasks import Task, ask


class TwoWay(Protocol):
    """A verifier whose family `reads_backward`."""

    @property
    def backward(self) -> Verifier: ...


class RescoreSearch(GreedySearch):
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        super().__init__(family, options, language)
        assert family.drafter is not None
        width = max(options.beam, options.nbest)
        self._beam = PrefixBeam(family.drafter.blank, width, phrase_trie(family.bridge, options))

    def advance(self, draft: Draft, samples: Samples) -> Task[None]:
        self._beam.advance(draft.log_probs[: draft.settled])
        return super().advance(draft, samples)

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        if not draft.tokens:
            return (yield from super().finish(draft, samples))
        self._beam.advance(draft.log_probs)
        prefixes, options, verifier = self._beam.prefixes, self.options, self.family.verifier
        # A hotword's bonus counts in full, or the verifier's share would drown it.
        scores = {
            text: options.ctc_weight * p.either + p.bonus - p.phrase.lent for text, p in prefixes.items()
        }

        backward = cast(TwoWay, verifier).backward if self.family.abilities.reads_backward else None
        reverse_weight = options.reverse_weight if backward else 0
        passes = 0
        for reader, step, weight in ((verifier, 1, 1 - reverse_weight), (backward, -1, reverse_weight)):
            if reader and weight:
                texts = [text[::step] for text in prefixes]
                log_probs = yield from _read(reader, Audio(samples, draft.states), texts)
                for text, log_prob in zip(prefixes, log_probs, strict=True):
                    scores[text] += weight * log_prob
                passes += 1
        ranked = sorted(scores, key=lambda text: -scores[text])[: options.nbest]
        return Reading(
            [self._words(text, draft) for text in ranked], Stats(verified=len(ranked[0]), passes=passes)
        )

    def _words(self, text: Labels, draft: Draft) -> list[Span]:
        bridge = self.family.bridge
        if text == tuple(token.label for token in draft.tokens):
            return draft_spans(bridge, draft.tokens)
        aligner = Aligner(draft, bridge, self.options.alignment)
        place = aligner.extend(aligner.start, (label for token in text for label in bridge.labels(token)))
        return spans(bridge.token_pieces(text), aligner.time(text, place))


def _read(verifier: Verifier, audio: Audio, texts: Sequence[Labels]) -> Task[list[float]]:
    """Each text's log-probability, with its end token."""
    context = yield from ask(verifier.listen, audio)
    prompt = verifier.prompt(context)
    branches = [Branch((), [*prompt, *text], len(text) + 1) for text in texts]
    results = yield from ask(verifier.extend, Extension(context, branches))
    return [
        sum(result.log_probs.item(at) for at in enumerate((*text, verifier.end_token)))
        for text, result in zip(texts, results, strict=True)
    ]
