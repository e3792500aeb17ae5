"""What a session emits. Times are seconds from the start of the stream."""

from dataclasses import astuple, dataclass, field
from typing import Literal

from draftline.streaming.text import join_words

Reason = Literal["pause", "length", "flush", "stall", "end", "speaker"]


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation, or one character of a script written without spaces."""

    word: str
    start: float
    end: float
    confidence: float
    speaker: str | None = None
    """With `diarize`: "1", "2" and so on, or an enrolled name. In a partial it is a guess, or None."""


@dataclass(frozen=True, slots=True)
class Stats:
    """The decoder's work on one segment. Stats add up with `+`."""

    accepted: int = 0
    """Draft tokens kept on the drafter's confidence alone."""
    verified: int = 0
    """Draft tokens that the verifier checked and kept."""
    regenerated: int = 0
    """Tokens that the verifier wrote itself."""
    passes: int = 0
    """Decoder forward passes."""

    def __add__(self, other: Stats) -> Stats:
        return Stats(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def stage(self) -> Literal["gate", "verify", "fallback"]:
        """The stage of speculative decoding at which a segment ended."""
        if self.regenerated:
            return "fallback"
        return "verify" if self.passes else "gate"


@dataclass(frozen=True, slots=True)
class Alternative:
    """A runner-up reading of a segment."""

    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return join_words(word.word for word in self.words)


@dataclass(frozen=True, slots=True)
class Partial:
    """The open segment so far. It replaces the previous partial, and is empty if that was not speech."""

    index: int
    """The number that this segment's final will have."""
    words: tuple[Word, ...]
    corrected_words: int
    """How many of the leading words are corrected. The rest are draft."""
    audio_end: float
    """How much of the stream this hypothesis has heard."""

    @property
    def text(self) -> str:
        return join_words(word.word for word in self.words)

    @property
    def corrected(self) -> str:
        return join_words(word.word for word in self.words[: self.corrected_words])

    @property
    def draft(self) -> str:
        return join_words(word.word for word in self.words[self.corrected_words :])


@dataclass(frozen=True, slots=True)
class Final:
    """A finished segment, with at least one word. It never changes."""

    index: int
    words: tuple[Word, ...]
    start: float
    end: float
    reason: Reason
    resume_sample: int
    """Where the next segment's audio may begin, lead-in included, in samples at the stream's own rate."""
    stats: Stats = field(default=Stats())
    alternatives: tuple[Alternative, ...] = ()
    """Up to `nbest - 1` other readings, best first."""
    language: str | None = None
    """The code of the language that it is written in, unless the model does not say."""
    speaker: str | None = None
    """That of all its words."""
    resume_state: str = field(default="", repr=False, compare=False)
    """What a session that resumes after this final should be given. It can hold voice prints."""
    voice_prints: bytes = field(default=b"", repr=False, compare=False)
    """What `Session.relabel` reads."""

    @property
    def text(self) -> str:
        return join_words(word.word for word in self.words)


@dataclass(frozen=True, slots=True)
class SpeechStart:
    """Someone has begun to speak. A `TurnEnd` always follows."""

    audio_end: float
    """How much of the stream it took to tell."""
    start: float


@dataclass(frozen=True, slots=True)
class TurnEnd:
    """The speaker has finished. It follows the turn's last final."""

    audio_end: float
    """How much of the stream it took to tell."""
    text: str
    """All of the turn's finals. It is empty if the sound held no words after all."""


TurnEvent = SpeechStart | TurnEnd
"""With the option `turns`, a session gives these among its events."""
Event = Partial | Final | TurnEvent
