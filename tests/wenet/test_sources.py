"""Archives, and downloads from a local server that answers as WeNet's host does."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from draftline import ModelError, Recognizer
from draftline.streaming.models.wenet import download
from tests.support import shared

NAME = "wenetspeech_u2pp_conformer_exp.tar.gz"


def archive(*extras):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for member, content in extras:
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        tar.add(shared("wenet-fixture/old-unified"), "20220506_u2pp_conformer_exp")
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "wenet"


@pytest.fixture(autouse=True)
def host(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = server.pages.get(self.path.partition("?")[0])
            if body is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: server.cut_at])

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        index = {
            "Data": [{"Key": "other.tar.gz", "Url": ""}, {"Key": NAME, "Url": f"{address}/file?token=1"}]
        }
        server.pages = {"/tree": json.dumps(index).encode(), "/file": archive()}
        server.requests, server.cut_at = [], None
        monkeypatch.setattr(download, "INDEX_URL", f"{address}/tree")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def load(model=None, **settings):
    return Recognizer.load(model, precision="float32", **settings)


def test_chinese_downloads_wenetspeech_once(host):
    assert load(language="zh").family.name == "wenet/wenetspeech"
    rescoring = load("wenet/wenetspeech").family.decoders["rescore"]
    assert (rescoring["ctc_weight"], rescoring["reverse_weight"]) == (0.5, 0.3)
    assert host.requests == ["/tree", "/file?token=1"]


@pytest.mark.parametrize(
    ("pages", "cut_at", "cause"),
    [
        ({"/tree": None}, None, "404"),
        ({"/tree": b"<html>"}, None, "list of models"),
        ({"/tree": b'{"Data": []}'}, None, "no web address"),
        ({"/file": b"<html>"}, None, "not a whole"),
        ({}, 50_000, "closed after 50000"),
    ],
)
def test_a_failed_download_leaves_nothing_and_gives_the_address(host, cache, pages, cut_at, cause):
    working = host.pages
    host.pages, host.cut_at = working | pages, cut_at
    with pytest.raises(ModelError, match=cause) as failure:
        load("wenet/wenetspeech")
    assert f"https://wenet.org.cn/downloads?models=wenet&version={NAME}" in str(failure.value)
    assert not list(cache.iterdir())
    host.pages, host.cut_at = working, None
    assert load("wenet/wenetspeech").family.language == "zh"


def test_an_archive_writes_nothing_outside_its_folder(tmp_path, cache):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    names = ("../../../up", str(tmp_path / "absolute"), "link/through", "._final.pt", "a/b/c/units")
    file = tmp_path / "model.tar.gz"
    file.write_bytes(archive((link, b""), *((tarfile.TarInfo(name), b"x") for name in names)))
    assert load(file).family.language == "zh"
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "model.tar.gz"}
    (folder,) = cache.iterdir()
    assert all(path.is_file() and not path.is_symlink() for path in folder.iterdir())


@pytest.mark.parametrize("damage", [lambda data: data[:-5000], lambda data: data[:-8] + bytes(8)])
def test_a_damaged_archive_is_refused(tmp_path, damage):
    file = tmp_path / "model.tar.gz"
    file.write_bytes(damage(archive()))
    with pytest.raises(ModelError, match="not a whole"):
        load(file)
