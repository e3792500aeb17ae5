"""Downloads from a local stand-in for the hub, and checkpoints as `transformers` saves them."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
import transformers
from huggingface_hub import constants, file_download
from safetensors.torch import save

from draftline.streaming.errors import ModelError
from draftline.streaming.models.family import Chunk
from draftline.streaming.models.granite.checkpoint import read_checkpoint
from draftline.streaming.models.hub import model_file, model_json, model_preprocessing, model_weights
from draftline.streaming.models.wav2vec2.drafter import Wav2Vec2
from draftline.streaming.models.wav2vec2.vocabulary import read_vocabulary
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.granite import tiny

NAME = "someone/model"
FIRST, SECOND = "a" * 40, "b" * 40
WEIGHTS = save({"x": torch.arange(50_000.0)})
FLOAT32 = Runtime.choose("float32")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        revision, name = self.path.split("/")[-2:]
        commit = hub.main if revision == "main" else revision
        hub.requests.append((self.command, name, self.headers["Range"]))
        content = hub.commits[commit].get(name)
        if hub.gated:
            return self.answer(401, commit, 0, {"X-Error-Code": "GatedRepo"})
        if content is None:
            return self.answer(404, commit, 0, hub.absent)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        headers = {"ETag": hashlib.sha256(content).hexdigest()}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.answer(206 if start else 200, commit, len(content) - start, headers)
        if self.command == "GET":
            self.wfile.write(hub.spoil(content[start:]))
        return None

    do_HEAD = do_GET

    def answer(self, status, commit, length, headers):
        self.send_response(status)
        for key, value in {"X-Repo-Commit": commit, "Content-Length": length, **headers}.items():
            self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files = {"config.json": b"{}", "preprocessor_config.json": b'{"a": 1}', "model.safetensors": WEIGHTS}
        server.hub = SimpleNamespace(
            commits={FIRST: files}, main=FIRST, requests=[], gated=False, spoil=bytes
        )
        server.hub.absent = {"X-Error-Code": "EntryNotFound"}
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "DOWNLOAD_CHUNK_SIZE": 10_000,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.hub
        server.shutdown()


def weights_file():
    model_json(NAME, "config.json")
    return model_file(NAME, "model.safetensors")


def ranges(hub):
    return [span for method, name, span in hub.requests if (method, name) == ("GET", "model.safetensors")]


def test_a_timeout_that_means_for_ever_does_not_stop_a_download(hub, tmp_path):
    settings = {"HF_ENDPOINT": constants.ENDPOINT, "HF_HOME": tmp_path, "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    program = f"""
from draftline.streaming.models.download import download
download("{NAME}", "config.json"), download("{NAME}", "model.safetensors")
"""
    subprocess.run(
        [sys.executable, "-c", program], env={**settings, "HF_HUB_DISABLE_TELEMETRY": "1"}, check=True
    )
    assert [path.read_bytes() for path in tmp_path.rglob("model.safetensors")] == [WEIGHTS]


def test_an_interrupted_download_goes_on_from_where_it_stopped(hub, monkeypatch, capsys, caplog):
    def press_control_c(_):
        raise KeyboardInterrupt

    hub.spoil = lambda content: content[:120_000]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(file_download, "time", SimpleNamespace(sleep=press_control_c))
        weights_file()
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert weights_file().read_bytes() == WEIGHTS
    assert ranges(hub) == [None, "bytes=120000-"]
    assert f"{NAME}:  60%" in capsys.readouterr().err
    assert f"MB of {NAME}" in caplog.text


def test_a_damaged_download_is_not_kept(hub):
    model_json(NAME, "config.json")
    hub.spoil = lambda content: content[::-1]
    with pytest.raises(ModelError, match="damaged"):
        weights_file()
    hub.spoil = bytes
    assert weights_file().read_bytes() == WEIGHTS


@pytest.mark.parametrize("mirror", [False, True])
def test_a_model_keeps_to_one_commit_and_then_needs_no_network(hub, mirror):
    if mirror:
        hub.absent = {}
    model_json(NAME, "config.json")
    hub.main, hub.commits[SECOND] = SECOND, dict.fromkeys(hub.commits[FIRST], b'{"a": 2}')
    for _ in range(2):
        hub.requests.clear()
        assert model_preprocessing(NAME) == {"a": 1}
        assert model_weights(NAME, FLOAT32)["x"][-1] == 49_999
    assert not hub.requests


def test_a_gated_model_says_to_log_in(hub):
    hub.gated = True
    with pytest.raises(ModelError, match=r"gated.*hf auth login"):
        model_json(NAME, "config.json")


def test_granite_is_downloaded_once_and_then_neither_asks_nor_follows_the_hub(hub, tmp_path):
    tiny.save(tmp_path / "granite")
    hub.commits[FIRST] = {path.name: path.read_bytes() for path in (tmp_path / "granite").iterdir()}
    first, _ = read_checkpoint(NAME, FLOAT32)
    hub.main, hub.commits[SECOND] = SECOND, {}
    hub.requests.clear()
    again, tokenizer = read_checkpoint(NAME, FLOAT32)
    assert not hub.requests
    assert tokenizer.chat_template and torch.equal(first.lm_head.weight, again.lm_head.weight)


@pytest.mark.parametrize(
    ("labels", "tokens"),
    [
        (["a", "b", "|", "[UNK]", "[PAD]"], {"pad_token": "[PAD]", "unk_token": "[UNK]"}),
        (["<pad>", "<s>", "a", "b", "<unk>", "/"], {"pad_token": "<s>", "word_delimiter_token": "/"}),
        (["a", "b", "|", "<unk>"], {}),
    ],
)
def test_a_wav2vec2_loads_as_transformers_saved_it(tmp_path, labels, tokens):
    """Its weights are in shards, its processor is in one file, and its config has the wrong pad token."""
    (tmp_path / "vocab.json").write_text(json.dumps({label: i for i, label in enumerate(labels)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", **tokens)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.Wav2Vec2Config(vocab_size=len(tokenizer), conv_dim=[16] * 7, **sizes)
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(config).eval()
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    assert not {"model.safetensors", "preprocessor_config.json"} & {path.name for path in tmp_path.iterdir()}

    drafter, samples = Wav2Vec2(str(tmp_path), FLOAT32), torch.randn(8000) + 0.5
    with torch.inference_mode():
        (frames,) = drafter.encode([Chunk(drafter.start(Options()), samples.numpy(), last=True)])
        torch.testing.assert_close(frames.log_probs, model(samples[None]).logits[0].log_softmax(-1))
    assert drafter.blank == tokenizer.pad_token_id != config.pad_token_id
    assert read_vocabulary(str(tmp_path)).alphabet["|"] == tokenizer.word_delimiter_token_id


def test_an_index_cannot_name_files_elsewhere(tmp_path):
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"x": "../other.safetensors"}}')
    with pytest.raises(ModelError, match="its own folder"):
        model_weights(str(tmp_path), FLOAT32)
