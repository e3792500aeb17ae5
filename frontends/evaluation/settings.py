"""The decoders and option values that one evaluation compares."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from draftline.streaming.errors import OptionError
from draftline.streaming.options import Options

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer


@dataclass(frozen=True, slots=True)
class Sweep:
    key: str
    values: Sequence[Any]
    decoder: str | None = None
    """The one decoder that it applies to, or else all."""


@dataclass(frozen=True, slots=True)
class Setting:
    decoder: str
    swept: dict[str, Any]
    is_default: bool
    """The swept options have the values that this decoder would have had anyway."""
    options: dict[str, Any]
    """For each session."""
    resolved: Options

    @property
    def label(self) -> str:
        return " ".join([self.decoder, *(f"{key}={value}" for key, value in self.swept.items())])


def plan_settings(
    recognizer: Recognizer, decoders: Sequence[str], sweeps: Sequence[Sweep], common: dict[str, Any]
) -> list[Setting]:
    """Each decoder with every combination of its sweeps' values, and with its defaults. All are checked."""
    names = [*decoders, *(sweep.decoder for sweep in sweeps if sweep.decoder)] or [
        recognizer.resolve().decoder
    ]
    return [
        setting
        for decoder in dict.fromkeys(names)
        for setting in _grid(recognizer, decoder, [s for s in sweeps if s.decoder in (None, decoder)], common)
    ]


def _grid(
    recognizer: Recognizer, decoder: str, sweeps: Sequence[Sweep], common: dict[str, Any]
) -> Iterator[Setting]:
    keys = [sweep.key for sweep in sweeps]
    if len(set(keys)) < len(keys):
        raise OptionError(f"an option of {decoder} is swept twice: give all of its values in one --sweep")
    unswept = recognizer.resolve(decoder=decoder, **common)
    default = tuple(unswept.get(key) for key in keys)
    for values in dict.fromkeys([*itertools.product(*(sweep.values for sweep in sweeps)), default]):
        swept = dict(zip(keys, values, strict=True))
        options = {"decoder": decoder, **common, **swept}
        yield Setting(decoder, swept, values == default, options, recognizer.resolve(**options))
