"""What needs no cluster."""

import os
import random
import socket
from pathlib import Path

import pytest

from draftline.frontends.cli.main import main, parse
from draftline.frontends.cluster.archive import MAX_TASK_BYTES, in_order, split
from draftline.frontends.cluster.model import Model
from draftline.frontends.recognition.recordings import Recording, Update

SAMPLE = str(Path(__file__).resolve().parents[2] / "demo/sample.flac")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--replicas", "2"], "--replicas needs --ray"),
        (["--ray", "local", "--realtime"], "does not go with --realtime"),
        (["--ray", "head"], "HOST:PORT"),
        (["--ray", "ray://127.0.0.1:10001"], "HOST:PORT"),
        (["--ray", "local", "--set", "silence_ms=-1"], "silence_ms"),
    ],
)
def test_mistakes_are_refused_before_ray_starts(flags, cause, capsys):
    assert main(["transcribe", SAMPLE, *flags]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("replicas", ["0", "3-2", "1-", "many"])
def test_a_malformed_number_of_replicas(replicas):
    with pytest.raises(SystemExit, match="2"):
        parse(["transcribe", SAMPLE, "--replicas", replicas])


def test_a_cluster_that_is_not_there(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert main(["transcribe", SAMPLE, "--ray", f"127.0.0.1:{closed.getsockname()[1]}"]) == 1
    assert "cannot reach a Ray cluster" in capsys.readouterr().err


def test_a_model_travels_with_its_config_read_and_its_folder_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("c.toml").write_text('model = "mine"\nsilence_ms = 400\nchunk_frames = 8\n')
    model = Model.from_flags(parse(["transcribe", SAMPLE, "--config", "c.toml", "--chunk-frames", "32"]))
    assert model.arguments == {
        "model": str(tmp_path / "mine"),
        "silence_ms": 400,
        "chunk_frames": 32,
        "threads": 1,
    }


def test_tasks_hold_every_recording_once_and_a_long_one_alone(tmp_path):
    chance = random.Random(0)
    sizes = [chance.choice([0, 1000, 1000, MAX_TASK_BYTES // 3, MAX_TASK_BYTES + 1]) for _ in range(200)]
    recordings = {place: Recording(tmp_path / str(place), str(place)) for place in range(len(sizes))}
    for recording, size in zip(recordings.values(), sizes, strict=True):
        recording.source.touch()
        os.truncate(recording.source, size)
    tasks = list(split(recordings, 5))
    assert [item for task in tasks for item in task.items()] == list(recordings.items())
    assert max(map(len, tasks)) == 5
    assert all(len(task) == 1 or sum(sizes[place] for place in task) <= MAX_TASK_BYTES for task in tasks)


def test_joined_output_keeps_the_order_of_the_arguments():
    recordings = [Recording(Path(str(place)), str(place)) for place in range(50)]
    updates = [Update(recording, done=True) for recording in recordings]
    assert list(in_order(random.Random(0).sample(updates, len(updates)), recordings)) == updates
