"""The draft as it stands: the baseline with no verifier."""

from collections.abc import Sequence

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.search import Reading, Span, draft_spans
from draftline.streaming.events import Stats
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, done


class GreedySearch:
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        self.family = family
        self.options = options
        self.language = language

    def advance(self, draft: Draft, samples: Samples) -> Task[None]:
        return done(None)

    def correct(self, draft: Draft, samples: Samples) -> Task[None]:
        return done(None)

    def corrected(self) -> tuple[Sequence[Span], int]:
        return (), 0

    def finish(self, draft: Draft, samples: Samples) -> Task[Reading]:
        return done(
            Reading([draft_spans(self.family.bridge, draft.tokens)], Stats(accepted=len(draft.tokens)))
        )
