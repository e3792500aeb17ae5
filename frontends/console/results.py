"""The tables and files in which `eval` and `bench` report."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from draftline.frontends.console.terminal import printable
from draftline.streaming.errors import OptionError

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def prepare_files(data: Path | None, plot: Path | None, *, overwrite: bool) -> None:
    """Refuse now what would fail only after the whole run."""
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise OptionError(f"{plot}: a plot must be one of {', '.join(PLOT_SUFFIXES)}")
    if plot and not find_spec("matplotlib"):
        raise OptionError('--plot needs matplotlib: run `pip install ".[plot]"` in a clone of Draftline')
    for path in filter(None, (data, plot)):
        if path.is_dir():
            raise OptionError(f"{path} is a folder: give a file's name")
        if path.is_file() and not overwrite:
            raise OptionError(f"{path} exists: add --overwrite to replace it")
        path.parent.mkdir(parents=True, exist_ok=True)


class _PlainTable(Table):
    """Its cells may hold the names of users' files."""

    def add_row(self, *cells: RenderableType | None, **style: Any) -> None:
        super().add_row(*(printable(cell) if isinstance(cell, str) else cell for cell in cells), **style)


def new_table(*headings: str) -> Table:
    return _PlainTable(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def show_table(table: Table) -> None:
    # A narrow terminal may wrap the table, but no figure is cut short.
    Console(file=sys.stdout, width=500, markup=False, emoji=False).print(table)
