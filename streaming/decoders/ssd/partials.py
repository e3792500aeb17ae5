"""Corrections of an open segment, each of which listens only to its last few seconds."""

from collections.abc import Sequence
from typing import NamedTuple

from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.decoders.search import Span, spans
from draftline.streaming.decoders.ssd.listening import holding_of, listen, passes_gate, timed_tokens
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task
from draftline.streaming.text import group_pieces


class _Window(NamedTuple):
    """The part of an open segment that corrections still listen to."""

    start: int = 0
    before: Sequence[Span] = ()
    stable: Sequence[DraftToken] = ()
    """The verifier's tokens that the next correction starts from."""
    log_probs: Sequence[float] = ()


class Corrections:
    def __init__(self, family: Family, options: Options, language: Language) -> None:
        self.words: Sequence[Span] = ()
        self._family, self._options, self._language = family, options, language
        self._window = _Window()
        self._checked_frames = 0

    def adopt(self, words: Sequence[Span], frames: int) -> None:
        """Show a reading of the whole segment so far."""
        self.words, self._checked_frames = words, frames

    def update(self, draft: Draft, samples: Samples) -> Task[None]:
        family, options, tuning = self._family, self._options, self._options.partial
        shares_encoder, interval_s = family.abilities.shares_encoder, options.correction_interval_ms / 1000
        if len(draft) - self._checked_frames < interval_s / draft.frame_s or not draft.tokens:
            return
        if shares_encoder and draft.states is None:
            return
        unchecked, self._checked_frames = self._checked_frames, len(draft)
        if passes_gate(draft.entropy[unchecked:], options):
            return
        if not shares_encoder and len(draft) - self._window.start > tuning.window_s / draft.frame_s:
            self._slide(len(draft) - tuning.window_s / 2 / draft.frame_s)
        start, options = self._window.start, options.updated({"beam": 1, "nbest": 1, "redraft": True})
        window, heard = draft.between(start), samples[start * family.clock.frame_samples :]
        holding = holding_of(window, family, options, self._language)
        search = yield from listen(window, heard, family, options, self._language, holding)
        (best,) = yield from search.run([t.label for t in self._window.stable], self._window.log_probs)
        timed = [
            t._replace(start=start + t.start, end=start + t.end) for t in timed_tokens(best, search.aligner)
        ]
        shown, stable = (
            self._whole_words(timed, len(draft) - seconds / draft.frame_s)
            for seconds in (tuning.edge_s, tuning.stable_s)
        )
        words = [*self._window.before, *self._spans(timed[:shown])]
        holding = holding_of(draft, family, options, self._language) if start else holding
        self.words = holding.mend(words, words[-1].end) if holding and words else words
        self._window = self._window._replace(stable=timed[:stable], log_probs=best.log_probs[:stable])

    def _slide(self, frame: float) -> None:
        """Leave out of later corrections the stable words that end by `frame`, bar the last."""
        _, before, stable, log_probs = self._window
        if stable and (count := self._whole_words(stable, min(frame, stable[-1].end - 1))):
            start = (stable[count - 1].end + stable[count].start) // 2
            self._window = _Window(
                start, [*before, *self._spans(stable[:count])], stable[count:], log_probs[count:]
            )

    def _spans(self, timed: Sequence[DraftToken]) -> list[Span]:
        return spans(self._family.bridge.token_pieces([token.label for token in timed]), timed)

    def _whole_words(self, timed: Sequence[DraftToken], frame: float) -> int:
        """How many of the tokens make up the words that end by `frame`."""
        words = group_pieces(self._family.bridge.token_pieces([token.label for token in timed]))
        return max((where.stop for _, where in words if timed[where.stop - 1].end <= frame), default=0)
