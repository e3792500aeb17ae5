"""The items of a Realtime conversation: each is one turn of speech, and a few events tell of it."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from draftline.frontends.server.protocols.openai.terms import continuation, heard_languages, logprobs, usage
from draftline.streaming.events import Final, Partial, Word
from draftline.streaming.text import join_words

TRANSCRIPTION = "conversation.item.input_audio_transcription"
SETTLED_S = 1.0
"""A word with this much audio after it need not wait for a second partial, which may be long in coming."""


def new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"


@dataclass(slots=True)
class _Item:
    start_s: float
    id: str = field(default_factory=lambda: new_id("item"))
    announced: bool = False
    """The client has been told that speech started."""
    finals: list[Final] = field(default_factory=list)
    last_sent: str = ""
    early: list[Word] = field(default_factory=list)
    """The open segment's words that deltas have given."""
    partial: Sequence[Word] = ()


class Items:
    def __init__(self, send: Callable[..., None]) -> None:
        """`send` takes an event's type and its fields."""
        self.logprobs = False
        self._send = send
        self._item = _Item(0.0)
        self._previous_id: str | None = None

    @property
    def speaking(self) -> bool:
        return self._item.announced

    @property
    def has_words(self) -> bool:
        return bool(self._item.finals or self._item.early)

    def start_speech(self, time_s: float) -> None:
        item = self._item
        item.announced = True
        item.start_s = item.start_s if item.finals else max(item.start_s, time_s)
        self._send("input_audio_buffer.speech_started", item_id=item.id, audio_start_ms=_ms(item.start_s))

    def hear_partial(self, partial: Partial) -> None:
        """Send the leading words that are settled, or as in the partial before. They seldom change again."""
        pairs = zip(partial.words, self._item.partial, strict=False)
        agreed = len([*takewhile(lambda pair: pair[0].word == pair[1].word, pairs)])
        settled = sum(word.end <= partial.audio_end - SETTLED_S for word in partial.words)
        self._item.partial, words = partial.words, self._unsent(partial.words[: max(agreed, settled)])
        self._item.early += words
        self._delta(words)

    def hear_final(self, final: Final) -> None:
        self._delta(self._unsent(final.words))
        self._item.finals.append(final)
        self._item.early, self._item.partial = [], ()

    def complete(self, time_s: float) -> None:
        """End the open item, whether or not it has words."""
        item, previous = self._item, self._previous_id
        self._close(time_s)
        self._previous_id = item.id
        words = [word for final in item.finals for word in final.words]
        text = join_words(word.word for word in words)
        self._send("input_audio_buffer.committed", item_id=item.id, previous_item_id=previous)
        self._send("conversation.item.added", item=_message(item.id, None), previous_item_id=previous)
        self._send(
            f"{TRANSCRIPTION}.completed",
            item_id=item.id,
            content_index=0,
            transcript=text,
            languages=heard_languages(item.finals),
            usage=usage(max(0.0, time_s - item.start_s)),
            **self._scores(words, ""),
        )
        self._send("conversation.item.done", item=_message(item.id, text), previous_item_id=previous)

    def clear(self, time_s: float) -> None:
        self._close(time_s)
        self._send("input_audio_buffer.cleared")

    def _close(self, time_s: float) -> None:
        # LiveKit and Pipecat take the user to be speaking until they hear this.
        if self._item.announced:
            self._send("input_audio_buffer.speech_stopped", item_id=self._item.id, audio_end_ms=_ms(time_s))
        self._item = _Item(time_s)

    def _unsent(self, words: Sequence[Word]) -> Sequence[Word]:
        """A later reading may split or join the words that were sent, so they are matched by time."""
        early = self._item.early
        return [word for word in words if (word.start + word.end) / 2 > early[-1].end] if early else words

    def _delta(self, words: Sequence[Word]) -> None:
        item = self._item
        if words:
            delta = continuation(words, item.last_sent)
            scores = self._scores(words, item.last_sent)
            self._send(f"{TRANSCRIPTION}.delta", item_id=item.id, content_index=0, delta=delta, **scores)
            item.last_sent = words[-1].word

    def _scores(self, words: Sequence[Word], after: str) -> dict[str, Any]:
        return {"logprobs": logprobs(words, after)} if self.logprobs else {}


def _message(item_id: str, text: str | None) -> dict[str, Any]:
    return {
        "id": item_id,
        "object": "realtime.item",
        "type": "message",
        "role": "user",
        "status": "completed",
        "content": [{"type": "input_audio", "transcript": text}],
    }


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
