"""All that sessions and decoders know of a model.

Methods that take a list are batched: call them through `runtime.tasks.ask`. They may run on several
threads at once, for different items, and advance an item's state only after the whole batch has succeeded.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from draftline.streaming.errors import OptionError
from draftline.streaming.languages import language_codes, spoken_code
from draftline.streaming.models.writer import Writer
from draftline.streaming.options import Options, reject_unknown
from draftline.streaming.runtime.nn.branches import Extension, Scores

Samples = NDArray[np.float32]

WILDCARD = -1
"""A label for text that the drafter cannot spell, such as digits. It matches any sound."""
GAP = -2
"""Among the letters of subwords: one word ends here."""


@dataclass(eq=False, slots=True)
class Subword:
    """A tree of a drafter's subwords, by their letters."""

    labels: list[int] = field(default_factory=list)
    """Those that are spelled so."""
    completions: list[int] = field(default_factory=list)
    """Those that begin so, and go on."""
    longer: dict[int, Subword] = field(default_factory=dict)

    def add(self, letters: Sequence[int], label: int) -> None:
        node = self
        for letter in letters:
            node.completions.append(label)
            node = node.longer.setdefault(letter, Subword())
        node.labels.append(label)


def sounds(labels: Sequence[int]) -> tuple[int, ...]:
    """A token's labels without its gaps. Punctuation has none."""
    return tuple(label for label in labels if label != GAP)


@dataclass(frozen=True, slots=True)
class Chunk:
    """The audio that follows what `state` has already been given."""

    state: Any
    samples: Samples
    last: bool
    """The segment ends here: `samples` has any length, even none, and every frame must be settled."""


@dataclass(frozen=True, slots=True)
class Frames:
    """The frames that follow those already settled. Unsettled ones come again with the next chunk."""

    log_probs: Tensor
    """[frames, labels], float32, on the CPU."""
    settled: int
    states: Tensor | None = None
    """[settled, width], where the verifier reads the drafter's encoder."""


class Clock(Protocol):
    """The frames in which words are timed: the drafter's or, with none, the verifier's."""

    sample_rate: int
    frame_samples: int
    word_margins_s: tuple[float, float]
    """How long a word sounds before its first label's frame, and after its last."""


def frame_s(clock: Clock) -> float:
    return clock.frame_samples / clock.sample_rate


class Drafter(Clock, Protocol):
    blank: int

    def start(self, options: Options) -> Any:
        """The empty state of one segment."""

    def samples_needed(self, chunks: int, options: Options) -> int:
        """How many of a segment's samples its first `chunks` chunks take together."""

    def encode(self, chunks: list[Chunk]) -> list[Frames]: ...


@dataclass(frozen=True, slots=True)
class Audio:
    """What a verifier listens to: all of a segment so far."""

    samples: Samples
    states: Tensor | None
    context: Any = None
    """One made earlier in this segment. An incremental verifier extends it, and any other may reuse it."""
    phrases: tuple[str, ...] = ()
    """Hotwords that seem to be spoken here, for a verifier that takes a prompt."""
    language: str | None = None
    """The language spoken, for a verifier that must be told."""
    translate: bool = False
    timed: bool = False
    """A `Writer` will be asked where it listened."""


class Verifier(Protocol):
    end_token: int
    max_tokens: int

    def listen(self, audio: list[Audio]) -> list[Any]:
        """Prepare a context for each stretch of audio."""

    def prompt(self, context: Any) -> Sequence[int]:
        """The tokens, at least one, that every hypothesis starts with."""

    def extend(self, extensions: list[Extension]) -> list[list[Scores]]:
        """One decoder pass over every branch."""


class Bridge(Hashable, Protocol):
    """Between the drafter's labels and the verifier's tokens."""

    cased: bool
    """The verifier's tokens tell capitals from small letters."""
    separators: tuple[int, ...]
    """Labels that only part words. Alignment treats them as blanks, and `labels` leaves them out."""
    subwords: Subword | None
    """Set where a token has no one spelling in the drafter's labels."""

    def labels(self, token: int) -> tuple[int, ...]:
        """The labels that spell a token or, with `subwords`, its letters and gaps."""

    def tokens(self, labels: Sequence[int], before: Sequence[int]) -> list[int]:
        """The tokens that the verifier would write for `labels`, after the tokens `before`."""

    def label_pieces(self, labels: Sequence[int]) -> list[str]:
        """The text of each label. A piece that starts a word has a leading space."""

    def token_pieces(self, tokens: Sequence[int]) -> list[str]:
        """The same for tokens."""

    def phrase_tokens(self, phrase: str) -> list[int]:
        """A hotword's tokens in mid-sentence, or none if the model cannot write it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Abilities:
    final_from_chunks: bool = False
    """A final builds on the live chunks. Otherwise they only feed partials."""
    shares_encoder: bool = False
    """The verifier reads the drafter's states, so it hears only what has settled in the draft."""
    shares_vocabulary: bool = False
    """The verifier's tokens are the drafter's labels."""
    incremental: bool = False
    """New audio extends a context and keeps its paths valid. Otherwise each `listen` starts afresh."""
    takes_prompt: bool = False
    """The verifier can be told of hotwords before it writes."""
    punctuates: bool = False
    """The verifier adds punctuation, so even a confident draft is not final text."""
    drafts_numbers: bool = False
    """The draft is good enough to give a number's digits. The verifier then only chooses their form."""
    reads_backward: bool = False
    """The verifier has a twin, its `backward`, which reads a text from the last token to the first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Family:
    name: str
    language: str | None
    """The one that it is made for, or that its drafter is."""
    clock: Clock
    drafter: Drafter | None
    verifier: Verifier
    bridge: Bridge
    abilities: Abilities
    decoders: Mapping[str, Mapping[str, Any]]
    """The decoders that work with this model, the default first, each with its options and tuning."""
    max_segment_s: float
    no_speech: Callable[[Any], float] = lambda context: 0.0
    """The verifier's own belief that a context, once extended, holds no speech."""
    fork: Callable[[Any, Options], Any] | None = None
    """Copies the drafter's state, to go on with other options. Finals can then be drafted in blocks."""
    writer: Writer | None = None
    """The verifier, in a family with no drafter."""
    undrafted: Family | None = None
    """The same verifier with no drafter, for the languages that the drafter does not know."""

    @property
    def languages(self) -> Sequence[str]:
        """All that it can write, or none if it does not say."""
        if writer := (self.undrafted or self).writer:
            return writer.languages
        return [self.language] if self.language else []

    def candidates(self, options: Options) -> Sequence[str]:
        """The languages that a segment may turn out to be in."""
        asked = language_codes(options.language)
        if self.languages[1:] and options.decoder != "greedy":
            return asked or self.languages
        return [self.language] if self.language else asked * (len(asked) == 1)

    def serving(self, options: Options) -> Family:
        """Itself, or its verifier alone for a stream that cannot be in the drafter's language."""
        return self.undrafted if self.undrafted and self.language not in self.candidates(options) else self

    def in_force(self, options: Options) -> Options:
        """`options`, with neutral values for those that the decoder or this model would override."""
        neutral: dict[str, Any] = {}
        if options.decoder in ("attention", "greedy"):
            neutral |= {"ctc_weight": 0.0, "gate_entropy": 0.0, "hold_confidence": 1.0}
        if options.decoder == "greedy":
            neutral |= {"beam": 1, "nbest": 1}
        if not self.abilities.punctuates:
            neutral["hold_confidence"] = 1.0
        if self.abilities.final_from_chunks:
            neutral["preview_interval_ms"] = 0
        if not self.fork:
            neutral["block_frames"] = 0
        if not self.abilities.reads_backward:
            neutral["reverse_weight"] = 0.0
        return options.updated(neutral)

    def check(self, options: Options) -> None:
        """Refuse options that this model could only ignore or fail on."""
        if options.max_segment_s > self.max_segment_s:
            raise OptionError(f"max_segment_s can be at most {self.max_segment_s:g} with {self.name}")
        if options.hotwords and options.decoder == "greedy":
            raise OptionError("the greedy decoder has no search for hotwords to steer: use another decoder")
        self._check_language(options)
        if unusable := [phrase for phrase in options.hotwords if not self.can_write(phrase, options)]:
            raise OptionError(
                f"{self.name} cannot spell these hotwords: {', '.join(map(repr, unusable[:20]))}"
            )

    def can_write(self, phrase: str, options: Options) -> bool:
        """A hotword can be of use in a stream with these options."""
        if self.undrafted and options.language != self.language:
            return self.undrafted.can_write(phrase, options)
        return bool(self.bridge.phrase_tokens(phrase))

    def _check_language(self, options: Options) -> None:
        asked = list(map(spoken_code, language_codes(options.language)))
        own = self.language and spoken_code(self.language)
        if self.languages[1:] and options.decoder != "greedy":
            reject_unknown(asked, self.languages, "language")
            return
        name = "the greedy decoder" if self.undrafted else self.name
        if own and asked and own not in asked:
            raise OptionError(
                f"{name} recognises {own!r}, not {asked[0]!r}: that takes a multilingual Whisper"
            )
        # Only speech that is known to be English needs no translating.
        if options.translate and asked != ["en"]:
            raise OptionError(f"{name} cannot translate: that takes a multilingual Whisper")
