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
    language: str | None = None
    alternatives: tuple[Alternative, ...] = ()

    @classmethod
    def of(cls, final: Final, channel: str | None = None) -> Self:
        return cls(final.words, final.start, final.end, channel, None, final.alternatives)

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
        return replace(self, speaker=speaker)

    def leads_into(self, after: "Segment") -> bool:
        """The same voice goes on, soon enough to be in the same sentence."""
        same_voice = (self.speaker, self.language) == (after.speaker, after.language)
        return same_voice and after.start - self.end <= LONGEST_HESITATION_S

    def runs_into(self, after: "Segment") -> bool:
        """Joined, the two could not be told apart: their script has no spaces, and no mark ends this one."""
        seam = self.words[-1].word, after.words[0].word
        return seam[0][-1].isalnum() and join_words(seam) == "".join(seam)

    def before(self, after: "Segment") -> Self:
        """This segment, without a final full stop that the next one shows to be wrong.

        The verifier hears each segment alone. It closes one with a full stop by habit, but begins one in
        lower case only when it hears that a sentence is under way.
        """
        last = self.words[-1]
        goes_on = self.leads_into(after) and after.words[0].word.islower() and after.text[0].isalpha()
        if not (goes_on and self.ends_sentence and _FULL_STOP.fullmatch(last.word)):
            return self
        return replace(self, words=(*self.words[:-1], replace(last, word=last.word[:-1])))
