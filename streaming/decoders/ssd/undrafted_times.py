"""Times for the words that the verifier restored where the draft has none."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from draftline.streaming.decoders.search import Span
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.decoders.ssd.speculation import Speculation
from draftline.streaming.decoders.undrafted.timing import timed_words
from draftline.streaming.models.family import Family, Samples, frame_s


def time_restored(
    words: list[Span],
    drafted: Sequence[Span],
    hypothesis: Hypothesis,
    search: Speculation,
    family: Family,
    samples: Samples,
) -> list[Span]:
    """Blank frames cannot say when such a word came, but the verifier's attention can."""
    restored = [not any(d.start < word.end and word.start < d.end for d in drafted) for word in words]
    if not (any(restored) and family.undrafted and family.undrafted.writer):
        return words
    tokens, first = hypothesis.tokens, len(family.verifier.prompt(search.context)) - 1
    attention = family.undrafted.writer.attention(
        search.context, hypothesis.path[first : first + len(tokens)]
    )
    # Attention also rests on the start of the audio, whether or not there is a sound there.
    hop = family.undrafted.clock.frame_samples
    attention *= np.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop).std(1) + 1e-12
    attention /= attention.sum(1, keepdims=True)
    attended = timed_words(family.bridge.token_pieces(tokens), hypothesis.log_probs, attention)
    scale, frames = frame_s(family.undrafted.clock) / frame_s(family.clock), search.aligner.frames
    timed = list(words)
    for is_restored, run in groupby(range(len(words)), restored.__getitem__):
        places = list(run)
        if not is_restored or any(words[places[0]].start <= d.start < words[places[-1]].end for d in drafted):
            continue
        # The run stays in the gap between the draft's words that the search gave it.
        floor = max((d.end for d in drafted if d.end <= words[places[0]].start), default=0)
        ceiling = min((d.start for d in drafted if d.start >= words[places[-1]].end), default=frames)
        for i in places:
            limit = ceiling - (places[-1] - i)
            start = max(floor, min(round(attended[i][0].start * scale), limit - 1))
            floor = max(start + 1, min(round(attended[i][0].end * scale), limit))
            timed[i] = words[i]._replace(start=start, end=floor)
    return timed
