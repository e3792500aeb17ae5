// Live captions: from the microphone, through a stream, to a recording on the page.

import { $, showProblem, showStatus } from "./dom.js";
import { drawLevel, resetMeters, showFinalDelay, showPartialDelay } from "./meters.js";
import { openMicrophone } from "./microphone.js";
import { hotwords, options, token } from "./settings.js";
import { Stream } from "./stream.js";

const RECONNECTING = "The connection was lost. Keep talking: up to five minutes are transcribed once it is back.";
const NO_SOUND = "The browser gives no sound. Check that there is an output device, and that no call is using it.";
const NO_SOUND_MS = 5000;
const UNPLUGGED = "The microphone was disconnected. Plug it in, and start again.";

/** Listens until `signal` is aborted, and then waits for the last words. */
export async function listen(view, signal) {
  showStatus("Waiting for the microphone");
  const microphone = await openMicrophone(signal);
  let unplugged = false;
  let stopped = false;
  let soundTimer;

  function onMessage(message) {
    if (message.type === "partial") {
      view.showPartial(message);
      if (message.words.length) showPartialDelay(stream.age(message.audio_end));
    } else if (message.type === "final") {
      view.addFinal(message);
      showFinalDelay(stream.age(message.end));
    } else {
      showProblem(message.error);
    }
  }
  function onConnection(connected) {
    if (connected) showProblem(null);
    if (stopped) return;
    showStatus(connected ? "Listening" : "Reconnecting");
    if (!connected) showProblem(RECONNECTING);
  }
  function expectAudio() {
    if ($("problem").textContent === NO_SOUND) showProblem(null);
    clearTimeout(soundTimer);
    soundTimer = setTimeout(showProblem, NO_SOUND_MS, NO_SOUND);
  }
  function onAudio(block) {
    expectAudio();
    stream.send(block);
    drawLevel(block);
  }
  function release() {
    stopped = true;
    clearTimeout(soundTimer);
    microphone.close();
    resetMeters();
  }
  function stop() {
    release();
    stream.end();
    showStatus("Waiting for the last words");
  }
  function onUnplugged() {
    unplugged = true;
    stop();
  }

  const stream = new Stream({ rate: microphone.rate, token: token(), options: options(), onMessage, onConnection });
  signal.addEventListener("abort", stop);
  $("hotwords").onchange = () => stream.setHotwords(hotwords());
  try {
    microphone.start({ onAudio, onUnplugged });
    expectAudio();
    showStatus("Listening");
    await stream.run();
  } finally {
    $("hotwords").onchange = null;
    release();
  }
  if (unplugged) throw new Error(UNPLUGGED);
}
