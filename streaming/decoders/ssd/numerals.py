"""Check the verifier's numerals against the sound. In the search they match any."""

from draftline.streaming.decoders.alignment import Place
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.lattice import new_aligner
from draftline.streaming.decoders.numbers import spoken
from draftline.streaming.decoders.search import Span, spans
from draftline.streaming.decoders.ssd.stretches import NUMERAL, Stretch, closing_marks, letters
from draftline.streaming.models.family import WILDCARD, Bridge
from draftline.streaming.options import Options

_WIDTH = 8


def as_heard(stretch: Stretch, draft: Draft, bridge: Bridge, options: Options, doubts: int) -> list[Span]:
    """The written words as they were said, or none if no way of saying them fits the draft's frames."""
    first, end = min(side[0].start for side in stretch), max(side[-1].end for side in stretch)
    aligner = new_aligner(draft.between(first, end), bridge, options.alignment)
    floor = -options.ssd.numeral_doubt_nats * doubts
    beam: list[tuple[list[int], Place]] = [([], aligner.start)]
    for word in stretch.written:
        ways = [way + closing_marks(word.text) for way in spoken(word.text)]
        grown = []
        for tokens in map(bridge.phrase_tokens, ways if NUMERAL.search(word.text) else [word.text]):
            labels = [label for token in tokens for label in bridge.labels(token)]
            if WILDCARD not in labels:
                grown += [(before + tokens, aligner.extend(place, labels)) for before, place in beam]
        beam = sorted(
            (each for each in grown if each[1].regret > floor), key=lambda each: -each[1].final_regret
        )
        del beam[_WIDTH:]
    if not beam or beam[0][1].final_regret <= floor:
        return []
    tokens, place = beam[0]
    words = spans(bridge.token_pieces(tokens), aligner.time(tokens, place))
    return [word._replace(start=first + word.start, end=first + word.end) for word in words]


def says_the_draft(stretch: Stretch) -> bool:
    """The drafted words are one of the ways to say the written ones."""
    drafted, ends = "".join(letters(word.text) for word in stretch.drafted), {0}
    for word in stretch.written:
        ways = set(map(letters, spoken(word.text) if NUMERAL.search(word.text) else [word.text]))
        ends = {end + len(way) for end in ends for way in ways if drafted.startswith(way, end)}
    return len(drafted) in ends
