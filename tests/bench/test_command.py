"""The command itself: a small real model and our server, and scripted servers that misbehave."""

import json
import os
import re
import shutil
import socket
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from draftline import Recognizer
from draftline.frontends.bench.clips import BUNDLED, find_clips
from draftline.frontends.cli.main import main
from tests.server.harness import running
from tests.support import shared

TOKEN = "a-test-token"
WORDS = [
    [0.28, 0.42, "It"],
    [0.42, 0.6, "was"],
    [0.6, 0.69, "a"],
    [0.69, 1.08, "quiet"],
    [1.08, 1.45, "morning"],
]
PHRASE = "价值具有特色服务方向"
SHORT = ["--seconds", 5.5, "--pause-s", 1]
"""Room for the phrase twice: once before a pause, and once before a flush."""


@pytest.fixture
def manifest(tmp_path):
    def write(**more):
        row = {"audio": str(BUNDLED.audio), "end": 1.46, "text": "It was a quiet morning", **more}
        (tmp_path / "manifest.jsonl").write_text(json.dumps(row))
        return tmp_path

    return write


@pytest.fixture
def bench(capsys):
    def run(*arguments):
        status = main(["bench", "--json", *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, out and json.loads(out), err

    return run


@pytest.fixture
def mandarin(manifest):
    """A recording that the small model can transcribe."""
    return partial(manifest, audio=str(shared("wenet-fixture/test/audio/002.flac")), end=None, text=PHRASE)


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer.load(shared("wenet-fixture/trained"), threads=1, precision="float32")


@pytest.fixture(scope="module")
def server(recognizer):
    with running(recognizer, token=TOKEN) as server:
        yield server


@contextmanager
def scripted(handler, **settings):
    def quietly(connection):
        with suppress(ConnectionClosed):
            handler(connection)

    with serve(quietly, "127.0.0.1", 0, **settings) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield "--server", f"127.0.0.1:{server.socket.getsockname()[1]}", "--protocol", "deepgram"


def answer(connection, words=WORDS, **more):
    timed = [{"word": word, "start": start, "end": end} for start, end, word in words]
    best = {"transcript": " ".join(word for *_, word in words), "words": timed}
    connection.send(
        json.dumps({"type": "Results", "is_final": True, "channel": {"alternatives": [best]}, **more})
    )


def read_to_the_end(connection):
    """The seconds of audio that came."""
    size = 0
    while isinstance(message := connection.recv(), bytes):
        size += len(message)
    return size / 32_000


def check_measured(run):
    assert run["failures"] == []
    assert run["final"]["samples"] == run["flush"]["samples"] == run["streams"]
    assert run["word_shown"]["samples"] >= 8 * run["streams"]
    assert run["word_shown"]["p50"] <= run["word_settled"]["p50"] <= run["word_final"]["p50"]
    assert run["error"] <= 20
    assert run["cpu"] > 0 and run["memory"] > 100


def test_in_process_with_a_table_a_file_and_a_plot(mandarin, recognizer, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("draftline.frontends.cli.bench.load_recognizer", lambda _: recognizer)
    output, plot = tmp_path / "new/run.json", tmp_path / "run.svg"
    flags = [mandarin(), *SHORT, "--streams", "2", "--output", output, "--plot", plot, "--budget", "error=20"]
    assert main(["bench", *map(str, flags)]) == 0
    assert re.search("^flush +final after a flush", capsys.readouterr().out, re.MULTILINE)
    check_measured(json.loads(output.read_text())["runs"][0])
    assert "word first shown" in plot.read_text()


@pytest.mark.parametrize("protocol", ["draftline", "wenet", "deepgram"])
def test_each_protocol_against_our_server(bench, mandarin, server, protocol):
    cost = {"wenet": ["--pid", os.getpid()], "deepgram": ["--metrics", f"{server.http}/metrics"]}
    flags = ["--server", server.address, "--protocol", protocol, "--token", TOKEN, *cost.get(protocol, ())]
    words = [[0.2 * i, 0.2 * i + 0.2, word] for i, word in enumerate(PHRASE)]
    status, result, _ = bench(mandarin(words=words), *SHORT, *flags)
    assert status == 0
    check_measured(result["runs"][0])
    assert result["runs"][0]["word_times"] == "reference"
    assert TOKEN not in json.dumps(result)


@pytest.mark.parametrize("protocol", [None, "draftline", "wenet", "deepgram", "openai"])
def test_turn_endings_on_each_protocol(bench, mandarin, server, recognizer, monkeypatch, protocol):
    monkeypatch.setattr("draftline.frontends.cli.bench.load_recognizer", lambda _: recognizer)
    flags = ["--server", server.address, "--protocol", protocol, "--token", TOKEN] if protocol else []
    status, result, err = bench(mandarin(), "--turns", "--seconds", 1, "--pause-s", 1.3, *flags)
    assert status == 0, err
    (run,) = result["runs"]
    assert (run["turns"], run["cut_off"], run["error"], run["flush"]["samples"]) == (1, 0, 0, 0)
    assert run["turn_end"]["p50"] >= run["final"]["p50"] > 200


def test_a_cut_off_misses_its_budget_and_is_named_in_every_report(bench, manifest, tmp_path):
    def handler(connection):
        read_to_the_end(connection)
        answer(connection, WORDS[:3], speech_final=True)
        answer(connection, WORDS[3:4])
        answer(connection, WORDS[4:])
        connection.send(json.dumps({"type": "UtteranceEnd"}))

    junit, saved = tmp_path / "ci/bench.xml", Path(__file__).with_name("released.json")
    with scripted(handler) as flags:
        short = [manifest(id="hesitant"), "--seconds", 1, "--pause-s", 0.1, "--streams", 2]
        status, result, _ = bench(
            *short, *flags, "--budget", "cut_off=8", "--junit", junit, "--compare", saved
        )
    (run,) = result["runs"]
    assert (status, run["turn_end"]["samples"]) == (3, 2)
    assert run["worst"]["cut_off"] == [{"recording": "hesitant", "value": 1}]
    assert run["compared"]["error"] == {"then": 0, "now": 0}
    assert "cut_off is 100, over its budget of 8\nhesitant: 1" in junit.read_text()


def test_a_manifests_turns_are_played_alone_and_one_lasts_until_another_speaks(manifest):
    said = [(0.2, 1.5, "A", "It was"), (1.5, 2.5, "A", "quiet."), (3.0, 4.0, "B", "We moved")]
    turns = [dict(zip(("start", "end", "speaker", "text"), each, strict=True)) for each in said]
    clips = [
        load() for load in find_clips([str(manifest(id="call", end=None, turns=turns))], 8000, by_turn=True)
    ]
    assert [(clip.id, clip.text, round(clip.duration_s, 2)) for clip in clips] == [
        ("call at 0.2 s", "It was quiet.", 2.3),
        ("call at 3 s", "We moved", 1.0),
    ]


@pytest.mark.parametrize("turns", [3, ["hello"], [{"start": 1}], [{"start": 2, "end": 1, "text": ""}]])
def test_unusable_turns_are_refused(bench, manifest, turns):
    status, _, err = bench(manifest(turns=turns), "--turns")
    assert (status, 'each of "turns" must have' in err) == (1, True)


@pytest.mark.slow
def test_with_no_recording_the_bundled_one_is_played_and_a_missed_budget_fails(bench):
    def handler(connection):
        read_to_the_end(connection)
        answer(connection, [[0.3, 7.4, "wrong"]])

    with scripted(handler) as flags:
        budgets = ["--budget", "error=50", "--budget", "cpu=1"]
        status, result, err = bench(*flags, "--seconds", 1, "--pause-s", 0.1, *budgets)
    assert (status, result["passed"], result["runs"][0]["failures"]) == (3, False, [])
    assert "error is 100, over its budget of 50" in err
    assert "could not measure it; it needs the server's --pid or --metrics" in err


def test_a_folder_without_a_manifest_gives_its_recordings(tmp_path):
    shutil.copy(BUNDLED.audio, tmp_path / "call.wav")
    assert [(load().id, load().text) for load in find_clips([str(tmp_path)], 16_000)] == [("call.wav", None)]


def test_the_servers_token_is_not_sent_to_an_exporter_elsewhere(bench, manifest, server):
    sent = []

    def exporter(connection, request):
        sent.append(request.headers.get("Authorization"))
        return connection.respond(HTTPStatus.OK, "up 1\n")

    with scripted(None, process_request=exporter) as (_, address, *_):
        flags = ["--server", server.address, "--token", TOKEN, "--metrics", f"http://{address}/metrics"]
        status, _, err = bench(manifest(), *flags)
    assert (status, sent) == (1, [None])
    assert "has no process_cpu_seconds_total" in err


def test_audio_is_never_early_and_a_servers_wait_is_in_the_delay(bench, manifest):
    seen = []

    def handler(connection):
        began = time.monotonic()
        seen.append((read_to_the_end(connection), time.monotonic() - began))
        time.sleep(0.3)
        answer(connection)

    with scripted(handler) as flags:
        status, result, _ = bench(manifest(words=WORDS), *flags, "--seconds", 1, "--pause-s", 0.5)
    audio_s, took_s = seen[-1]
    assert (status, audio_s) == (0, pytest.approx(1.95))
    assert took_s > 1.5
    assert result["runs"][0]["final"]["p50"] >= 800


@pytest.mark.parametrize(("fault", "message"), [("mute", "no final"), ("hang", "timeout"), ("drop", "ended")])
def test_a_lost_final_fails_the_run(bench, manifest, fault, message):
    warmed = threading.Event()

    def handler(connection):
        if warmed.is_set() and fault == "drop":
            return connection.close(1011)
        read_to_the_end(connection)
        if warmed.is_set() and fault == "hang":
            connection.recv()
        return warmed.set()

    with scripted(handler) as flags:
        status, result, err = bench(manifest(), *flags, "--seconds", 1, "--pause-s", 0.1, "--timeout-s", 1)
    assert (status, result["runs"][0]["final"]["missing"]) == (3, 1)
    assert message in err


@pytest.mark.slow
def test_the_search_stops_where_a_server_refuses(bench, manifest, tmp_path):
    slots = threading.Semaphore(3)

    def handler(connection):
        if slots.acquire(blocking=False):
            read_to_the_end(connection)
            # An answer for each word, in the tape's first and last thirds, lets the lag be measured.
            for word in words:
                answer(connection, [word])
                time.sleep(0.05)
            slots.release()

    words = [[end - 0.05, end, f"w{end}"] for end in (0.1, 0.2, 0.3, 0.4, 1.1, 1.2, 1.3, 1.4)]
    short = [manifest(words=words), "--seconds", 1, "--pause-s", 0.1, "--plot", tmp_path / "load.png"]
    with scripted(handler) as flags:
        status, result, err = bench(
            *short,
            *flags,
            "--streams",
            2,
            "--budget",
            "capacity=4",
            "--budget",
            "final.p95=60000",
            "--budget",
            "lag_growth=60000",
        )
    assert [(run["streams"], not run["failures"]) for run in result["runs"]] == [
        (2, True),
        (3, True),
        (4, False),
    ]
    assert (status, result["capacity"]) == (3, 3)
    assert "the capacity is 3 streams, below 4" in err
    assert (tmp_path / "load.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("protocol", ["draftline", "wenet", "deepgram", "openai"])
def test_a_server_that_refuses_or_is_not_there_is_an_error(bench, manifest, server, protocol):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (server.address, f"127.0.0.1:{unused.getsockname()[1]}"):
            status, result, err = bench(
                manifest(), "--server", address, "--protocol", protocol, "--token", "no"
            )
            assert (status, result) == (1, "")
            assert address in err


@pytest.mark.parametrize("name", ["Draftline", "WeNet", "Deepgram", "OpenAI"])
def test_the_wrong_protocol_is_named(bench, manifest, name):
    with scripted(lambda connection: (connection.send("{}"), connection.recv(), connection.recv())) as flags:
        status, _, err = bench(manifest(), *flags, "--protocol", name.lower())
    assert status == 1
    assert f"does not speak {name}'s protocol" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.wav"], "missing.wav"),
        ([__file__], "not an audio file"),
        (["--budget", "cpu=+10%"], "needs --compare"),
        (["--compare", __file__], "not a result of"),
        (["--junit", __file__], "--overwrite"),
        (["--pid", 1], "needs --server"),
        (["--capacity", "--streams", "1,2"], "one count"),
        (["--output", __file__], "--overwrite"),
        (["--plot", "plot.txt"], "must be one of"),
    ],
)
def test_mistakes_are_refused_before_any_model_loads(bench, monkeypatch, arguments, message):
    monkeypatch.delattr("draftline.frontends.cli.bench.load_recognizer")
    status, _, err = bench(*arguments)
    assert status == 1
    assert message in err


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ("finale.p95=1", "did you mean 'final.p95'"),
        ("final=900", "as in final.p95=900"),
        ("final.p95<900", "such as final.p95=1200"),
    ],
)
def test_a_mistyped_budget_is_a_usage_error(bench, capsys, budget, message):
    with pytest.raises(SystemExit, match="2"):
        bench("--budget", budget)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("words", [["It", "was"], [[280, 420, "It"]], [{"word": "It"}]])
def test_unusable_word_times_are_refused(bench, manifest, words):
    status, _, err = bench(manifest(words=words))
    assert status == 1
    assert '"words" must be' in err
