"""An earlier benchmark's JSON, to compare with. A figure that it lacks was not measured."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from draftline.frontends.bench.figures import DELAYS, PERCENTILES, SCALARS
from draftline.streaming.errors import OptionError
from draftline.streaming.text_files import read_text

Figures = dict[str, float | None]


class _File(msgspec.Struct):
    target: str
    plan: dict[str, Any]
    runs: list[dict[str, Any]]
    capacity: int | None = None


@dataclass(frozen=True, slots=True)
class Saved:
    name: str
    target: str
    plan: dict[str, Any]
    runs: dict[int, Figures]
    """By the number of streams."""
    capacity: int | None

    def figure(self, streams: int, name: str) -> float | None:
        return self.runs.get(streams, {}).get(name)

    def require(self, counts: Sequence[int], figures: Collection[str]) -> None:
        """Refuse now a comparison that could not be made after the run."""
        if not self.runs.keys() & counts:
            have = ",".join(map(str, self.runs))
            raise OptionError(f"{self.name} has no run with as many streams: it has --streams {have}")
        for streams, name in product(counts, figures):
            if self.figure(streams, name) in (None, math.inf):
                raise OptionError(f"{self.name} has no {name} for --streams {streams} to set a budget by")


def read_saved(path: Path) -> Saved:
    try:
        file = msgspec.json.decode(read_text(path), type=_File)
        runs = {msgspec.convert(run.get("streams"), int): _figures(run) for run in file.runs}
    except msgspec.DecodeError as error:
        raise OptionError(f"{path} is not a result of `draftline bench`: {error}") from error
    return Saved(path.name, file.target, file.plan, runs, file.capacity)


def _figures(run: dict[str, Any]) -> Figures:
    figures = msgspec.convert({name: run.get(name) for name in SCALARS}, Figures)
    for name in DELAYS:
        spread = msgspec.convert(run.get(name, {}), Figures)
        for rank in PERCENTILES:
            value = spread.get(f"p{rank}")
            figures[f"{name}.p{rank}"] = math.inf if value is None and spread.get("missing") else value
    return figures
