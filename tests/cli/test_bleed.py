"""A voice is written on its own channel, and not on those that overhear it."""

import numpy as np
import pytest
import soxr

from draftline.frontends.audio.bleed import BleedGate
from tests.cli.sample import RATE, speech
from tests.server.harness import running
from tests.support import shared

FIRST, SECOND = speech(1, 2), speech(2, 4)


def room(second_at_s, bleed_db, second_db=0):
    """What two microphones hear, and each one's own speaker alone."""
    rng = np.random.default_rng(0)
    own = np.zeros((14 * RATE, 2))
    own[: len(FIRST), 0] = FIRST
    own[round(second_at_s * RATE) :][: len(SECOND), 1] = SECOND * 10 ** (second_db / 20)
    echoes = np.pad(rng.normal(size=6000) * np.logspace(0, -3, 6000), (100, 0))
    response = np.fft.rfft(echoes / np.linalg.norm(echoes), len(own))[:, None] * 10 ** (bleed_db / 20)
    overheard = np.fft.irfft(np.fft.rfft(own[:, ::-1], axis=0) * response, axis=0)
    return (own + overheard + rng.normal(0, 3e-5, own.shape)).astype(np.float32), own


def gated(audio, rate=RATE):
    gate = BleedGate(rate, audio.shape[1])
    return np.concatenate([gate(audio), gate.drain()])


def share_kept(audio, own):
    return np.sum(own**2 * (gated(audio) == audio), 0) / np.sum(own**2, 0)


@pytest.mark.parametrize(("bleed_db", "rate"), [(-30, 16_000), (-15, 8000), (-40, 44_100)])
def test_an_overheard_voice_is_silenced(bleed_db, rate):
    audio, own = room(5.5, bleed_db)
    assert share_kept(audio, own).min() > 0.999
    audio = soxr.resample(audio, RATE, rate)
    for alone in (np.s_[: 5 * rate, 1], np.s_[6 * rate :, 0]):
        assert gated(audio, rate)[alone].var() < 0.05 * audio[alone].var()


@pytest.mark.parametrize(("bleed_db", "second_db"), [(-30, 0), (-30, -15), (-np.inf, -30)])
def test_two_who_talk_at_once_are_both_kept_however_quiet_one_is(bleed_db, second_db):
    assert share_kept(*room(0.3, bleed_db, second_db)).min() > 0.99


def test_a_voice_that_is_as_loud_on_two_channels_stays_on_both():
    audio = np.stack([FIRST, 0.8 * FIRST], 1)
    np.testing.assert_array_equal(gated(audio), audio)


def test_blocks_drains_and_the_first_sample_change_no_sample_of_own_speech():
    audio, _ = room(5.5, -30)
    whole, first = gated(audio), 12_345
    cuts = np.sort(np.random.default_rng(0).integers(0, len(audio), 400))
    gate = BleedGate(RATE, 2)
    np.testing.assert_array_equal(np.concatenate([*map(gate, np.split(audio, cuts)), gate.drain()]), whole)

    gate = BleedGate(RATE, 2, first)
    pieces = [piece for block in np.array_split(audio[first:], 77) for piece in (gate(block), gate.drain())]
    resumed = np.concatenate(pieces)
    assert len(resumed) == len(audio) - first
    np.testing.assert_array_equal(resumed[: 3 * RATE, 0], audio[first:][: 3 * RATE, 0])


@pytest.mark.usefixtures("loaded")
def test_each_sentence_is_written_once_in_a_file_live_and_on_a_server(draftline, recognizer):
    def speakers(*flags):
        result = draftline("transcribe", shared("failing-inputs/bleed.flac"), "--channels", "A,B", *flags)
        return [(line[0], len(line.split()) - 1) for line in result.out.splitlines()]

    (first, first_words), (second, second_words) = once = speakers()
    assert (first, second) == ("A", "B")
    assert min(first_words, second_words) > 5
    with running(recognizer) as server:
        assert speakers("--partials", "--server", server.address) == once
    assert sum(words for _, words in speakers("--set", "keep_bleed=true")) > 1.5 * (
        first_words + second_words
    )
