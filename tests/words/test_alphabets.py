import shutil
import string

import pytest

from draftline import Recognizer
from draftline.streaming.errors import ModelError
from draftline.streaming.models.hub import model_file
from draftline.streaming.models.wav2vec2.alphabets import check_alphabet


@pytest.mark.parametrize(
    ("source", "vocabulary"),
    [("facebook/wav2vec2-base-960h", "vocab.json"), ("nvidia/parakeet-ctc-0.6b", "tokenizer.json")],
)
def test_an_english_drafter_in_a_folder_refuses_german(tmp_path, source, vocabulary):
    for name in ("config.json", vocabulary):
        shutil.copy(model_file(source, name), tmp_path)
    with pytest.raises(ModelError, match="cannot spell the language 'de'"):
        Recognizer.load(drafter=str(tmp_path), language="de")


@pytest.mark.parametrize(
    ("letters", "language"), [(string.ascii_lowercase, "id"), ("enirstahodulcgmbwfkzvüpäößjyxq", "de")]
)
def test_other_latin_alphabets_are_not_taken_for_english(letters, language):
    check_alphabet("drafter", {letter: label for label, letter in enumerate(letters)}, language)
