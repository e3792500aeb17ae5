"""The library's one call from a recording to its transcript."""

# `inspect.signature` would otherwise evaluate `Recognizer`, which is imported only for type checks.
from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from draftline.frontends.audio.downmix import Downmix, Samples
from draftline.frontends.audio.files import Source
from draftline.frontends.recognition.conversation import Voices, follow
from draftline.frontends.recognition.recordings import Recording, Update, transcribe_together
from draftline.frontends.transcripts.saved import SAVED_SUFFIXES, read_transcripts
from draftline.frontends.transcripts.segments import Segment
from draftline.frontends.transcripts.speakers import Speakers
from draftline.frontends.transcripts.transcript import Transcript
from draftline.streaming.errors import AudioError, OptionError
from draftline.streaming.events import Event, Final
from draftline.streaming.options import WHOLE_SEGMENT

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

ARRAY_BLOCK_S = 120
MAX_MIXED_CHANNELS = 64
_Events = Iterable[Event | tuple[Event, str | None]]


def transcribe(
    source: Source | NDArray[Any] | _Events,
    recognizer: Recognizer | None = None,
    *,
    sample_rate: int | None = None,
    channels: Speakers | None = None,
    voices: Voices | None = None,
    tracks: Sequence[int] | None = None,
    **options: Any,
) -> Transcript:
    """The transcript of a recording, of samples at `sample_rate`, of events, or of a saved JSON file.

    `channels` names each channel's speaker. `options` are a session's or, where no recognizer is given,
    anything that `Recognizer.load` takes.
    """
    if isinstance(source, np.ndarray) != (sample_rate is not None):
        raise OptionError("give sample_rate with a NumPy array of samples, and only then")
    if isinstance(channels, str):
        raise OptionError("channels must be a list, with a name for each channel")
    if isinstance(source, np.ndarray):
        rate = cast(int, sample_rate)
        blocks = _blocks(source, rate, channels)
        recognizer, options = _for_files(recognizer, options)
        steps = follow(recognizer, rate, blocks, channels, voices=voices, recorded=True, **options)
        return Transcript(_segments(chain.from_iterable(steps)))
    if recording := _recording(source, tracks):
        recognizer, options = _for_files(recognizer, options)
        return _of_updates(
            [*transcribe_together(recognizer, [recording], channels, voices=voices, **options)]
        )
    if options or channels or voices or tracks:
        raise OptionError("events and saved transcripts are not recognised again, so they take no options")
    if isinstance(source, str | os.PathLike):
        return _of_saved(source)
    return Transcript(_segments(cast(_Events, source)))


def _recording(source: object, tracks: Sequence[int] | None) -> Recording | None:
    """None for what is not an audio file."""
    numbers = tuple(tracks) if tracks else None
    if hasattr(source, "read"):
        return Recording(cast(BinaryIO, source), str(getattr(source, "name", "audio")), tracks=numbers)
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() in SAVED_SUFFIXES:
        return None
    if not Path(source).exists():
        raise AudioError(f"{source}: no such file")  # Nobody should wait for a model to learn that.
    return Recording(source, os.fspath(source), tracks=numbers)


def _blocks(samples: NDArray[Any], rate: int, channels: Speakers | None) -> Iterable[Samples]:
    if channels is not None and samples.shape[1:] != (len(channels),):
        raise AudioError(f"expected audio of shape [samples, {len(channels)}], not {list(samples.shape)}")
    size = max(1, ARRAY_BLOCK_S * int(rate))
    blocks = (samples[first : first + size] for first in range(0, len(samples), size))
    if channels is not None or samples.ndim != 2:
        return blocks
    if samples.shape[1] > MAX_MIXED_CHANNELS:
        raise AudioError(f"expected audio of shape [samples, channels], not {list(samples.shape)}")
    return map(Downmix(rate, [""] * samples.shape[1]), blocks)


def _for_files(recognizer: Recognizer | None, options: dict[str, Any]) -> tuple[Recognizer, dict[str, Any]]:
    """A recognizer, and the options of a session whose partials nobody waits for."""
    mode = {"chunk_frames": options.get("chunk_frames", WHOLE_SEGMENT), "partials": False}
    if recognizer:
        return recognizer, options | mode
    from draftline.streaming.recognizer import Recognizer

    return Recognizer.load(**options), mode


def _of_updates(updates: list[Update]) -> Transcript:
    last = updates[-1]
    if last.problem and not last.position_s:
        raise AudioError(last.problem)
    for left_out in filter(None, (last.problem, last.choice)):
        warnings.warn(left_out, stacklevel=3)
    events = (spoken for update in updates for spoken in update.events)
    return Transcript(_segments(events), last.recording.name, last.problem)


def _of_saved(path: str | os.PathLike[str]) -> Transcript:
    first, *others = read_transcripts(path)
    if others:
        raise OptionError(f"{path} holds {len(others) + 1} recordings: open it with read_transcripts")
    return first


def _segments(events: _Events) -> tuple[Segment, ...]:
    segments = []
    for item in events:
        event, channel = item if isinstance(item, tuple) else (item, None)
        if not isinstance(event, Event):
            raise OptionError(f"expected a path, a binary file, a NumPy array or events, not {event!r:.40}")
        if isinstance(event, Final):
            segments.append(Segment.of(event, channel))
    return tuple(sorted(segments, key=attrgetter("start")))
