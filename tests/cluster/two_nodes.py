"""The commands, as a user runs them, on one real cluster. `test_isolated` runs these, in this order."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml
from websockets.exceptions import ConnectionClosed, InvalidStatus

from benchmarks.ray_nodes import DRAFTLINE, PATIENCE_S, descendants, serving, two_nodes, wait_until
from draftline import Recognizer
from draftline.frontends.cli.main import main
from draftline.frontends.cluster.flags import Replicas
from tests.cluster.helpers import (
    addresses_beyond_loopback,
    controller,
    interrupted,
    loads,
    open_requests,
    replicas,
    words,
)
from tests.server import harness
from tests.speakers import speaker_weights, with_speakers
from tests.support import read_audio, shared

ROOT = Path(__file__).resolve().parents[2]
RATE = 16_000


@pytest.fixture(scope="module")
def web():
    """Ray's processes are given this as their HTTP proxy, so a report or a metadata probe would end here."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def cluster(web):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("http_proxy", "https_proxy"):
            patch.setenv(name, f"http://127.0.0.1:{web.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        with two_nodes() as address:
            yield address


@pytest.fixture(scope="module")
def tiny():
    return shared("wenet-fixture/trained")


def client_of(address):
    return harness.Running(SimpleNamespace(service=None), int(address.rpartition(":")[2]))


class TestServe:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, recognizer, cluster):
        flags = ["--replicas", 2, "--max-streams", 4, "--speaker-model", speaker_weights()]
        with serving("--ray", cluster, *flags) as (process, address):
            client = client_of(address)
            client.process = process
            yield client

    @pytest.fixture(scope="class")
    @classmethod
    def speech(cls):
        sample = read_audio(ROOT / "demo/sample.flac")
        return harness.spaced([sample[: round(2.4 * RATE)], sample[round(2.4 * RATE) : 7 * RATE]])

    def test_each_node_has_a_replica_and_nothing_leaves_loopback(self, server):
        assert len({replica["node_id"] for replica in replicas()}) == 2
        assert not addresses_beyond_loopback()

    def test_every_protocol_gives_the_text_of_one_process(self, server, recognizer, speech):
        clip = speech[: 3 * RATE]
        [expected] = [final.text for final in harness.alone(recognizer, clip)]
        with server.stream() as native:
            harness.send_bytes(native, harness.pcm(clip))
            assert harness.text(harness.finish(native)) == expected
        with server.connect("/v1/listen?encoding=linear16&sample_rate=16000&punctuate=true") as deepgram:
            harness.send_bytes(deepgram, harness.pcm(clip))
            harness.send(deepgram, type="CloseStream")
            results = [m["channel"] for m in harness.receive_all(deepgram) if m.get("is_final")]
            assert "".join(result["alternatives"][0]["transcript"] for result in results) == expected
        with server.connect("/") as wenet:
            harness.send(wenet, signal="start")
            harness.send_bytes(wenet, harness.pcm(clip))
            harness.send(wenet, signal="end")
            results = [m for m in harness.receive_until(wenet, "speech_end") if m["type"] == "final_result"]
            assert "".join(json.loads(result["nbest"])[0]["sentence"] for result in results) == expected
        upload = server.request("POST", "/v1/audio/transcriptions", files={"file": harness.wav(clip)})
        assert upload.json()["text"] == harness.alone(recognizer, clip, chunk_frames=-1)[0].text
        assert "<html" in server.request("GET", "/").text
        assert server.request("GET", "/", headers={"Origin": "http://other.invalid"}).status_code == 403

    def test_streams_fill_both_replicas_and_then_are_refused(self, server):
        wait_until(lambda: loads() == [0, 0])
        with ExitStack() as streams:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda _: streams.enter_context(server.stream()), range(4)))
            # Two proxies may choose the same replica at the same moment.
            assert loads() in ([2, 2], [1, 3])
            for _ in range(4):
                streams.enter_context(server.stream())
            assert loads() == [4, 4]
            with pytest.raises(InvalidStatus, match="503"):
                streams.enter_context(server.connect())

    def test_a_stream_outlives_its_replica(self, server, recognizer, speech):
        wait_until(lambda: loads() == [0, 0])

        def kill():
            [busy] = filter(open_requests, replicas())
            psutil.Process(busy["pid"]).kill()

        finals, reconnects = interrupted(server.address, speech, round(6.5 * RATE), kill, diarize=True)
        assert reconnects >= 1
        assert words(finals) == words(harness.alone(with_speakers(recognizer), speech, diarize=True))

    def test_a_signal_gives_open_streams_their_last_words(self, server, recognizer, speech):
        clip = speech[: round(2.4 * RATE)]
        with server.stream() as stream:
            stream.send(harness.pcm(clip))
            messages = harness.receive_until(stream, "partial")
            server.process.terminate()
            messages += harness.receive_all(stream)
        assert harness.text(messages) == harness.alone(recognizer, clip)[0].text
        assert messages[-1]["code"] == "shutdown"
        assert server.process.wait(PATIENCE_S) == 0
        wait_until(lambda: not descendants("ray::Serve"))


def test_the_config_file_scales_up_with_streams_and_drains_on_the_way_down(cluster, tiny, tmp_path):
    from ray import serve
    from ray.serve.schema import ServeDeploySchema

    from draftline.frontends.cluster.application import autoscaling

    config = yaml.safe_load((ROOT / "deploy/serve.yaml").read_text(encoding="utf-8"))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        config["http_options"] = {"host": "127.0.0.1", "port": spare.getsockname()[1]}
    (token := tmp_path / "token").write_text("secret")
    [application] = config["applications"]
    flags = f" --model '{tiny}' --token-file '{token}' --max-streams 4 --replicas 1-2 --linger-s 1"
    application["args"]["flags"] += flags
    impatient = {**autoscaling(4, Replicas(1, 2)), "downscale_delay_s": 0}
    application["deployments"] = [{"name": "Replica", "autoscaling_config": impatient}]
    server = client_of(f":{config['http_options']['port']}")
    clip = harness.spaced([read_audio(shared("wenet-fixture/test/audio/000.flac"))])
    [expected] = harness.alone(Recognizer.load(tiny), clip)

    def open_stream():
        stream = streams.enter_context(server.connect("/v1/stream?token=secret"))
        harness.send(stream, type="start")
        stream.send(harness.pcm(clip))
        return stream

    with ExitStack() as streams:
        streams.callback(serve.shutdown)
        serve.start(proxy_location=config["proxy_location"], http_options=config["http_options"])
        controller().deploy_apps(ServeDeploySchema(**config))
        wait_until(lambda: len(replicas()) == 1 and server.request("GET", "/metrics").status_code == 401)
        opened = [open_stream() for _ in range(3)]
        wait_until(lambda: len(replicas()) == 2)

        def reaches_the_new_replica():
            # The proxies hear of it a moment after the controller does.
            opened.append(open_stream())
            if loads() != [1, 3]:
                harness.finish(opened.pop())
            return len(opened) == 4

        wait_until(reaches_the_new_replica)
        harness.finish(opened.pop(0))
        harness.finish(opened.pop(0))
        wait_until(lambda: len(replicas()) == 1 and not replicas("STOPPING"))
        endings = []
        for stream in opened:
            with suppress(ConnectionClosed):
                harness.send(stream, type="end")
            messages = harness.receive_all(stream)
            assert harness.text(messages) == expected.text
            endings.append(messages[-1].get("code", messages[-1]["type"]))
        assert sorted(endings) == ["done", "shutdown"]


def test_an_archive_outlives_a_worker_and_a_second_run_does_what_is_missing(cluster, tiny, tmp_path):
    archive, spread, alone = tmp_path / "archive", tmp_path / "spread", tmp_path / "alone"
    archive.mkdir()
    for path in sorted(shared("wenet-fixture/test/audio").iterdir())[:120]:
        shutil.copy(path, archive)
    (archive / "050-bad.wav").write_text("not audio")
    flags = ["transcribe", str(archive), "--model", str(tiny), "--threads", "1", "--output"]
    command = [*DRAFTLINE, *flags, f"{spread}/", "--ray", cluster, "--replicas", "2"]

    def transcripts(folder):
        return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.txt")}

    def reading():
        for worker in descendants("MapWorker"):
            with suppress(psutil.NoSuchProcess):
                worker.suspend()
                if any(file.path.endswith(".flac") for file in worker.open_files()):
                    return worker
                worker.resume()
        assert job.poll() is None, "the job ended before a worker was caught at work"
        return None

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        try:
            wait_until(reading).kill()
            printed, said = job.communicate(timeout=PATIENCE_S)
        finally:
            job.kill()
    assert main([*flags, f"{alone}/"]) == job.returncode == 1
    assert not printed
    assert said.count("050-bad.wav") == 1
    assert "1 of 121" in said
    assert len(transcripts(alone)) == 120
    assert transcripts(spread) == transcripts(alone)

    (archive / "050-bad.wav").unlink()
    (spread / "007.txt").unlink()
    (spread / "008.txt").write_text("edited", encoding="utf-8")
    subprocess.run(command, check=True, timeout=PATIENCE_S)
    assert transcripts(spread) == {**transcripts(alone), "008.txt": "edited"}


def test_ray_asked_the_web_for_nothing(cluster, web):
    with pytest.raises(BlockingIOError):
        pytest.fail(f"it sent {web.accept()[0].recv(200)}")
