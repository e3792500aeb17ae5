"""SRT and WebVTT."""

import html
import math
from bisect import insort
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from draftline.frontends.transcripts.base import Writer
from draftline.frontends.transcripts.cues import Cue, make_cues
from draftline.frontends.transcripts.labels import speaker_label, speaker_name
from draftline.frontends.transcripts.segments import Segment


class SrtWriter(Writer):
    """A segment's last cue waits for the next segment, which may go on with its sentence."""

    suffix = ".srt"
    media_type = "application/x-subrip"
    holds_several = appendable = False
    # SRT has no escapes, so what players would read as a tag or a time line becomes a look-alike.
    _LOOK_ALIKES = str.maketrans("<>{}\\", "‹›()∖")

    def _open(self) -> None:
        self._held: list[Cue] = []
        self._last: Cue | None = None
        self._count = 0

    def add(self, segment: Segment) -> None:
        *cues, last = make_cues(self._take_up(segment), self._style, self._label(segment.label))
        self._hold(cues)
        self._last = last
        # Another speaker's next segment may start at any time after this one did.
        self._release(last.start if segment.label is None else min(segment.start, last.start))

    def _end(self, problem: str | None) -> None:
        self._hold([self._last] if self._last else [])
        self._last = None
        self._release(math.inf)

    def _take_up(self, segment: Segment) -> Segment:
        """The segment, behind the words of the last cue if it finishes their sentence."""
        if not self._last:
            return segment
        before = self._last.speech.before(segment)
        if before.leads_into(segment) and not before.ends_sentence and not before.runs_into(segment):
            return replace(segment, words=before.words + segment.words)
        self._hold([self._last])
        return segment

    def _hold(self, cues: Iterable[Cue]) -> None:
        for cue in cues:
            insort(self._held, cue, key=attrgetter("start"))

    def _release(self, clear_until_s: float) -> None:
        """Write the cues whose place and end no later cue can change."""
        last_start = self._last.start if self._last else math.inf
        while self._held:
            cue = self._held[0]
            next_start = min([last_start, *(later.start for later in self._held[1:2])])
            if cue.start > clear_until_s or min(next_start, cue.read_by) > clear_until_s:
                return
            del self._held[0]
            self._count += 1
            self._sink(self._format(cue, cue.end(next_start)))

    def _label(self, speaker: str | None) -> str:
        return speaker_label(speaker)

    def _format(self, cue: Cue, end: float) -> str:
        text = "\n".join(cue.lines).translate(self._LOOK_ALIKES)
        return f"{self._count}\n{_timestamp(cue.start, ',')} --> {_timestamp(end, ',')}\n{text}\n\n"


class VttWriter(SrtWriter):
    suffix = ".vtt"
    media_type = "text/vtt"

    def _open(self) -> None:
        super()._open()
        self._sink("WEBVTT\n\n")

    def _label(self, speaker: str | None) -> str:
        return ""

    def _format(self, cue: Cue, end: float) -> str:
        speaker = cue.speech.label
        voice = "" if speaker is None else f"<v {html.escape(speaker_name(speaker), quote=False)}>"
        text = html.escape("\n".join(cue.lines), quote=False)
        return f"{_timestamp(cue.start, '.')} --> {_timestamp(end, '.')}\n{voice}{text}\n\n"


def _timestamp(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(1000 * max(seconds, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
