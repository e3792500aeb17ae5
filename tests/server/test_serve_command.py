import os
import re
import signal
import socket
import ssl
import subprocess
import sys

import pytest
from websockets.sync.client import connect

from draftline.frontends.cli.main import main
from tests.server.harness import PATIENCE_S, finals, pcm, receive_all, receive_until, send
from tests.support import shared

pytestmark = pytest.mark.slow


def test_tls_a_token_a_quiet_log_and_sigterm(tmp_path, mandarin, tls):
    certificate, key = tls
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    command = [sys.executable, "-m", "draftline", "serve", "--model", shared("wenet-fixture/trained")]
    command += ["--port", "0", "--threads", "1", "--max-streams", "2", "--stall-s", "600"]
    command += ["--tls-cert", certificate, "--tls-key", key, "--token-file", tmp_path / "token"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            greeting = process.stdout.readline()
            assert "https://" in greeting, greeting + process.communicate(timeout=PATIENCE_S)[0]
            address = re.search(r"127\.0\.0\.1:\d+", greeting)[0]
            secure = {"ssl": ssl.create_default_context(cafile=certificate), "proxy": None}
            with (
                connect(f"wss://{address}/v1/stream?token=s3cret", **secure) as ours,
                connect(f"wss://{address}/?token=s3cret", **secure) as wenets,
            ):
                send(ours, type="start")
                send(wenets, signal="start")
                for stream, partial in ((ours, "partial"), (wenets, "partial_result")):
                    stream.send(pcm(mandarin[0][:24_000]))
                    receive_until(stream, partial)
                process.send_signal(signal.SIGTERM)
                messages, results = receive_all(ours), receive_all(wenets)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
        assert process.stdout.read() == ""
    assert (messages[-1]["code"], ours.close_code) == ("shutdown", 1012)
    assert finals(messages)[0]["text"] in results[-2]["nbest"]
    assert results[-2]["type"] == "final_result"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--tls-cert", os.devnull], "cannot load the certificate"),
        (["--max-temporary-mib", "100"], "room for one upload"),
        (["--stall-s", "0"], "above 0"),
        (["--allow-origin", "app.example"], "a scheme and a host"),
        (["--allow-host", "app.example:8080"], "no scheme or port"),
    ],
)
def test_bad_settings_are_refused_before_anything_listens(flags, cause, capsys, monkeypatch):
    monkeypatch.delenv("DRAFTLINE_TOKEN", raising=False)
    monkeypatch.setattr("draftline.frontends.server.host.listen", None)
    assert main(["serve", *flags]) == 1
    assert cause in capsys.readouterr().err


def test_a_port_in_use_is_reported(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--port", port]) == 1
    assert port in capsys.readouterr().err
