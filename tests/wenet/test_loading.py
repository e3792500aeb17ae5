"""Model folders as users have them."""

import json
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import yaml

from draftline import Final, ModelError, Recognizer
from draftline.streaming.models import wenet
from draftline.streaming.models.wenet.vocabulary import Vocabulary
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.tasks import run_alone
from tests.support import shared
from tests.wenet.helpers import encode, family, joined, utterances


class Folder:
    """A copy of a fixture model, to change."""

    def __init__(self, path, name):
        self.path = path / "模型 1"
        self.path.mkdir()
        for file in shared(f"wenet-fixture/{name}").iterdir():
            shutil.copyfile(file, self.path / file.name)
        self.tensors = torch.load(self.path / "final.pt", weights_only=True)
        self.config = yaml.safe_load((self.path / "train.yaml").read_text())

    def save(self):
        torch.save(self.tensors, self.path / "final.pt")
        (self.path / "train.yaml").write_text(yaml.safe_dump(self.config))
        return self.path

    def load(self):
        return load(self.save())


def load(path):
    return wenet.load(str(path), Runtime.choose("float32"))


def states(model):
    return joined(run_alone(encode(model.drafter, utterances()[0]["samples"], Options())))[0]


@pytest.fixture
def old(tmp_path):
    return Folder(tmp_path, "old-conv2d6")


def test_each_model_gets_the_default_decoder_for_its_script():
    assert [
        (next(iter(family(n).decoders)), family(n).language)
        for n in ("trained", "old-unified", "old-conv2d6")
    ] == [
        ("sasd", "zh"),
        ("sasd", "zh"),
        ("rescore", None),
    ]


@pytest.mark.parametrize("name", ["old-unified", "old-conv2d6"])
@pytest.mark.parametrize("decoder", ["sasd", "rescore", "ssd", "greedy", "attention"])
def test_every_decoder_runs_on_the_old_layouts(name, decoder):
    session = Recognizer(family(name, "int8")).session(decoder=decoder)
    events = session.feed(utterances()[1]["samples"]) + session.finish()
    assert session.error is None
    assert not any("<" in event.text or "▁" in event.text for event in events)


def test_shapes_win_over_the_config(old):
    old.config["encoder_conf"].update(
        cnn_module_kernel=8, num_blocks=12, attention_heads=8, input_layer="conv2d"
    )
    assert torch.equal(states(old.load()), states(family("old-conv2d6")))


@pytest.mark.parametrize("kaldi", [False, True])
def test_statistics_come_from_the_file_when_the_checkpoint_lacks_them(old, kaldi):
    del old.tensors["encoder.global_cmvn.mean"], old.tensors["encoder.global_cmvn.istd"]
    file = old.path / "global_cmvn"
    if kaldi:
        stats = json.loads(file.read_text())
        sums, squares = (" ".join(map(str, stats[key])) for key in ("mean_stat", "var_stat"))
        file.write_text(f" [\n {sums} {stats['frame_num']}\n {squares} 0 ]\n")
    torch.testing.assert_close(states(old.load()), states(family("old-conv2d6")), atol=1e-4, rtol=0)
    file.unlink()
    with pytest.raises(ModelError, match="global_cmvn"):
        old.load()


def test_files_saved_on_windows_and_an_averaged_checkpoint(old):
    for name in ("units.txt", "train.yaml"):
        file = old.path / name
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    (old.path / "final.pt").rename(old.path / "avg_30.pt")
    for source in (old.path, old.path / "avg_30.pt"):
        assert torch.equal(states(load(source)), states(family("old-conv2d6")))


def test_an_8_khz_model_with_8x_subsampling(old):
    old.config["collate_conf"]["feature_extraction_conf"]["resample"] = 8000
    torch.manual_seed(0)
    for index in (2, 4):
        old.tensors[f"encoder.embed.conv.{index}.weight"] = torch.randn(32, 32, 3, 3) / 17
        old.tensors[f"encoder.embed.conv.{index}.bias"] = torch.zeros(32)
    old.tensors["encoder.embed.linear.weight"] = torch.randn(32, 32 * 9) / 17
    model = old.load()
    assert (model.drafter.sample_rate, model.drafter.frame_samples) == (8000, 640)
    assert model.drafter.samples_needed(1, Options()) == (15 * 8 + 14) * 80 + 200
    session = Recognizer(model).session(16000, decoder="greedy")
    (final,) = [
        e for e in session.feed(utterances()[0]["samples"]) + session.finish() if isinstance(e, Final)
    ]
    assert 0 <= final.start < final.end <= 2.6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda f: f.config.update(encoder="squeezeformer"),
            "unsupported architecture .encoder: squeezeformer",
        ),
        (lambda f: f.config.update(model="paraformer"), "model: paraformer.*wenet/wenetspeech"),
        (lambda f: f.config["encoder_conf"].pop("causal"), "non-causal"),
        (lambda f: f.config["decoder_conf"].update(attention_heads=5), "cannot build a network"),
        (lambda f: f.config.update(tokenizer_conf={"special_tokens": {"<sos>": 2}}), "different models"),
        (lambda f: f.config.clear(), "not a WeNet training config"),
        (lambda f: f.tensors.pop("encoder.after_norm.weight"), "no tensor encoder.after_norm.weight"),
        (lambda f: f.tensors.update(extra=torch.zeros(1)), "lacks: extra"),
        (lambda f: f.tensors.update(epoch=3), "not a bare state dict"),
        (lambda f: f.tensors.update(code=np.random.default_rng()), "more than weights"),
        (lambda f: (f.path / "units.txt").write_text("<blank> 0\n<sos/eos> 1\n"), "different models"),
        (lambda f: (f.path / "units.txt").write_bytes("啊 0".encode("gbk")), "not UTF-8"),
        (lambda f: (f.path / "units.txt").unlink(), "no dictionary"),
    ],
)
def test_a_refusal_names_its_cause(old, change, message):
    change(old)
    with pytest.raises(ModelError, match=message):
        old.load()


@pytest.mark.parametrize("size", [0, 100, 200_000])
def test_a_truncated_checkpoint_is_refused(old, size):
    file = old.path / "final.pt"
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(ModelError, match="damaged"):
        load(old.path)


def test_torchscript_is_refused_as_a_file_or_a_folder(tmp_path):
    (tmp_path / "final.zip").write_bytes(b"PK")
    for source in (tmp_path, tmp_path / "final.zip"):
        with pytest.raises(ModelError, match=r"TorchScript.*final\.pt"):
            Recognizer.load(source)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match="wenet/aishell2"):
        Recognizer.load("wenet/aishel")


def test_text_and_hotwords_in_a_mixed_dictionary():
    bridge = family("old-unified").bridge
    tokens = bridge.phrase_tokens("世上 the As")
    assert bridge.token_pieces([*tokens, 0, 1, 42]) == ["世", "上", " the", " a", "s", "", "", ""]
    assert bridge.phrase_tokens("猫") == []


def test_hotwords_are_split_as_the_sentencepiece_model_does(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["SPEAKING SEEKING PEAKING KING SPEAK SEEK ASKING"] * 20),
        model_prefix=tmp_path / "bpe",
        vocab_size=20,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "bpe.model"))
    # The longest match would take the last unit, which the model was never taught to write.
    units = ["<blank>", "<sos/eos>", *sorted(map(pieces.id_to_piece, range(3, len(pieces)))), "▁PEAKS"]
    tokens = Vocabulary(units, tmp_path / "bpe.model").phrase_tokens("Peaks")
    assert [units[token] for token in tokens] == pieces.encode("PEAKS", out_type=str) != ["▁PEAKS"]
