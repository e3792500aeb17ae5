"""Where transcripts go: standard output, one file, or a file each in a folder."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self

from draftline.frontends.console.screen import Screen
from draftline.frontends.console.terminal import printable
from draftline.frontends.recognition.ledger import Ledger
from draftline.frontends.recognition.recordings import Recording, Update
from draftline.frontends.transcripts.base import Sink, Writer
from draftline.frontends.transcripts.cues import SubtitleStyle
from draftline.frontends.transcripts.transcript import Transcript
from draftline.frontends.transcripts.writers import WRITERS
from draftline.streaming.errors import OptionError

UNFINISHED_SUFFIX = ".part"


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    style: SubtitleStyle

    @property
    def kind(self) -> type[Writer]:
        return WRITERS[self.name]

    def writer(self, sink: Sink, name: str | None, started: datetime | None = None) -> Writer:
        return self.kind(sink, name, started=started, style=self.style)

    @contextmanager
    def file_sink(self, path: Path, mode: str) -> Iterator[Sink]:
        """A file in which everything written survives the death of this process."""
        path.parent.mkdir(parents=True, exist_ok=True)
        text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": self._newline}
        with path.open(f"{mode}b") if self.kind.binary else path.open(mode, **text) as file:
            yield _flushing(file)

    def standard_sink(self, screen: Screen) -> Sink:
        if self.kind.binary and sys.stdout.isatty():
            raise OptionError(f"{self.name} is not text: add --output FILE{self.kind.suffix}")
        return _flushing(sys.stdout.buffer) if self.kind.binary else screen.write

    @property
    def _newline(self) -> str | None:
        # CSV has its own line ends, which Windows would double.
        return "" if self.name == "csv" else None


class Output(ABC):
    """Writes the updates of recordings as they come. Nothing is made for a file that could not be read."""

    def __init__(self, form: Format, *, headings: bool) -> None:
        self._form = form
        self._headings = headings and form.name == "text"
        self._document: tuple[Writer, Sink] | None = None
        self._writer: Writer | None = None
        """The document's, while a recording is open in it."""
        self._files = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_document()

    def write(self, update: Update) -> None:
        if self._writer is None and (update.position_s > 0 or update.events):
            self._writer = self._begin(update.recording, update.recording.name)
        if writer := self._writer:
            for spoken in update.events:
                writer.write(spoken)
            if update.done:
                self._writer = None
                writer.end(update.problem)
                self._finish(update.recording, whole=not update.problem)

    def copy(self, saved: Recording, transcripts: Sequence[Transcript]) -> None:
        """Write the transcripts that a file holds."""
        if len(transcripts) > 1 and not self._form.kind.holds_several:
            raise OptionError(
                f"{saved.name} holds {len(transcripts)} recordings, and {self._form.name} only one"
            )
        self._headings |= len(transcripts) > 1 and self._form.name == "text"
        for transcript in transcripts:
            writer = self._begin(saved, transcript.name, transcript.started)
            for segment in transcript.segments:
                writer.add(segment)
            writer.end(transcript.problem)
        self._finish(saved, whole=True)

    def _begin(self, recording: Recording, name: str | None, started: datetime | None = None) -> Writer:
        writer, sink = self._document or (None, self._open(recording))
        if self._headings:
            gap = "\n" if writer else ""
            sink(f"{gap}==> {printable(name or recording.name)} <==\n")
        if writer:
            writer.begin(name, started)
        self._document = writer or self._form.writer(sink, name, started), sink
        return self._document[0]

    def _close_document(self) -> None:
        document, self._document = self._document, None
        with self._files:
            if document:
                document[0].close("interrupted")

    @abstractmethod
    def _open(self, recording: Recording) -> Sink: ...

    def _finish(self, recording: Recording, *, whole: bool) -> None:  # noqa: B027
        pass


class JoinedOutput(Output):
    """Every transcript in one document, to a sink or to a file that is made when first needed."""

    def __init__(self, form: Format, target: Sink | Path, *, headings: bool, overwrite: bool) -> None:
        super().__init__(form, headings=headings)
        self._target = target
        self._mode = "w" if overwrite else "x"

    def _open(self, recording: Recording) -> Sink:
        if isinstance(self._target, Path):
            return self._files.enter_context(self._form.file_sink(self._target, self._mode))
        return self._target


class FolderOutput(Output):
    """A transcript gets its name only once it is whole, so a second run can tell what is missing."""

    def __init__(self, form: Format, paths: Mapping[Recording, Path], ledger: Ledger) -> None:
        super().__init__(form, headings=False)
        self._paths = paths
        self._ledger = ledger

    def _open(self, recording: Recording) -> Sink:
        return self._files.enter_context(self._form.file_sink(self._unfinished(recording), "w"))

    def _finish(self, recording: Recording, *, whole: bool) -> None:
        self._close_document()
        self._headings = False
        if whole:
            self._ledger.record(recording, self._paths[recording])
            self._unfinished(recording).replace(self._paths[recording])

    def _unfinished(self, recording: Recording) -> Path:
        return Path(f"{self._paths[recording]}{UNFINISHED_SUFFIX}")


def _flushing(file: IO[Any]) -> Sink:
    def write(data: Any) -> None:
        file.write(data)
        file.flush()

    return write
