"""Where segments begin and end. Positions are samples from the start of the segment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

import numpy as np

from draftline.streaming.decoders.search import Reading, Span
from draftline.streaming.models.family import Samples
from draftline.streaming.options import Options

LEAD_IN_S = 0.4
TAIL_S = 0.25
START_PROBABILITY = 0.3
_HOLD_PROBABILITY = 0.2
_SPEECH_PEAK, _CLEAR_PEAK, _CERTAIN_PEAK = 0.5, 0.9, 0.97
_SPEECH_WINDOWS = 3
_BREATH_WINDOWS = 6
_EVIDENCE_MARGIN = 0.45
_SURELY_SPEECH = 0.25
_GUESS_CONFIDENCE, _SURE_CONFIDENCE = 0.15, 0.6
# A drafted word's confidence is the mean of both networks'. In a noise, one of them at most is sure.
_SHARED_CONFIDENCE = 0.5
_SETTLED_CONFIDENCE = 0.8
_SHORTEST_PAUSE_S = 0.13
# Longer than the closure of a consonant.
_MOMENT_S, _MOMENT_STEPS = 0.16, 8
_SILENT_POWER = 0.005


@dataclass(slots=True)
class Activity:
    """What the voice detector has heard in a segment."""

    voiced_until: int = 0
    voiced_windows: int = 0
    peak: float = 0.0
    voiced: list[tuple[int, int]] = field(default_factory=list)
    """Each stretch of voice between breaths."""
    cut: int | None = None
    """Where unbroken speech was parted. Words after it belong to the next segment."""
    _quiet_windows: int = 0

    def hear(self, probability: float, position: int) -> None:
        self._quiet_windows += 1
        if probability >= _HOLD_PROBABILITY:
            goes_on = self.voiced and self._quiet_windows <= _BREATH_WINDOWS
            self.voiced.append((self.voiced.pop()[0] if goes_on else position, position))
            self._quiet_windows = 0
            self.voiced_until = position
            self.voiced_windows += 1
            self.peak = max(self.peak, probability)

    @property
    def is_speech(self) -> bool:
        """Enough evidence to call the decoder."""
        return self.peak >= _SPEECH_PEAK and self.voiced_windows >= _SPEECH_WINDOWS

    @property
    def is_clear(self) -> bool:
        """Enough to show a draft that no verifier has vouched for."""
        return self.is_speech and self.peak >= _CLEAR_PEAK

    def supports(self, reading: Reading) -> bool:
        """Clear speech that the drafter or the verifier heard too gives its words, however doubtful.

        A bark or a cough can pass the detector, but seldom one of those as well.
        """
        words = [word for word in reading.hypotheses[0] if any(map(str.isalnum, word.text))]
        if not words:
            return False
        vouched = reading.drafted or reading.no_speech <= _SURELY_SPEECH
        if vouched and self.peak >= (_CLEAR_PEAK if words[1:] else _CERTAIN_PEAK):
            return True
        confidence = fmean(word.confidence for word in words)
        if self.peak - reading.no_speech < _EVIDENCE_MARGIN:
            return confidence >= _SURE_CONFIDENCE
        return len(words) > 1 or confidence >= (_SHARED_CONFIDENCE if reading.drafted else _GUESS_CONFIDENCE)


def ending_pause_s(options: Options, length_s: float, *, hesitates: bool) -> float:
    """The pause that ends a segment of this length, whatever its text.

    It shrinks as the limit nears, so that a long segment ends at a breath and seldom has to be cut.
    """
    silence, doubtful, hesitation = _pauses_s(options) if hesitates else [options.silence_ms / 1000] * 3
    room = 2 * (1 - length_s / options.max_segment_s)
    return hesitation if room >= 1 else max(min(silence, _SHORTEST_PAUSE_S), doubtful * room)


def pause_after_s(options: Options, reading: Reading | None) -> float:
    """The pause that ends a segment with this text. A doubtful one waits for words that may explain it."""
    silence, doubtful, hesitation = _pauses_s(options)
    if not (
        reading and reading.language and reading.language.sounds_finished(reading.hypotheses[0][-1].text)
    ):
        return hesitation
    confidence = fmean(word.confidence for word in reading.hypotheses[0])
    return silence if confidence >= _SETTLED_CONFIDENCE and reading.closing >= 0.5 else doubtful


def _pauses_s(options: Options) -> tuple[float, float, float]:
    silence, hesitation = options.silence_ms / 1000, max(options.silence_ms, options.hesitation_ms) / 1000
    return silence, (silence + hesitation) / 2, hesitation


def quietest(samples: Samples, rate: int) -> tuple[int, bool]:
    """The middle of the quietest moment, and whether it is too quiet to be part of a word."""
    step = round(_MOMENT_S * rate / _MOMENT_STEPS)
    powers = samples[: len(samples) // step * step].reshape(-1, step).var(1)
    moments = np.convolve(powers, np.ones(_MOMENT_STEPS), "valid")
    return (int(moments.argmin()) + _MOMENT_STEPS // 2) * step, bool(
        moments.min() <= _SILENT_POWER * moments.mean()
    )


def quietest_gap(words: Sequence[Span], samples: Samples, hop: int) -> int:
    """The quietest sample between two words. A long word leaves a wide gap after its peak, but a loud one."""
    last = len(samples) // hop - 1
    edges = [(before.end, after.start) for before, after in pairwise(words)]
    between = [frame for start, end in edges for frame in range(start, max(start + 1, end))]
    frames = [frame for frame in between if 0 < frame <= last] or range(1, last + 1)
    return hop * min(frames, key=lambda t: samples[t * hop - hop // 2 : t * hop + hop // 2].var(), default=1)


def cut_frame(words: list[Span], frames: int, within: int) -> int:
    """The middle of the widest gap between words in a draft's last `within` frames, clear of their edges."""
    earliest, latest = frames - within * 9 // 10, frames - within // 10
    edges = [Span("", 0, 0, 0), *words, Span("", frames, frames, 0)]
    gaps = [(max(before.end, earliest), min(after.start, latest)) for before, after in pairwise(edges)]
    start, end = max(gaps, key=lambda gap: (gap[1] - gap[0], gap[0]))
    return (start + end) // 2 if end >= start else latest
