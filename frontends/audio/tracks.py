"""Which of a file's sound tracks are heard, and how they become one."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import av
import numpy as np
from av.stream import Disposition

from draftline.frontends.audio.downmix import Downmix, Samples
from draftline.streaming.errors import AudioError

UNKNOWN_LANGUAGES = (None, "", "und", "unk", "mis", "mul", "zxx")
MAX_TRACKS = 32
COMPARED_RATE = 8000
PITCH_S = 0.05
"""Within this, a voice is like itself."""
MAX_LAG_S = 1.0
ALIKE = 0.6
"""A correlation that two different sounds do not reach."""


def choose_tracks(
    streams: Sequence[av.AudioStream], asked: Sequence[int] | None
) -> tuple[dict[int, av.AudioStream], list[str]]:
    """The tracks to hear by their numbers from 1, and a clause on each that was left out unasked."""
    if not streams:
        raise AudioError("it has no sound track")
    tracks = dict(enumerate(streams, 1))
    if asked and max(asked) > len(tracks):
        raise AudioError(f"it has {len(tracks)} sound track(s), so there is no track {max(asked)}")
    tracks = {number: tracks[number] for number in asked or tracks}
    usable = [stream for stream in tracks.values() if _has_decoder(stream)]
    if not usable or (asked and len(usable) < len(tracks)):
        raise AudioError("FFmpeg has no decoder for its sound track")
    main = max(usable, key=_precedence)
    reasons = {} if asked else {n: why for n, s in tracks.items() if (why := _why_left_out(s, main))}
    heard = {number: stream for number, stream in tracks.items() if number not in reasons}
    if len(heard) > MAX_TRACKS:
        raise AudioError(f"it has {len(heard)} sound tracks, which is over the limit of {MAX_TRACKS}")
    return heard, [f"left out {number}, {reason}" for number, reason in reasons.items()]


def _has_decoder(stream: av.AudioStream) -> bool:
    return stream.codec_context is not None


def _precedence(stream: av.AudioStream) -> tuple[bool, bool, bool]:
    flags = stream.disposition
    return Disposition.original in flags, Disposition.dub not in flags, Disposition.default in flags


def _why_left_out(stream: av.AudioStream, main: av.AudioStream) -> str | None:
    if not _has_decoder(stream):
        return "which FFmpeg has no decoder for"
    tagged = stream.language not in UNKNOWN_LANGUAGES
    differs = tagged and main.language not in (*UNKNOWN_LANGUAGES, stream.language)
    if differs or (Disposition.dub in stream.disposition and stream is not main):
        return f"a translation ({stream.language})" if tagged else "a translation"
    return None


def mix_tracks(windows: Iterable[Samples], tracks: int, sample_rate: int) -> Iterator[Samples]:
    """[samples, tracks] to [samples]. A copy is lined up with its original, so that it is no echo.

    It is not left out, because a track that begins as a copy may go on to hold another voice.
    """
    mix = Downmix(sample_rate, [""] * tracks)
    most = round(MAX_LAG_S * sample_rate)
    lags: dict[int, int] = {}
    held = np.zeros((0, tracks), np.float32)
    for window in itertools.chain(windows, [np.zeros((most, tracks), np.float32)]):
        held = np.concatenate([held, window])
        if (count := len(held) - most) > 0:
            _find_copies(held, sample_rate, lags)
            yield mix(np.stack([held[lags.get(track, 0) :, track][:count] for track in range(tracks)], 1))
            held = held[count:]


def _find_copies(audio: Samples, sample_rate: int, lags: dict[int, int]) -> None:
    """Add each track that repeats another to `lags`, with how many samples later it does so."""
    tracks = [track for track in range(audio.shape[1]) if track not in lags and np.ptp(audio[:, track])]
    if len(tracks) < 2:
        return
    step, most = sample_rate // COMPARED_RATE, round(MAX_LAG_S * sample_rate)
    coarse = audio[: len(audio) // step * step].reshape(-1, step, audio.shape[1]).mean(1, dtype=float)
    coarse -= coarse.mean(0)
    reach, near = most // step, round(PITCH_S * sample_rate / step)
    spectra = np.fft.rfft(
        coarse / (np.linalg.norm(coarse, axis=0) + 1e-12), 1 << (len(coarse) + reach).bit_length(), axis=0
    )
    for first, second in itertools.combinations(tracks, 2):
        if first in lags or second in lags:
            continue
        likeness = abs(
            np.roll(np.fft.irfft(spectra[:, second] * spectra[:, first].conj()), reach)[: 2 * reach]
        )
        best = int(likeness.argmax())
        # A hum that both tracks have is alike at many lags.
        elsewhere = likeness[abs(np.arange(len(likeness)) - best) > near].max()
        if likeness[best] > max(ALIKE, 1.5 * elsewhere):
            lags[second if best >= reach else first] = abs(best - reach) * step
