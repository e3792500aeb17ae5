"""The voices of one stream, learnt as it goes."""

from collections.abc import Sequence

import numpy as np

from draftline.streaming.errors import OptionError
from draftline.streaming.options import MAX_SPEAKERS
from draftline.streaming.resume import MAX_CANDIDATES, MAX_VOICE_S, SavedVoice, damaged_state
from draftline.streaming.speakers.heard import Heard
from draftline.streaming.speakers.likeness import Floats, Voice, best_path, likeness, log_odds, pooled, unit

_OWN = 0.7
"""Speech less like a voice than this is kept apart from it."""
_DISTINCT = 0.75
_MARGIN = 0.15
_NARROW_BONUS = 0.07
_OWED_BONUS = 0.1
_SAME = 0.85
_ENROLLED = 0.5
_CHOICE = 0.6
_SEED_S = 0.5
_NEW_S = 1.0
_ENROLLED_S = 6.0


class Voices:
    def __init__(self, fewest: int, most: int, saved: Sequence[SavedVoice] = ()) -> None:
        self.fewest, self.most = fewest, most
        self._voices = [_restored(voice) for voice in saved]
        names = [voice.name for voice in self.named]
        if len(set(names)) < len(names) or len(names) > MAX_SPEAKERS:
            raise damaged_state()

    @property
    def named(self) -> list[Voice]:
        return [voice for voice in self._voices if voice.name]

    def saved(self) -> tuple[SavedVoice, ...]:
        return tuple(
            SavedVoice(voice.name, voice.print.astype("<f2").tobytes(), voice.seconds, voice.spoke)
            for voice in self._voices
        )

    def enrol(self, name: str, heard: Heard) -> None:
        voice = pooled(heard, name)
        voice.seconds, voice.spoke = min(voice.seconds, _ENROLLED_S), False
        if known := next((each for each in self._voices if each.name == name), None):
            _absorb(known, voice)
        elif len(self.named) >= MAX_SPEAKERS:
            raise OptionError(f"a stream can know at most {MAX_SPEAKERS} voices")
        else:
            self._voices.append(_rounded(voice))

    def guess(self, heard: Heard) -> str | None:
        voice = pooled(heard)
        nearest = max(self.named, key=lambda each: likeness(voice, each), default=None)
        return nearest.name if nearest and likeness(voice, nearest) > _ENROLLED else None

    def label(self, heard: Heard) -> list[str]:
        """Learn from one segment's pieces, and name the speaker of each."""
        self._learn(heard)
        narrow = np.average(heard["narrow"], weights=heard["seconds"]) > 0.5
        for candidate in sorted((v for v in self._voices if not v.name), key=lambda v: -v.seconds):
            self._judge(candidate, _NARROW_BONUS * narrow)
        for stale in [v for v in self._voices if not v.name][:-MAX_CANDIDATES]:
            self._voices.remove(stale)
        present = self._present
        return [present[index].name for index in best_path(log_odds(heard, present, _CHOICE), heard)]

    @property
    def _present(self) -> list[Voice]:
        return [voice for voice in self.named if voice.spoke]

    def _learn(self, heard: Heard) -> None:
        known = [voice for voice in self._voices if voice.spoke]
        seeds: list[int] = []
        while True:
            voices = known + [pooled(heard[seed : seed + 1]) for seed in seeds]
            odds = np.zeros((len(heard), len(voices) + 1))
            if voices:
                odds[:, :-1] = log_odds(heard, voices, _OWN)
            path = best_path(odds, heard)
            strange = np.where(path == len(voices), heard["seconds"], 0)
            strange[seeds] = 0
            if strange.max() < _SEED_S and voices:
                break
            seeds.append(int(strange.argmax()))
        for index in np.unique(path[path < len(voices)]):
            news = pooled(heard[path == index])
            if index < len(known):
                _absorb(known[index], news)
            else:
                self._voices.append(_rounded(news))

    def _judge(self, candidate: Voice, bonus: float) -> None:
        present = self._present
        nearest = max(present, key=lambda voice: likeness(candidate, voice), default=None)
        if nearest and likeness(candidate, nearest) > _SAME:
            self._merge(nearest, candidate)
            return
        if len(present) >= self.most:
            return
        bar = _DISTINCT + bonus + _OWED_BONUS * (len(present) < self.fewest)
        distinct = candidate.seconds >= _NEW_S and all(likeness(candidate, v, _MARGIN) < bar for v in present)
        expected = max(self.named, key=lambda voice: likeness(candidate, voice), default=None)
        if expected and not expected.spoke and likeness(candidate, expected) > _ENROLLED:
            expected.spoke = True
            self._merge(expected, candidate)
        elif (distinct or not present) and len(self.named) < MAX_SPEAKERS:
            candidate.name = str(1 + sum(voice.name.isdecimal() for voice in present))
        elif expected and not present:
            expected.spoke = True

    def _merge(self, voice: Voice, candidate: Voice) -> None:
        _absorb(voice, candidate)
        self._voices.remove(candidate)


def _absorb(voice: Voice, news: Voice) -> None:
    def mass(each: Voice) -> Floats:
        return each.print * float(np.sqrt(each.seconds * (each.seconds + 1.4)))

    voice.print = unit(mass(voice) + mass(news))
    voice.seconds += news.seconds
    _rounded(voice)


def _rounded(voice: Voice) -> Voice:
    """To what `saved` can hold, so that a resumed stream goes on exactly as this one would."""
    voice.print, voice.seconds = voice.print.astype("<f2").astype(float), min(voice.seconds, MAX_VOICE_S)
    return voice


def _restored(saved: SavedVoice) -> Voice:
    print_ = np.frombuffer(saved.print, "<f2").astype(float)
    if not (np.isfinite(print_).all() and abs(np.linalg.norm(print_) - 1) < 0.01):
        raise damaged_state()
    return Voice(saved.name, print_, saved.seconds, saved.spoke)
