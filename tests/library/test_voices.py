"""Who is speaking, from made-up prints: a person's own direction, plus noise that falls with length."""

import base64

import msgspec
import numpy as np
import pytest

from draftline import Alternative, Final, OptionError, Stats, Word
from draftline.streaming.languages import ENGLISH
from draftline.streaming.options import MAX_NAME_CHARACTERS, MAX_SPEAKERS
from draftline.streaming.resume import MAX_RESUME_CHARACTERS, ResumeState, decode_state, encode_state
from draftline.streaming.speakers.heard import PIECE
from draftline.streaming.speakers.pieces import cut_pieces
from draftline.streaming.speakers.relabelling import relabel
from draftline.streaming.speakers.splitting import rejoined, split_final
from draftline.streaming.speakers.voices import Voices


class People:
    def __init__(self, seed=0, alike=0.2):
        self.random = np.random.default_rng(seed)
        common = self.direction()
        self.voices = [alike**0.5 * common + (1 - alike) ** 0.5 * self.direction() for _ in range(50)]

    def direction(self):
        return self.random.normal(size=192) / 192**0.5

    def say(self, *who, seconds=1.5, opening=0.5):
        prints = [seconds**0.5 * self.voices[each] + 1.4**0.5 * self.direction() for each in who]
        return np.array([(1, seconds, opening, False, x / np.linalg.norm(x)) for x in prints], PIECE)


def state_of(voices):
    return encode_state(ResumeState(version=1, voices=voices.saved()))


def restored(text, most=MAX_SPEAKERS):
    return Voices(1, most, decode_state(text).voices)


@pytest.mark.parametrize("seed", range(3))
def test_people_are_numbered_as_they_appear_and_known_after_an_hour(seed):
    people, voices = People(seed), Voices(1, MAX_SPEAKERS)
    assert voices.label(people.say(0, 1, 1, 1, 2, 2)) == list("122233")
    for turn in range(200):
        assert voices.label(people.say(*[1 + turn % 2] * 12)) == ["23"[turn % 2]] * 12
    assert voices.label(people.say(0)) == ["1"]
    assert voices.label(people.say(3, 3)) == ["4", "4"]


def test_a_short_word_goes_to_its_speaker_and_makes_no_new_one():
    people, voices = People(), Voices(1, MAX_SPEAKERS)
    voices.label(people.say(0, 0, 0, 1, 1, 1))
    assert [voices.label(people.say(who, seconds=0.3))[0] for who in (0, 1, 1, 0)] == list("1221")
    assert {voices.label(people.say(9, seconds=0.4))[0] for _ in range(20)} <= {"1", "2"}


def test_a_similar_voice_is_found_once_there_is_enough_of_it():
    people, voices = People(alike=0.6), Voices(1, MAX_SPEAKERS)
    labels = [voices.label(people.say(turn % 2, turn % 2))[0] for turn in range(16)]
    assert labels[-8:] == list("12" * 4)


def test_a_bound_holds_for_enrolled_voices_too():
    people, voices = People(), Voices(1, 2)
    for who, name in enumerate(["Ann", "Bob", "Cy"]):
        voices.enrol(name, people.say(who, who, who))
    labels = [voices.label(people.say(who, who))[0] for who in (7, 1, 0, 2, 8, 1)]
    assert (labels[:2], labels[-1], set(labels)) == (["1", "Bob"], "Bob", {"1", "Bob"})


def test_a_numbered_voice_can_be_named_and_its_number_is_not_reused():
    people, voices = People(), Voices(1, MAX_SPEAKERS)
    voices.label(people.say(0, 0, 1, 1))
    voices.enrol("Bob", people.say(1, 1, 1))
    assert restored(state_of(voices)).label(people.say(1, 1, 2, 2, 0, 0)) == ["Bob", "Bob", *"3311"]


def test_the_state_is_bounded_however_many_speak():
    people, voices = People(), Voices(1, MAX_SPEAKERS)
    for who in range(MAX_SPEAKERS):
        voices.enrol(chr(0x1F600 + who) * MAX_NAME_CHARACTERS, people.say(who, who))
    with pytest.raises(OptionError, match="at most 32"):
        voices.enrol("One more", people.say(40))
    for who in reversed(range(50)):
        voices.label(people.say(who, who))
    assert len(state_of(voices)) <= MAX_RESUME_CHARACTERS
    assert restored(state_of(voices)).saved() == voices.saved()


@pytest.mark.parametrize("seed", range(6))
def test_resuming_after_every_segment_changes_nothing(seed):
    people, most = People(seed, alike=0.5), 1 + seed
    unbroken = Voices(1, most)
    if seed % 2:
        unbroken.enrol("Ann", people.say(0, 0))
    state, used = state_of(unbroken), set()
    for _ in range(40):
        who = people.random.integers(8, size=people.random.integers(1, 6))
        heard = people.say(*who, seconds=people.random.uniform(0.05, 2), opening=people.random.random())
        resumed, labels = restored(state, most), unbroken.label(heard)
        assert resumed.label(heard) == labels
        state = state_of(resumed)
        assert state == state_of(unbroken)
        used.update(labels)
    assert len(used) <= most


@pytest.mark.parametrize(
    "changes",
    [
        {"print": b"\xff" * 384},
        {"print": bytes(384)},
        {"print": b"short"},
        {"seconds": float("nan")},
        {"seconds": 0.0},
        {"name": "2", "number": 2},
        {"name": "3"},
        {"name": "Ann\nBob"},
        {"number": MAX_SPEAKERS},
    ],
    ids=lambda changes: str(changes)[:24],
)
def test_a_state_that_no_session_gave_is_refused(changes):
    voices = Voices(1, MAX_SPEAKERS)
    voices.label(People().say(0, 0, 1, 1))
    first, second = voices.saved()
    changed = ResumeState(version=1, voices=(msgspec.structs.replace(first, **changes), second))
    with pytest.raises(OptionError, match="resume_state is damaged"):
        restored(encode_state(changed))


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "not base64!",
        "AAAA",
        "A" * 40_000,
        None,
        base64.b64encode(msgspec.msgpack.encode({"version": 2})).decode(),
    ],
    ids=lambda text: str(text)[:12],
)
def test_other_text_is_refused_without_being_quoted(text):
    with pytest.raises(OptionError, match="resume_state") as refusal:
        decode_state(text)
    assert str(text) not in str(refusal.value)


@pytest.mark.parametrize(("found", "fewest", "most", "expected"), [(1, 1, 9, 3), (1, 1, 2, 2), (9, 4, 4, 4)])
def test_relabelling_finds_the_people_within_its_bounds(found, fewest, most, expected):
    people, voices = People(), Voices(1, found)
    heard = people.say(*[0, 0, 1, 1, 2, 2] * 6)
    voices.label(heard)
    labels = relabel(heard, voices.present, fewest, most)
    assert len(set(labels)) == expected
    assert expected != 3 or labels == list("112233" * 6)


def test_relabelling_joins_one_person_who_had_two_labels():
    people, first, second = People(), Voices(1, 1), Voices(1, 1)
    heard = people.say(*[0] * 20)
    first.label(heard[:10])
    second.enrol("Ann", heard[10:])
    assert set(relabel(heard, first.present + second.named, 1, 9)) == {"Ann"}


@pytest.mark.parametrize("seed", range(5))
def test_pieces_cover_the_words_and_part_at_sentence_ends(seed):
    random = np.random.default_rng(seed)
    edges = np.cumsum(random.choice([0, 0.05, 0.2, 0.4, 2.5], 120, p=[0.3, 0.2, 0.3, 0.18, 0.02]))
    words = [
        Word(random.choice(["so", "well,", "done."], p=[0.8, 0.1, 0.1]), *e, 1) for e in edges.reshape(-1, 2)
    ]
    pieces = cut_pieces(words, ENGLISH)
    ends = np.cumsum([piece.words for piece in pieces])
    assert ends[-1] == len(words)
    assert {at + 1 for at, word in enumerate(words) if word.word == "done."} <= set(ends)
    assert all(piece.end - piece.start <= 2 or piece.words == 1 for piece in pieces)


def test_a_final_is_parted_with_its_alternatives():
    def spoken(text):
        return tuple(Word(word, at, at + 0.5, 1) for at, word in enumerate(text.split()))

    whole = Final(4, spoken("a b c"), 0, 2.5, "pause", 300, Stats(3), (Alternative(spoken("a b see")),))
    first, second = split_final(whole, People().say(0, 0, 1), ["1", "1", "Ann"], 100)
    assert (first.index, first.text, first.reason, first.resume_sample) == (4, "a b", "speaker", 175)
    assert (second.index, second.start, second.reason, second.resume_sample) == (5, 2, "pause", 300)
    assert (first.alternatives, second.alternatives[0].words) == ((), (Word("see", 2, 2.5, 1, "Ann"),))
    assert first.stats + second.stats == whole.stats
    (joined,) = rejoined([first, second])
    (again,) = split_final(joined, np.frombuffer(joined.voice_prints, PIECE), ["1"] * 3, 100)
    assert (again.text, again.start, again.reason, again.alternatives[0].text) == (
        "a b c",
        0,
        "pause",
        "a b see",
    )
