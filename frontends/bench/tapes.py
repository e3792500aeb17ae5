"""What each stream plays: recordings one after another, ended in turn by a pause and by a flush."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from draftline.frontends.bench.clips import Clip, Loader, Pcm

FLUSH_AFTER_S = 0.2
"""About when a client's own voice detector would ask for the final."""
REST_AFTER_FLUSH_S = 0.3
MAX_SKIPPED = 8


@dataclass(frozen=True, slots=True)
class Track:
    """A clip's place on a tape, in seconds."""

    clip: Clip
    start: float
    end: float
    flush_at: float | None

    @property
    def speech_end(self) -> float:
        return self.start + self.clip.speech_end_s


Tape = Sequence[Track]


@dataclass(frozen=True, slots=True)
class Plan:
    seconds: float = 30.0
    pause_s: float = 2.0
    packet_s: float = 0.04
    timeout_s: float = 10.0
    flushes: bool = True
    """False sends none. Only a tape's last clip is then flushed, by the end of the stream."""
    turns: bool = False
    """Each clip is one turn, whose end the target must find. None is flushed."""


def make_tapes(clips: Sequence[Loader], count: int, plan: Plan) -> list[Tape]:
    """Each tape takes the next clips that fit, so that all end together and the load stays even."""
    upcoming, flushes = cycle(clips), plan.flushes and not plan.turns
    tapes: list[Tape] = []
    for _ in range(count):
        tape = [_track(next(upcoming)(), 0.0, plan, flush=False)]
        skipped = 0
        while skipped < MAX_SKIPPED and tape[-1].end + plan.pause_s < plan.seconds:
            track = _track(next(upcoming)(), tape[-1].end, plan, flush=flushes and len(tape) % 2 == 1)
            if track.speech_end <= plan.seconds:
                tape.append(track)
            else:
                skipped += 1
        if not (flushes or plan.turns) and len(tape) > 1:
            last = _track(tape[-1].clip, tape[-1].start, plan, flush=True)
            tape[-1] = replace(last, end=last.flush_at or last.end)
        tapes.append(tape)
    return tapes


def packets(tape: Tape, packet_s: float) -> Iterator[tuple[float, Pcm | None]]:
    """Each packet, with the time at which a microphone would have its last sample. None is a flush."""
    for track in tape:
        rate = track.clip.sample_rate
        size, origin = max(1, round(packet_s * rate)), round(track.start * rate)
        stop, end = (round(time * rate) - origin for time in (track.flush_at or track.end, track.end))
        sound = track.clip.samples[:stop]
        for first, last in ((0, stop), (stop, end)):
            for start in range(first, last, size):
                packet = np.zeros(min(size, last - start), np.int16)
                heard = sound[start : start + len(packet)]
                packet[: len(heard)] = heard
                yield (origin + start + len(packet)) / rate, packet
            if track.flush_at and not first:
                yield track.flush_at, None


def _track(clip: Clip, start: float, plan: Plan, *, flush: bool) -> Track:
    if flush:
        # After a recording's own closing silence, a flush would find the final already sent.
        flush_at = start + clip.speech_end_s + FLUSH_AFTER_S
        return Track(clip, start, flush_at + REST_AFTER_FLUSH_S, flush_at)
    return Track(clip, start, start + max(clip.duration_s, clip.speech_end_s + plan.pause_s), None)
