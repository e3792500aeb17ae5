"""Events with the name of the channel that they were heard on."""

from collections.abc import Sequence
from typing import NamedTuple

from draftline.streaming.events import Event

Speakers = Sequence[str]
"""A name for each channel. A channel whose name is empty is left out."""


class Spoken(NamedTuple):
    event: Event
    speaker: str | None = None
