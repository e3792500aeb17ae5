import { $, showProblem, showStatus } from "./dom.js";
import { acceptDrops } from "./drop.js";
import { showLatest } from "./following.js";
import { listen } from "./listen.js";
import { resetMeters } from "./meters.js";
import { closePlayer, makePlayable } from "./player.js";
import { Recording } from "./recording.js";
import { copy, save } from "./saving.js";
import { askForToken, askServer, lockSettings } from "./settings.js";
import { Store } from "./store.js";
import { RecordingView } from "./transcript.js";
import { transcribeFile } from "./upload.js";

const store = new Store(showProblem);
const views = store.load().map((recording) => new RecordingView(recording, store));
/** The recording under way: the button that began it, and what stops it. */
let busy = null;

const spoken = () => views.map((view) => view.recording).filter(({ segments }) => segments.length);

function explain(error) {
  showProblem(error.message);
  if (error.code === "unauthorized") askForToken();
}

// No button that began a recording is ever disabled, which would take the keyboard's focus from it.
function showControls() {
  const listening = busy?.button === "listen" && !busy.stop.signal.aborted;
  $("listen").ariaPressed = listening;
  $("listen").lastChild.textContent = listening ? "Stop" : "Start listening";
  $("listen").ariaDisabled = Boolean(busy) && !listening;
  $("open").textContent = busy?.button === "open" ? "Cancel" : "Open a file";
  $("open").ariaDisabled = busy?.button === "listen";
  $("clear").disabled = Boolean(busy);
  lockSettings(Boolean(busy));
}

/** One recording at a time. `work` gets its view, a signal to stop, and what the server says of itself. */
async function record(button, name, work) {
  if (busy) return showProblem("Wait for this recording to end, or stop it first.");
  busy = { button, stop: new AbortController() };
  const { signal } = busy.stop;
  // This is what stays in the store if the page never gets to the end.
  const view = new RecordingView(new Recording({ file: name, error: "The page was closed." }), store);
  views.push(view);
  showControls();
  showProblem(null);
  showStatus("Connecting");
  showLatest();
  try {
    await work(view, signal, await askServer(signal));
    view.end(null);
    if (!view.recording.segments.length) showProblem("No speech was found.");
  } catch (error) {
    view.end(error.message);
    if (view.recording.segments.length) showProblem(view.recording.note);
    else if (error.name !== "AbortError") explain(error);
  }
  busy = null;
  showControls();
  showStatus("Ready");
}

function stop() {
  busy.stop.abort();
  showControls();
}

function openFiles([file, ...others]) {
  if (others.length) return showProblem("Drop one recording at a time.");
  record("open", file.name, (view, signal, server) => {
    makePlayable(view.section, file);
    return transcribeFile(file, view, signal, server);
  });
}

$("listen").onclick = () => (busy?.button === "listen" ? stop() : record("listen", "Microphone", listen));
$("open").onclick = () => {
  if (!busy) $("file").click();
  else if (busy.button === "open") stop();
};
$("file").onchange = () => {
  if ($("file").files.length) openFiles($("file").files);
  $("file").value = "";
};
acceptDrops(openFiles);

$("copy").onclick = () => copy(spoken()).catch(explain);
$("save").onclick = () => $("formats").showModal();
$("formats").onsubmit = ({ submitter }) => submitter.value && save(spoken(), submitter.value).catch(explain);
$("clear").onclick = () => {
  if (!confirm("Delete the whole transcript from this browser?")) return;
  for (const view of views.splice(0)) view.remove();
  closePlayer();
  showProblem(null);
  $("listen").focus();
};

$("token").onchange = () => {
  showProblem(null);
  askServer().catch(explain);
};
onbeforeunload = (event) => {
  if (busy || (store.failed && spoken().length)) event.preventDefault();
};

resetMeters();
askServer().catch(explain);
