import asyncio
import io
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from draftline import ServerError
from draftline.frontends.server.disk import Disk
from draftline.frontends.server.inbox import PAGE_BYTES, Inbox
from draftline.frontends.server.outbox import Outbox
from draftline.frontends.server.pcm import Pcm


@pytest.mark.parametrize(("encoding", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_every_g711_byte_decodes_as_in_libsndfile(encoding, subtype):
    data = bytes(range(256))
    expected, _ = soundfile.read(io.BytesIO(data), format="RAW", subtype=subtype, samplerate=8000, channels=1)
    (block,) = Pcm(encoding, 8000).decode(data)
    assert np.array_equal(block[:, 0], expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(["s16le", "f32le", "alaw"]), st.integers(1, 3), st.lists(st.integers(0, 1200)))
def test_where_messages_are_cut_changes_nothing(encoding, channels, cuts):
    data = np.linspace(-1, 1, 300, dtype="<f4").tobytes()
    edges = [0, *sorted(cuts), len(data)]
    pcm = Pcm(encoding, 8000, channels)
    pieces = [block for a, b in pairwise(edges) for block in pcm.decode(data[a:b])]
    assert np.array_equal(np.concatenate(pieces), next(Pcm(encoding, 8000, channels).decode(data)))


@pytest.mark.parametrize(
    ("kind", "rate", "cause"), [("WAV", 44100, "44100 Hz"), ("OGG", 16000, "Ogg"), ("FLAC", 16000, "FLAC")]
)
def test_a_file_is_not_taken_for_raw_audio_unless_it_sounds_the_same(kind, rate, cause):
    def file(kind, rate):
        soundfile.write(data := io.BytesIO(), np.zeros(100), rate, format=kind)
        return data.getvalue()

    with pytest.raises(ServerError, match=cause):
        next(Pcm("s16le", 16000).decode(file(kind, rate)))
    assert len(next(Pcm("s16le", 16000).decode(file("WAV", 16000)))) == 122


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e30])
def test_one_wild_float_is_silenced_but_integers_sent_as_floats_are_refused(wild):
    (block,) = Pcm("f32le", 8000).decode(np.array([0.5, wild, 0.25], "<f4").tobytes())
    assert block[:, 0].tolist() == [0.5, 0, 0.25]
    with pytest.raises(ServerError, match="really 32-bit float"):
        next(Pcm("f32le", 8000).decode((1000 * np.sin(np.arange(320))).astype("<i2").tobytes()))


def test_a_slow_reader_loses_only_superseded_messages():
    async def read_late():
        outbox = Outbox()
        for name, key in [
            ("a1", "a"),
            ("b1", "b"),
            ("a2", "a"),
            ("final", None),
            ("a3", "a"),
            ("done", None),
        ]:
            outbox.put({"name": name}, key)
        outbox.close()
        return [(await outbox.get())["name"] for _ in range(4)], await outbox.get()

    assert asyncio.run(read_late()) == (["b1", "final", "a3", "done"], None)


@pytest.mark.parametrize(("limit", "room"), [(1, 100), (100, 100), (100, 3), (100, 0)])
def test_an_inbox_keeps_its_order_and_little_memory(limit, room):
    disk = Disk(room * PAGE_BYTES)

    def message(number):
        return str(number) if number % 3 else bytes([number]) * (PAGE_BYTES // 4)

    async def fill(inbox, numbers):
        for number in numbers:
            await inbox.wait_for_room()
            await inbox.put(message(number))

    async def talk():
        inbox, count = Inbox(limit * PAGE_BYTES, disk), 0
        while count < 150 and not inbox.full:
            await inbox.put(message(count))
            count += 1
        assert inbox.full == (min(limit, room) < 100)
        assert disk.used_bytes <= disk.capacity_bytes
        assert tracemalloc.get_traced_memory()[0] < 4 * PAGE_BYTES
        filling = asyncio.create_task(fill(inbox, range(count, 200)))
        for number in range(200):
            assert await inbox.get() == message(number)
        await filling
        assert disk.used_bytes == 0

    tracemalloc.start()
    try:
        asyncio.run(talk())
    finally:
        tracemalloc.stop()
