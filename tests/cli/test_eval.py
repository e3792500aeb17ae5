import json

import numpy as np
import pytest

from tests.cli.sample import RATE, SAMPLE, SENTENCES, save, speech
from tests.support import manifest, read_audio

pytestmark = pytest.mark.usefixtures("loaded")


def write_set(folder, *items):
    rows = [{"audio": save(folder / f"{n}.wav", s).name, "text": text} for n, (s, text) in enumerate(items)]
    (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "manifest.jsonl"


@pytest.fixture
def right(tmp_path):
    return write_set(tmp_path / "right", (speech(0, 1), SENTENCES[0].upper()), (speech(3, 4), SENTENCES[3]))


def test_sets_are_scored_and_pooled_by_their_words(draftline, right, tmp_path):
    wrong = write_set(tmp_path / "wrong", (speech(0, 1), "It was a loud morning at the office today."))
    # Speech with an empty reference stands in for words that a model invents.
    noise = write_set(tmp_path / "noise", (speech(0, 1), ""), (np.zeros(round(3.1 * RATE)), ""))
    details = tmp_path / "details.jsonl"
    result = draftline("eval", right, wrong, noise, "--json", "--details", details)
    rows = {row["set"]: row for row in json.loads(result.out)["results"]}
    assert rows["right"]["error_percent"] == 0
    assert rows["wrong"]["errors"] == {"substitutions": 1, "deletions": 1, "insertions": 0, "length": 9}
    assert rows["pooled"]["error_percent"] == pytest.approx(100 * 2 / (8 + 9 + 9))
    assert rows["noise"]["error_percent"] is None
    assert rows["noise"]["invented_per_minute"] == pytest.approx(80)
    assert rows["right"]["stats"]["passes"] >= 2
    assert rows["right"]["cpu_s"] > 0
    assert (rows["right"]["options"]["partials"], rows["right"]["options"]["chunk_frames"]) == (False, 16)
    assert [json.loads(line)["deletions"] for line in details.read_text().splitlines()] == [0, 0, 1, 0, 0]


def test_decoders_share_one_table(draftline, right):
    result = draftline("eval", right.parent, "--decoder", "greedy,ssd", "--limit", 1, "--chunk-frames", -1)
    greedy, ssd = (line.split() for line in result.out.splitlines() if line.startswith("right"))
    assert (greedy[1:3], ssd[1:4]) == (["greedy", "1"], ["ssd", "1", "0.00"])
    assert int(greedy[-2]) == 0 < int(ssd[-2])


def test_a_whole_utterance_is_one_segment(draftline, tmp_path):
    (tmp_path / "wav.scp").write_text(f"r {SAMPLE}\n")
    (tmp_path / "segments").write_text("u r 8.1 14.8\n")
    (tmp_path / "text").write_text(f"u {SENTENCES[2]} {SENTENCES[3]}\n")
    result = draftline("eval", tmp_path, "--whole-utterances", "--chunk-frames", -1, "--json")
    (row,) = json.loads(result.out)["results"]
    assert (row["segments"], row["error_percent"], row["audio_s"]) == (1, 0, pytest.approx(6.7))


def test_a_sweep_adds_the_default_and_is_drawn(draftline, right, tmp_path):
    plot = tmp_path / "sweep.svg"
    sweep = ["--sweep", "ssd:accept_probability=0.011,0.9", "--decoder", "greedy", "--plot", plot]
    rows = json.loads(draftline("eval", right, "--limit", 1, "--chunk-frames", -1, "--json", *sweep).out)[
        "results"
    ]
    assert [row["decoder"] for row in rows] == ["greedy", "ssd", "ssd", "ssd"]
    assert [row["default"] for row in rows[1:]] == [False, False, True]
    assert [row["options"]["accept_probability"] for row in rows[1:3]] == [0.011, 0.9]
    assert rows[0]["stages"] == {"gate": 1, "verify": 0, "fallback": 0}
    assert "accept_probability=0.011" in plot.read_text()


def test_a_detected_language_is_not_normalised_as_english(draftline, tmp_path):
    clip = manifest("languages/de")[0]
    # English rules drop this word as a filler.
    listing = write_set(tmp_path, (read_audio(clip["audio"]), "um um um"))
    (row,) = json.loads(draftline("eval", listing, "--json", "--chunk-frames", -1).out)["results"]
    assert row["errors"]["length"] == 3


def test_an_unreadable_recording_counts_as_errors(draftline, right):
    (right.parent / "0.wav").write_bytes(b"")
    result = draftline("eval", right, "--json", "--decoder", "greedy")
    (row,) = json.loads(result.out)["results"]
    assert (result.status, row["failed"], row["errors"]["deletions"]) == (1, 1, 8)
    assert "0.wav: the file is empty" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sweep", "beem=1,2"], "did you mean 'beam'"),
        (["--sweep", "beam=1,x"], "beam must be"),
        (["--sweep", "beam=1", "--sweep", "beam=2"], "swept twice"),
        (["--decoder", "greedy,sd"], "did you mean"),
        (["--plot", "x.doc"], ".png"),
        (["--details", "."], "is a folder"),
    ],
)
def test_mistakes_are_refused_before_any_work(draftline, right, flags, message):
    result = draftline("eval", right, *flags)
    assert (result.status, result.out, message in result.err) == (1, "", True)
