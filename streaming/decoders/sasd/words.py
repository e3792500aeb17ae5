"""The word as the unit, where the drafter spells in letters and the verifier writes subwords."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.alignment import Aligner, Place
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.lattice import new_aligner
from draftline.streaming.decoders.pruning import earned
from draftline.streaming.decoders.sasd.beam import Beam, Choice, Hypothesis
from draftline.streaming.decoders.sasd.style import restyle
from draftline.streaming.decoders.search import Span, draft_spans
from draftline.streaming.models.family import WILDCARD, Family, sounds
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.branches import Branch, Path
from draftline.streaming.runtime.tasks import Task


class _Stem(NamedTuple):
    """The beginning of a word, after one hypothesis."""

    parent: Hypothesis
    tokens: tuple[int, ...]
    attention: float
    place: Place
    path: Path


class WordUnits:
    def __init__(self, family: Family, options: Options) -> None:
        self._bridge = family.bridge
        self._end_token = family.verifier.end_token
        self._options = options
        self._punctuates = family.abilities.punctuates

    def read(self, draft: Draft) -> Sequence[Span]:
        return draft_spans(self._bridge, draft.tokens)

    def spell(self, unit: Span, draft: Draft, before: Sequence[int]) -> tuple[int, ...]:
        labels = [token.label for token in draft.tokens if unit.start <= token.start < unit.end]
        return tuple(self._bridge.tokens([*self._bridge.separators[:1], *labels], before))

    def agrees(self, unit: Span, choice: Choice) -> bool:
        return self._text(choice.tokens).lower() == unit.text.lower()

    def candidates(self, unit: Span, draft: Draft, beam: Beam) -> Task[list[Hypothesis]]:
        """Grow words token by token. The draft's own is always among them."""
        aligner = self._aligner(unit, draft)
        rows = yield from beam.catch_up()
        drafted = self.spell(unit, draft, beam.hypotheses[0].tokens)
        stems = [_Stem(h, (), 0.0, aligner.start, h.path) for h in beam.hypotheses]
        words: list[Hypothesis] = []
        while True:
            grown = [
                child
                for stem, row in zip(stems, rows, strict=True)
                for child in self._children(stem, row, drafted, aligner, beam)
            ]
            words += [self._word(stem, stem.place.final_regret, beam) for stem in grown]
            stems = self._worth_growing(grown, drafted, max(map(earned, words)), beam)
            if not stems:
                return words
            results = yield from beam.extend([Branch(stem.path, stem.tokens[-1:], 1) for stem in stems])
            stems = [stem._replace(path=result.path) for stem, result in zip(stems, results, strict=True)]
            rows = [result.log_probs[0] for result in results]

    def _aligner(self, unit: Span, draft: Draft) -> Aligner:
        """Over the frames between the word's neighbours."""
        letters = [token for token in draft.tokens if token.label not in self._bridge.separators]
        start = max((token.end for token in letters if token.end <= unit.start), default=0)
        end = min((token.start for token in letters if token.start >= unit.end), default=len(draft))
        return new_aligner(draft.between(start, end), self._bridge, self._options.alignment)

    def _children(
        self, stem: _Stem, row: NDArray[np.float32], drafted: tuple[int, ...], aligner: Aligner, beam: Beam
    ) -> Iterator[_Stem]:
        phrase = beam.copied(stem.parent, Choice(stem.tokens, 0)).phrase
        hotwords = [*phrase.children, *(() if stem.tokens else beam.phrases.root.children)]
        proposals = self._options.sasd.proposals
        likeliest = np.argpartition(row, -proposals)[-proposals:].tolist()
        likeliest += sorted(hotwords, key=lambda token: -row[token])[:proposals]
        tokens = [token for token in likeliest if self._spells(token, first=not stem.tokens)]
        if stem.tokens == drafted[: len(stem.tokens)]:
            tokens += drafted[len(stem.tokens) :][:1]
        for token in dict.fromkeys(tokens):
            place = aligner.extend(stem.place, self._bridge.labels(token))
            attention = stem.attention + max(row.item(token), -100)
            yield _Stem(stem.parent, (*stem.tokens, token), attention, place, stem.path)

    def _spells(self, token: int, *, first: bool) -> bool:
        """Whether a token can stand in one spoken word. Digits often stand for several."""
        labels = () if token == self._end_token else sounds(self._bridge.labels(token))
        return (
            bool(labels)
            and WILDCARD not in labels
            and self._bridge.token_pieces([token])[0].startswith(" ") == first
        )

    def _word(self, stem: _Stem, regret: float, beam: Beam) -> Hypothesis:
        score = beam.attention_weight * stem.attention + self._options.ctc_weight * max(regret, -1000)
        return beam.chosen(stem.parent, Choice(stem.tokens, math.exp(score)), score, stem.path)

    def _worth_growing(
        self, stems: list[_Stem], drafted: tuple[int, ...], best: float, beam: Beam
    ) -> list[_Stem]:
        """Stems that leave some of the word's sound unexplained, and could still come near the best word."""
        hopes = [
            (self._word(stem, stem.place.regret, beam).score, index)
            for index, stem in enumerate(stems)
            if stem.place.regret > stem.place.final_regret or self._in_hotword(stem, beam)
        ]
        floor = best - min(beam.margin, 10)
        kept = [stems[index] for hope, index in sorted(hopes, reverse=True)[: beam.width] if hope > floor]
        own = [stem for stem in stems if stem.tokens == drafted[: len(stem.tokens)] != drafted]
        return kept + [stem for stem in own[:1] if all(stem is not other for other in kept)]

    def _in_hotword(self, stem: _Stem, beam: Beam) -> bool:
        return beam.copied(stem.parent, Choice(stem.tokens, 0)).phrase.lent > 0

    def _text(self, tokens: Sequence[int]) -> str:
        return "".join(self._bridge.token_pieces(tokens)).strip()

    def words(self, choices: Sequence[Choice], units: Sequence[Span]) -> list[Span]:
        return [
            Span(self._text(choice.tokens), unit.start, unit.end, choice.confidence)
            for unit, choice in zip(units, choices, strict=True)
        ]

    def write(self, choices: Sequence[Choice], units: Sequence[Span], beam: Beam) -> Task[list[Span]]:
        if self._punctuates and choices:
            choices = yield from restyle(choices, self._bridge, beam, self._options)
        return self.words(choices, units)
