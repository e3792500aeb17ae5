"""Part a final where its speaker changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from draftline.streaming.events import Alternative, Final, Stats, Word
from draftline.streaming.speakers.heard import Heard


def split_final(whole: Final, heard: Heard, names: Sequence[str], sample_rate: int) -> list[Final]:
    """A final for each run of pieces with one name, numbered from `whole`'s index. The last has its stats."""
    finals: list[Final] = []
    first_piece = first_word = 0
    since = -float("inf")
    for name, run in groupby(names):
        pieces = heard[first_piece : first_piece + len(list(run))]
        first_piece += len(pieces)
        words = _spoken(whole.words[first_word : first_word + int(pieces["words"].sum())], name)
        first_word += len(words)
        final, until = whole, float("inf")
        if first_word < len(whole.words):
            until = (words[-1].end + whole.words[first_word].start) / 2
            final = replace(whole, reason="speaker", resume_sample=round(until * sample_rate), stats=Stats())
        finals.append(
            replace(
                final,
                index=whole.index + len(finals),
                words=words,
                start=words[0].start,
                end=words[-1].end,
                alternatives=_alternatives(whole, words, since, until),
                speaker=name,
                voice_prints=pieces.tobytes(),
            )
        )
        since = until
    return finals


def rejoined(finals: Sequence[Final]) -> Iterator[Final]:
    """The segments that `split_final` parted."""
    parts: list[Final] = []
    for number, final in enumerate(finals, 1):
        parts.append(final)
        if final.reason == "speaker" and number < len(finals):
            continue
        alternatives = (
            Alternative(tuple(word for part in parts for word in _runner_up(part, rank)))
            for rank in range(max(len(part.alternatives) for part in parts))
        )
        yield replace(
            final,
            words=tuple(word for part in parts for word in part.words),
            alternatives=tuple(alternatives),
            voice_prints=b"".join(part.voice_prints for part in parts),
        )
        parts = []


def _runner_up(final: Final, rank: int) -> tuple[Word, ...]:
    return final.alternatives[rank].words if rank < len(final.alternatives) else final.words


def _spoken(words: Sequence[Word], name: str | None) -> tuple[Word, ...]:
    return tuple(replace(word, speaker=name) for word in words)


def _alternatives(
    whole: Final, best: tuple[Word, ...], since: float, until: float
) -> tuple[Alternative, ...]:
    """The runners-up that differ from `best`, and from each other, between these times."""
    readings = {Alternative(best).text: Alternative(best)}
    for alternative in whole.alternatives:
        words = [word for word in alternative.words if since <= (word.start + word.end) / 2 < until]
        if words:
            part = Alternative(_spoken(words, best[0].speaker))
            readings.setdefault(part.text, part)
    return tuple(readings.values())[1:]
