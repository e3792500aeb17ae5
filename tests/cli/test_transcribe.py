import json
import os
import signal
import subprocess
import time

import numpy as np
import pysubs2
import pytest

from draftline.frontends.recognition import recordings
from draftline.frontends.recognition.archive import find_recordings, transcript_paths
from draftline.frontends.recognition.conversation import paced
from draftline.frontends.recognition.recordings import Recording, transcribe_together
from tests.cli.sample import COMMAND, RATE, ROOT, SAMPLE, assert_says, save, speech

pytestmark = pytest.mark.usefixtures("loaded")


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def short(tmp_path):
    return save(tmp_path / "in" / "short.wav", speech(0, 1))


def test_a_bad_file_stops_no_other_and_sets_the_status(draftline, short, tmp_path):
    (tmp_path / "empty.wav").touch()
    cut = save(tmp_path / "cut.wav", speech(2, 4))
    cut.write_bytes(cut.read_bytes()[: 2 * 4 * RATE])
    result = draftline("transcribe", cut, tmp_path / "empty.wav", short, "--format", "json")
    first, second = json_lines(result.out)
    assert (first["file"], second["file"]) == (str(cut), str(short))
    assert_says(first["text"], 2)
    assert_says(second["text"], 0)
    assert "truncated" in first["error"]
    assert "cut.wav: the file is truncated" in result.err
    assert "empty.wav: the file is empty" in result.err
    assert result.status == 1


def test_level_and_wiring_do_not_change_the_text(draftline, tmp_path):
    clip = speech(0, 1)
    wirings = [clip * 0.003, clip * 32768, clip * 0.1 + 0.5, np.stack([clip, -clip], axis=1)]
    for number, samples in enumerate(wirings):
        save(tmp_path / f"{number}.wav", samples, "FLOAT")
    result = draftline("transcribe", tmp_path, "--format", "json")
    assert len(json_lines(result.out)) == len(wirings)
    for transcript in json_lines(result.out):
        assert_says(transcript["text"], 0)


def test_subtitles_follow_the_extension_and_are_not_overwritten(draftline, short, tmp_path):
    target = tmp_path / "out.srt"
    assert draftline("transcribe", short, "-o", target).status == 0
    (cue,) = pysubs2.load(target)
    assert_says(cue.plaintext, 0)
    assert (cue.start, cue.end) == pytest.approx((300, 2440), abs=250)

    target.write_text("edited")
    refused = draftline("transcribe", short, "-o", target)
    assert (refused.status, "--overwrite" in refused.err) == (1, True)
    assert draftline("transcribe", tmp_path / "missing.wav", "-o", target, "--overwrite").status == 1
    assert target.read_text() == "edited"
    assert draftline("transcribe", short, "-o", target, "--overwrite").status == 0
    assert len(pysubs2.load(target)) == 1


def test_a_recording_is_never_its_own_output(draftline, short):
    before = short.read_bytes()
    assert draftline("transcribe", short, "-o", short, "--overwrite").status == 1
    assert short.read_bytes() == before


def test_a_second_run_into_a_folder_does_only_what_is_missing(draftline, short, tmp_path):
    save(tmp_path / "in" / "Größe 会议" / "b c.flac", speech(3, 4))
    (tmp_path / "in" / "._short.wav").write_bytes(b"\0\5\x16\7")
    (tmp_path / "in" / "notes.txt").write_text("not audio")
    out = tmp_path / "out"
    out.mkdir()
    (out / "short.txt").write_text("edited")
    result = draftline("transcribe", tmp_path / "in", "-o", out)
    assert (result.status, result.out) == (0, "")
    assert "kept 1" in result.err
    assert (out / "short.txt").read_text() == "edited"
    assert_says((out / "Größe 会议" / "b c.txt").read_text("utf-8"), 3)
    assert not list(out.rglob("*.part"))


def test_a_recording_that_was_cut_off_is_done_again_once_it_is_whole(draftline, tmp_path):
    path = save(tmp_path / "in" / "a.wav", speech(2, 4))
    whole = path.read_bytes()
    path.write_bytes(whole[: 2 * 4 * RATE])
    out = tmp_path / "out"  # A folder gets a folder, even if it holds only one recording.
    assert draftline("transcribe", path.parent, "-o", out).status == 1
    assert_says((out / "a.txt.part").read_text(), 2)
    path.write_bytes(whole)
    assert draftline("transcribe", path.parent, "-o", out).status == 0
    assert [file.name for file in out.glob("a*")] == ["a.txt"]
    assert "train" in (out / "a.txt").read_text()


def test_plain_text_is_not_written_under_another_formats_name(draftline, short, tmp_path):
    result = draftline("transcribe", short, "-o", tmp_path / "talk.ass")
    assert (result.status, ".srt, .vtt" in result.err) == (1, True)
    assert not (tmp_path / "talk.ass").exists()


def test_namesakes_get_different_transcripts(tmp_path):
    paths = [tmp_path / name for name in ("x/a.wav", "x/a.flac", "x/b.wav", "y/b.wav", "y/c.1.wav")]
    found = find_recordings(str(save(path, speech(0, 1))) for path in paths)
    names = [
        path.relative_to(tmp_path).as_posix() for path in transcript_paths(found, tmp_path, ".srt").values()
    ]
    assert names == ["a.wav.srt", "a.flac.srt", "x/b.wav.srt", "y/b.wav.srt", "c.1.srt"]


def test_an_interruption_keeps_what_was_done(draftline, recognizer, tmp_path, monkeypatch):
    step = recognizer.engine.step
    finals = []

    def interrupted(*arguments, **keywords):
        if finals:
            raise KeyboardInterrupt
        events = step(*arguments, **keywords)
        finals.extend(event for some in events.values() for event in some)
        return events

    monkeypatch.setattr(recognizer.engine, "step", interrupted)
    path = save(tmp_path / "a.wav", np.concatenate([speech(0, 1), np.zeros(15 * RATE), speech()]))
    assert draftline("transcribe", path, "--format", "json", "-o", f"{tmp_path}/out/").status == 130
    (unfinished,) = (tmp_path / "out").iterdir()
    transcript = json.loads(unfinished.read_text())
    assert (unfinished.name, transcript["error"]) == ("a.json.part", "interrupted")
    assert_says(transcript["text"], 0)


@pytest.mark.parametrize("mode", [(), ("--partials",)])
def test_channels_are_named_and_merged_in_time_order(draftline, call, mode):
    result = draftline("transcribe", call, "--channels", "Agent,Caller", *mode)
    lines = [line.split(": ") for line in result.out.splitlines()]
    assert [speaker for speaker, _ in lines] == ["Agent", "Caller", "Agent"]
    for (_, text), number in zip(lines, [1, 0, 3], strict=True):
        assert_says(text, number)


def test_the_names_must_fit_the_channels(draftline, short):
    result = draftline("transcribe", short, "--channels", "Agent,Caller")
    assert (result.status, result.out) == (1, "")
    assert "short.wav: it has 1 channel" in result.err


def test_partials_come_only_when_asked_for(draftline, short):
    fast, live = (
        json_lines(draftline("transcribe", short, "--format=jsonl", *m).out) for m in ([], ["--partials"])
    )
    assert [event["type"] for event in fast] == ["final"]
    assert [event["type"] for event in live] == ["partial"] * (len(live) - 1) + ["final"]
    assert len(live) > 2
    assert_says(live[-1]["text"], 0)


def test_hotwords_reach_the_sessions(draftline, recognizer, short, monkeypatch):
    step, seen = recognizer.engine.step, set()

    def watched(sessions):
        seen.update(session.options.hotwords for session in sessions)
        return step(sessions)

    monkeypatch.setattr(recognizer.engine, "step", watched)
    assert_says(draftline("transcribe", short, "--hotword", "Kubernetes").out, 0)
    assert seen == {("Kubernetes",)}


def test_files_share_steps_and_are_read_only_a_step_ahead(recognizer, short, tmp_path, monkeypatch):
    step, batches = recognizer.engine.step, []

    def watched(sessions):
        batches.append([session.backlog_s for session in sessions])
        return step(sessions)

    monkeypatch.setattr(recognizer.engine, "step", watched)
    silence = save(tmp_path / "long.flac", np.zeros(300 * RATE, np.float32))
    inputs = [Recording(path, str(number)) for number, path in enumerate([short, short, silence])]
    updates = list(transcribe_together(recognizer, inputs, chunk_frames=-1))
    assert len(batches[0]) == 3
    assert max(map(max, batches)) < recordings.BATCH_S + 1
    assert [update.recording.name for update in updates] == sorted(
        update.recording.name for update in updates
    )
    assert updates[-1].position_s == pytest.approx(300)


def test_pacing_never_runs_ahead_of_the_clock_and_loses_nothing():
    samples = np.arange(RATE // 2, dtype=np.float32)
    started, received = time.monotonic(), []
    for block in paced(np.array_split(samples, 3), RATE):
        received.extend(block)
        assert time.monotonic() - started >= len(received) / RATE - 1e-3
        time.sleep(0.15 if len(received) < 1000 else 0)
    assert received == list(samples)


def test_the_real_command_captions_a_pipe_on_a_terminal_until_it_is_stopped():
    pty = pytest.importorskip("pty")
    terminal, ours = pty.openpty()
    command = [*COMMAND, "transcribe", "--realtime", "--threads", "1", "-"]
    environment = {**os.environ, "TERM": "xterm"}
    with (
        subprocess.Popen(["cat", SAMPLE], stdout=subprocess.PIPE) as cat,
        subprocess.Popen(
            command,
            stdin=cat.stdout,
            stdout=subprocess.PIPE,
            stderr=ours,
            text=True,
            cwd=ROOT,
            env=environment,
        ) as process,
    ):
        os.close(ours)
        drawn = b""
        while b"morning" not in drawn.lower():
            drawn += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        assert "morning" in process.communicate(timeout=60)[0], "the open segment is not lost"
        assert process.returncode == 130
        cat.kill()
    os.close(terminal)
    assert b"\x1b[2;3m" in drawn, "draft words are dim and italic"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_keeps_the_words_of_a_pipe_that_is_still_open(number, tmp_path):
    # Far more than a pipe holds follows the speech, so the speech has been read when the write returns.
    wav = save(tmp_path / "a.wav", np.concatenate([speech(0, 1), np.zeros(10 * RATE)]), "FLOAT").read_bytes()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "transcribe", "-"], cwd=ROOT, **pipes) as process:
        process.stdin.write(wav[: 4 * 8 * RATE])
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(60) == 130
        assert_says(process.stdout.read().decode(), 0)
        assert process.stderr.read() == b""
