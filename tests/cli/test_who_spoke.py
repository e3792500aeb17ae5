"""Speakers, sound tracks, languages and turns, from the flags to the output."""

import json
import pickle

import numpy as np
import pytest

from draftline.frontends.cli.main import parse
from draftline.frontends.cluster.archive import Worker
from draftline.frontends.cluster.model import Model
from draftline.frontends.console.flags import server_options, session_options
from draftline.frontends.console.stream_flags import stream_options
from draftline.frontends.recognition.channels import FanOut
from draftline.frontends.recognition.recordings import Recording
from tests.cli.sample import RATE, assert_says, save, speech
from tests.server.harness import running
from tests.speakers import speaker_weights, with_speakers
from tests.support import manifest, read_audio, shared

pytestmark = pytest.mark.usefixtures("loaded")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--speakers 3", {"diarize": True, "min_speakers": 3, "max_speakers": 3}),
        ("--speakers 2-", {"diarize": True, "min_speakers": 2}),
        ("--speakers -4", {"diarize": True, "max_speakers": 4}),
        ("--voice Ann=a=b.wav", {"diarize": True}),
        ("--language pt-BR,es --translate", {"language": "pt-BR,es", "translate": True}),
        ("--set language=de", {"language": "de"}),
    ],
)
def test_flags_are_the_same_options_here_on_a_server_and_on_ray(flags, options):
    args = parse(["transcribe", "a.wav", *flags.split()])
    assert session_options(args) == server_options(args) == options
    assert Model.from_flags(args).arguments == {"threads": 1, **options}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--speakers two", "bounds such as"),
        ("--speakers 4-2", "is over"),
        ("--voice ann.wav", "NAME=FILE"),
        ("--voice Ann=missing.wav", "missing.wav: No such file"),
        ("--tracks A,B --channels A,B", "not with both"),
        ("--speaker-model x.pt --server 127.0.0.1:1", "the server's to choose"),
    ],
)
def test_mistakes_are_named(draftline, tmp_path, flags, cause):
    result = draftline("transcribe", save(tmp_path / "a.wav", np.zeros(160)), *flags.split())
    assert result.status
    assert cause in result.err


@pytest.mark.parametrize("remote", [False, True])
def test_an_enrolled_voice_has_its_name_and_another_a_number(draftline, recognizer, tmp_path, remote):
    stranger = read_audio(manifest("read-clean")[0]["audio"])[: 3 * RATE]
    talk = save(tmp_path / "talk.wav", np.concatenate([stranger, np.zeros(RATE), speech(3, 4)]))
    flags = ["transcribe", talk, "--voice", f"Ann={save(tmp_path / 'ann.wav', speech(0, 2))}"]
    if remote:
        with running(with_speakers(recognizer)) as server:
            result = draftline(*flags, "--server", server.address)
    else:
        result = draftline(*flags, "--speaker-model", speaker_weights())
    first, second = (line.split(": ") for line in result.out.splitlines())
    assert (first[0], second[0], result.err) == ("Speaker 1", "Ann", "")
    assert_says(second[1], 3)


def test_a_ray_worker_is_given_the_voices_themselves(tmp_path):
    voice, talk = save(tmp_path / "ann.wav", speech(1, 2)), save(tmp_path / "talk.wav", speech(3, 4))
    args = parse(["transcribe", "-", "--voice", f"Ann={voice}", "--speaker-model", str(speaker_weights())])
    sent = pickle.dumps((Model.from_flags(args), None, stream_options(args, live=False)))
    voice.unlink()
    row = Worker(*pickle.loads(sent))({"task": pickle.dumps({7: Recording(talk, "talk")})})
    assert [final.speaker for final, _ in pickle.loads(row["result"])[7].events] == ["Ann"]


def test_an_interruption_keeps_the_finals_that_waited_to_be_labelled_again(draftline, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(FanOut, "end", interrupt)
    path = save(tmp_path / "a.wav", np.concatenate([speech(0, 1), np.zeros(20 * RATE)]))
    result = draftline("transcribe", path, "--diarize", "--speaker-model", speaker_weights())
    assert result.status == 130
    assert_says(result.out.removeprefix("Speaker 1: "), 0)


def test_sound_tracks_are_all_heard_or_picked_or_named(draftline):
    path = shared("failing-inputs/two-tracks.mkv")
    named = draftline("transcribe", path, "--tracks", "Ann,Bob").out.splitlines()
    (ann, first), (bob, second) = (line.split(": ") for line in named)
    assert (ann, bob) == ("Ann", "Bob")
    both = draftline("transcribe", path)
    assert (both.status, "heard sound track(s) 1, 2 of 2" in both.err) == (0, True)
    assert both.out.split()[1:4] == first.split()[1:4]
    assert both.out.split()[-3:] == second.split()[-3:]
    assert draftline("transcribe", path, "--tracks", "2").out.strip() == second


@pytest.mark.parametrize("mode", [(), ("--partials", "--set", "partials=false")])
def test_turn_events_surround_the_finals(draftline, tmp_path, mode):
    path = save(tmp_path / "a.wav", speech(0, 1))
    result = draftline("transcribe", path, "--set", "turns=true", "--format", "jsonl", *mode)
    start, final, end = map(json.loads, result.out.splitlines())
    assert [start["type"], final["type"], end["type"]] == ["speech_start", "final", "turn_end"]
    assert end["text"] == final["text"]
