"""Configs, hotword lists, manifests and the scores that come of them."""

import json
import subprocess
import sys

import jiwer
import pytest
from hypothesis import given, strategies

from draftline import OptionError
from draftline.frontends.cli import main as cli
from draftline.frontends.console.flags import file_options, session_options
from draftline.frontends.evaluation.manifests import ManifestError, read_manifest
from draftline.frontends.evaluation.scoring import Errors, choose_metric, count_errors
from draftline.streaming.presets import load_config, preset_names


@pytest.fixture(params=[("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", " \n\n")])
def saved(request, tmp_path):
    def write(name, *lines):
        encoding, line_end = request.param
        (tmp_path / name).write_bytes("".join(line + line_end for line in lines).encode(encoding))
        return tmp_path / name

    return write


def options(*arguments):
    return session_options(cli.parse(["transcribe", "a.wav", *map(str, arguments)]))


def test_a_config_reads_the_same_however_it_was_saved(saved):
    path = saved("c.toml", "beam = 2", 'hotwords = ["Zoë"]')
    assert load_config(path) == {"beam": 2, "hotwords": ["Zoë"]}


def test_hotwords_read_the_same_however_they_were_saved(saved):
    path = saved("names.txt", "Zoë Müller", "C#", "北京")
    assert options("--hotwords", path, "--hotword", "x") == {"hotwords": ["Zoë Müller", "C#", "北京", "x"]}


def test_several_hotword_files_add_up(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    assert options("--hotwords", tmp_path / "a", "--hotwords", tmp_path / "b") == {"hotwords": ["a", "b"]}


@pytest.mark.parametrize(
    ("flags", "frames"),
    [
        ("", -1),
        ("--config accurate", -1),
        ("--config sasd-paper", 16),
        ("--config sasd-paper --chunk-frames 4", 4),
    ],
)
def test_a_file_is_drafted_whole_unless_a_flag_or_config_says_otherwise(flags, frames):
    assert file_options(cli.parse(["transcribe", "a.wav", *flags.split()]))["chunk_frames"] == frames


def test_the_three_kinds_of_manifest_agree(saved, tmp_path):
    audio = tmp_path / "sound" / "a b.wav"
    audio.parent.mkdir()
    audio.touch()
    ours = {"id": "u1", "audio": "sound\\a b.wav", "text": "你好 Zoë"}
    wenets = {"key": "u1", "wav": str(audio), "txt": "你好 Zoë"}
    saved("text", "u1\t你好 Zoë")
    lists = [
        saved("m.jsonl", json.dumps(ours, ensure_ascii=False)),
        saved("data.list", json.dumps(wenets)),
        saved("wav.scp", "u1 sound/a b.wav"),
    ]
    for path in lists:
        assert [(u.id, u.audio, u.text) for u in read_manifest(path)] == [("u1", audio, "你好 Zoë")]


def test_kaldi_segments_name_stretches_of_a_recording(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "wav.scp").write_text("call a.wav\n")
    (tmp_path / "segments").write_text("u1 call 0.5 2\nu2 call 2 -1\n")
    (tmp_path / "text").write_text("u2\nu1 hello\n")
    assert [(u.text, u.start, u.end) for u in read_manifest(tmp_path)] == [("hello", 0.5, 2), ("", 2, None)]


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("m.jsonl", "", "no recordings"),
        ("m.jsonl", "a.wav,hello", "line 2: expected a JSON object"),
        ("m.jsonl", '{"audio": "a.wav"}', 'line 2: .*"text"'),
        ("m.jsonl", '{"audio": "b.wav", "text": ""}', "line 2: there is no audio file 'b.wav'"),
        ("m.jsonl", '{"audio": "a.wav", "text": "", "start": 3, "end": 1}', "line 2: start and end"),
        ("wav.scp", "u1 sox a.wav -t wav - |", "line 2: commands are not run"),
        ("wav.scp", "u2 a.wav", "no line for u2"),
    ],
)
def test_a_bad_manifest_names_the_line(tmp_path, name, line, message):
    (tmp_path / "a.wav").touch()
    (tmp_path / "text").write_text("u1 hello")
    (tmp_path / name).write_text(f"\n{line}\n")
    with pytest.raises(ManifestError, match=message):
        read_manifest(tmp_path / name)


def test_every_preset_loads_and_the_papers_have_their_values():
    presets = {name: load_config(name) for name in preset_names()}
    assert presets["accurate"] == {"model": "openai/whisper-small"}
    for name, thresholds in {"ssd-accuracy": (0.7, 0.2), "ssd-speed": (3.0, 0.1)}.items():
        assert (presets[name]["gate_entropy"], presets[name]["accept_probability"]) == thresholds
    assert [presets["sasd-paper"][k] for k in ("confidence_threshold", "beam", "ctc_weight")] == [
        0.99,
        10,
        0.2,
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"silence = 3", "did you mean 'silence_ms'"),
        (b"beam = 0", "beam must be"),
        (b"model = 3", "model must be text"),
        (b"beam 3", "line 1"),
        (b'\nhotwords = ["Zo\xeb"]', "line 2: not UTF-8"),
    ],
)
def test_a_bad_config_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(OptionError, match=f"c.toml.*{message}"):
        load_config(tmp_path / "c.toml")


def test_a_misspelled_preset_gets_a_suggestion():
    with pytest.raises(OptionError, match="did you mean 'low-latency'"):
        load_config("low_latency")


def test_set_converts_and_checks_values():
    parsed = options("--set", "silence-ms=400", "--set", "redraft=False", "--set", "ctc_weight=.5")
    assert parsed == {"silence_ms": 400, "redraft": False, "ctc_weight": 0.5}
    for text, message in {
        "beem=2": "did you mean 'beam'",
        "beam=2.5": "whole number",
        "beam": "KEY=",
    }.items():
        with pytest.raises(OptionError, match=message):
            options("--set", text)


def test_scores_ignore_style_but_count_errors():
    assert count_errors("MISTER SMITH CAN'T PAY TWENTY DOLLARS", "Mr. Smith can’t pay $20.").total == 0
    assert count_errors("red green blue black", "red grey blue") == Errors(1, 1, 0, 4)
    assert count_errors("今天 天气，很好。", "今天天汽很好", "cer") == Errors(1, 0, 0, 6)
    assert count_errors("Schön, fünf.", "schon fünf", language="de") == Errors(1, 0, 0, 2)
    assert count_errors("", "thank you").percent is None
    assert [choose_metric([text]) for text in ("hello", "你好世界 ok", "")] == ["wer", "cer", "wer"]


sentences = strategies.lists(strategies.sampled_from(["a", "b", "red", "green"]), min_size=1).map(" ".join)


@given(sentences, sentences)
def test_errors_are_counted_as_jiwer_counts_them(reference, hypothesis):
    theirs = jiwer.process_words(reference, hypothesis)
    expected = Errors(theirs.substitutions, theirs.deletions, theirs.insertions, len(reference.split()))
    assert count_errors(reference, hypothesis, language="de") == expected


def test_help_does_not_import_torch():
    script = """
import contextlib, sys
from draftline.frontends.cli import main as cli
for command in [], ["transcribe"], ["listen"], ["eval"]:
    with contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
assert not {"torch", "sounddevice", "matplotlib"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage: draftline") == 4
