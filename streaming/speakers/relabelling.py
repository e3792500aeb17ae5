"""Label a recording again, with all of it known."""

from collections.abc import Sequence

from draftline.streaming.speakers.heard import Heard
from draftline.streaming.speakers.likeness import Voice, best_path, log_odds


def relabel(heard: Heard, voices: Sequence[Voice], fewest: int) -> list[str]:
    present = [voice for voice in voices if voice.spoke]
    return [present[index].name for index in best_path(log_odds(heard, present, 0.6), heard)]
