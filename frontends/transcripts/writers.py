"""One recording's transcript in each output format, written as its events come."""

import html
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from draftline.frontends.transcripts.formats import event_to_dict, segment_to_dict
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.transcripts.subtitles import MIN_CUE_S, Cue, make_cues, readable_end
from draftline.streaming.events import Final
from draftline.streaming.text import join_words

Sink = Callable[[str], object]


class Writer:
    """Plain text, a line for each final. The other formats override parts of it."""

    suffix = ".txt"

    def __init__(self, sink: Sink, name: str | None = None) -> None:
        self._sink = sink
        self._name = name
        self._begin()

    def write(self, spoken: Spoken) -> None:
        if isinstance(spoken.event, Final):
            self._final(spoken.event, spoken.speaker)

    def close(self, problem: str | None = None) -> None:
        """End the transcript. `problem` says why it is incomplete, in formats with a place for that."""

    def _begin(self) -> None:
        pass

    def _final(self, final: Final, speaker: str | None) -> None:
        self._sink(f"{speaker_label(speaker)}{final.text}\n")


class JsonLinesWriter(Writer):
    suffix = ".jsonl"

    def write(self, spoken: Spoken) -> None:
        file = {} if self._name is None else {"file": self._name}
        self._sink(_json(event_to_dict(*spoken) | file) + "\n")


class JsonWriter(Writer):
    """One object on one line. Its `text` comes last, so that no segment waits for the end."""

    suffix = ".json"

    def _begin(self) -> None:
        self._texts: list[str] = []
        self._sink(f'{{"file": {_json(self._name)}, "segments": [')

    def _final(self, final: Final, speaker: str | None) -> None:
        self._sink((", " if self._texts else "") + _json(segment_to_dict(final, speaker)))
        self._texts.append(final.text)

    def close(self, problem: str | None = None) -> None:
        error = f', "error": {_json(problem)}' if problem else ""
        self._sink(f'], "text": {_json(join_words(self._texts))}{error}}}\n')


class SrtWriter(Writer):
    suffix = ".srt"
    # SRT has no escapes, so what players would read as a tag or a time line becomes a look-alike.
    _LOOK_ALIKES = str.maketrans("<>{}\\", "‹›()∖")

    def _begin(self) -> None:
        self._held: list[Cue] = []
        self._count = 0

    def _final(self, final: Final, speaker: str | None) -> None:
        cues = make_cues(final.words, speaker, self._label(speaker))
        self._held = sorted([*self._held, *cues], key=lambda cue: cue.start)
        # Another speaker's next final may start at any time after this one did.
        self._release(cues[-1].end if speaker is None else cues[0].start)

    def close(self, problem: str | None = None) -> None:
        self._release(math.inf)

    def _release(self, clear_until_s: float) -> None:
        """Write the cues whose place and end no later cue can change."""
        while self._held:
            cue, *later = self._held
            next_start = later[0].start if later else math.inf
            if min(next_start, cue.start + MIN_CUE_S) > clear_until_s:
                return
            self._held = later
            self._count += 1
            self._sink(self._format(replace(cue, end=readable_end(cue, next_start))))

    def _label(self, speaker: str | None) -> str:
        return speaker_label(speaker)

    def _format(self, cue: Cue) -> str:
        text = "\n".join(cue.lines).translate(self._LOOK_ALIKES)
        return f"{self._count}\n{_timestamp(cue.start, ',')} --> {_timestamp(cue.end, ',')}\n{text}\n\n"


class VttWriter(SrtWriter):
    suffix = ".vtt"

    def _begin(self) -> None:
        super()._begin()
        self._sink("WEBVTT\n\n")

    def _label(self, speaker: str | None) -> str:
        return ""

    def _format(self, cue: Cue) -> str:
        voice = "" if cue.speaker is None else f"<v {html.escape(cue.speaker, quote=False)}>"
        text = html.escape("\n".join(cue.lines), quote=False)
        return f"{_timestamp(cue.start, '.')} --> {_timestamp(cue.end, '.')}\n{voice}{text}\n\n"


WRITERS: dict[str, type[Writer]] = {
    "text": Writer,
    "json": JsonWriter,
    "jsonl": JsonLinesWriter,
    "srt": SrtWriter,
    "vtt": VttWriter,
}


def render(form: str, name: str | None, events: Iterable[Final | Spoken], problem: str | None = None) -> str:
    """A whole transcript in one of the formats of `WRITERS`."""
    parts: list[str] = []
    writer = WRITERS[form](parts.append, name)
    for event in events:
        writer.write(event if isinstance(event, Spoken) else Spoken(event))
    writer.close(problem)
    return "".join(parts)


def speaker_label(speaker: str | None) -> str:
    return "" if speaker is None else f"{speaker}: "


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _timestamp(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(1000 * max(seconds, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
