"""A whole recording's transcript, which can be written in any format."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from draftline.frontends.transcripts.base import USUAL_STYLE
from draftline.frontends.transcripts.cues import SubtitleStyle
from draftline.frontends.transcripts.segments import Segment
from draftline.frontends.transcripts.writers import WRITERS, format_of
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Word
from draftline.streaming.options import reject_unknown
from draftline.streaming.text import join_words


@dataclass(frozen=True, slots=True)
class Transcript:
    segments: tuple[Segment, ...]
    """In the order of their starts."""
    name: str | None = None
    problem: str | None = None
    """Why it is incomplete, if it is."""
    started: datetime | None = None
    """When the recording was made, if that is known."""

    @property
    def text(self) -> str:
        return join_words(segment.text for segment in self.segments)

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    @property
    def speakers(self) -> tuple[str, ...]:
        """In the order in which they first speak."""
        return tuple(dict.fromkeys(segment.label for segment in self.segments if segment.label))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """A copy in which these speakers have new names, as in `{"1": "Ann"}`."""
        reject_unknown(names, self.speakers, "speaker")
        segments = (s.by(names[s.label]) if s.label and s.label in names else s for s in self.segments)
        return replace(self, segments=tuple(segments))

    def render(self, format: str = "text", **style: Any) -> str:
        """In any format but docx. `width`, `lines` and `reading_speed` shape subtitles."""
        if format in WRITERS and WRITERS[format].binary:
            raise OptionError(f"{format} is not text: write it with save()")
        return to_bytes([self], format, SubtitleStyle(**style)).decode()

    def save(self, path: str | os.PathLike[str], format: str | None = None, **style: Any) -> None:
        """Write a file, in the format of its extension unless one is given. It replaces one that exists."""
        path = Path(path)
        path.write_bytes(to_bytes([self], format or format_of(path) or "text", SubtitleStyle(**style)))


def to_bytes(transcripts: Sequence[Transcript], form: str, style: SubtitleStyle = USUAL_STYLE) -> bytes:
    """One document. There must be a transcript, and only one unless the format `holds_several`."""
    reject_unknown([form], WRITERS, "format")
    parts: list[Any] = []
    first = transcripts[0]
    writer = WRITERS[form](parts.append, first.name, started=first.started, style=style)
    for number, transcript in enumerate(transcripts):
        if number:
            writer.begin(transcript.name, transcript.started)
        for segment in transcript.segments:
            writer.add(segment)
        writer.end(transcript.problem)
    writer.close()
    return b"".join(parts) if writer.binary else "".join(parts).encode(errors="backslashreplace")
