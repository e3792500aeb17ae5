"""English numbers and addresses, between how they are said and how they are written."""

from draftline.streaming.decoders.numbers.saying import spoken
from draftline.streaming.decoders.numbers.vocabulary import is_number_word
from draftline.streaming.decoders.numbers.writing import write_numbers

__all__ = ["is_number_word", "spoken", "write_numbers"]
