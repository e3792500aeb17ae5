"""Write spoken numbers as numerals. What was heard gives the digits, and the verifier only their form."""

from collections.abc import Sequence

from draftline.streaming.decoders.numbers.addresses import find_addresses
from draftline.streaming.decoders.numbers.groups import find_groups
from draftline.streaming.decoders.numbers.heard import Form, Heard
from draftline.streaming.decoders.numbers.phrases import find_phrases
from draftline.streaming.decoders.numbers.suggestions import Suggestions
from draftline.streaming.decoders.search import Span


def write_numbers(words: Sequence[Span], suggested: Sequence[Span]) -> list[Span]:
    """English `words` in spoken form, with their numbers and addresses as people write them.

    `suggested` is the verifier's own reading, timed in the same frames. It may be empty or wrong. A numeral
    has the times of the words that it stands for, and the confidence of the weakest.
    """
    heard = Heard(words)
    groups = find_groups(heard)
    if not groups and not any(key == "dot" or "." in key for key in heard.keys):
        return list(words)
    addresses = find_addresses(heard, groups)
    taken = {position for address in addresses for position in range(address.start, address.end)}
    numbers = find_phrases(heard, [group for group in groups if group.start not in taken])
    phrases = addresses + [phrase for phrase in numbers if taken.isdisjoint(range(phrase.start, phrase.end))]
    own = {phrase.start: phrase for phrase in phrases}
    suggestions = Suggestions(heard, groups, phrases, suggested)

    forms: dict[int, Form] = {}
    position = 0
    while position < len(heard):
        phrase = suggestions.phrase_at(position) or own.get(position)
        forms.update((form.start, form) for form in (phrase.forms if phrase else ()))
        position = phrase.end if phrase else position + 1
    return _applied(heard, forms)


def _applied(heard: Heard, forms: dict[int, Form]) -> list[Span]:
    written: list[Span] = []
    position = 0
    while position < len(heard):
        form = forms.get(position)
        word = heard.written(form) if form else heard.spans[position]
        if position in heard.hyphenated:
            first = written.pop()
            word = word._replace(text=f"{first.text}-{word.text}", start=first.start)
        written.append(word)
        position = form.end if form else position + 1
    return written
