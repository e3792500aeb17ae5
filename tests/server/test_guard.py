import asyncio

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from draftline import OptionError
from draftline.frontends.server.app import create_app
from draftline.frontends.server.settings import Settings
from tests.server.harness import running

SOCKETS = ["/v1/stream", "/", "/v1/listen"]


def handshake(server, path, **keywords):
    try:
        with server.connect(path, **keywords):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.fixture(scope="module")
def locked(small):
    with running(small, token="s3cret/=", allowed_origins=("https://app.example",)) as server:
        yield server


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_another_address_needs_a_token(host):
    with pytest.raises(OptionError, match="needs a token"):
        Settings(host=host)
    assert "secret" not in repr(Settings(host=host, token="secret"))


@pytest.mark.parametrize(("address", "status"), [("127.0.0.1", 200), ("192.0.2.1", 403)])
def test_another_host_program_cannot_open_it_up_without_a_token(small, address, status):
    """The transport calls the application directly, with the address in its scope. No socket is opened."""
    transport = httpx.ASGITransport(create_app(small))
    request = httpx.Request("GET", f"http://{address}:10086/metrics", headers={"Host": "localhost"})
    assert asyncio.run(transport.handle_async_request(request)).status_code == status


@pytest.mark.parametrize("path", SOCKETS)
def test_a_socket_needs_the_token(locked, path):
    assert handshake(locked, path) == 401
    assert handshake(locked, path, additional_headers={"Authorization": "Bearer wrong"}) == 401
    assert handshake(locked, f"{path}?token=%C3%A9") == 401
    for scheme in ("Bearer", "bearer", "Token"):
        assert handshake(locked, path, additional_headers={"Authorization": f"{scheme} s3cret/="}) == 101
    assert handshake(locked, path, subprotocols=["token", "s3cret%2f%3d"]) == 101
    assert handshake(locked, path, subprotocols=["a", "b", "openai-insecure-api-key.s3cret%2f%3d"]) == 101
    assert handshake(locked, f"{path}?token=s3cret%2F%3D") == 101


def test_only_the_page_and_the_health_check_are_public(locked):
    paths = ["/", "/page/app.js", "/healthz", "/metrics", "/v1/info", "/page/%2e%2e/settings.py"]
    assert [locked.request("GET", path).status_code for path in paths] == [200, 200, 200, 401, 401, 404]
    assert locked.request("POST", "/v1/audio/transcriptions").status_code == 401
    assert locked.request("GET", "/metrics", headers={"Authorization": "Bearer s3cret/="}).status_code == 200


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", "http://["])
def test_other_sites_are_refused(small_server, origin):
    assert [handshake(small_server, path, origin=origin) for path in SOCKETS] == [403] * 3
    upload = small_server.request("POST", "/v1/audio/transcriptions", headers={"Origin": origin})
    assert upload.status_code == 403


def test_our_own_page_and_a_listed_site_are_let_in(small_server, locked):
    assert handshake(small_server, "/", origin=small_server.http) == 101
    assert handshake(locked, "/?token=s3cret%2F%3D", origin="https://app.example") == 101
    headers = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    preflight = locked.request("OPTIONS", "/v1/audio/transcriptions", headers=headers)
    assert preflight.headers["Access-Control-Allow-Origin"] == "https://app.example"


@pytest.mark.parametrize(
    ("host", "status"),
    [("rebound.example", 403), ("localhost.example:80", 403), ("localhost:80", 200), ("[::1]:80", 200)],
)
def test_without_a_token_it_answers_only_under_loopback_names(small_server, host, status):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert small_server.request("GET", "/metrics", headers=headers).status_code == status
