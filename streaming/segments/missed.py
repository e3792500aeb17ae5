"""Draft again, on its own, a stretch of voice for which the draft has no word.

A drafter that normalises over its whole segment skips a distant speaker beside a near one.
"""

from collections.abc import Sequence

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models.family import Drafter, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.segments.drafting import draft_whole

_MISSED_S = 0.8
# A word sounds for about this long on either side of its peaks.
_CLEARANCE_S = 0.25


def redraft_missed(
    draft: Draft, samples: Samples, voiced: Sequence[tuple[int, int]], drafter: Drafter, options: Options
) -> Task[None]:
    hop, clearance = drafter.frame_samples, round(_CLEARANCE_S / draft.frame_s)
    starts = [0, *(token.end + clearance for token in draft.tokens)]
    ends = [*(token.start - clearance for token in draft.tokens), len(draft)]
    for start, end in zip(starts, ends, strict=True) if draft.tokens else ():
        voice = sum(max(0, min(end * hop, last) - max(start * hop, first)) for first, last in voiced)
        if voice >= _MISSED_S * drafter.sample_rate:
            draft.replace(start, (yield from draft_whole(drafter, options, samples[start * hop : end * hop])))
