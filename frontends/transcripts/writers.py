"""Every output format, by name."""

from collections.abc import Iterable
from pathlib import Path

from draftline.frontends.transcripts.base import Writer
from draftline.frontends.transcripts.minutes import CsvWriter, MarkdownWriter, WordWriter
from draftline.frontends.transcripts.records import JsonLinesWriter, JsonWriter, RttmWriter
from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.transcripts.subtitles import SrtWriter, VttWriter
from draftline.streaming.errors import OptionError
from draftline.streaming.events import Final

WRITERS: dict[str, type[Writer]] = {
    "text": Writer,
    "json": JsonWriter,
    "jsonl": JsonLinesWriter,
    "srt": SrtWriter,
    "vtt": VttWriter,
    "md": MarkdownWriter,
    "docx": WordWriter,
    "csv": CsvWriter,
    "rttm": RttmWriter,
}
FOREIGN_SUFFIXES = """
    .ass .ssa .sub .sbv .ttml .lrc .tsv .doc .odt .rtf .pdf .xls .xlsx .ods
""".split()  # noqa: SIM905
"""Plain text under one of these names would be a broken file."""


def format_of(path: Path | None) -> str | None:
    """The format that a file's extension stands for."""
    suffix = path.suffix.lower() if path else ""
    if suffix in FOREIGN_SUFFIXES:
        known = ", ".join(writer.suffix for writer in WRITERS.values())
        raise OptionError(f"{path}: {suffix} cannot be written; choose from {known}")
    return next((form for form, writer in WRITERS.items() if suffix == writer.suffix), None)


def render(form: str, name: str | None, events: Iterable[Final | Spoken], problem: str | None = None) -> str:
    """A stream's events in one of the formats that are text."""
    parts: list[str] = []
    writer = WRITERS[form](parts.append, name)
    for event in events:
        writer.write(event if isinstance(event, Spoken) else Spoken(event))
    writer.close(problem)
    return "".join(parts)
