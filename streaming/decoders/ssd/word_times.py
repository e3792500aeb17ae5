"""Word times from the verifier's attention. A subword's peak is coarse, and a restored word has none."""

from collections.abc import Sequence

import numpy as np

from draftline.streaming.decoders.search import Span, Timing
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.decoders.timing import timed_words
from draftline.streaming.models.family import Family, Samples, frame_s

# Attention that is further than this from a word's own peaks has strayed.
_STRAY_S = 0.3


def attended_times(
    written: Sequence[Span],
    drafted: Sequence[Span],
    best: Hypothesis,
    context: object,
    family: Family,
    samples: Samples,
) -> Timing | None:
    """`written` are the words of `best`, in the draft's frames."""
    if not (written and family.undrafted and family.undrafted.writer):
        return None
    clock, first = family.undrafted.clock, len(family.verifier.prompt(context)) - 1
    attention = family.undrafted.writer.attention(context, best.path[first : first + len(best.tokens)])
    restored = [
        not any(each.start < word.end and word.start < each.end for each in drafted) for word in written
    ]
    if any(restored):
        # Some attention rests on the start of the audio, whether or not there is a sound there.
        hop = clock.frame_samples
        levels = np.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop).std(1)
        attention *= np.minimum(levels, np.median(levels)) + 1e-12
        attention /= attention.sum(1, keepdims=True)
    attended = timed_words(family.bridge.token_pieces(best.tokens), best.log_probs, attention)

    timing, stray = Timing(family.clock, clock, {}, {}), _STRAY_S / frame_s(clock)
    for word, (heard, _), unheard in zip(written, attended, restored, strict=True):
        (peaks,) = timing.apply([word])
        if unheard or (abs(heard.start - peaks.start) <= stray and heard.end >= peaks.end - stray):
            timing.starts[word.start], timing.ends[word.end] = heard.start, heard.end
    return timing
