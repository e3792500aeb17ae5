"""CAM++ against its maker's architecture, and its download from a server that answers as ModelScope does."""

import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch

from draftline import ModelError
from draftline.streaming.models.campplus.loading import FILE, SpeakerModel
from draftline.streaming.runtime.nn.runtime import Runtime
from tests.speakers import senko_file, speaker_model, speaker_weights
from tests.support import manifest, read_audio

ADDRESS = (
    "/api/v1/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/repo"
    "?Revision=v1.0.0&FilePath=campplus_cn_en_common.pt"
)
FLOAT32 = Runtime.choose("float32")


@pytest.fixture(scope="module")
def stretches():
    speech = read_audio(manifest("read-clean")[0]["audio"])
    return [speech[8000:12800], speech[20000:43000], speech[40000:72000]]


@torch.inference_mode()
def test_both_precisions_match_the_published_network(stretches):
    oracle = runpy.run_path(str(senko_file("camplusplus.py")))["CAMPPlus"](embedding_size=192).eval()
    oracle.load_state_dict(torch.load(speaker_weights(), "cpu", weights_only=True))
    # Senko's copy ends in a ReLU, which 3D-Speaker's does not have.
    del oracle.xvector.dense.nonlinear.relu
    exact = SpeakerModel(speaker_weights(), FLOAT32).load()
    least = 0.98 if Runtime.choose().int8_limit == 127 else 0.97  # Weights of 7 bits are coarser.
    for stretch, tuned in zip(stretches, speaker_model().load().embed([stretches])[0], strict=True):
        expected = oracle(exact.features(stretch)[None])[0]
        torch.testing.assert_close(exact.forward(exact.features(stretch)), expected, atol=1e-3, rtol=1e-3)
        assert tuned @ (expected / expected.norm()).numpy() > least


def test_a_print_depends_on_neither_its_batch_nor_the_level(stretches):
    embed = speaker_model().load().embed
    (alone,), (_, batched), (quiet, silent) = embed([stretches[1:2]]) + embed(
        [stretches[:2], [stretches[1] / 1024, np.zeros(8000, np.float32)]]
    )
    assert np.array_equal(alone, batched)
    assert alone @ quiet > 0.999
    assert np.isfinite(silent).all()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == ADDRESS and server.body:
                self.send_response(302)
                self.send_header("Location", "/storage")
                self.end_headers()
            elif self.path == "/storage":
                server.downloads += 1
                self.send_response(200)
                self.send_header("Content-Length", str(len(server.body) + server.missing))
                self.end_headers()
                self.wfile.write(server.body)
            else:
                self.send_error(404)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.missing, server.downloads = speaker_weights().read_bytes(), 0, 0
        monkeypatch.setenv("MODELSCOPE_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_is_downloaded_on_first_use_and_again_if_damaged(hub, tmp_path):
    model = SpeakerModel(runtime=FLOAT32)
    assert (model.loaded, hub.downloads) == (False, 0)
    model.load()
    SpeakerModel(runtime=FLOAT32).load()
    assert (model.loaded, hub.downloads) == (True, 1)
    (tmp_path / "speakers" / FILE).write_bytes(hub.body[:-1])
    SpeakerModel(runtime=FLOAT32).load()
    assert hub.downloads == 2


@pytest.mark.parametrize(
    ("body", "missing", "cause"), [(b"<html>", 0, "SHA-256"), (b"PK", 9, "2 of 11 bytes"), (None, 0, "404")]
)
def test_a_bad_download_leaves_nothing_and_gives_the_remedy(hub, tmp_path, body, missing, cause):
    hub.body, hub.missing = body, missing
    with pytest.raises(ModelError, match=f"{cause}.*--speaker-model"):
        SpeakerModel(runtime=FLOAT32).load()
    assert not list((tmp_path / "speakers").iterdir())


def test_a_file_that_is_not_the_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"missing\.pt is not a file"):
        SpeakerModel(tmp_path / "missing.pt")
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pt")
    (tmp_path / "page.pt").write_text("<html>")
    for name in ("other.pt", "page.pt"):
        with pytest.raises(ModelError, match=f"{name} as CAM"):
            SpeakerModel(tmp_path / name, FLOAT32).load()
