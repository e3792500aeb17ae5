import asyncio
from contextlib import ExitStack

import pytest

from draftline import (
    Final,
    OptionError,
    Partial,
    Recognizer,
    RemoteStream,
    Session,
    SpeechStart,
    TurnEnd,
    Word,
)
from draftline.frontends.client.delivery import Delivery
from draftline.frontends.transcripts.speakers import Spoken
from tests.server.clients import run
from tests.server.harness import finish, pcm, receive_all, running, send, silence, spaced


def lasting(events):
    return [event for event in events if not isinstance(event, Partial)]


def test_turn_events_are_the_librarys(small_server, small, mandarin):
    audio = spaced(mandarin[:2], gap_s=3)

    async def talk():
        async with RemoteStream(small_server.address, speakers=["Ann"], turns=True) as stream:
            await stream.send(audio)
            await stream.end()
            return [spoken async for spoken in stream]

    events, names = zip(*run(talk()), strict=True)
    session = small.session(turns=True)
    assert lasting(events) == lasting(session.feed(audio) + session.finish())
    assert [type(event) for event in lasting(events)] == [SpeechStart, Final, TurnEnd] * 2
    assert set(names) == {"Ann"}


def test_their_messages(small_server, mandarin):
    with small_server.stream(options={"turns": True, "partials": False}) as socket:
        socket.send(pcm(mandarin[0]))
        start, final, end, _ = (message for message in finish(socket) if message["type"] != "progress")
    assert (start["type"], sorted(start)) == ("speech_start", ["audio_end", "start", "type"])
    assert end == {"type": "turn_end", "text": final["text"], "audio_end": end["audio_end"]}


def test_a_bad_expectation_is_not_fatal(small_server):
    async def talk():
        async with RemoteStream(small_server.address) as stream:
            with pytest.raises(OptionError, match="needs the option turns"):
                await stream.expect("digits")
        async with RemoteStream(small_server.address, turns=True) as stream:
            with pytest.raises(OptionError, match="count must be"):
                await stream.expect("digits", count=0)
            await stream.expect("digits", count=4)

    run(talk())


@pytest.mark.parametrize("answered", [False, True])
def test_an_expectation_outlasts_a_restart_until_it_is_met(small, mandarin, monkeypatch, answered):
    expect, calls = Session.expect, []
    monkeypatch.setattr(Session, "expect", lambda *a, **k: calls.append((a[1], k)) or expect(*a, **k))
    audio = spaced([mandarin[0], silence(2)]) if answered else mandarin[0][:24_000]

    async def talk(servers):
        first = await asyncio.to_thread(servers.enter_context, running(small, stall_s=600))
        async with RemoteStream(first.address, turns=True) as stream:
            await stream.expect("digits", count=4)
            await stream.send(audio)
            events = []
            while not (events and isinstance(events[-1], TurnEnd if answered else SpeechStart)):
                events.append((await anext(stream)).event)
            await asyncio.to_thread(servers.close)
            await stream.end()
            await asyncio.to_thread(servers.enter_context, running(small, stall_s=600, port=first.port))
            return lasting(events + [event async for event, _ in stream])

    with ExitStack() as servers:
        events = run(talk(servers))
    assert calls == [("digits", {"count": 4})] * (1 if answered else 2)
    cut_short = [] if answered else [SpeechStart, TurnEnd]
    assert [type(event) for event in events] == [*cut_short, SpeechStart, Final, TurnEnd]
    assert [event.text for event in events if isinstance(event, TurnEnd) and event.text] == [events[-2].text]


@pytest.mark.parametrize(("resumed", "text"), [(True, "I would"), (False, "I would li")])
def test_a_lost_connection_ends_the_turn_with_the_finals_that_were_handed_over(resumed, text):
    def final(index, word, reason):
        return Final(index, (Word(word, index, index + 1, 1),), index, index + 1, reason, 0)

    delivery = Delivery()
    finals = [final(0, "I", "pause"), final(1, "would", "length"), final(2, "li", "end")]
    for event in (SpeechStart(0.2, 0), *finals):
        delivery.add(Spoken(event))
    delivery.resume() if resumed else delivery.close()
    _, *handed, end = (event for event, _ in delivery.unread)
    assert (handed, end) == (finals[: 3 - resumed], TurnEnd(3 - resumed, text))


def test_wenets_clients_are_served_by_a_server_whose_default_is_turns(small, mandarin):
    with running(Recognizer(small.family, turns=True)) as server, server.connect("/") as socket:
        send(socket, signal="start")
        socket.send(pcm(mandarin[0]))
        send(socket, signal="end")
        assert [message["type"] for message in receive_all(socket)][-2:] == ["final_result", "speech_end"]
