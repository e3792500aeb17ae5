"""The fan-out and the merge, with no model."""

import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest

from draftline import Options, Partial
from draftline.frontends.recognition.channels import MIX, FanOut
from draftline.frontends.recognition.ordering import TimeOrder
from tests.cli.sample import RATE, final


class Listener:
    """Stands in for a session, and keeps what it is given."""

    finished = False

    def __init__(self, _sample_rate, start_sample=0, **options):
        self.options = Options().updated(options)
        self.heard = np.zeros(0, np.float32)
        self.signals = []

    def push(self, samples):
        self.heard = np.concatenate([self.heard, samples])

    def push_flush(self, reason):
        self.signals.append((reason, len(self.heard)))

    def push_end(self):
        self.push_flush("end")


def fan_out(columns, rate=RATE, **options):
    return FanOut(SimpleNamespace(session=Listener), rate, columns, options)


def noise(samples, channels):
    return np.random.default_rng(0).normal(0, 0.1, (samples, channels)).astype(np.float32)


def test_each_channel_resumes_from_its_own_sample():
    audio = noise(9000, 3)
    channels = fan_out({0: {"start_sample": 4321}, 2: {"start_sample": 1000}})
    assert channels.samples == 1000
    for block in np.array_split(audio[1000:], 7):
        channels.push(block)
    channels.end()
    assert channels.samples == 9000
    np.testing.assert_array_equal(channels.sessions[0].heard, audio[4321:, 0])
    np.testing.assert_array_equal(channels.sessions[2].heard, audio[1000:, 2])


def test_a_flush_reaches_one_channel_after_all_of_its_audio():
    channels = fan_out({0: {}, 1: {}})
    channels.push(noise(1234, 2))
    channels.flush(1, "stall")
    channels.push(noise(100, 2))
    channels.end()
    assert channels.sessions[0].signals == [("end", 1334)]
    assert channels.sessions[1].signals == [("stall", 1234), ("end", 1334)]


def test_the_mix_takes_any_number_of_channels():
    audio = noise(4000, 2)
    for block, expected in [(audio, audio.mean(1)), (audio[:, 0], audio[:, 0])]:
        channels = fan_out({MIX: {}})
        channels.push(block)
        np.testing.assert_allclose(channels.sessions[MIX].heard, expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_finals_come_out_in_time_order_however_they_arrive(seed):
    rng = random.Random(seed)
    waiting = {
        column: [
            final("Hello.", start) for start in itertools.accumulate(rng.uniform(0.5, 9) for _ in range(8))
        ]
        for column in range(3)
    }
    # A name is only a label: two channels may share one.
    order, released = TimeOrder({0: "A", 1: "B", 2: "A"}), []
    while waiting:
        column = rng.choice(list(waiting))
        order.add(waiting[column].pop(0), column)
        if not waiting[column]:
            order.clear(column)
            del waiting[column]
        released += order.release()
    assert sorted(speaker for _, speaker in released) == ["A"] * 16 + ["B"] * 8
    assert all(a.event.start <= b.event.start for a, b in itertools.pairwise(released))


def test_a_silent_channel_holds_back_no_partial_and_nothing_that_is_past():
    order = TimeOrder({0: "A", 1: "B"})
    stale, fresh = Partial(0, (), 0, 5.2), Partial(1, (), 0, 7.0)
    for event in (stale, final("Hello.", 5), fresh):
        order.add(event, 0)
    assert order.release() == [(fresh, "A")]
    order.clear(1, 6)
    assert order.release() == [(final("Hello.", 5), "A")]
