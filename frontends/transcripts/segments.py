"""What a transcript keeps of a final, and how one segment leads into the next."""

import re
from dataclasses import dataclass, replace
from typing import Self

from draftline.streaming.events import Alternative, Final, Word
from draftline.streaming.languages import Language, language_rules
from draftline.streaming.text import join_words

LONGEST_HESITATION_S = 5.0
_FULL_STOP = re.compile(r"[^.]+\.")
"""A word with no other dot: not "a.m.", nor an ellipsis."""


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of one speaker's words, with at least one."""

    words: tuple[Word, ...]
    start: float
    end: float
    speaker: str | None = None
    """The voice's label, or else the channel's name."""
    language: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    channel: str | None = None
    """The channel's name, where `speaker` is a voice's label."""

    @classmethod
    def of(cls, final: Final, channel: str | None = None) -> Self:
        speaker, channel = final.speaker or channel, final.speaker and channel
        return cls(final.words, final.start, final.end, speaker, final.language, final.alternatives, channel)

    @property
    def label(self) -> str | None:
        """Who spoke, among all channels: each numbers its own voices."""
        return f"{self.channel} {self.speaker}" if self.channel else self.speaker

    @property
    def text(self) -> str:
        return join_words(word.word for word in self.words)

    @property
    def rules(self) -> Language:
        # Transcripts that name no language are nearly all English, whose rules do no harm to the rest.
        return language_rules(self.language or "en")

    @property
    def ends_sentence(self) -> bool:
        return self.rules.ends_sentence(self.words[-1].word)

    def by(self, speaker: str) -> Self:
        words = tuple(replace(word, speaker=word.speaker and speaker) for word in self.words)
        return replace(self, words=words, speaker=speaker, channel=None)

    def leads_into(self, after: Segment) -> bool:
        """The same voice goes on, soon enough to be in the same sentence."""
        same_voice = (self.label, self.language) == (after.label, after.language)
        return same_voice and after.start - self.end <= LONGEST_HESITATION_S

    def runs_into(self, after: Segment) -> bool:
        """Joined, the two could not be told apart: their script has no spaces, and no mark ends this one."""
        seam = self.words[-1].word, after.words[0].word
        return seam[0][-1].isalnum() and join_words(seam) == "".join(seam)

    def before(self, after: Segment) -> Self:
        """This segment, without a final full stop that the next one shows to be wrong.

        The verifier hears each segment alone. It closes one with a full stop by habit, but begins one in
        lower case only when it hears that a sentence is under way.
        """
        last = self.words[-1]
        goes_on = self.leads_into(after) and after.words[0].word.islower() and after.text[0].isalpha()
        if not (goes_on and self.ends_sentence and _FULL_STOP.fullmatch(last.word)):
            return self
        return replace(self, words=(*self.words[:-1], replace(last, word=last.word[:-1])))
