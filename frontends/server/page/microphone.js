// The microphone, as blocks of 16-bit samples.

// These are tuned for listeners. They remove sounds that a recognizer needs, such as a call's other side.
const UNPROCESSED = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
const ADVICE = {
  NotAllowedError: "The microphone is blocked. Allow it in this site's settings, beside the address, and start again.",
  NotFoundError: "No microphone was found. Plug one in and start again, or open a file.",
  NotReadableError: "The microphone cannot be opened. Close any other program that uses it, and start again.",
};

/** Rejects as soon as `signal` is aborted, even while the browser is asking for permission. */
export async function openMicrophone(signal) {
  if (!navigator.mediaDevices) {
    throw new Error("A browser gives its microphone only to localhost or HTTPS. Use one of those, or open a file.");
  }
  const opening = Microphone.open();
  const stopped = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  try {
    return await Promise.race([opening, stopped]);
  } catch (error) {
    opening.then((late) => late.close()).catch(() => {});
    throw error.name in ADVICE ? new Error(ADVICE[error.name]) : error;
  }
}

class Microphone {
  #media;
  #context;
  #capture;

  static async open() {
    const microphone = new Microphone();
    microphone.#media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
    try {
      microphone.#context = new AudioContext();
      await microphone.#context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    } catch (error) {
      microphone.close();
      throw error;
    }
    return microphone;
  }

  get rate() {
    return this.#context.sampleRate;
  }

  start({ onAudio, onUnplugged }) {
    const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
    this.#capture = new AudioWorkletNode(this.#context, "capture", mono);
    this.#capture.port.onmessage = ({ data }) => onAudio(data);
    this.#context.createMediaStreamSource(this.#media).connect(this.#capture);
    this.#media.getAudioTracks()[0].onended = onUnplugged;
  }

  close() {
    if (!this.#media) return;
    for (const track of this.#media.getTracks()) track.stop();
    this.#media = null;
    if (this.#capture) this.#capture.port.onmessage = null;
    this.#context?.close();
  }
}
