"""One stream of audio, fanned out to a session for each channel that is recognised."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from draftline.frontends.audio.downmix import Downmix, Samples

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer
    from draftline.streaming.session import Session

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
        recognizer: "Recognizer",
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

    def push(self, block: Samples) -> None:
        """Queue [samples, channels], or mono [samples]."""
        block = block[:, None] if block.ndim == 1 else block
        for column, session in self._open().items():
            samples = self._mixed(block) if column is MIX else block[:, column]
            session.push(samples[max(0, self._first_samples[column] - self.samples) :])
        self.samples += len(block)

    def flush(self, column: Column, reason: Literal["flush", "stall"] = "flush") -> None:
        """End one channel's open segment."""
        self.sessions[column].push_flush(reason)

    def end(self) -> None:
        for session in self._open().values():
            session.push_end()

    def _open(self) -> dict[Column, "Session"]:
        return {column: session for column, session in self.sessions.items() if not session.finished}

    def _mixed(self, block: Samples) -> Samples:
        self._mix = self._mix or Downmix(self._sample_rate, [""] * block.shape[1])
        return self._mix(block)
