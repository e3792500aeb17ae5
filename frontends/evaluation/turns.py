"""Who really spoke when: a manifest's `turns` or `words`, or an RTTM file."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from draftline.frontends.evaluation.manifests import ManifestError, Utterance
from draftline.streaming.text_files import read_lines


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str
    is_word: bool = False


def read_rttm(paths: Iterable[Path]) -> dict[str, list[Turn]]:
    """Each recording's turns, from the SPEAKER lines."""
    turns = defaultdict(list)
    for path in paths:
        lines = [(number, line.split()) for number, line in read_lines(path)]
        lines = [(number, fields) for number, fields in lines if fields[0].upper() == "SPEAKER"]
        if not lines:
            raise ManifestError(f"{path}: it has no SPEAKER lines, so it is not RTTM")
        for number, fields in lines:
            try:
                start = float(fields[3])
                turns[fields[1]].append(_turn(start, start + float(fields[4]), fields[7]))
            except IndexError, ValueError:
                raise ManifestError(
                    f"{path}, line {number}: expected SPEAKER FILE 1 START_S DURATION_S <NA> <NA> NAME"
                ) from None
    return dict(turns)


def reference_turns(utterance: Utterance, rttm: Mapping[str, Sequence[Turn]]) -> list[Turn]:
    """Timed from the start of the utterance. Empty if nothing says who speaks."""
    names = ["_".join(name.split()) for name in (utterance.id, utterance.audio.stem, utterance.audio.name)]
    turns = next((rttm[name] for name in names if name in rttm), None) or _listed(utterance)
    first, last = utterance.start, math.inf if utterance.end is None else utterance.end
    return [
        turn._replace(start=max(turn.start, first) - first, end=min(turn.end, last) - first)
        for turn in turns
        if turn.end > first and turn.start < last
    ]


def _listed(utterance: Utterance) -> list[Turn]:
    row = utterance.row
    try:
        if row.get("turns"):
            return [_turn(turn["start"], turn["end"], turn["speaker"]) for turn in row["turns"]]
        # Words may also be listed for their times alone, with no speaker.
        words = [word for word in row.get("words") or () if isinstance(word, list) and len(word) == 4]
        return [_turn(*word[:3])._replace(is_word=True) for word in words]
    except KeyError, TypeError, ValueError:
        raise ManifestError(
            f'{utterance.id}: each of "turns" needs a "start" and an "end" in seconds and a "speaker", '
            'and each of "words" is [start, end, speaker, word]'
        ) from None


def _turn(start: Any, end: Any, speaker: Any) -> Turn:
    if speaker is None or not 0 <= float(start) <= float(end) < math.inf:
        raise ValueError
    return Turn(float(start), float(end), str(speaker))
