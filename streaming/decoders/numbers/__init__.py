"""English numbers and addresses, between how they are said and how they are written."""

from draftline.streaming.decoders.numbers.mending import number_word_like, unfinished_numbers
from draftline.streaming.decoders.numbers.writing import write_numbers
from draftline.streaming.models.bridges.number_words import is_number_word
from draftline.streaming.models.bridges.saying import spoken

__all__ = ["is_number_word", "number_word_like", "spoken", "unfinished_numbers", "write_numbers"]
