"""Events as JSON has them, and back. Our protocol and the transcript formats share these shapes."""

from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct

from draftline.streaming.events import (
    Alternative,
    Event,
    Final,
    Partial,
    Reason,
    SpeechStart,
    Stats,
    TurnEnd,
    Word,
)


class WireWord(Struct, omit_defaults=True):
    word: str
    start: float
    end: float
    confidence: float
    speaker: str | None = None


class WireAlternative(Struct):
    text: str
    words: list[WireWord]


class WireSegment(Struct, kw_only=True, omit_defaults=True):
    """A final, without what only a live stream needs."""

    speaker: str | None = None
    """The voice's label, or else the channel's name."""
    channel: str | None = None
    """The channel's name, where `speaker` is a voice's label."""
    start: float
    end: float
    language: str | None = None
    text: str
    words: list[WireWord]
    alternatives: list[WireAlternative] = []

    @classmethod
    def of(cls, final: Final, channel: str | None = None, **more: Any) -> Self:
        return cls(
            speaker=final.speaker or channel,
            channel=final.speaker and channel,
            start=_seconds(final.start),
            end=_seconds(final.end),
            language=final.language,
            text=final.text,
            words=wire_words(final.words),
            alternatives=[WireAlternative(each.text, wire_words(each.words)) for each in final.alternatives],
            **more,
        )


class WireFinal(WireSegment, tag="final", kw_only=True):
    index: int
    reason: Reason
    resume_sample: int
    stats: Stats
    resume_state: str = ""
    """Only the server sets this: it can hold voice prints, which no transcript should."""

    def __repr__(self) -> str:
        return f"WireFinal({self.index})"


class WirePartial(Struct, tag="partial", kw_only=True, omit_defaults=True):
    index: int
    speaker: str | None = None
    text: str
    corrected: str
    draft: str
    corrected_words: int
    audio_end: float
    words: list[WireWord]


class WireSpeechStart(Struct, tag="speech_start", kw_only=True, omit_defaults=True):
    speaker: str | None = None
    start: float
    audio_end: float


class WireTurnEnd(Struct, tag="turn_end", kw_only=True, omit_defaults=True):
    speaker: str | None = None
    text: str
    audio_end: float


WireEvent = WirePartial | WireFinal | WireSpeechStart | WireTurnEnd


def to_wire(event: Event, channel: str | None = None) -> WireEvent:
    """`channel` is the name of the channel that the event was heard on, where channels have names."""
    match event:
        case Partial():
            return WirePartial(
                index=event.index,
                speaker=channel,
                text=event.text,
                corrected=event.corrected,
                draft=event.draft,
                corrected_words=event.corrected_words,
                audio_end=_seconds(event.audio_end),
                words=wire_words(event.words),
            )
        case SpeechStart():
            start, audio_end = _seconds(event.start), _seconds(event.audio_end)
            return WireSpeechStart(speaker=channel, start=start, audio_end=audio_end)
        case TurnEnd():
            return WireTurnEnd(speaker=channel, text=event.text, audio_end=_seconds(event.audio_end))
        case Final():
            return WireFinal.of(
                event,
                channel,
                index=event.index,
                reason=event.reason,
                resume_sample=event.resume_sample,
                stats=event.stats,
            )


def from_wire(message: WireEvent) -> tuple[Event, str | None]:
    """The arguments of `to_wire`, to the millisecond."""
    match message:
        case WirePartial():
            words = _words(message.words)
            return Partial(message.index, words, message.corrected_words, message.audio_end), message.speaker
        case WireSpeechStart():
            return SpeechStart(message.audio_end, message.start), message.speaker
        case WireTurnEnd():
            return TurnEnd(message.audio_end, message.text), message.speaker
        case WireFinal():
            voice = message.words[0].speaker
            final = Final(
                index=message.index,
                words=_words(message.words),
                start=message.start,
                end=message.end,
                reason=message.reason,
                resume_sample=message.resume_sample,
                stats=message.stats,
                alternatives=tuple(Alternative(_words(each.words)) for each in message.alternatives),
                language=message.language,
                speaker=voice,
                resume_state=message.resume_state,
            )
            return final, message.channel if voice else message.speaker


def wire_words(words: Iterable[Word]) -> list[WireWord]:
    return [
        WireWord(
            word.word,
            _seconds(word.start),
            _seconds(word.end),
            round(float(word.confidence), 4),
            word.speaker,
        )
        for word in words
    ]


def _words(words: Iterable[WireWord]) -> tuple[Word, ...]:
    return tuple(Word(word.word, word.start, word.end, word.confidence, word.speaker) for word in words)


def _seconds(time_s: float) -> float:
    # msgspec refuses the subclasses of float that NumPy's arithmetic gives.
    return round(float(time_s), 3)
