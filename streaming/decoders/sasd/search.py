"""The walk along the draft, whatever its unit."""

from collections.abc import Sequence
from typing import Any, Protocol

from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.decoders.hotwords.prompting import likely_phrases
from draftline.streaming.decoders.hotwords.trie import phrase_trie
from draftline.streaming.decoders.pruning import earned
from draftline.streaming.decoders.sasd.beam import Beam, Choice, Hypothesis
from draftline.streaming.decoders.sasd.tokens import TokenUnits
from draftline.streaming.decoders.sasd.words import WordUnits
from draftline.streaming.decoders.search import Reading, Span
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task


class Units[Unit: (DraftToken, Span)](Protocol):
    """What the draft is a sequence of. The result has one choice for each unit."""

    def read(self, draft: Draft) -> Sequence[Unit]: ...

    def spell(self, unit: Unit, draft: Draft, before: Sequence[int]) -> tuple[int, ...]:
        """The verifier's tokens for a unit as it was drafted."""

    def agrees(self, unit: Unit, choice: Choice) -> bool: ...

    def candidates(self, unit: Unit, draft: Draft, beam: Beam) -> Task[list[Hypothesis]]:
        """The beam's hypotheses, each continued by what could stand in a doubtful unit's place."""

    def words(self, choices: Sequence[Choice], units: Sequence[Unit]) -> list[Span]:
        """The choices as they stand."""

    def write(self, choices: Sequence[Choice], units: Sequence[Unit], beam: Beam) -> Task[list[Span]]:
        """The choices as finished text."""


class _Walk[Unit: (DraftToken, Span)]:
    def __init__(self, family: Family, options: Options, language: Language, units: Units[Unit]) -> None:
        self._language = language
        self._family = family
        self._options = options
        self._units: Units[Unit] = units
        self._beam = Beam(family, options, phrase_trie(family.bridge, options))
        self._walked: list[Unit] = []

    def proceed(self, draft: Draft, samples: Samples, frames: int) -> Task[None]:
        """Walk the units that end within the first `frames` frames."""
        beam, units = self._beam, self._units
        bridge = self._family.bridge
        phrases = likely_phrases(self._options, draft, bridge) if self._family.abilities.takes_prompt else ()
        beam.hear(Audio(samples, draft.states, draft.heard, phrases, self._language.code))
        for unit in units.read(draft)[len(self._walked) :]:
            if unit.end > frames:
                break
            if self._doubtful(unit):
                beam.keep((yield from units.candidates(unit, draft, beam)))
            else:
                beam.hypotheses = [
                    beam.copied(h, Choice(units.spell(unit, draft, h.tokens), unit.confidence))
                    for h in beam.hypotheses
                ]
            self._walked.append(unit)

    def _doubtful(self, unit: Unit) -> bool:
        return unit.confidence < self._options.confidence_threshold

    def words(self) -> list[Span]:
        return self._units.words(self._best().choices, self._walked)

    def written(self) -> Task[list[Span]]:
        return self._units.write(self._best().choices, self._walked, self._beam)

    def _best(self) -> Hypothesis:
        return max(self._beam.hypotheses, key=earned)

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        beam, units = self._beam, self._units.read(draft)
        yield from self.proceed(draft, samples, len(draft))
        yield from beam.close(len(units))
        readings = []
        for hypothesis in beam.hypotheses[: self._options.nbest]:
            readings.append((yield from self._units.write(hypothesis.choices, units, beam)))
        places = zip(units, beam.hypotheses[0].choices, strict=True)
        kept = [self._units.agrees(unit, choice) for unit, choice in places if self._doubtful(unit)]
        stats = Stats(len(units) - len(kept), sum(kept), len(kept) - sum(kept), beam.passes)
        return Reading(readings, stats, self._family.no_speech(beam.context) if beam.passes else 0.0)


class SasdSearch:
    """An incremental verifier keeps one walk for the whole segment. Any other needs a new one each time."""

    def __init__(self, family: Family, options: Options, language: Language) -> None:
        self._family = family
        self._options = options
        self._language = language
        self._kept = self._new_walk() if family.abilities.incremental else None
        self._corrected: list[Span] | None = None
        self._checked_samples = 0

    def _new_walk(self) -> _Walk[Any]:
        family, options = self._family, self._options
        units: Units[Any] = (TokenUnits if family.abilities.shares_vocabulary else WordUnits)(family, options)
        return _Walk(family, options, self._language, units)

    def _horizon(self, frames: int) -> int:
        # A token on the newest frame may go on, and the verifier judges better for hearing what follows.
        return frames - max(self._options.settle_frames, 1)

    def advance(self, draft: Draft, samples: Samples) -> Task[None]:
        if self._kept:
            yield from self._kept.proceed(draft, samples, self._horizon(draft.settled))
            self._corrected = None

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        interval = self._options.correction_interval_ms * self._family.clock.sample_rate / 1000
        if not self._kept and len(samples) - self._checked_samples >= interval:
            self._checked_samples = len(samples)
            walk = self._new_walk()
            yield from walk.proceed(draft, samples, self._horizon(draft.settled))
            self._corrected = yield from walk.written()

    def corrected(self) -> tuple[Sequence[Span], int]:
        if self._corrected is None:
            self._corrected = self._kept.words() if self._kept else []
        return self._corrected, self._corrected[-1].end if self._corrected else 0

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        if self._kept:
            return (yield from self._kept.finish(draft, samples))
        reading = yield from self._new_walk().finish(draft, samples)
        self._corrected, self._checked_samples = list(reading.hypotheses[0]), len(samples)
        return reading
