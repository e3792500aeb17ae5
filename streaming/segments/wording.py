"""From the words that a search found to those that are shown."""

from collections.abc import Sequence

from draftline.streaming.decoders.numbers import spoken, write_numbers
from draftline.streaming.decoders.search import Span, in_place_of
from draftline.streaming.decoders.ssd.stretches import NUMERAL, closing_marks
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Family
from draftline.streaming.options import Options


def before_cut(words: Sequence[Span], timed: Sequence[Span], frame: float) -> Sequence[Span]:
    """With no word heard after the cut, a last full stop marks only the end of the audio, and goes."""
    kept = list(words[: sum(word.start + word.end < 2 * frame for word in timed)])
    if kept and len(kept) == len(words):
        kept[-1] = kept[-1]._replace(text=kept[-1].text.rstrip(".。") or kept[-1].text)
    return kept


def with_numbers(
    words: Sequence[Span], suggested: Sequence[Span], family: Family, options: Options, language: Language
) -> Sequence[Span]:
    """English numbers as `numerals` asks. `suggested` has the verifier's way of writing them."""
    if language.code != "en":
        return words
    if not options.numerals:
        return [part for word in words for part in _spelled_out(word)]
    if family.abilities.drafts_numbers and options.decoder in ("ssd", "sasd"):
        return write_numbers(words, suggested)
    return words


def _spelled_out(word: Span) -> list[Span]:
    """A numeral as it was most likely said. Its words share its frames."""
    ways = spoken(word.text) if NUMERAL.search(word.text) else []
    texts = (ways[0] + closing_marks(word.text)).split() if ways else [word.text]
    return in_place_of([word], texts)
