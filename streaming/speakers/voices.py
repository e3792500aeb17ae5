"""The voices of one stream, learnt as it goes.

Speech that fits nobody well is kept apart as a candidate, and meanwhile carries the nearest label. So a
similar voice does not blur another's print, and gets its own label once there is enough of it to be sure.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from draftline.streaming.errors import OptionError
from draftline.streaming.options import MAX_SPEAKERS, voice_name
from draftline.streaming.resume import MAX_CANDIDATES, MAX_VOICE_S, SavedVoice, damaged_state
from draftline.streaming.speakers.heard import Heard, on_telephone
from draftline.streaming.speakers.likeness import (
    STRANGER,
    TELLING_S,
    Voice,
    best_path,
    likeness,
    log_odds,
    nearest,
    pooled,
    speakers_of,
)

# All of these are likenesses.
_OWN = 0.7
"""Speech less like a voice than this is kept apart from it."""
_SAME = 0.85
"""A candidate this like a voice was that voice after all."""
_DISTINCT = 0.8
"""A candidate that is surely less like every voice than this is a new person."""
_ENROLLED = (0.6, 0.5, 0.75)
"""Enough to recognise someone enrolled, if neither recording is of a telephone, one is, or both are."""
_TELEPHONE = 0.08
"""What a telephone line adds to everyone's."""
_EXPECTED = 0.1
"""What is conceded when one more person is expected."""
_SETTLING = 0.08
"""What more is asked of little speech beside much: it is likelier to be someone's odd moment."""

_COSINE_ERROR = 0.15
_SETTLING_RATIO = 7.0
_UNNUMBERED = "0"
"""A newcomer's name until the order in which a segment's newcomers speak is known."""
_ENROLLED_S = 6.0
"""An enrolment counts for no more, so that the print soon follows the stream's own microphone."""


def distinct(voice: Voice, others: Sequence[Voice], fewest: int, *, telephone: bool) -> bool:
    """`voice` is surely none of `others`, at least one."""
    # Whoever asks for labels expects a second voice.
    bar = _DISTINCT + _TELEPHONE * telephone + _EXPECTED * ((len(others) == 1) + (len(others) == fewest - 1))
    each_s = sum(other.seconds for other in others) / len(others)
    bar -= _SETTLING * math.log1p(each_s / (_SETTLING_RATIO * voice.seconds))
    return voice.seconds >= TELLING_S and all(
        likeness(voice, each, margin=_COSINE_ERROR) < bar for each in others
    )


class Voices:
    def __init__(self, fewest: int, most: int, saved: Sequence[SavedVoice] = ()) -> None:
        self.fewest, self.most = fewest, most
        self._voices = [_restored(voice) for voice in saved]
        names = [voice.name for voice in self.named]
        highest = max((voice.number for voice in self._voices), default=0)
        if len(set(names)) < len(names) or not highest <= len(self.present) <= len(names) <= MAX_SPEAKERS:
            raise damaged_state()

    @property
    def named(self) -> list[Voice]:
        return [voice for voice in self._voices if voice.name]

    @property
    def present(self) -> list[Voice]:
        return [voice for voice in self.named if voice.spoke]

    @property
    def _awaited(self) -> list[Voice]:
        return [voice for voice in self.named if not voice.spoke] if len(self.present) < self.most else []

    @property
    def _candidates(self) -> list[Voice]:
        return [voice for voice in self._voices if not voice.name]

    def saved(self) -> tuple[SavedVoice, ...]:
        return tuple(
            SavedVoice(v.name, v.print.astype("<f2").tobytes(), v.seconds, v.spoke, v.number, v.telephone)
            for v in self._voices
        )

    def enrol(self, name: str, heard: Heard) -> None:
        """More of a known name adds to its print. Someone who is numbered so far takes the name."""
        voice = pooled(heard, name)
        voice = replace(voice, seconds=min(voice.seconds, _ENROLLED_S), spoke=False)
        namesake = next((each for each in self._voices if each.name == name), None)
        numbered = [each for each in self.named if each.name.isdecimal()]
        if known := namesake or nearest(voice, numbered, _OWN + _TELEPHONE * voice.telephone):
            known.name = name
            known.absorb(voice)
        elif len(self.named) < MAX_SPEAKERS:
            self._voices.append(voice)
        else:
            raise OptionError(f"a stream can know at most {MAX_SPEAKERS} voices")
        self._round()

    def guess(self, heard: Heard) -> str | None:
        voice = nearest(pooled(heard), self.present + self._awaited, STRANGER)
        return voice.name if voice else None

    def label(self, heard: Heard) -> list[str]:
        """Learn from one segment's pieces, and name the speaker of each."""
        telephone = on_telephone(heard)
        self._learn(heard, _OWN + _TELEPHONE * telephone)
        before = self.present
        for candidate in sorted(self._candidates, key=lambda voice: -voice.seconds):
            self._judge(candidate, telephone=telephone)
        for oldest in self._candidates[:-MAX_CANDIDATES]:
            self._voices.remove(oldest)
        self._round()
        present = self.present
        speakers = [present[index] for index in speakers_of(heard, present)]
        self._number([voice for voice in dict.fromkeys(speakers + present) if voice not in before])
        return [voice.name for voice in speakers]

    def _learn(self, heard: Heard, bar: float) -> None:
        """Add each piece to the voice that it fits, starting candidates from those that fit none."""
        known = self.present + self._awaited + self._candidates
        seeds: list[int] = []
        while True:
            voices = known + [pooled(heard[seed : seed + 1]) for seed in seeds]
            path = best_path(np.pad(log_odds(heard, voices, bar), ((0, 0), (0, 1))), heard)
            strange_s = np.where(path == len(voices), heard["seconds"], 0)
            strange_s[seeds] = 0
            # The stream's first words need a speaker, however few they are.
            if strange_s.max() < TELLING_S and (self.present or seeds or not strange_s.all()):
                break
            seeds.append(int(strange_s.argmax()))
        for index in np.unique(path[path < len(voices)]):
            news = pooled(heard[path == index])
            if index >= len(known):
                self._voices.append(news)
            elif known[index] in self.present + self._awaited or news.seconds >= TELLING_S:
                known[index].absorb(news)
                known[index].spoke |= known[index] in self._awaited
        if not self.present and not self._candidates:
            self._voices.append(pooled(heard))

    def _judge(self, candidate: Voice, *, telephone: bool) -> None:
        present, awaited = self.present, self._awaited
        full = len(self.named) >= MAX_SPEAKERS
        known = nearest(candidate, present + awaited, -math.inf)
        bar = _ENROLLED[known.telephone + telephone] if known and not known.spoke else _SAME
        if known and (likeness(candidate, known) > bar or (full and not present)):
            known.absorb(candidate)
            known.spoke = True
            self._voices.remove(candidate)
        elif not present or (
            len(present) < self.most
            and not full
            and distinct(candidate, present, self.fewest, telephone=telephone)
        ):
            candidate.name = _UNNUMBERED

    def _number(self, newcomers: Sequence[Voice]) -> None:
        for voice in newcomers:
            if voice.name == _UNNUMBERED:
                voice.number = 1 + max(each.number for each in self._voices)
                voice.name = str(voice.number)

    def _round(self) -> None:
        """To what `saved` can hold, so that a resumed stream goes on exactly as this one would."""
        for voice in self._voices:
            voice.print = voice.print.astype("<f2").astype(float)
            voice.seconds = min(voice.seconds, MAX_VOICE_S)


def _restored(saved: SavedVoice) -> Voice:
    print_ = np.frombuffer(saved.print, "<f2").astype(float)
    unnamed = str(saved.number) if saved.number else ""
    try:
        own_name = saved.name == unnamed or voice_name(saved.name) == saved.name
    except OptionError:
        own_name = False
    if not (own_name and np.isfinite(print_).all() and abs(np.linalg.norm(print_) - 1) < 0.01):
        raise damaged_state()
    return Voice(saved.name, print_, saved.seconds, saved.spoke, saved.number, saved.telephone)
