"""Divide a stream into segments, drafting the open one as its audio arrives.

All state but the recent languages starts afresh at each boundary. That is what lets a stream resume there
with the same results.
"""

import math
from dataclasses import dataclass

import numpy as np

from draftline.streaming.decoders.search import Reading, draft_spans
from draftline.streaming.events import Reason
from draftline.streaming.models.family import Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.resume import Recent
from draftline.streaming.runtime.tasks import Task, done
from draftline.streaming.segments import endpointing
from draftline.streaming.segments.detecting import open_segment
from draftline.streaming.segments.segment import Segment
from draftline.streaming.segments.voice import WINDOW_S, VoiceDetector

# Windows judged beyond a boundary are judged again, so the detector does not run far ahead.
_READ_AHEAD_WINDOWS = 32
_IDLE_WINDOWS = 5
_PROBE_S = 2.0
_PAST_CUT_S = 1.5


@dataclass(slots=True)
class Closed:
    """A segment whose end is known. Reading it can wait, and be batched with others."""

    start: int
    end: int
    reason: Reason
    samples: Samples
    reading: Task[Reading | None]
    recent: Recent


class Segmenter:
    """Positions are samples at the model's rate, from the start of the session."""

    def __init__(self, family: Family, options: Options, recent: Recent = ()) -> None:
        self.options = options
        self.segment: Segment | None = None
        self.closed: list[Closed] = []
        self.position = 0
        self.recent = recent
        """The languages of the segments closed so far."""
        self._family = family
        self._rate = family.clock.sample_rate
        self._window = round(WINDOW_S * self._rate)
        self._voice = VoiceDetector()
        self._audio: Samples = np.empty(0, np.float32)
        self.kept_from = 0

    @property
    def received(self) -> int:
        return self.kept_from + len(self._audio)

    @property
    def wanted_s(self) -> float:
        """How much more audio makes a step worth its overhead."""
        segment = self.segment
        if segment is None:
            target = self.position + _IDLE_WINDOWS * self._window
        else:
            # Nothing can happen before the next chunk, or the first window that could end the segment.
            windows = math.ceil((self._shortest_ending(segment) - self._pause(segment)) / self._window)
            target = self.position + max(1, windows) * self._window
            if (next_draft := segment.next_draft) and segment.start + next_draft > self.received:
                target = min(target, segment.start + next_draft)
        return max(1, target - self.received) / self._rate

    def heard(self, segment: Segment, end: int | None = None) -> Samples:
        return self._audio[
            segment.start - self.kept_from : (self.position if end is None else end) - self.kept_from
        ]

    def hear(self, samples: Samples) -> Task[None]:
        self._audio = np.concatenate([self._audio, samples])
        while count := min((self.received - self.position) // self._window, _READ_AHEAD_WINDOWS):
            offset, voice = self.position - self.kept_from, self._voice
            windows = self._audio[offset : offset + count * self._window].reshape(count, -1)
            for probability in voice(windows) if self.options.endpointing else [1.0] * count:
                yield from self._hear_window(probability)
                if self._voice is not voice:
                    break
        if self.segment is None:
            self._forget_before(self.position - round(endpointing.LEAD_IN_S * self._rate))
        else:
            # The next window would draft these chunks before deciding anything, so they need not wait.
            yield from self.segment.draft_chunks(self.heard(self.segment, self.received))

    def flush(self, reason: Reason) -> Task[None]:
        """End the open segment with all the audio received."""
        while self.segment:
            yield from self._close(self.segment, self.received, reason)
            # What follows a change of language is heard again.
            yield from self.hear(self._audio[:0])
        self._restart(self.received)

    def _hear_window(self, probability: float) -> Task[None]:
        self.position += self._window
        if self.segment is None:
            if probability < endpointing.START_PROBABILITY:
                return
            lead_in = self.position - self._window - round(endpointing.LEAD_IN_S * self._rate)
            self._forget_before(lead_in)
            self.segment = open_segment(self._family, self.options, self.recent, self.kept_from)
        segment = self.segment
        segment.use(self._segment_options())
        length = self.position - segment.start
        segment.activity.hear(probability, length)
        if segment.chunks and segment.chunks.next_chunk <= length:
            yield from segment.draft_chunks(self.heard(segment))
        if segment.block_is_due:
            yield from segment.draft_block(self.heard(segment))
        if self._pause(segment) >= self._shortest_ending(segment):
            yield from self._consider_pause(segment)
        if self.segment and length + self._window > self.options.max_segment_s * self._rate:
            yield from self._close(segment, (yield from self._cut(segment)), "length")

    def _segment_options(self) -> Options:
        return self.options

    def _pause(self, segment: Segment) -> int:
        return self.position - segment.start - segment.heard_until

    def _ending_pause(self, segment: Segment) -> float:
        length_s = (self.position - segment.start) / self._rate
        # A draft has no marks to wait for. But nobody waits for a file, and a longer one has fewer errors.
        hurried = self.options.decoder == "greedy" and segment.live
        hesitates = self._family.abilities.punctuates and not hurried
        return endpointing.ending_pause_s(self.options, length_s, hesitates=hesitates) * self._rate

    def _shortest_ending(self, segment: Segment) -> float:
        return min(self.options.silence_ms * self._rate / 1000, self._ending_pause(segment))

    def _consider_pause(self, segment: Segment) -> Task[None]:
        pause = self._pause(segment)
        end = self.position - pause + min(round(endpointing.TAIL_S * self._rate), pause // 2)
        certain = pause >= self._ending_pause(segment)
        if segment.at_pause is None or segment.at_pause[0] != segment.heard_until:
            if certain:
                yield from self._close(segment, end, "pause")
                return
            if not segment.can_be_read:
                return
            samples = self.heard(segment, end)
            if (length := (yield from segment.identify(samples))) < len(samples):
                yield from self._close(segment, segment.start + length, "pause")
                return
            # Only the text can tell the end of a sentence from a hesitation.
            segment.at_pause = segment.heard_until, (yield from segment.read_so_far(samples))
        reading = segment.at_pause[1]
        if certain or pause >= endpointing.pause_after_s(self.options, reading) * self._rate:
            self._hand_over(segment, self.heard(segment, end).copy(), "pause", done(reading))

    def _cut(self, segment: Segment) -> Task[int]:
        """Where to part unbroken speech: between two words, in its last quarter."""
        hop, heard = self._family.clock.frame_samples, self.heard(segment)
        within = len(heard) // hop // 4
        if segment.chunks:
            draft = yield from segment.chunks.finish(heard)
            words = draft_spans(self._family.bridge, draft.tokens)
            return segment.start + endpointing.cut_frame(words, len(draft), min(within, len(draft))) * hop
        # The draft waits for its batch. A short one is made now only where the level cannot tell.
        earliest = len(heard) - within * hop
        quiet, silent = endpointing.quietest(heard[earliest:], self._rate)
        if silent:
            return segment.start + earliest + quiet
        if (gap := (yield from segment.written_gap(heard, earliest))) is not None:
            return segment.start + gap
        within = min(within, round(_PROBE_S * self._rate / hop))
        first = min(earliest + max(0, quiet - within * hop // 2), len(heard) - within * hop)
        probed = heard[first : first + within * hop]
        words = draft_spans(self._family.bridge, (yield from segment.probe(probed)).tokens)
        return segment.start + first + endpointing.quietest_gap(words, probed, hop)

    def _close(self, segment: Segment, end: int, reason: Reason) -> Task[None]:
        """Its language is chosen now, as the next segment's choice leans on it. The rest can wait."""
        segment.use(self._segment_options())
        length = end - segment.start
        if reason == "length":
            segment.activity.cut = length
            # What follows tells a sentence's end from a cut. A translation has no times to part the two by.
            end += 0 if segment.chunks or self.options.translate else round(_PAST_CUT_S * self._rate)
            end = min(end, self.position)
        samples = self.heard(segment, end).copy()
        while (fewer := (yield from segment.identify(samples))) < len(samples):
            samples = samples[:fewer]
        if len(samples) < length:
            segment.activity.cut, reason = None, "pause"
        self._hand_over(segment, samples[:length], reason, segment.read(samples))

    def _hand_over(
        self, segment: Segment, samples: Samples, reason: Reason, reading: Task[Reading | None]
    ) -> None:
        end, self.recent = segment.start + len(samples), segment.recent
        self.closed.append(Closed(segment.start, end, reason, samples, reading, self.recent))
        self._restart(end)

    def _restart(self, boundary: int) -> None:
        self._forget_before(boundary)
        self.segment = None
        self.position = boundary
        self._voice = VoiceDetector()

    def _forget_before(self, position: int) -> None:
        if position > self.kept_from:
            self._audio, self.kept_from = self._audio[position - self.kept_from :], position
