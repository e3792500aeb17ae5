import asyncio
import random
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from draftline import AudioError, Final, OptionError
from draftline.frontends.client import stream as client
from draftline.frontends.client.stream import RemoteStream, stream_url
from draftline.frontends.wire.terms import ServerError
from tests.server.clients import collect, cutting_proxy, run, words
from tests.server.harness import alone, running, silence, spaced


@pytest.mark.parametrize("seed", range(3))
def test_resets_at_any_point_lose_and_repeat_nothing(small_server, small, mandarin, seed):
    left, right = spaced(mandarin[:4]), np.concatenate([silence(1), spaced(mandarin[2:])])
    audio = np.stack([left[: min(len(left), len(right))], right[: min(len(left), len(right))]], 1)
    rng = random.Random(seed)
    budgets = iter([rng.randrange(300_000, 700_000) for _ in range(3)])

    async def talk():
        async with await cutting_proxy(small_server.port, budgets) as proxy:
            address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            async with RemoteStream(address, speakers=["left", "right"]) as stream:
                await stream.send(audio)
                await stream.end()
                return await collect(stream), stream.reconnects

    found, reconnects = run(talk())
    assert reconnects >= 2
    for column, name in enumerate(["left", "right"]):
        assert words(final for final, who in found if who == name) == words(alone(small, audio[:, column]))
    small_server.wait_until_empty()


def test_a_restart_in_mid_word_loses_and_repeats_nothing(small, mandarin):
    audio = spaced(mandarin[:2])
    cut = len(audio) - len(mandarin[1]) // 3

    async def talk(servers):
        first = await asyncio.to_thread(servers.enter_context, running(small, stall_s=600))
        async with RemoteStream(first.address) as stream:
            await stream.send(audio[:cut])
            found = []
            async for event, _ in stream:
                found += [event] if isinstance(event, Final) else []
                if found and event.text and event.index == len(found):
                    break
            await asyncio.to_thread(servers.close)
            await stream.send(audio[cut:])
            await stream.end()
            await asyncio.to_thread(servers.enter_context, running(small, stall_s=600, port=first.port))
            return found + [spoken.event for spoken in await collect(stream)], stream.reconnects

    with ExitStack() as servers:
        found, reconnects = run(talk(servers))
    assert reconnects == 1
    assert words(found) == words(alone(small, audio))


def test_a_server_that_stays_away_leaves_its_last_final_and_an_error(small, mandarin):
    async def talk(servers, address):
        async with RemoteStream(address, reconnect_s=0.3) as stream:
            await stream.send(mandarin[0])
            await anext(stream)
            await asyncio.to_thread(servers.close)
            with pytest.raises(ServerError, match="cannot reach"):
                async for event, _ in stream:
                    last = event
            return last

    with ExitStack() as servers:
        last = run(talk(servers, servers.enter_context(running(small, stall_s=600)).address))
    assert isinstance(last, Final)


@pytest.mark.parametrize("chunk_frames", [16, -1])
def test_the_client_keeps_bounded_audio_through_long_silence(
    small_server, mandarin, monkeypatch, chunk_frames
):
    monkeypatch.setattr(client, "MAX_UNSETTLED_S", 20)

    async def talk():
        async with RemoteStream(small_server.address, chunk_frames=chunk_frames) as stream:
            await stream.send(silence(60))
            settled_s = stream.settled_s()
            await stream.send(mandarin[0])
            await stream.flush()
            await stream.end()
            return settled_s, await collect(stream)

    settled_s, found = run(talk())
    assert settled_s > 35
    assert 60 <= found[0].event.start < 61
    assert found[-1].event.reason == "flush"


def test_refusals_are_typed(small_server):
    async def talk():
        with pytest.raises(ServerError, match="beam may be at most") as refusal:
            await RemoteStream(small_server.address, beam=32).__aenter__()
        assert refusal.value.code == "bad_option"
        async with RemoteStream(small_server.address) as stream:
            with pytest.raises(OptionError, match="100 characters"):
                await stream.set_hotwords(["x" * 101])
            with pytest.raises(TypeError, match="cannot be sent"):
                await stream.set_hotwords([Path("names.txt")])
            await stream.set_hotwords([])
            with pytest.raises(AudioError, match="frombuffer"):
                await stream.send(bytes(100))
            await stream.send(np.full(100, np.nan, np.float32))
            with pytest.raises(ServerError, match="NaN"):
                await collect(stream)

    run(talk())


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("localhost:10086", "ws://localhost:10086/v1/stream"),
        ("https://localhost/asr/", "wss://localhost/asr/v1/stream"),
        ("ws://[::1]:9/v1/stream", "ws://[::1]:9/v1/stream"),
    ],
)
def test_addresses(address, url):
    assert stream_url(address) == url


def test_the_client_and_the_serve_command_import_no_torch():
    code = """
import sys, draftline.frontends.cli.serve
from draftline import Final, RemoteStream, ServerError, read_audio
sys.exit('torch' in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_late_start_puts_times_on_the_meetings_clock(small_server, small, mandarin):
    audio = spaced(mandarin[:2])

    async def talk():
        async with RemoteStream(small_server.address, start_sample=600 * 16000) as stream:
            await stream.send(audio)
            await stream.end()
            return [spoken.event for spoken in await collect(stream)]

    assert words(run(talk())) == words(alone(small, audio, start_sample=600 * 16000))


def test_a_late_reader_gets_each_speakers_finals_and_latest_partials(small_server, mandarin):
    async def talk():
        async with RemoteStream(small_server.address, speakers=["a", "b"]) as stream:
            await stream.send(np.stack([spaced(mandarin[:3], gap_s=0)] * 2, 1))
            await stream.flush()
            await stream.end()
            return [spoken async for spoken in stream]

    found = run(talk())
    for name in "ab":
        kinds = "".join(type(event).__name__[0] for event, who in found if who == name)
        assert "PF" in kinds and "PP" not in kinds


def test_a_proxy_in_the_environment_gets_nothing_meant_for_this_machine(small_server, monkeypatch):
    async def talk():
        async with RemoteStream(small_server.address) as stream:
            return stream.model

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ws_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert run(talk())


def test_the_manuals_example(server, capsys, monkeypatch):
    root = Path(__file__).parents[2]
    page = (root / "docs/server.md").read_text("utf-8")
    example = re.search("# The Python client\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
    assert set(re.findall(r"://([^/\"]*)", example)) <= {"127.0.0.1:10086"}
    monkeypatch.chdir(root)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(example.replace("127.0.0.1:10086", server.address), {})
    assert "meeting to Thursday" in capsys.readouterr().out
