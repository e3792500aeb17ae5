import pytest

from draftline.frontends.server.exports import EXPORT_PATH, MAX_RECORDINGS, MAX_TRANSCRIPT_BYTES
from draftline.frontends.transcripts.saved import read_transcripts
from tests.transcripts.test_saved import RELEASED


def test_a_saved_transcript_comes_back_as_the_library_writes_it(small_server):
    path = RELEASED / "call.json"
    answer = small_server.request("POST", f"{EXPORT_PATH}?format=vtt", content=path.read_bytes())
    assert answer.text == read_transcripts(path)[0].render("vtt")
    assert answer.headers["content-type"] == "text/vtt; charset=utf-8"


@pytest.mark.parametrize(
    ("form", "body", "status", "cause"),
    [
        ("pdf", b"{}", 400, "unknown format"),
        ("md", b"{}", 400, "not a Draftline transcript"),
        ("md", b"\xff", 400, "UTF-8"),
        ("md", b'{"segments": []}' * (MAX_RECORDINGS + 1), 413, "recordings at most"),
        ("md", b" " * (MAX_TRANSCRIPT_BYTES + 1), 413, "bytes at most"),
        (
            "srt",
            20 * (b'{"segments": [{"start": 0, "end": 1, "text": "%s"}]}' % (b"a " * 40_000)),
            400,
            "characters",
        ),
    ],
    ids=["format", "shape", "encoding", "count", "size", "text"],
)
def test_a_bad_request_is_refused_with_the_cause(small_server, form, body, status, cause):
    answer = small_server.request("POST", f"{EXPORT_PATH}?format={form}", content=body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]
