"""Real PortAudio, on a null sink of a PulseAudio server that the test starts."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from draftline.frontends.cli.listen import warn_if_muted
from tests.cli.sample import COMMAND, ROOT, assert_says, save, speech
from tests.server.harness import running
from tests.support import program

pytestmark = pytest.mark.slow


class Sound:
    def __init__(self, home):
        self.environment = {
            **os.environ,
            "PULSE_SERVER": f"unix:{home}/socket",
            "PULSE_COOKIE": f"{home}/cookie",
            "PULSE_RUNTIME_PATH": home,
            "PULSE_STATE_PATH": home,
        }
        self.listeners = []
        modules = [
            f"module-native-protocol-unix socket={home}/socket auth-anonymous=1",
            "module-null-sink sink_name=room rate=48000 channels=2 norewinds=1",
            "module-null-sink sink_name=other rate=44100 channels=1 norewinds=1",
        ]
        self.server = subprocess.Popen(
            [program("pulseaudio"), "-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)],
            env={**self.environment, "HOME": home, "DBUS_SESSION_BUS_ADDRESS": f"unix:path={home}/no-bus"},
            stderr=subprocess.DEVNULL,
        )
        while not Path(home, "socket").exists():
            assert self.server.poll() is None
            time.sleep(0.02)
        self.run(program("pactl"), "set-default-sink", "room")
        self.run("pactl", "set-default-source", "other.monitor")

    def run(self, *command, check=True):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=check, cwd=ROOT
        )

    def listen(self, *flags):
        command = [*COMMAND, "listen", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, env=self.environment, text=True, cwd=ROOT, **pipes)
        self.listeners.append(process)
        assert any("listening to room.monitor at 48000 Hz" in line for line in process.stderr)
        return process

    def play(self, path):
        self.run(program("paplay"), "--latency-msec=100", "--device=room", path)


@pytest.fixture
def sound():
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as home:
        sound = Sound(home)
        yield sound
        for process in [*sound.listeners, sound.server]:
            with process:
                process.kill()


NO_ENDPOINT = ("--set", "silence_ms=10000", "--set", "hesitation_ms=10000")


def test_ctrl_c_keeps_the_last_words_and_appends_them(sound, tmp_path):
    log = tmp_path / "log.txt"
    log.write_text("Earlier.\n")
    process = sound.listen("--input", "monitor", "--format", "jsonl", "-o", log, *NO_ENDPOINT)
    clip = speech(0, 1)
    sound.play(save(tmp_path / "out-of-phase.wav", np.stack([clip, -clip], axis=1)))
    process.send_signal(signal.SIGINT)
    *partials, final = map(json.loads, process.communicate(timeout=60)[0].splitlines())
    assert process.returncode == 0
    assert {event["type"] for event in partials} == {"partial"}
    assert (final["type"], final["reason"]) == ("final", "end")
    assert_says(final["text"], 0)
    assert log.read_text() == f"Earlier.\n{final['text']}\n"


def test_the_file_gets_the_last_words_when_nobody_reads_the_output(sound, tmp_path):
    process = sound.listen("--input", "room", "--format", "jsonl", "-o", tmp_path / "log.jsonl", *NO_ENDPOINT)
    process.stdout.close()
    sound.play(save(tmp_path / "a.wav", speech(0, 1)))
    assert process.wait(60) == 141
    assert json.loads((tmp_path / "log.jsonl").read_text())["text"].lower().startswith("it")


def test_a_lost_device_keeps_each_speakers_last_words(sound, tmp_path):
    process = sound.listen("--input", "ROOM", "--channels", "Left,Right", *NO_ENDPOINT)
    right = speech(3, 4)
    left = np.pad(speech(0, 1), (8000, 0))
    sound.play(
        save(tmp_path / "two.wav", np.stack([left, np.pad(right, (0, len(left) - len(right)))], axis=1))
    )
    sound.server.kill()
    out, err = process.communicate(timeout=60)
    assert (process.returncode, "unplugged" in err) == (1, True)
    said = dict(line.split(": ") for line in out.splitlines())
    assert_says(said["Left"], 0)
    assert_says(said["Right"], 3)


def test_a_server_can_do_the_recognising(sound, recognizer, tmp_path):
    with running(recognizer) as server:
        process = sound.listen("--input", "monitor", "--server", server.address, "-o", tmp_path / "a.docx")
        sound.play(save(tmp_path / "a.wav", speech(0, 1)))
        process.terminate()
        assert_says(process.communicate(timeout=60)[0], 0)
    assert process.returncode == 0
    assert b"quiet morning" in zipfile.ZipFile(tmp_path / "a.docx").read("word/document.xml")


def test_inputs_are_listed_and_a_wrong_choice_is_explained(sound):
    assert "room.monitor (48000 Hz, 2 channels)" in sound.run(*COMMAND, "listen", "--list-devices").stdout
    for flags, message in [
        (["--input", "headset"], "--list-devices"),
        (["--input", ".monitor"], "several inputs: room.monitor, other.monitor"),
        (["--input", "other", "--channels", "A,B"], "has 1 channel"),
    ]:
        result = sound.run(*COMMAND, "listen", *flags, check=False)
        assert (result.returncode, message in result.stderr) == (1, True)


@pytest.mark.parametrize(("sound_at_s", "warnings"), [(1, 0), (15, 1)])
def test_an_input_that_begins_with_only_zeros_is_reported_once(sound_at_s, warnings, capsys):
    seconds = np.zeros((30, 100))
    seconds[sound_at_s] = 1e-4
    assert np.array_equal(list(warn_if_muted(iter(seconds), 100)), seconds)
    assert capsys.readouterr().err.count("muted") == warnings


def test_no_device_gives_the_remedy(tmp_path):
    environment = {**os.environ, "PULSE_SERVER": f"unix:{tmp_path}/none"}
    result = subprocess.run(
        [*COMMAND, "listen", "--list-devices"], env=environment, capture_output=True, cwd=ROOT
    )
    if result.returncode == 0:
        pytest.skip("this machine has a sound card")
    assert b"plug in a microphone" in result.stderr


def test_no_portaudio_gives_the_remedy():
    script = """
import ctypes.util, sys
ctypes.util.find_library = lambda name: None
from draftline.frontends.cli.main import main
sys.exit(main(["listen"]))
"""
    if sys.platform != "linux":
        pytest.skip("sounddevice brings its own PortAudio here")
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 1
    assert "apt install libportaudio2" in result.stderr
    assert "Traceback" not in result.stderr
