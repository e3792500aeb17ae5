"""One session's speaker labels."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from draftline.streaming.errors import OptionError
from draftline.streaming.events import Final, Word
from draftline.streaming.languages import Language
from draftline.streaming.models.campplus.network import MAX_S, CamPlusPlus
from draftline.streaming.models.family import Samples
from draftline.streaming.options import Options, voice_name
from draftline.streaming.resume import SavedVoice
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.speakers.enrolment import hear_recording
from draftline.streaming.speakers.heard import PIECE, Heard, hear
from draftline.streaming.speakers.pieces import Piece, cut_pieces
from draftline.streaming.speakers.relabelling import relabel
from draftline.streaming.speakers.splitting import rejoined, split_final
from draftline.streaming.speakers.voices import Voices

_GUESS_S = 0.6
_GUESS_INTERVAL_S = 3.0
_BETWEEN_SEGMENTS_S = 1.0


class Diarizer:
    """Times are the stream's. `samples` are a segment's, at `model_rate`, and begin at `start`."""

    def __init__(
        self,
        network: CamPlusPlus,
        options: Options,
        saved: Sequence[SavedVoice],
        stream_rate: int,
        model_rate: int,
    ) -> None:
        self._network = network
        self._stream_rate, self._model_rate = stream_rate, model_rate
        self._voices = Voices(options.min_speakers, options.max_speakers, saved)
        self._lock = threading.Lock()
        """Voices are enrolled and saved from threads other than the engine's."""
        self._guesses: list[tuple[Piece, str | None]] = []

    def saved(self) -> tuple[SavedVoice, ...]:
        with self._lock:
            return self._voices.saved()

    def enrol(self, name: str, samples: ArrayLike, sample_rate: int) -> None:
        name = voice_name(name)
        heard = hear_recording(self._network, name, samples, sample_rate)
        with self._lock:
            self._voices.enrol(name, heard)

    def hear(self, words: Sequence[Word], language: Language, samples: Samples, start: float) -> Task[Heard]:
        """It reads and changes no state, so a stream's segments can be heard in any order."""
        return hear(self._network, cut_pieces(words, language), samples, self._model_rate, start)

    def label(self, whole: Final, heard: Heard) -> list[Final]:
        """Segments must come in their order."""
        heard["opening"][0] = _BETWEEN_SEGMENTS_S
        with self._lock:
            names = self._voices.label(heard)
        return split_final(whole, heard, names, self._stream_rate)

    def relabel(self, finals: Sequence[Final]) -> list[Final]:
        if not finals:
            return []
        if not (self._voices.present and all(final.voice_prints for final in finals)):
            raise OptionError("only the finals that this session gave can be labelled again")
        segments = list(rejoined(finals))
        parts = [np.frombuffer(segment.voice_prints, PIECE) for segment in segments]
        with self._lock:
            voices = self._voices
            names = iter(relabel(np.concatenate(parts), voices.present, voices.fewest, voices.most))
        result: list[Final] = []
        for segment, heard in zip(segments, parts, strict=True):
            # The live state may number the voices differently.
            whole = replace(segment, index=finals[0].index + len(result), resume_state="")
            result += split_final(whole, heard, [next(names) for _ in heard], self._stream_rate)
        return result

    def guess(self, words: Sequence[Word], language: Language, samples: Samples, start: float) -> Task[None]:
        """Listen to the open segment's latest words, now and then. No final depends on this."""
        self._guesses = [(piece, name) for piece, name in self._guesses if piece.start >= start]
        due = self._guesses[-1][0].end + _GUESS_INTERVAL_S if self._guesses else start
        if not words or words[-1].end < due or not self._voices.named:
            return
        latest = cut_pieces([word for word in words if word.end > words[-1].end - MAX_S], language)
        piece = max(latest, key=lambda each: each.end - each.start)
        if piece.end - piece.start >= _GUESS_S:
            heard = yield from hear(self._network, [piece], samples, self._model_rate, start)
            with self._lock:
                self._guesses.append((piece, self._voices.guess(heard)))

    def guessed(self, words: Sequence[Word]) -> tuple[Word, ...]:
        """The open segment's words, each with the latest guess that begins before its end, or the first."""
        guesses = [
            (piece.start, name) for piece, name in self._guesses if words and piece.end > words[0].start
        ]

        def speaker(word: Word) -> str | None:
            return next((name for start, name in reversed(guesses) if start < word.end), guesses[0][1])

        return tuple(replace(word, speaker=speaker(word)) for word in words) if guesses else tuple(words)
