"""Where transcripts go: standard output, one file, or a file each in a folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from draftline.frontends.console.terminal import printable
from draftline.frontends.recognition.ledger import Ledger
from draftline.frontends.recognition.recordings import Recording, Update
from draftline.frontends.transcripts.writers import WRITERS, Sink, Writer
from draftline.streaming.errors import OptionError

UNFINISHED_SUFFIX = ".part"
FOREIGN_SUFFIXES = (".ass", ".ssa", ".sub", ".sbv", ".ttml", ".lrc", ".csv", ".tsv", ".docx", ".pdf")
"""Plain text under one of these names would be a broken file."""


class Output(ABC):
    """Writes the updates of recordings as they come. Nothing is made for a file that could not be read."""

    def __init__(self, form: str) -> None:
        self._form = form
        self._writer: Writer | None = None
        self._files = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._files:
            if self._writer:
                self._writer.close("interrupted")

    def write(self, update: Update) -> None:
        if self._writer is None and (update.position_s > 0 or update.events):
            self._writer = WRITERS[self._form](self._open(update.recording), update.recording.name)
        if writer := self._writer:
            for spoken in update.events:
                writer.write(spoken)
            if update.done:
                self._writer = None
                writer.close(update.problem)
                self._finish(update)

    @abstractmethod
    def _open(self, recording: Recording) -> Sink: ...

    def _finish(self, update: Update) -> None:  # noqa: B027
        pass


class JoinedOutput(Output):
    """Every transcript, one after another, to a sink or to a file that is made when first needed."""

    def __init__(
        self, form: str, target: Sink | Path, *, headings: bool = False, overwrite: bool = False
    ) -> None:
        super().__init__(form)
        self._target = target
        self._headings = headings and form == "text"
        self._overwrite = overwrite
        self._gap = ""

    def _open(self, recording: Recording) -> Sink:
        if isinstance(self._target, Path):
            self._target = self._files.enter_context(file_sink(self._target, "w" if self._overwrite else "x"))
        if self._headings:
            self._target(f"{self._gap}==> {printable(recording.name)} <==\n")
            self._gap = "\n"
        return self._target


class FolderOutput(Output):
    """A transcript gets its name only once it is whole, so a second run can tell what is missing."""

    def __init__(self, form: str, paths: Mapping[Recording, Path], ledger: Ledger) -> None:
        super().__init__(form)
        self._ledger = ledger
        self._paths = paths

    def _open(self, recording: Recording) -> Sink:
        return self._files.enter_context(file_sink(self._unfinished(recording), "w"))

    def _finish(self, update: Update) -> None:
        self._files.close()
        if not update.problem:
            self._ledger.record(update.recording, self._paths[update.recording])
            self._unfinished(update.recording).replace(self._paths[update.recording])

    def _unfinished(self, recording: Recording) -> Path:
        return Path(f"{self._paths[recording]}{UNFINISHED_SUFFIX}")


@contextmanager
def file_sink(path: Path, mode: str) -> Iterator[Sink]:
    """A text file in which everything written survives the death of this process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", errors="backslashreplace") as file:
        yield lambda text: print(text, end="", file=file, flush=True)


def format_of(path: Path | None) -> str | None:
    """The format that a file's extension stands for."""
    suffix = path.suffix.lower() if path else ""
    if suffix in FOREIGN_SUFFIXES:
        known = ", ".join(writer.suffix for writer in WRITERS.values())
        raise OptionError(f"{path}: {suffix} cannot be written; choose from {known}")
    return next((form for form, writer in WRITERS.items() if suffix == writer.suffix), None)
