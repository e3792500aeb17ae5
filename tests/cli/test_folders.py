"""Which recordings a run finds, and what it calls their transcripts. The words do not matter here."""

import json
import os
import shutil
import signal
import threading
import unicodedata

import numpy as np
import pytest

from draftline.frontends.cli import transcribe
from draftline.frontends.evaluation.manifests import read_manifest
from draftline.frontends.recognition.archive import find_recordings
from draftline.frontends.recognition.recordings import Update
from draftline.frontends.transcripts.speakers import Spoken
from tests.cli.sample import final, save


@pytest.fixture
def naming(monkeypatch):
    """Each recording's transcript is its folder's name."""

    def recognise(_args, recordings, *_):
        for each in recordings:
            yield Update(each, [Spoken(final(each.source.parent.name))], 1.0, done=True)

    monkeypatch.setattr(transcribe, "_recognise", recognise)


def recording(path, level=0.0):
    return save(path, np.full(1600, level))


def texts(folder):
    return {path.name: path.read_text().strip() for path in folder.glob("*.txt")}


def test_a_namesake_gets_its_own_transcript_and_a_moved_recording_none(draftline, naming, tmp_path):
    recording(tmp_path / "monday" / "call.wav", 0.1)
    recording(tmp_path / "tuesday" / "call.wav", 0.2)
    shutil.copytree(tmp_path / "tuesday", tmp_path / "backup")
    out = tmp_path / "out"
    results = [draftline("transcribe", tmp_path / day, "-o", out) for day in ("monday", "tuesday", "backup")]
    assert texts(out) == {"call.txt": "monday", "call-2.txt": "tuesday"}
    assert "another recording" in results[1].err
    assert "kept 1" in results[2].err
    draftline("transcribe", tmp_path / "backup", "-o", out, "--overwrite")
    assert texts(out) == {"call.txt": "monday", "call-2.txt": "backup"}


def test_linked_folders_are_searched_once_and_broken_links_are_not_hidden(tmp_path):
    recording(tmp_path / "disk" / "b.wav")
    folder = recording(tmp_path / "in" / "a.wav").parent
    for name, target in {"linked": tmp_path / "disk", "loop": folder, "up": tmp_path, "gone": "x"}.items():
        (folder / name).symlink_to(target)
    found = find_recordings([str(folder)])
    assert [path.as_posix() for path in found.values()] == ["a.wav", "gone", "linked/b.wav"]


def test_files_that_may_be_audio_are_not_passed_over_in_silence(draftline, naming, tmp_path):
    recording(tmp_path / "a.wav").with_name("notes.txt").touch()
    assert draftline("transcribe", tmp_path).err == ""
    (tmp_path / "memo.ds2").touch()
    assert "memo.ds2" in draftline("transcribe", tmp_path).err


def test_a_name_cannot_steer_the_terminal(draftline, naming, tmp_path):
    name = "a\n\x1b[2J\x9b\u202e"
    for path in (f"{name}.wav", "b.wav"):
        recording(tmp_path / path)
    (tmp_path / f"{name}.bin").touch()
    results = [draftline("transcribe", argument) for argument in (tmp_path, name, f"--{name}")]
    for text in (results[0].out, results[0].err, results[1].err):
        assert r"a\n\x1b[2J\x9b\u202e" in text
    assert not any(set("\x1b\x9b\u202e") & set(result.out + result.err) for result in results)


def test_a_manifest_finds_a_file_however_its_accents_are_encoded(tmp_path):
    path = recording(tmp_path / unicodedata.normalize("NFD", "Größe") / "café.wav")
    for form in ("NFC", "NFD"):
        row = {"audio": unicodedata.normalize(form, "Größe/café.wav"), "text": ""}
        (tmp_path / "manifest.jsonl").write_text(json.dumps(row))
        assert read_manifest(tmp_path)[0].audio.samefile(path)


@pytest.mark.parametrize("has_writer", [False, True])
def test_a_signal_does_not_wait_for_an_idle_named_pipe(draftline, monkeypatch, tmp_path, has_writer):
    os.mkfifo(path := tmp_path / "pipe.wav")
    held = os.open(path, os.O_RDWR) if has_writer else None
    recognise = transcribe.transcribe_in_turn

    def signalled(*arguments, **keywords):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGTERM)).start()
        yield from recognise(*arguments, **keywords)

    monkeypatch.setattr(transcribe, "load_follower", lambda *_, **__: None)
    monkeypatch.setattr(transcribe, "transcribe_in_turn", signalled)
    result = draftline("transcribe", path)
    assert (result.status, result.err) == (130, "")
    os.close(held or os.open(path, os.O_RDWR))
