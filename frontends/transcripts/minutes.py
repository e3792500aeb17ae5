"""Minutes: paragraphs by speaker and pause, with their times, as Markdown, a Word document or CSV."""

import csv
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace

from draftline.frontends.transcripts.base import Writer
from draftline.frontends.transcripts.labels import clock, one_line, speaker_name
from draftline.frontends.transcripts.segments import Segment
from draftline.streaming.text import join_words

PARAGRAPH_PAUSE_S = 2.0
PARAGRAPH_CHARACTERS = 600
"""A paragraph this long ends with its sentence. At twice the length, it ends with its segment."""


@dataclass(slots=True)
class Paragraph:
    start: float
    last: Segment
    text: str

    @property
    def speaker(self) -> str:
        return speaker_name(self.last.label or "")

    def take(self, segment: Segment) -> bool:
        """Add the segment, unless it begins a new paragraph."""
        before = self.last.before(segment)
        if before is not self.last:
            self.text = self.text[:-1]
        paused = segment.start - before.end >= PARAGRAPH_PAUSE_S
        # A model that writes no marks leaves only the pauses to go by.
        may_end = before.ends_sentence or not segment.words[0].word.islower()
        full = len(self.text) >= PARAGRAPH_CHARACTERS * (1 if before.ends_sentence else 2)
        if full or (paused and may_end) or not before.leads_into(segment):
            return False
        join = " ".join if before.runs_into(segment) else join_words
        self.text = join([self.text, one_line(segment.text)])
        self.last = segment
        return True


class MinutesWriter(Writer, ABC):
    def _begin(self) -> None:
        self._paragraph: Paragraph | None = None

    def add(self, segment: Segment) -> None:
        if not (self._paragraph and self._paragraph.take(segment)):
            self._end_paragraph()
            self._paragraph = Paragraph(segment.start, segment, one_line(segment.text))

    def _end(self, problem: str | None) -> None:
        self._end_paragraph()
        if problem:
            self._note(f"This transcript is incomplete: {one_line(problem)}")

    def _end_paragraph(self) -> None:
        if self._paragraph:
            self._write_paragraph(self._paragraph)

    @abstractmethod
    def _write_paragraph(self, paragraph: Paragraph) -> None: ...

    def _note(self, text: str) -> None:
        pass

    @property
    def _title(self) -> str:
        name = one_line(self._name or "") or "Transcript"
        return f"{name}, {self._started:%Y-%m-%d %H:%M}" if self._started else name


class MarkdownWriter(MinutesWriter):
    """Each segment is written at once, but for a full stop that the next one may take back."""

    suffix = ".md"
    media_type = "text/markdown"
    _MARKUP = re.compile(r"[\\`*_\[\]<>&~|$#]")

    def _begin(self) -> None:
        super()._begin()
        self._written = 0
        self._sink(f"# {self._escape(self._title)}\n\n")

    def add(self, segment: Segment) -> None:
        super().add(segment)
        if self._paragraph:
            self._catch_up(self._paragraph, self._paragraph.text.removesuffix("."))

    def _write_paragraph(self, paragraph: Paragraph) -> None:
        self._catch_up(paragraph, paragraph.text + "\n\n")
        self._written = 0

    def _catch_up(self, paragraph: Paragraph, text: str) -> None:
        if text and not self._written:
            speaker = f"**{self._escape(paragraph.speaker)}** " if paragraph.speaker else ""
            self._sink(f"{speaker}({clock(paragraph.start)}) ")
        self._sink(self._escape(text[self._written :]))
        self._written = len(text)

    def _note(self, text: str) -> None:
        self._sink(f"> {self._escape(text)}\n\n")

    def _escape(self, text: str) -> str:
        return self._MARKUP.sub(r"\\\g<0>", text)


class CsvWriter(MinutesWriter):
    suffix = ".csv"
    media_type = "text/csv"
    appendable = False
    # Where the list separator is a semicolon, a spreadsheet begins a cell after each of those too.
    _FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@＝＋－＠])')

    def _open(self) -> None:
        # Without the byte-order mark, Excel takes the file for the system's legacy encoding.
        self._sink("\ufeff")
        self._rows = csv.writer(SimpleNamespace(write=self._sink), lineterminator="\n")
        self._rows.writerow(["file", "start", "end", "speaker", "language", "text"])

    def _write_paragraph(self, paragraph: Paragraph) -> None:
        last = paragraph.last
        times = f"{paragraph.start:.3f}", f"{last.end:.3f}"
        cells = self._name, *times, paragraph.speaker, last.language, paragraph.text
        self._rows.writerow(self._FORMULA.sub(r"\1'", one_line(cell or "")) for cell in cells)


class WordWriter(MinutesWriter):
    """The document is a ZIP archive, so all of it is written by `close`."""

    suffix = ".docx"
    media_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    binary = True
    appendable = False

    def _open(self) -> None:
        from draftline.frontends.transcripts.word_document import WordDocument

        self._document = WordDocument()

    def _begin(self) -> None:
        super()._begin()
        self._document.add_heading(self._title)

    def _write_paragraph(self, paragraph: Paragraph) -> None:
        time, language = clock(paragraph.start), paragraph.last.language
        self._document.add_speech(paragraph.speaker, time, paragraph.text, language)

    def _note(self, text: str) -> None:
        self._document.add_note(text)

    def close(self, problem: str | None = None) -> None:
        super().close(problem)
        self._sink(self._document.to_bytes())
