"""The page in a browser, with the small model where recognition matters and a script where it does not."""

import io
import json
import re
import threading
import zipfile
from contextlib import ExitStack

import docx
import numpy as np
import pysubs2
import pytest
from playwright.sync_api import expect

from draftline import Engine
from tests.cli.test_listen import sound  # noqa: F401
from tests.server.browser import ScriptedStreams, chromium, firefox, lines, open_file, save, segment
from tests.server.harness import PATIENCE_S, alone, running, silence, spaced, wait_until, wav

TOKEN = "a/token=(1)"
INFO = {"model": "m", "languages": ["en", "de", "th"], "features": ["diarize"], "max_upload_bytes": 2**20}
UPLOADS = "**/v1/audio/transcriptions"
WATCH_STATES = """() => {
  window.states = new Set();
  const note = () => transcript.querySelectorAll(".word").forEach((word) => states.add(word.classList[1]));
  new MutationObserver(note).observe(transcript, { subtree: true, childList: true, attributes: true });
}"""
WATCH_MICROPHONE = """() => {
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    await window.permission;
    const media = await open(wanted);
    [window.track] = media.getTracks();
    return media;
  };
}"""
DRAG = """([type, name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["no sound here"], name));
  document.body.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true }));
}"""
AT_THE_END = "() => paper.scrollHeight - paper.scrollTop - paper.clientHeight < 2"
CLIPPED = """() => [...document.querySelectorAll("nav > *, footer button, #status")].filter((control) => {
  const { left, right, bottom } = control.getBoundingClientRect();
  const floor = control.closest("main")?.getBoundingClientRect().bottom ?? Infinity;
  return left < 0 || right > innerWidth || bottom > floor + 1;
}).map((control) => control.id)"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser(mandarin, tmp_path_factory):
    microphone = tmp_path_factory.mktemp("page") / "microphone.wav"
    microphone.write_bytes(wav(np.concatenate([silence(0.5), spaced(mandarin[:2], 1), silence(1)])))
    expect.set_options(timeout=1000 * PATIENCE_S)
    with chromium(microphone) as browser:
        yield browser


@pytest.fixture
def tab(browser):
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(ignore_https_errors=True, permissions=permissions) as context:
        tab, requests, errors = context.new_page(), [], []
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors
    assert all(re.match(r"(blob:)?https?://127\.0\.0\.1:|data:", url) for url in requests)


@pytest.fixture
def page(tab, small_server):
    tab.goto(small_server.http)
    return tab


@pytest.fixture
def streams(tab, small_server):
    """The page, on a server whose streams are scripted and which has languages and speakers."""
    scripted = ScriptedStreams(tab)
    tab.route("**/v1/info", lambda route: route.fulfill(json=INFO))
    tab.goto(small_server.http)
    return scripted


def problem(page):
    return expect(page.locator("#problem"))


def is_ready(page):
    expect(page.locator("#status")).to_have_text("Ready")


def test_captions_over_https_with_a_token_outlive_a_restart(tab, small, mandarin, tls, monkeypatch):
    # On a busy machine the server would rightly leave every partial uncorrected.
    monkeypatch.setattr("draftline.frontends.server.policy.SHED_LAG_S", PATIENCE_S)
    with ExitStack() as servers:
        first = servers.enter_context(running(small, tls, token=TOKEN, stall_s=600))
        tab.goto(f"https://{first.address}")
        problem(tab).to_contain_text("needs a token")
        expect(tab.locator("#token")).to_be_focused()
        for wrong in ("wrong", "错"):
            tab.fill("#token", wrong)
            tab.click("#listen")
            problem(tab).to_contain_text("token is wrong")
        tab.fill("#token", TOKEN)
        tab.evaluate(WATCH_STATES)
        tab.click("#listen")
        expect(tab.locator(".line:not(.open) + .open .word").nth(2)).to_be_visible()
        servers.close()
        problem(tab).to_contain_text("Keep talking")
        servers.enter_context(running(small, tls, token=TOKEN, stall_s=600, port=first.port))
        expect(tab.locator(".line:not(.open)")).to_have_count(2)
        tab.click("#listen")
        is_ready(tab)
        problem(tab).to_be_hidden()
        # The browser's resampling may change a character, but none may be lost or repeated.
        assert [len(line) for line in lines(tab)] == [
            len(alone(small, each)[0].text) for each in mandarin[:2]
        ]
        assert {"draft", "corrected"} <= set(tab.evaluate("[...states]"))
        expect(tab.locator("dd")).to_contain_text(["ms", "ms"])
        assert lines(tab)[1] in save(tab, "md").decode()
        assert TOKEN not in tab.evaluate("JSON.stringify(localStorage)")


def test_a_resumed_stream_sends_all_since_the_last_resume_point(tab, streams):
    tab.select_option("#language", label="German")
    tab.check("#diarize")
    streams.listen()
    streams.wait_until(lambda: len(streams.received[0]) > 4)
    streams.final("Eins.", index=0, resume_sample=1000, resume_state="voice-print")
    streams.final("Zwei.", 1, index=1, resume_sample=1500, reason="speaker")
    streams.partial("zwei drei", 1)
    tab.fill("#hotwords", "Kiel, Ulm")
    tab.locator("#hotwords").blur()
    expect(tab.locator(".open")).to_contain_text("zwei drei")
    streams.socket.close(code=1006)
    streams.wait_until(
        lambda: len(streams.received) > 1 and len(streams.received[1]) > len(streams.received[0])
    )

    start, hotwords = streams.received[1][:2]
    assert start["resume"] == [{"sample": 1000, "index": 1, "state": "voice-print"}]
    assert start["options"] == {"language": "de", "diarize": True}
    assert hotwords == {"type": "hotwords", "phrases": ["Kiel", "Ulm"]}
    before, after = (b"".join(each for each in sent if isinstance(each, bytes)) for sent in streams.received)
    assert len(after) >= len(before) - 2000 and after.startswith(before[2000:])
    streams.final("Zwei.", 1, index=1, reason="speaker")
    streams.final("Drei.", 2, index=2, reason="end")
    streams.stop()
    assert lines(tab) == ["Eins.", "Zwei.", "Drei."]
    assert "voice-print" not in tab.evaluate("JSON.stringify(localStorage)") + save(tab, "json").decode()


def test_stop_works_on_a_frozen_server_and_the_words_on_screen_can_be_saved(tab, streams):
    tab.clock.install()
    tab.evaluate(WATCH_MICROPHONE)
    streams.listen()
    streams.final("All good.")
    streams.partial("and then it", 65)
    expect(tab.locator(".line")).to_have_count(2)
    streams.answers_end = False
    tab.route("**/v1/transcripts*", lambda route: route.abort())
    tab.click("#listen")
    assert tab.evaluate("track.readyState") == "ended"
    tab.clock.fast_forward(8000)
    problem(tab).to_contain_text("incomplete. The server stopped answering")
    is_ready(tab)

    tab.click("#save")
    tab.click("[value=docx]")
    problem(tab).to_contain_text("Text and JSON can be saved without the server")
    assert save(tab, "text").decode().splitlines()[1:3] == ["[0:00] All good.", "[1:05] and then it"]
    saved = json.loads(save(tab, "json"))
    assert saved["text"] == "All good. and then it"
    assert "stopped answering" in saved["error"]


def test_a_server_that_falls_silent_is_left_for_a_new_connection(tab, streams):
    tab.clock.install()
    streams.listen()
    streams.partial("hello")
    expect(tab.locator(".line")).to_have_count(1)
    tab.clock.fast_forward(16_000)
    streams.wait_until(lambda: len(streams.received) == 2)
    assert lines(tab) == ["hello"]


def test_the_transcript_stays_until_it_is_cleared(tab, streams, small_server):
    streams.listen()
    streams.final("First.")
    streams.partial("a cough", 1)
    streams.partial("", 1)
    streams.stop()
    streams.listen()
    for number in range(11):
        streams.final(f"Line {number}.", number)
    streams.partial("cut off", 12)
    expect(tab.locator(".open")).to_contain_text("cut off")
    shown = lines(tab)
    assert shown[:2] == ["First.", "Line 0."]
    tab.goto(f"{small_server.http}/healthz")
    tab.go_back()
    tab.reload()
    assert lines(tab) == shown
    assert tab.locator(".note").all_text_contents() == [
        "",
        "This transcript is incomplete. The page was closed.",
    ]
    expect(tab.locator("section h2")).to_have_text([re.compile(r"Microphone, .*\d:\d\d")] * 2)
    expect(tab.get_by_text("kept in this browser")).to_be_visible()
    tab.click("#clear")
    expect(tab.locator("#empty")).to_be_visible()
    assert tab.evaluate("localStorage.length") == 0


def test_version_1_of_the_store_opens_and_a_later_one_is_left_alone(page):
    heading = {"version": 1, "file": "a.wav", "started": "2026-05-04T09:30:00.000+02:00", "error": None}
    stored = {
        f"draftline/{heading['started']}": {**heading, "names": [["1", "Ann"]]},
        f"draftline/{heading['started']}/0": {
            **segment("Hi."),
            "speaker": "1",
            "words": [["Hi.", 0, 1, 0.9]],
        },
        "draftline/later": {"version": 2},
    }
    page.evaluate(
        "(all) => all.forEach(([k, v]) => (localStorage[k] = JSON.stringify(v)))", [*stored.items()]
    )
    page.reload()
    problem(page).to_contain_text("later version")
    assert save(page, "md").decode() == "# a.wav, 2026-05-04 09:30\n\n**Ann** (0:00) Hi.\n\n"
    page.click("#clear")
    assert page.evaluate("Object.keys(localStorage)") == ["draftline/later"]


def test_a_full_store_is_reported_and_captions_go_on(tab, streams):
    tab.evaluate("""() => {
      for (let size = 2 ** 23; size > 1; size /= 2) try { localStorage[size] = "x".repeat(size) } catch {}
    }""")
    streams.listen()
    streams.final("Still here.")
    streams.stop()
    problem(tab).to_contain_text("Save the transcript before you leave")
    assert lines(tab) == ["Still here."]


def test_two_recordings_with_renamed_speakers_are_saved_and_copied(tab, streams):
    streams.listen()
    for start, speaker, text in [(0, "1", "Ready?"), (2, "2", "Yes."), (3, "2", "Go on."), (5, "1", "Good.")]:
        streams.final(text, start, speaker=speaker)
    streams.stop()
    streams.listen()
    streams.final("Later.", speaker="1")
    streams.stop()
    colours = tab.locator(".speaker").evaluate_all("(all) => all.map((each) => getComputedStyle(each).color)")
    assert colours[0] == colours[2] != colours[1]
    tab.locator(".speaker").first.click()
    tab.keyboard.type("<b>Ann\n")
    tab.reload()
    expect(tab.locator(".speaker")).to_have_text(["<b>Ann", "Speaker 2", "<b>Ann", "Speaker 1"])

    assert [each["text"] for each in json.loads(save(tab, "json"))] == ["Ready? Yes. Go on. Good.", "Later."]
    minutes = [paragraph.text for paragraph in docx.Document(io.BytesIO(save(tab, "docx"))).paragraphs]
    assert minutes[1:3] == ["<b>Ann (0:00) Ready?", "Speaker 2 (0:02) Yes. Go on."]
    assert minutes[-1] == "Speaker 1 (0:00) Later."
    subtitles = zipfile.ZipFile(io.BytesIO(save(tab, "srt")))
    assert [
        len(pysubs2.SSAFile.from_string(subtitles.read(name).decode())) for name in subtitles.namelist()
    ] == [4, 1]
    tab.click("#copy")
    expect(tab.locator("#status")).to_have_text("Copied")
    assert "[0:00] <b>Ann: Ready?\n[0:02] Speaker 2: Yes.\n" in tab.evaluate("navigator.clipboard.readText()")


def test_a_microphone_that_is_refused_missing_or_unplugged_gets_advice(tab, streams):
    tab.evaluate(WATCH_MICROPHONE)
    for name, advice in [
        ("NotAllowed", "Allow it"),
        ("NotFound", "Plug one in"),
        ("NotReadable", "Close any"),
    ]:
        tab.evaluate(
            f"() => {{ permission = {{ then: (_, no) => no(new DOMException('', '{name}Error')) }} }}"
        )
        tab.click("#listen")
        problem(tab).to_contain_text(advice)
    tab.evaluate("permission = null")
    streams.listen()
    streams.final("Last words.", reason="end")
    tab.evaluate("track.dispatchEvent(new Event('ended'))")
    problem(tab).to_contain_text("microphone was disconnected")
    assert lines(tab) == ["Last words."]


def test_a_microphone_that_gives_no_sound_is_reported(tab, streams):
    tab.clock.install()
    tab.evaluate("() => { AudioContext.prototype.createMediaStreamSource = () => ({ connect() {} }) }")
    streams.listen()
    tab.clock.fast_forward(6000)
    problem(tab).to_contain_text("gives no sound")


def test_stop_while_permission_is_pending_records_nothing(tab, streams):
    tab.evaluate(WATCH_MICROPHONE)
    tab.evaluate("() => { permission = new Promise((resolve) => (window.allow = resolve)) }")
    tab.click("#listen")
    expect(tab.locator("#status")).to_have_text("Waiting for the microphone")
    streams.stop()
    tab.evaluate("allow()")
    streams.wait_until(lambda: tab.evaluate("window.track?.readyState") == "ended")
    assert not streams.received
    problem(tab).to_be_hidden()


def test_the_view_follows_the_captions_unless_the_reader_scrolls_up(tab, streams):
    def say(count):
        total = tab.locator(".line").count() + count
        for _ in range(count):
            streams.final("Some words that take more than one line in a narrow window.")
        expect(tab.locator(".line")).to_have_count(total)
        tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    streams.listen()
    say(15)
    assert tab.evaluate(AT_THE_END)
    top = tab.evaluate("paper.scrollTop -= 20")
    say(2)
    assert tab.evaluate("paper.scrollTop") == top
    tab.click("#latest")
    tab.set_viewport_size({"width": 400, "height": 700})
    say(1)
    assert tab.evaluate(AT_THE_END)
    expect(tab.locator("#latest")).to_be_hidden()

    for width, height, text_size in [(320, 568, "100%"), (667, 375, "100%"), (390, 844, "200%")]:
        tab.set_viewport_size({"width": width, "height": height})
        tab.evaluate("(size) => (document.documentElement.style.fontSize = size)", text_size)
        assert tab.evaluate(CLIPPED) == []
        assert tab.locator("#paper").bounding_box()["height"] > 110


def test_an_opened_file_plays_from_the_word_that_is_clicked(page, small, mandarin):
    audio = spaced(mandarin[:2])
    page.focus("#open")
    open_file(page, "<b>talk</b>.wav", wav(audio))
    expect(page.locator(".line")).to_have_count(2)
    is_ready(page)
    finals = alone(small, audio, chunk_frames=-1)
    assert lines(page) == [final.text for final in finals]
    expect(page.locator("section h2")).to_contain_text("<b>talk</b>.wav")
    expect(page.locator("#open")).to_be_focused()
    page.locator(".line").last.locator(".word").nth(2).click()
    wait_until(lambda: page.evaluate("player.played.length"))
    assert page.evaluate("player.played.start(0)") == pytest.approx(finals[1].words[2].start, abs=0.01)


def test_a_long_file_shows_progress_on_a_phone_and_can_be_cancelled(
    page, small_server, mandarin, monkeypatch
):
    hear, heard, cancelled = Engine.hear, [], threading.Event()

    def until_the_first_final(engine, sessions, deliver, *rest):
        if heard:
            cancelled.wait(PATIENCE_S)
        hear(
            engine, sessions, lambda session, events: (heard.extend(events), deliver(session, events)), *rest
        )

    monkeypatch.setattr(Engine, "hear", until_the_first_final)
    page.set_viewport_size({"width": 390, "height": 844})
    open_file(page, "long.wav", wav(np.concatenate([mandarin[0], silence(300)])[::2], 8000))
    expect(page.get_by_text(re.compile(r"Transcribing: 0:0\d of 5:0\d"))).to_be_in_viewport()
    assert 0 < page.locator("#progress").evaluate("(bar) => bar.value") < 0.1
    page.locator("#open", has_text="Cancel").click()
    problem(page).to_have_text("This transcript is incomplete. It was cancelled.")
    cancelled.set()
    assert len(lines(page)) == 1
    small_server.wait_until_empty()


def test_a_file_is_sent_with_its_language_and_speakers(tab, streams):
    sent = []

    def answer(route):
        sent.append(route.request.post_data)
        delta = {
            "type": "transcript.text.delta",
            "segment": {**segment("Ja."), "speaker": "1", "language": "de"},
        }
        events = [delta, {"type": "transcript.text.segment"}, {"type": "transcript.text.done"}]
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        route.fulfill(body=body, headers={"Draftline-Unused-Hints": "%E4%BD%A0"})

    tab.route(UPLOADS, answer)
    tab.select_option("#language", "de")
    tab.check("#diarize")
    open_file(tab, "talk.wav", b"...")
    problem(tab).to_contain_text("left out: 你")
    expect(tab.locator(".line:has([lang=de]) > *")).to_have_text(["Speaker 1", "0:00", "Ja."])
    assert re.search(r'"language"\s+de\s.*"response_format"\s+diarized_json', sent[0], re.DOTALL)


def test_files_that_give_no_whole_transcript_say_why(tab, streams):
    open_file(tab, "quiet.wav", wav(silence(1)))
    problem(tab).to_have_text("No speech was found.")
    open_file(tab, "huge.wav", bytes(2**20 + 1))
    problem(tab).to_contain_text("limit of 1 MiB")
    tab.evaluate(DRAG, ["drop", "notes.txt"])
    problem(tab).to_contain_text("notes.txt: it is not an audio file")
    begun = json.dumps({"type": "transcript.text.delta", "segment": segment("So far.")})
    tab.route(UPLOADS, lambda route: route.fulfill(body=f'data: {begun}\n\ndata: {{"ty'))
    open_file(tab, "talk.wav", b"...")
    problem(tab).to_contain_text("incomplete. The connection to the server broke off")
    assert lines(tab) == ["So far."]


def test_the_drop_overlay_closes_however_the_drag_ends(page):
    page.clock.install()
    page.clock.pause_at(2**41)
    for ending in (
        lambda: page.evaluate(DRAG, ["dragleave", "a.wav"]),
        lambda: page.clock.fast_forward(1100),
    ):
        page.evaluate(DRAG, ["dragover", "a.wav"])
        assert page.is_visible("#drop")
        ending()
        assert page.is_hidden("#drop")


def test_doubtful_words_are_marked_and_text_stays_text(tab, streams):
    confidences = {"你": 0.9, "好": 0.2, "<i>x</i>": 0.9, "ที่\u200b": 0.9, "นี่": 0.9}
    words = [
        {"word": word, "start": 61, "end": 62, "confidence": value} for word, value in confidences.items()
    ]
    streams.listen()
    streams.final("你好<i>x</i> ที่นี่", 61, words=words)
    expect(tab.locator(".line > *")).to_have_text(["1:01", "你好<i>x</i> ที่นี่"])
    assert tab.locator(".line .doubtful").all_inner_texts() == ["好"]


def test_firefox_records_opens_keeps_and_saves(small_server, small, mandarin, sound, tmp_path):  # noqa: F811
    (talk := tmp_path / "talk.wav").write_bytes(wav(mandarin[0]))
    (expected,) = (final.text for final in alone(small, mandarin[0], chunk_frames=-1))
    sound.run("pactl", "load-module", "module-remap-source", "master=other.monitor", "source_name=microphone")
    sound.run("pactl", "set-default-source", "microphone")
    with firefox(tmp_path, sound.environment) as tab:
        tab.goto(small_server.http)
        heard_s = small_server.metric("audio_seconds_total")
        tab.click("#listen")
        wait_until(lambda: small_server.metric("audio_seconds_total") > heard_s)
        sound.run("paplay", "--latency-msec=100", "--device=other", talk)
        wait_until(lambda: tab.text(".line:not(.open) p"))
        tab.click("#listen")
        wait_until(lambda: tab.text("#status") == "Ready")
        tab.open_file(talk)
        wait_until(lambda: tab.text(".playable p") == expected and tab.text("#status") == "Ready")
        tab.goto(small_server.http)
        captions = tab.text(".line p")
        tab.click("#save")
        tab.click("[value=md]")
        saved = tmp_path / "transcript.md"
        wait_until(lambda: saved.exists() and saved.stat().st_size)
    assert re.findall(r"\(0:\d\d\) (\w+)", saved.read_text("utf-8")) == [captions, expected]
