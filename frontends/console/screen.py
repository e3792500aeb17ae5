"""The terminal while audio is recognised: results scroll up, over live captions or a progress bar."""

import sys
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column
from rich.text import Text

from draftline.frontends.console.terminal import printable
from draftline.frontends.transcripts.labels import speaker_label
from draftline.frontends.transcripts.speakers import Spoken
from draftline.streaming.events import Final, Partial

DRAFT_STYLE = "dim italic"


class Screen:
    """Where standard error is not a terminal, results and messages pass through and nothing is drawn."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, force_terminal=sys.stderr.isatty())
        self._partials: dict[tuple[str, int], Text] = {}
        self._progress = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=40)),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=self._console,
        )
        self._task = self._progress.add_task("", total=None, visible=False)
        self._live = Live(console=self._console, transient=True, redirect_stdout=False, refresh_per_second=2)
        self._unfinished_line = ""

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def write(self, text: str) -> None:
        """To standard output, at once."""
        if self._live.is_started and sys.stdout.isatty():
            # Drawing would erase a line that is not yet finished.
            lines, newline, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
            if newline:
                self._console.out(lines, highlight=False)
        else:
            sys.stdout.write(text)
            sys.stdout.flush()

    def caption(self, events: list[Spoken]) -> None:
        """Show each open segment, with its draft words set apart from the corrected ones."""
        for event, speaker in events:
            if not isinstance(event, Partial | Final):
                continue
            key = (speaker or "", event.index)
            if isinstance(event, Partial) and event.words:
                line = Text(speaker_label(speaker or event.words[-1].speaker) + event.text)
                line.stylize(DRAFT_STYLE, len(line) - len(event.draft))
                self._partials[key] = line
            else:
                self._partials.pop(key, None)
        if events:
            self._draw()

    def clear_captions(self) -> None:
        self._partials.clear()
        self._draw()

    def progress(self, description: str, share: float | None) -> None:
        """Show the bar. Without a share it only moves."""
        total = None if share is None else 1.0
        self._progress.update(
            self._task, description=printable(description), total=total, completed=share, visible=True
        )
        self._draw()

    def _draw(self) -> None:
        if not self._live.is_started:
            return
        parts: list[RenderableType] = [self._partials[key] for key in sorted(self._partials)]
        if self._progress.tasks[0].visible:
            parts.append(self._progress.get_renderable())
        self._live.update(Group(*parts), refresh=True)
