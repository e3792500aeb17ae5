"""Events as JSON-ready dictionaries, and back. `--format jsonl` and the server's own protocol share them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from draftline.streaming.events import Alternative, Event, Final, Partial, Stats, Word
from draftline.streaming.text import join_words


def event_to_dict(event: Event, speaker: str | None = None) -> dict[str, Any]:
    if isinstance(event, Partial):
        return {
            "type": "partial",
            "index": event.index,
            **_speaker_field(speaker),
            "text": event.text,
            "corrected": event.corrected,
            "draft": event.draft,
            "corrected_words": event.corrected_words,
            "audio_end": round(event.audio_end, 3),
            "words": words_to_dicts(event.words),
        }
    return {
        "type": "final",
        "index": event.index,
        **segment_to_dict(event, speaker),
        "reason": event.reason,
        "resume_sample": event.resume_sample,
        "stats": asdict(event.stats),
    }


def event_from_dict(message: Mapping[str, Any]) -> Event:
    """The inverse of `event_to_dict`, to the millisecond. Keys that it does not know are ignored."""
    words = _words_from_dicts(message["words"])
    if message["type"] == "partial":
        return Partial(message["index"], words, message["corrected_words"], message["audio_end"])
    return Final(
        index=message["index"],
        words=words,
        start=message["start"],
        end=message["end"],
        reason=message["reason"],
        resume_sample=message["resume_sample"],
        stats=Stats(**message["stats"]),
        alternatives=tuple(
            Alternative(_words_from_dicts(other["words"])) for other in message.get("alternatives", ())
        ),
    )


def segment_to_dict(final: Final, speaker: str | None = None) -> dict[str, Any]:
    """One of the `segments` of `--format json`."""
    others = [{"text": other.text, "words": words_to_dicts(other.words)} for other in final.alternatives]
    return {
        **_speaker_field(speaker),
        "start": round(final.start, 3),
        "end": round(final.end, 3),
        "text": final.text,
        "words": words_to_dicts(final.words),
        **({"alternatives": others} if others else {}),
    }


def words_to_dicts(words: Iterable[Word]) -> list[dict[str, Any]]:
    return [
        {
            "word": word.word,
            "start": round(word.start, 3),
            "end": round(word.end, 3),
            "confidence": round(word.confidence, 4),
        }
        for word in words
    ]


def transcript_text(finals: Iterable[Final]) -> str:
    return join_words(final.text for final in finals)


def _words_from_dicts(words: Iterable[Mapping[str, Any]]) -> tuple[Word, ...]:
    return tuple(Word(word["word"], word["start"], word["end"], word["confidence"]) for word in words)


def _speaker_field(speaker: str | None) -> dict[str, str]:
    return {} if speaker is None else {"speaker": speaker}
