"""One stream of audio, fanned out to a session for each channel that is recognised."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from draftline.frontends.audio.bleed import BleedGate
from draftline.frontends.audio.downmix import Downmix, Samples

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

Column = int | None
"""A channel's number, from 0, or `MIX`."""
MIX = None
"""All channels as one."""


def labelled_columns(speakers: Sequence[str] | None) -> dict[Column, str | None]:
    """The channels to recognise, each with its speaker's name. An empty name leaves one out."""
    return {MIX: None} if speakers is None else {column: name for column, name in enumerate(speakers) if name}


class FanOut:
    """It only queues: whoever owns it steps `sessions`, and gives them audio and signals through it alone."""

    def __init__(
        self,
        recognizer: Recognizer,
        sample_rate: int,
        columns: Mapping[Column, Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> None:
        """Each of `columns` has its session's own arguments, such as the `start_sample` to resume from."""
        self.sessions = {
            column: recognizer.session(sample_rate, **options, **own) for column, own in columns.items()
        }
        self._first_samples = {column: own.get("start_sample", 0) for column, own in columns.items()}
        self.samples: int = min(self._first_samples.values())
        """Where the next block begins. The first one begins at the earliest `start_sample`."""
        self._sample_rate = sample_rate
        self._mix: Downmix | None = None
        self._handed = self.samples
        # A channel that is not recognised silences no other: what it overhears would be lost.
        self._gate: BleedGate | None = None
        if len(columns) > 1 and not next(iter(self.sessions.values())).options.keep_bleed:
            self._gate = BleedGate(sample_rate, len(columns), self.samples)

    def push(self, block: Samples) -> None:
        """Queue [samples, channels], or mono [samples]."""
        block = block[:, None] if block.ndim == 1 else block
        self.samples += len(block)
        heard = np.stack([self._mixed(block) if at is MIX else block[:, at] for at in self.sessions], 1)
        self._hand_over(self._gate(heard) if self._gate else heard)

    def flush(self, column: Column, reason: Literal["flush", "stall"] = "flush") -> None:
        """End one channel's open segment."""
        self._drain()
        self.sessions[column].push_flush(reason)

    def end(self) -> None:
        self._drain()
        for session in self.sessions.values():
            session.push_end()

    def _drain(self) -> None:
        if self._gate and len(held := self._gate.drain()):
            self._hand_over(held)

    def _hand_over(self, heard: Samples) -> None:
        for (column, session), samples in zip(self.sessions.items(), heard.T, strict=True):
            if not session.finished:
                session.push(samples[max(0, self._first_samples[column] - self._handed) :])
        self._handed += len(heard)

    def _mixed(self, block: Samples) -> Samples:
        self._mix = self._mix or Downmix(self._sample_rate, [""] * block.shape[1])
        return self._mix(block)
