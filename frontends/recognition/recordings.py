"""Recordings to transcripts: many at once for speed, or one at a time as if live."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from draftline.frontends.audio.downmix import Samples
from draftline.frontends.audio.files import WHOLE, AudioFile, Source, Stretch
from draftline.frontends.audio.sources import is_pipe
from draftline.frontends.recognition.conversation import Conversation, Follower, Voices, paced, with_voices
from draftline.frontends.transcripts.speakers import Speakers, Spoken
from draftline.streaming.errors import AudioError, DraftlineError
from draftline.streaming.events import Final, Partial

if TYPE_CHECKING:
    from draftline.streaming.events import Event
    from draftline.streaming.recognizer import Recognizer
    from draftline.streaming.session import Session

BATCH_S = 120.0
"""A step takes on more recordings until it has this much audio."""
FIRST_BATCH_S = 15.0
"""Batches double from here, so that the first text comes soon."""
MAX_BATCH_RECORDINGS = 32
BUFFERED_BLOCKS = 300
"""What may have been taken from a pipe, and not yet decoded, when it is stopped."""


@dataclass(frozen=True, slots=True)
class Recording:
    source: Source
    name: str
    stretch: Stretch = WHOLE
    tracks: tuple[int, ...] | None = None
    """The sound tracks to hear, from 1. By default, all but translations."""
    by_track: bool = False
    """The speakers' names are those of `tracks`, not of channels."""


@dataclass(frozen=True, slots=True)
class Update:
    """News of one recording. All of a recording's updates come before any of the next one's."""

    recording: Recording
    events: list[Spoken] = field(default_factory=list)
    position_s: float = 0.0
    duration_s: float | None = None
    done: bool = False
    problem: str | None = None
    """With `done`: why the transcript is incomplete or, at position 0, missing. It names the file."""
    choice: str | None = None
    """With `done`: which of several sound tracks were heard. It names the file."""


def transcribe_together(
    recognizer: Recognizer,
    recordings: Iterable[Recording],
    speakers: Speakers | None = None,
    *,
    voices: Voices | None = None,
    **options: Any,
) -> Iterator[Update]:
    """Recognise recordings in shared batches, reading each only a step ahead. A bad one stops no other."""
    options = with_voices(recognizer, voices, options)
    waiting = iter(recordings)
    jobs: deque[_Job] = deque()
    batch_s = FIRST_BATCH_S
    try:
        while True:
            running = [job for job in jobs if not job.done]
            audio_s = sum(job.read_ahead(batch_s) for job in running)
            while audio_s < batch_s and len(running) < MAX_BATCH_RECORDINGS:
                if (recording := next(waiting, None)) is None:
                    break
                running.append(job := _Job(recognizer, recording, speakers, options))
                jobs.append(job)
                audio_s += job.read_ahead(batch_s)
            if not jobs:
                return
            sessions = [s for job in running if job.conversation for s in job.conversation.sessions]
            step = recognizer.engine.step(sessions)
            for job in running:
                job.collect(step)
            while jobs and jobs[0].done:
                yield jobs.popleft().update()
            if jobs:
                yield jobs[0].update()
            batch_s = min(2 * batch_s, BATCH_S)
    except KeyboardInterrupt:
        if jobs:
            yield jobs[0].update(last=True)
        raise
    finally:
        for job in jobs:
            job.reader.close()


def transcribe_in_turn(
    follower: Follower,
    recordings: Iterable[Recording],
    speakers: Speakers | None,
    *,
    realtime: bool,
    stop: threading.Event,
) -> Iterator[Update]:
    """Play each recording to `follower` as a live stream. After `stop` come its last words, and no `done`."""
    for recording in recordings:
        reader = _Reader(recording, speakers, stop)
        try:
            if audio := reader.audio:
                blocks = paced(reader.blocks, audio.sample_rate) if realtime else reader.blocks
                blocks = _until(
                    stop, blocks, 0 if realtime or not is_pipe(recording.source) else BUFFERED_BLOCKS
                )
                position_s = 0.0
                for events in follower(audio.sample_rate, blocks, speakers):
                    # Not what has been read, which is minutes ahead of a server.
                    heard = [event for event, _ in events if isinstance(event, Partial | Final)]
                    position_s = max(
                        [position_s, *(word.end for event in heard for word in event.words[-1:])]
                    )
                    yield Update(recording, events, position_s, audio.duration_s)
        finally:
            reader.close()
        if stop.is_set():
            return
        yield Update(recording, [], reader.read_s, done=True, problem=reader.problem, choice=reader.choice)


def _until(stop: threading.Event, blocks: Iterator[Samples], extra: int) -> Iterator[Samples]:
    for block in blocks:
        yield block
        if stop.is_set():
            yield from islice(blocks, extra)
            return


class _Reader:
    """A recording's blocks. What goes wrong ends them, and is kept as `problem`."""

    def __init__(
        self, recording: Recording, speakers: Speakers | None, stop: threading.Event | None = None
    ) -> None:
        self.audio: AudioFile | None = None
        self.blocks: Iterator[Samples] = iter(())
        self.problem: str | None = None
        self.choice: str | None = None
        self.read_s = 0.0
        try:
            audio = AudioFile(
                recording.source, recording.name, recording.stretch, tracks=recording.tracks, stop=stop
            )
        except AudioError as error:
            self.problem = str(error)
            return
        self.choice = audio.choice
        if speakers is None or recording.by_track:
            blocks = audio.blocks() if speakers is None else audio.track_blocks()
        elif len(speakers) == audio.channels:
            blocks = audio.channel_blocks()
        elif len(speakers) == audio.track_channels[0]:
            blocks = (block[:, : len(speakers)] for block in audio.channel_blocks())
            self.choice = f"{audio.name}: heard only its first sound track, whose channels were named"
        else:
            self.problem = (
                f"{audio.name}: it has {audio.channels} channel(s), but --channels names {len(speakers)}"
            )
            audio.close()
            return
        self.audio = audio
        self.blocks = self._read(audio, blocks)

    def close(self) -> None:
        if self.audio:
            self.audio.close()

    def _read(self, audio: AudioFile, blocks: Iterator[Samples]) -> Iterator[Samples]:
        try:
            for block in blocks:
                self.read_s += len(block) / audio.sample_rate
                yield block
            self.problem = audio.damage
        except AudioError as error:
            self.problem = "; ".join(filter(None, [audio.damage, str(error)]))
        audio.close()


class _Job:
    """One recording's place in the batches."""

    def __init__(
        self,
        recognizer: Recognizer,
        recording: Recording,
        speakers: Speakers | None,
        options: dict[str, Any],
    ) -> None:
        self._recording = recording
        self._events: list[Spoken] = []
        self._ended = False
        self.reader = _Reader(recording, speakers)
        audio = self.reader.audio
        self.conversation = audio and Conversation(
            recognizer, audio.sample_rate, speakers, options, recorded=True
        )

    @property
    def done(self) -> bool:
        return self.conversation is None

    def read_ahead(self, batch_s: float) -> float:
        """Queue the audio of the next step, and return how much there is."""
        if not (conversation := self.conversation):
            return 0.0
        step_s = min(batch_s, conversation.sessions[0].step_s)
        while not self._ended and (conversation.backlog_s < step_s or not conversation.ready):
            if (block := next(self.reader.blocks, None)) is None:
                conversation.channels.end()
                self._ended = True
            else:
                conversation.channels.push(block)
        return min(conversation.backlog_s, step_s) * len(conversation.sessions)

    def collect(self, step: Mapping[Session, list[Event]]) -> None:
        if not (conversation := self.conversation):
            return
        self._events += conversation.collect(step)
        if error := conversation.error:
            cause = error if isinstance(error, DraftlineError) else f"recognition failed: {error!r}"
            self.reader.problem = f"{self._recording.name}: {cause}"
        if error or all(session.finished for session in conversation.sessions):
            self.conversation = None
            self.reader.close()

    def update(self, *, last: bool = False) -> Update:
        if last and self.conversation:
            self._events += self.conversation.abandon()
        events, self._events = self._events, []
        position_s = self.reader.read_s - (self.conversation.backlog_s if self.conversation else 0)
        duration_s = self.reader.audio.duration_s if self.reader.audio else None
        problem = self.reader.problem if self.done else None
        choice = self.reader.choice if self.done else None
        return Update(self._recording, events, position_s, duration_s, self.done, problem, choice)
