import json

import pytest
import soundfile

from draftline.frontends.cli import main as cli
from tests.granite.tiny import CLIPS, SAMPLE, SPEECH, transcribe
from tests.server import harness


@pytest.fixture
def draftline(folder, capsys):
    def run(*arguments):
        capsys.readouterr()
        status = cli.main([*map(str, arguments), "--model", str(folder), "--precision", "float32"])
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return json.loads(out)

    return run


@pytest.mark.parametrize(("preset", "gate"), [("ssd-accuracy", 0.7), ("ssd-speed", 3.0)])
def test_transcribe(draftline, granite, preset, gate):
    segments = draftline("transcribe", SAMPLE, "--config", preset, "--format", "json")["segments"]
    expected = transcribe(granite, SPEECH, endpointing=True, gate_entropy=gate)
    assert [segment["text"] for segment in segments] == [final.text for final in expected]
    assert len(segments) > 1


def test_eval_sweeps_both_thresholds(draftline, reference, tmp_path):
    rows = []
    for index, samples in enumerate(CLIPS[:2]):
        soundfile.write(tmp_path / f"{index}.wav", samples, 16000, "FLOAT")
        rows.append(
            json.dumps({"audio": f"{index}.wav", "text": reference.text(reference.generate(samples))})
        )
    (tmp_path / "manifest.jsonl").write_text("\n".join(rows))
    sweeps = ["--sweep", "gate_entropy=0.7,3.0", "--sweep", "accept_probability=1e-12,1"]
    report = draftline("eval", tmp_path, "--config", "ssd-accuracy", "--whole-utterances", "--json", *sweeps)
    results = {tuple(row["swept"].values()): row for row in report["results"]}
    assert results[3.0, 1]["stages"]["gate"] == 1
    assert results[0.7, 1e-12]["stages"]["verify"] == 1
    assert results[0.7, 1]["stages"]["fallback"] == 1
    assert results[0.7, 1]["error_percent"] == 0 < results[3.0, 1]["error_percent"]
    assert results[0.7, 0.2]["default"]


def test_the_server_streams(granite):
    samples = SPEECH[: 7 * 16000]
    with harness.running(granite) as server, server.stream(sample_rate=16000) as socket:
        harness.send_bytes(socket, harness.pcm(samples))
        messages = harness.finish(socket)
    expected = transcribe(granite, samples, endpointing=True)
    assert [final["text"] for final in harness.finals(messages)] == [final.text for final in expected] != []
