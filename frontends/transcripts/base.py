"""What the writers of all formats have in common."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from draftline.frontends.transcripts.cues import SubtitleStyle
from draftline.frontends.transcripts.labels import one_line, speaker_label
from draftline.frontends.transcripts.segments import Segment
from draftline.frontends.transcripts.speakers import Spoken
from draftline.streaming.events import Final

Sink = Callable[[Any], object]
"""It is given text, or bytes by a writer that is `binary`."""
USUAL_STYLE = SubtitleStyle()


class Writer:
    """Plain text, a line for each segment. The other formats override parts of it.

    A writer is made for its first recording. For another in the same document, call `end` and `begin`.
    """

    suffix = ".txt"
    media_type = "text/plain"
    binary = False
    holds_several = True
    """One document can hold several recordings."""
    appendable = True
    """Its output can follow that of an earlier run, in one file."""

    def __init__(
        self,
        sink: Sink,
        name: str | None = None,
        *,
        started: datetime | None = None,
        style: SubtitleStyle = USUAL_STYLE,
    ) -> None:
        self._sink = sink
        self._style = style
        self._open()
        self.begin(name, started)

    def begin(self, name: str | None, started: datetime | None = None) -> None:
        """`started` is the time of day at which the recording was made, if that is known."""
        self._name, self._started, self._ended = name, started, False
        self._begin()

    def write(self, spoken: Spoken) -> None:
        if isinstance(spoken.event, Final):
            self.add(Segment.of(spoken.event, spoken.speaker))

    def add(self, segment: Segment) -> None:
        self._sink(f"{speaker_label(segment.label)}{one_line(segment.text)}\n")

    def end(self, problem: str | None = None) -> None:
        """End the recording. `problem` says why it is incomplete, in formats with a place for that."""
        if not self._ended:
            self._ended = True
            self._end(problem)

    def close(self, problem: str | None = None) -> None:
        """End the document, and its last recording if that is still open."""
        self.end(problem)

    def _open(self) -> None:
        pass

    def _begin(self) -> None:
        pass

    def _end(self, problem: str | None) -> None:
        pass
