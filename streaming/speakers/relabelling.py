"""Label a recording again, with all of it known. Time and memory grow in step with its length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from draftline.streaming.speakers.heard import Heard, on_telephone
from draftline.streaming.speakers.likeness import TELLING_S, Voice, likeness, pooled, speakers_of
from draftline.streaming.speakers.voices import distinct

_HALF_S = 3.0
"""A voice is divided only if each half has this much: among fewer pieces, some always look different."""
_HALVES_MARGIN = 0.1
_ROUNDS = 3


def relabel(heard: Heard, voices: Sequence[Voice], fewest: int, most: int) -> list[str]:
    """Each piece's speaker, starting from the `voices` that were found live."""
    telephone = on_telephone(heard)
    voices = _refitted(heard, voices)
    while len(voices) > 1 and (twin := _twin(voices, telephone=telephone)):
        voices = _refitted(heard, [voice for voice in voices if voice is not twin])
    for _ in range(most - len(voices)):
        divided = _divided(heard, voices, owed=len(voices) < fewest, telephone=telephone)
        if len(divided) <= len(voices):
            break
        voices = divided
    speakers = [voices[index] for index in speakers_of(heard, voices)]
    numbers = count(1)
    names = {v: v.name if _is_enrolled(v) else str(next(numbers)) for v in dict.fromkeys(speakers)}
    return [names[voice] for voice in speakers]


def _is_enrolled(voice: Voice) -> bool:
    return bool(voice.name) and not voice.name.isdecimal()


def _refitted(heard: Heard, voices: Sequence[Voice]) -> list[Voice]:
    """Each voice as the pieces nearest to it sound. One that has none is dropped."""
    for _ in range(_ROUNDS):
        path = speakers_of(heard, voices)
        voices = [pooled(heard[path == index], voices[index].name) for index in np.unique(path).tolist()]
    return list(voices)


def _twin(voices: Sequence[Voice], *, telephone: bool) -> Voice | None:
    """The smallest numbered voice that cannot be told from the rest."""
    for voice in sorted(voices, key=lambda each: each.seconds):
        others = [other for other in voices if other is not voice]
        if not _is_enrolled(voice) and not distinct(voice, others, 1, telephone=telephone):
            return voice
    return None


def _divided(heard: Heard, voices: Sequence[Voice], *, owed: bool, telephone: bool) -> Sequence[Voice]:
    """`voices`, with the one that is likeliest to be two people parted, if it is or a person is `owed`."""
    path = speakers_of(heard, voices)
    parted = [
        (voice, _halves(heard[path == index], TELLING_S if owed else _HALF_S))
        for index, voice in enumerate(voices)
    ]
    options = [(voice, halves) for voice, halves in parted if halves]
    if not options:
        return voices
    voice, (larger, smaller) = min(options, key=lambda option: likeness(*option[1], margin=_HALVES_MARGIN))
    others = [replace(larger, name=voice.name) if each is voice else each for each in voices]
    result = _refitted(heard, [*others, smaller])
    return result if owed or not _twin(result, telephone=telephone) else voices


def _halves(heard: Heard, least_s: float) -> tuple[Voice, Voice] | None:
    """The voices on either side of the direction in which these prints differ most, the larger first."""
    heard = heard[heard["seconds"] >= TELLING_S]
    if len(heard) < 2:
        return None
    centred = heard["print"].astype(float) - heard["print"].astype(float).mean(0)
    side = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1] > 0
    if side.all() or not side.any():
        return None
    smaller, larger = sorted((pooled(heard[side]), pooled(heard[~side])), key=lambda voice: voice.seconds)
    return (larger, smaller) if smaller.seconds >= least_s else None
