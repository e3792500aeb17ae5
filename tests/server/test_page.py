import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.server.browser import chromium
from tests.server.harness import PATIENCE_S, running, silence, wav

TOKEN = "a/token=(1)"
WATCH_STATES = """() => {
  window.states = new Set();
  const note = () => transcript.querySelectorAll(".word").forEach((word) => states.add(word.classList[1]));
  new MutationObserver(note).observe(transcript, { subtree: true, childList: true, attributes: true });
}"""
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
DRAW = """async (final) => {
  const { Transcript } = await import("./page/transcript.js");
  const view = new Transcript(document.getElementById("transcript"));
  view.begin("drawn");
  view.addFinal(final);
}"""


@pytest.fixture(scope="module")
def site(recognizer, clips, tmp_path_factory):
    microphone = tmp_path_factory.mktemp("page") / "microphone.wav"
    microphone.write_bytes(wav(np.concatenate([silence(1), clips["nodded"], silence(2)])))
    with running(recognizer, token=TOKEN, stall_s=600) as server, chromium(microphone) as browser:
        yield server, browser


@pytest.fixture
def page(site):
    server, browser = site
    page, requests, errors = browser.new_page(), [], []
    expect.set_options(timeout=1000 * PATIENCE_S)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.http)
    page.fill("#token", TOKEN)
    yield page
    page.close()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(server.http) for url in requests)
    server.wait_until_empty()


def download(page, button):
    with page.expect_download() as started:
        page.click(button)
    return started.value.path().read_text(encoding="utf-8")


def test_live_captions_from_the_microphone(page, monkeypatch):
    # On a busy machine the server would rightly leave every partial uncorrected.
    monkeypatch.setattr("draftline.frontends.server.policy.SHED_LAG_S", PATIENCE_S)
    page.evaluate(WATCH_STATES)
    page.click("#listen")
    expect(page.locator(".line:not(.open)").last).to_contain_text(re.compile("door|went"))
    for latency in ("#partial-latency", "#final-latency"):
        expect(page.locator(latency)).to_contain_text("ms")
    page.click("#listen")
    expect(page.locator("#status")).to_have_text("Ready")
    assert {"draft", "corrected"} <= set(page.evaluate("[...states]"))
    assert download(page, "#download-text").splitlines() == page.locator(".line p").all_inner_texts()
    expect(page.locator("#problem")).to_be_hidden()


def test_a_dropped_file_and_a_bad_one(page, clips):
    page.evaluate(DROP, ["notes.txt", list(b"no sound here")])
    expect(page.locator("#problem")).to_contain_text("notes.txt: it is not an audio file")
    page.fill("#hotwords", "Harry Kwilter, Alexander")
    page.evaluate(DROP, ["<b>talk</b>.wav", list(wav(clips["quilter"]))])
    expect(page.locator(".line")).to_contain_text("Harry Kwilter")
    expect(page.locator("h2")).to_have_text("<b>talk</b>.wav")
    assert "Harry Kwilter" in json.loads(download(page, "#download-json"))["text"]


def test_doubtful_words_are_marked_and_text_stays_text(page):
    confidences = {"你": 0.9, "好": 0.2, "<i>x</i>": 0.9, "y": 0.9}
    words = [{"word": word, "start": 61, "confidence": value} for word, value in confidences.items()]
    page.evaluate(DRAW, {"text": "你好<i>x</i> y", "words": words})
    assert page.locator(".line > *").all_inner_texts() == ["1:01", "你好<i>x</i> y"]
    assert page.locator(".line .doubtful").all_inner_texts() == ["好"]
