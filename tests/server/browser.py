"""Headless browsers, and the page as a user works it."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from tests.server.harness import PATIENCE_S, wait_until
from tests.support import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]
FIREFOX_PREFERENCES = {
    "media.navigator.permission.disabled": True,
    "browser.download.folderList": 2,
    "network.proxy.type": 0,
}


@contextmanager
def chromium(microphone_wav):
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone_wav}%noloop"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


def save(page, form):
    page.click("#save")
    with page.expect_download() as started:
        page.click(f"#formats [value={form}]")
    return started.value.path().read_bytes()


def lines(page):
    return page.locator(".line p").all_inner_texts()


def open_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


class ScriptedStreams:
    """Stands in for /v1/stream, and says only what a test tells it to."""

    def __init__(self, page):
        self._page = page
        self.received = []
        """The messages of each connection."""
        self.answers_end = True
        page.route_web_socket("**/v1/stream", self._accept)

    def _accept(self, socket):
        self.socket = socket
        self.received.append(messages := [])

        def take(message):
            messages.append(message := json.loads(message) if isinstance(message, str) else message)
            if isinstance(message, dict) and message["type"] == "start":
                self.say(type="ready")
            elif message == {"type": "end"} and self.answers_end:
                self.say(type="done")

        socket.on_message(take)

    def wait_until(self, condition):
        # Playwright calls its handlers only while it is itself being called.
        wait_until(lambda: self._page.evaluate("true") and condition())

    def listen(self):
        count = len(self.received)
        self._page.click("#listen")
        self.wait_until(lambda: len(self.received) > count and self.received[-1])

    def stop(self):
        self._page.click("#listen")
        expect(self._page.locator("#status")).to_have_text("Ready")

    def say(self, **message):
        self.socket.send(json.dumps(message))

    def partial(self, text, start=0, **fields):
        self.say(
            **{
                "type": "partial",
                "corrected_words": 1,
                "audio_end": start + 1,
                **segment(text, start),
                **fields,
            }
        )

    def final(self, text, start=0, **fields):
        point = {"reason": "pause", "index": 0, "resume_sample": 0}
        self.say(**{"type": "final", **point, **segment(text, start), **fields})


def segment(text, start=0):
    words = [
        {"word": word, "start": start + place / 4, "end": start + (place + 1) / 4, "confidence": 0.9}
        for place, word in enumerate(text.split())
    ]
    return {"start": start, "end": start + len(words) / 4, "text": text, "words": words}


class Firefox:
    """One tab, over WebDriver BiDi. Playwright drives only its own build, or one newer than Debian's."""

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(PATIENCE_S))
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self._call(
            "script.evaluate",
            expression=expression,
            target={"context": self._tab},
            awaitPromise=True,
            userActivation=True,
        )
        assert answer["type"] == "success", answer
        return answer["result"]

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r})?.innerText ?? ''")["value"]

    def open_file(self, path):
        element = self.evaluate("document.getElementById('file')")
        self._call("input.setFiles", context=self._tab, element=element, files=[str(path)])


@contextmanager
def firefox(folder, environment):
    """Its profile and its downloads are in `folder`. It captures nothing without a sound server."""
    preferences = {**FIREFOX_PREFERENCES, "browser.download.dir": str(folder)}
    (folder / "user.js").write_text(
        "".join(f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items())
    )
    command = [program("firefox-esr"), "--headless", "--profile", folder, "--remote-debugging-port=0"]
    log = folder / "log.txt"
    environment = {**environment, "HOME": str(folder)}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process,
    ):
        try:
            wait_until(lambda: re.search(r"ws://\S+\n", log.read_text()))
            with connect(re.search(r"ws://\S+", log.read_text())[0] + "/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
